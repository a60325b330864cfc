#include "group/bootstrap/waitlist.h"

#include "group/bootstrap/lineage.h"
#include "group/bootstrap/listener.h"

/* Each takes a descriptor, which the ranks' connections need more. */
#define WAITING_MAX 512

static void tell_watcher(const struct waitlist *waitlist, const struct bootstrap_socket *socket, bool is_present)
{
    if (waitlist->watcher != NULL) {
        waitlist->watcher->changed(waitlist->watcher, socket->is_present ? &socket->greeting.join.info : NULL,
                                   is_present);
    }
}

static bool take_info(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    if (frame->type != GROUP_RANK_INFO) {
        return false;
    }
    if (socket->is_present) {
        return true; /* it answers each CONTACTS and each roll call */
    }
    socket->is_present = rank_info_decode(frame->payload, frame->length, &socket->greeting.join.info);
    if (socket->is_present) {
        tell_watcher(socket->owner, socket, true);
    }
    return socket->is_present;
}

static void newcomer_left(struct bootstrap_socket *socket, const struct failure *why)
{
    (void)why;
    tell_watcher(socket->owner, socket, false);
}

static void send_contacts(const struct waitlist *waitlist, struct bootstrap_socket *socket)
{
    uint8_t bytes[CONTACTS_SIZE_MAX];
    bootstrap_socket_send(socket, contacts_encode(&waitlist->contacts, bytes));
}

static size_t count_sockets(const struct waitlist *waitlist, bool only_present)
{
    size_t count = 0;
    LIST_FOR_EACH (node, &waitlist->sockets) {
        count += !only_present || bootstrap_socket_at(node)->is_present;
    }
    return count;
}

static int check_newcomer(const struct waitlist *waitlist, const struct greeting *greeting, struct failure *failure)
{
    const struct job *job = &waitlist->listener->job;
    const char *difference = job_difference(job, &greeting->join.job, greeting->token != 0);
    if (difference != NULL) {
        return job_refuse(difference, failure);
    }
    if (greeting->purpose == TO_JOIN) {
        return FAIL(failure, UCOMM_E_REFUSED,
                    "the group there has formed already: a newcomer joins it with UCOMM_ANY_RANK");
    }
    if (waitlist->contacts.reach == REACH_LOOPBACK &&
        !job_shares_loopback(job, &greeting->join.job, greeting->join.came_by_loopback)) {
        return FAIL(failure, UCOMM_E_UNREACHABLE,
                    "the group's ranks listen only on loopback, and this process is on another host: give them "
                    "ucomm_group_options.address");
    }
    if (count_sockets(waitlist, false) == WAITING_MAX) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "%d newcomers are waiting already", WAITING_MAX);
    }
    return UCOMM_OK;
}

void waitlist_take(struct waitlist *waitlist, struct bootstrap_socket *socket)
{
    static const struct bootstrap_socket_events events = {.on_frame = take_info, .ended = newcomer_left};

    struct fault refusal = {.culprit = UCOMM_NO_RANK};
    if (check_newcomer(waitlist, &socket->greeting, &refusal.failure) != UCOMM_OK) {
        bootstrap_socket_refuse(socket, &refusal);
        return;
    }
    socket->events = &events;
    socket->owner = waitlist;
    list_move(&waitlist->sockets, &socket->node);
    send_contacts(waitlist, socket);
}

static enum reach reach_of(const struct group_listener *listener)
{
    if (acceptor_is_unix(&listener->acceptor)) {
        return listener->folder[0] != '\0' ? REACH_FOLDER : REACH_NETWORK;
    }
    return socket_address_is_loopback(&listener->acceptor.address) ? REACH_LOOPBACK : REACH_NETWORK;
}

/* The contacts are spread over the ranks, and so over the hosts. */
void waitlist_note_group(struct waitlist *waitlist, const ucomm_group *group)
{
    const struct group_listener *listener = waitlist->listener;
    const struct directory *directory = &group->directory;
    struct contacts *contacts = &waitlist->contacts;
    *contacts = (struct contacts){.lineage = group->lineage->token,
                                  .generation = group->lineage->manifest.generation,
                                  .sender = listener->id,
                                  .reach = reach_of(listener),
                                  .count = (int)smaller((size_t)group->size, CONTACTS_MAX),
                                  .infos = waitlist->contact_infos,
                                  .info_size = directory->info_size};
    if (listener->met.any.sa_family != AF_UNIX) {
        socket_address_format(&listener->met, contacts->met);
    }
    for (int i = 0; i < contacts->count; i++) {
        memcpy(waitlist->contact_infos + (size_t)i * directory->info_size,
               directory_info(directory, i * group->size / contacts->count), directory->info_size);
    }
    LIST_FOR_EACH (node, &waitlist->sockets) {
        struct bootstrap_socket *socket = bootstrap_socket_at(node);
        const struct rank_info *info = &socket->greeting.join.info;
        if (socket->is_present &&
            directory_find(directory, group->size, (struct info_bytes){info->bytes, info->size}) != UCOMM_NO_RANK) {
            socket->is_present = false; /* it has been let in, and is about to hang up */
        }
        send_contacts(waitlist, socket);
    }
}

void waitlist_watch(struct waitlist *waitlist, struct waitlist_watcher *watcher)
{
    waitlist->watcher = watcher;
    root_port_retry(&waitlist->root_port, watcher != NULL);
}

void waitlist_call_roll(struct waitlist *waitlist)
{
    LIST_FOR_EACH (node, &waitlist->sockets) {
        bootstrap_socket_at(node)->is_present = false;
        bootstrap_socket_send(bootstrap_socket_at(node), (struct wire_frame){.type = GROUP_ROLL_CALL});
    }
}

bool waitlist_awaits_answers(const struct waitlist *waitlist)
{
    LIST_FOR_EACH (node, &waitlist->sockets) {
        if (!bootstrap_socket_at(node)->is_present) {
            return true;
        }
    }
    return false;
}

void waitlist_replay(const struct waitlist *waitlist)
{
    LIST_FOR_EACH (node, &waitlist->sockets) {
        if (bootstrap_socket_at(node)->is_present) {
            tell_watcher(waitlist, bootstrap_socket_at(node), true);
        }
    }
}

void waitlist_init(struct waitlist *waitlist, struct group_listener *listener)
{
    waitlist->listener = listener;
    list_init(&waitlist->sockets);
    root_port_init(&waitlist->root_port, listener->worker);
}

void waitlist_close(struct waitlist *waitlist)
{
    root_port_close(&waitlist->root_port);
    bootstrap_socket_drop_all(&waitlist->sockets);
}

int ucomm_group_id(const ucomm_group *group, char *group_id, size_t capacity)
{
    TRY(group_check_usable(group));
    TRY_NOT_NULL(group_id, "the place for the id");
    char worker_address[UCOMM_WORKER_ADDRESS_MAX];
    char text[UCOMM_GROUP_ID_MAX];
    TRY(group_listener_format_address(group->listener, group->lineage->token, worker_address, call_failure()));
    group_id_format(worker_address, text);
    return address_copy_out("the group id", text, group_id, capacity);
}

int ucomm_group_newcomers(const ucomm_group *group)
{
    return group != NULL ? (int)count_sockets(&group->lineage->waitlist, true) : 0;
}
