#include "group/bootstrap/listener.h"

#include "group/bootstrap/lineage.h"
#include "group/fault.h"
#include "net/worker_address.h"

#include <stdio.h>
#include <stdlib.h>

static ucomm_group *group_at(struct list *node)
{
    return CONTAINER_OF(node, ucomm_group, listener_node);
}

static ucomm_group *find_group(const struct group_listener *listener, uint64_t token)
{
    LIST_FOR_EACH (node, &listener->groups) {
        if (group_at(node)->rank != UCOMM_NO_RANK && group_at(node)->token == token) {
            return group_at(node);
        }
    }
    return NULL;
}

/* Another rank may learn a new group's token before we do. */
static bool expects_new_token(const struct group_listener *listener)
{
    LIST_FOR_EACH (node, &listener->groups) {
        if (group_at(node)->forming.bootstrap != NULL) {
            return true;
        }
    }
    return false;
}

void group_listener_note_split(struct group_listener *listener, uint64_t token)
{
    listener->split_tokens[listener->splits++ % SPLITS_REMEMBERED] = token;
    group_listener_process_later(listener);
}

static bool is_of_past_split(const struct group_listener *listener, uint64_t token)
{
    for (size_t i = 0; i < smaller(listener->splits, SPLITS_REMEMBERED); i++) {
        if (listener->split_tokens[i] == token) {
            return true;
        }
    }
    return false;
}

static bool offer_to_shrink(const struct group_listener *listener, uint64_t token, struct bootstrap_socket *socket)
{
    LIST_FOR_EACH (node, &listener->groups) {
        struct bootstrap *bootstrap = group_at(node)->forming.bootstrap;
        if (bootstrap != NULL && bootstrap->take_prepare != NULL && bootstrap->take_prepare(bootstrap, token, socket)) {
            return true;
        }
    }
    return false;
}

bool group_listener_knows_shrink(const struct group_listener *listener, uint64_t token)
{
    const struct vote *vote = vote_find(&listener->votes, token);
    return (vote != NULL && vote->state == VOTE_ADOPTED) || offer_to_shrink(listener, token, NULL);
}

static bool may_shrink_later(const struct group_listener *listener, const ucomm_group *group)
{
    return group != NULL ? !group_is_leaving(group) : expects_new_token(listener);
}

/* Whether this rank has gone on by another decree than the one that made the caller's group: see shrink.h. */
static bool has_forked(const struct group_listener *listener, const struct greeting *prepare)
{
    LIST_FOR_EACH (node, &listener->groups) {
        const struct lineage *lineage = group_at(node)->lineage;
        if (lineage->token == prepare->prepare.lineage && prepare->prepare.generation > 0 &&
            lineage->manifest.generation >= prepare->prepare.generation && lineage->latest_token != prepare->token) {
            return true;
        }
    }
    return false;
}

static void dispatch_prepare(struct group_listener *listener, ucomm_group *group, struct bootstrap_socket *socket)
{
    static const struct fault forked = {
        {UCOMM_E_REFUSED, "has gone on in another group: those who agreed on this one died before it had heard"},
        UCOMM_NO_RANK};

    const struct vote *vote = vote_find(&listener->votes, socket->greeting.token);
    if (group != NULL) {
        fault_take(group, &socket->greeting.prepare.fault);
        fault_note_shrink(group);
    }
    if (vote != NULL && vote->state != VOTE_OPEN) {
        bootstrap_socket_send(socket, vote_frame(vote, GROUP_MEMBERSHIP));
        bootstrap_socket_drop(socket);
    } else if (group == NULL && has_forked(listener, &socket->greeting)) {
        bootstrap_socket_refuse(socket, &forked);
    } else if (!offer_to_shrink(listener, socket->greeting.token, socket) && !may_shrink_later(listener, group)) {
        bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_LEAVE});
        bootstrap_socket_drop(socket);
    }
}

/* A rank that has formed the group may name this one as a contact before it has formed the group too. */
static void dispatch_newcomer(struct group_listener *listener, struct bootstrap_socket *socket)
{
    bool is_forming = false;
    LIST_FOR_EACH (node, &listener->groups) {
        struct lineage *lineage = group_at(node)->lineage;
        if (lineage->token == socket->greeting.token && waitlist_is_open(&lineage->waitlist)) {
            waitlist_take(&lineage->waitlist, socket);
            return;
        }
        is_forming |= group_at(node)->forming.operation != NULL;
    }
    if (!is_forming || socket->greeting.purpose != TO_WAIT) {
        bootstrap_socket_drop(socket);
    }
}

/* The bootstrap of this process, if it waits to be let into a group. It then has no other group here. */
static struct bootstrap *newcomer_at(const struct group_listener *listener)
{
    struct bootstrap *bootstrap = group_at(listener->groups.next)->forming.bootstrap;
    return bootstrap != NULL && bootstrap->take_manifest != NULL ? bootstrap : NULL;
}

/* Several callers may send it. The first to finish forms the group, and the rest are read only to clear their sockets.
 */
static bool take_manifest_part(struct group_listener *listener, struct bootstrap_socket *socket,
                               const struct wire_frame *frame)
{
    struct byte_queue *parts = &socket->manifest;
    if (socket->manifest_state != MANIFEST_AWAITED || frame->word > MANIFEST_MAX || frame->length == 0 ||
        parts->size + frame->length > frame->word || !byte_queue_push(parts, frame->payload, frame->length)) {
        return false;
    }
    if (parts->size < frame->word) {
        return true;
    }
    struct bootstrap *newcomer = newcomer_at(listener);
    struct manifest manifest = {.bytes = parts->memory, .length = parts->size};
    *parts = (struct byte_queue){0};
    socket->manifest_state = MANIFEST_PASSED;
    group_listener_process_later(listener);
    if (newcomer != NULL && manifest_parse(&manifest)) {
        return newcomer->take_manifest(newcomer, socket->greeting.token, &manifest);
    }
    free(manifest.bytes);
    return newcomer == NULL;
}

/* Hands the socket to its group or shrink, answers it, drops it, or leaves it waiting. */
static void dispatch(struct group_listener *listener, struct bootstrap_socket *socket)
{
    const struct greeting *greeting = &socket->greeting;
    ucomm_group *group = find_group(listener, greeting->token);
    if (socket->manifest_state == MANIFEST_AWAITED) {
        return;
    }
    if (greeting->purpose == TO_JOIN || greeting->purpose == TO_WAIT) {
        dispatch_newcomer(listener, socket);
        return;
    }
    if (greeting->callee != listener->id || (group != NULL && greeting->size != group->size)) {
        bootstrap_socket_drop(socket);
        return;
    }
    if (newcomer_at(listener) != NULL) {
        socket->manifest_state = MANIFEST_AWAITED;
        bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_MANIFEST_REQUEST});
    } else if (greeting->purpose == TO_PREPARE) {
        dispatch_prepare(listener, group, socket);
    } else if (group != NULL) {
        connect_accept(group, socket);
    } else if (!expects_new_token(listener) || is_of_past_split(listener, greeting->token)) {
        bootstrap_socket_drop(socket);
    }
}

static void process(struct task *task)
{
    struct group_listener *listener = CONTAINER_OF(task, struct group_listener, process);
    LIST_FOR_EACH (node, &listener->sockets) {
        if (bootstrap_socket_at(node)->state == SOCKET_OPEN) {
            dispatch(listener, bootstrap_socket_at(node));
        }
    }
}

void group_listener_process_later(struct group_listener *listener)
{
    if (!list_is_empty(&listener->sockets)) {
        task_queue(&listener->worker->engine, &listener->process);
    }
}

bool group_listener_has_events(const struct group_listener *listener)
{
    return list_is_linked(&listener->process.node) || acceptor_has_events(&listener->acceptor) ||
           bootstrap_sockets_have_events(&listener->sockets);
}

/* Records the decision of a shrink that this rank has not joined yet. By the time it does, the other ranks may be busy
 * or gone. */
static void take_membership(struct group_listener *listener, uint64_t token, const struct wire_frame *frame)
{
    ucomm_group *group = find_group(listener, token);
    struct vote *vote =
        group != NULL ? vote_find_or_add(&listener->votes, token, group->size) : vote_find(&listener->votes, token);
    if (vote != NULL && !vote_can_take(vote, frame, GROUP_MEMBERSHIP)) {
        return;
    }
    if (vote != NULL && vote_decide(vote, frame)) {
        group_listener_process_later(listener);
    } else if (group != NULL) {
        group_run_out_of_memory(group);
    }
}

/* The group may have been destroyed since this rank began its own shrink, which then has a vote. */
static void take_note(struct acceptor *acceptor, const struct wire_frame *note)
{
    struct group_listener *listener = CONTAINER_OF(acceptor, struct group_listener, acceptor);
    struct wire_frame membership;
    LIST_FOR_EACH (node, &listener->votes) {
        uint64_t token = CONTAINER_OF(node, struct vote, node)->token;
        if (bootstrap_note_read(note, token, &membership)) {
            take_membership(listener, token, &membership);
            return;
        }
    }
    LIST_FOR_EACH (node, &listener->groups) {
        if (group_at(node)->rank != UCOMM_NO_RANK && bootstrap_note_read(note, group_at(node)->token, &membership)) {
            take_membership(listener, group_at(node)->token, &membership);
            return;
        }
    }
}

static bool on_frame(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    if (frame->type == GROUP_GREETING) {
        dispatch(socket->owner, socket);
    } else if (frame->type == GROUP_MEMBERSHIP && socket->greeting.purpose == TO_PREPARE) {
        bootstrap_socket_drop(socket);
        take_membership(socket->owner, socket->greeting.token, frame);
    } else {
        return frame->type == GROUP_MANIFEST && take_manifest_part(socket->owner, socket, frame);
    }
    return true;
}

static void accepted(struct acceptor *acceptor, int fd, struct tls *tls)
{
    static const struct bootstrap_socket_events events = {.on_frame = on_frame};

    struct group_listener *listener = CONTAINER_OF(acceptor, struct group_listener, acceptor);
    bootstrap_socket_accept(acceptor->engine, fd, tls, &events, listener, &listener->sockets);
}

static int start_listening(struct group_listener *listener, const char *text, struct failure *failure)
{
    struct address address;
    TRY(address_parse(text, &address, failure));
    acceptor_close(&listener->acceptor);
    TRY(acceptor_open(&listener->acceptor, listener->worker, &address, false, listener->mode, accepted, failure));
    listener->acceptor.take_note = take_note;
    return UCOMM_OK;
}

void group_listener_note_meeting(struct group_listener *listener, const struct address *meeting)
{
    size_t length = meeting->is_unix ? unix_path_folder_length(meeting->path) : 0;
    snprintf(listener->folder, sizeof listener->folder, "%.*s", (int)length, meeting->path);
}

/* The name of its socket file if that is in the meeting's folder, and otherwise NULL. */
static const char *name_in_folder(const struct group_listener *listener)
{
    const char *path = listener->acceptor.binding.path;
    size_t length = strlen(listener->folder);
    bool is_there = listener->folder[0] == '/' && text_starts_with(path, listener->folder) &&
                    unix_path_folder_length(path) == length;
    return is_there && !unix_path_is_abstract(path + length) ? path + length : NULL;
}

int group_listener_format_address(const struct group_listener *listener, uint64_t id, char *text,
                                  struct failure *failure)
{
    const struct host_choice choice = {listener->worker->context->ucx.net_devices,
                                       listener->met.any.sa_family != AF_UNIX ? &listener->met : NULL};
    return acceptor_format_worker_address(&listener->acceptor, &choice, id, text, failure);
}

int group_listener_listen(struct group_listener *listener, const union socket_address *met, bool is_for_loopback,
                          struct failure *failure)
{
    const char *loopback = met->any.sa_family == AF_INET ? "127.0.0.1:0" : "[::1]:0";
    if (!listener->has_chosen_address && listener->folder[0] != '\0') {
        char beside[UNIX_TEXT_MAX];
        snprintf(beside, sizeof beside, UNIX_SCHEME "%s", listener->folder);
        TRY(start_listening(listener, beside, failure));
    } else if (!listener->has_chosen_address) {
        TRY(start_listening(listener, is_for_loopback ? loopback : ":0", failure));
    }
    listener->met = *met;
    char *address = (char *)listener->info.bytes + RANK_INFO_AT_ADDRESS;
    const char *name = name_in_folder(listener);
    if (name != NULL) {
        worker_address_format_unix(name, listener->id, address);
    } else {
        TRY(group_listener_format_address(listener, listener->id, address, failure));
    }
    listener->info.size = RANK_INFO_AT_ADDRESS + strlen(address);
    return UCOMM_OK;
}

static int put_in_folder(const struct group_listener *listener, struct address *address, struct failure *failure)
{
    char path[2 * UNIX_PATH_SIZE];
    snprintf(path, sizeof path, "%s%s", listener->folder, address->path);
    if (listener->folder[0] != '/' || address->known.count == 0) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "it listens on a Unix socket in a folder that this rank lacks");
    }
    const char *problem = strlen(path) > UNIX_PATH_LENGTH_MAX ? "the path is too long" : unix_path_check(path);
    if (problem != NULL) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "it listens at %s: %s", path, problem);
    }
    address_set_unix(address, path);
    return UCOMM_OK;
}

int group_listener_read_address(const struct group_listener *listener, const struct directory *directory, int rank,
                                struct address *address, struct failure *failure)
{
    TRY(rank_info_read_address(directory_info(directory, rank), directory->info_size, address, failure));
    if (address->is_unix && unix_path_folder_length(address->path) == 0) {
        return put_in_folder(listener, address, failure);
    }
    /* Parsing repeats a link-local address for each of our interfaces. Try first the interface on which the ranks
     * met. */
    for (size_t i = 0; socket_address_is_link_local(&listener->met) && i < address->known.count; i++) {
        const union socket_address *host = &address->known.items[i];
        if (socket_address_is_link_local(host) && host->v6.sin6_scope_id == listener->met.v6.sin6_scope_id) {
            address_list_move(&address->known, i, 0);
            break;
        }
    }
    return UCOMM_OK;
}

int group_listener_open(ucomm_group *group, const ucomm_group_options *options)
{
    struct group_listener *listener = calloc(1, sizeof *listener);
    if (listener == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    listener->worker = group->worker;
    listener->id = token_create();
    listener->has_chosen_address = options->address != NULL;
    listener->mode = (mode_t)options->mode;
    acceptor_init(&listener->acceptor, group->worker);
    backend_fill_info(group, listener->info.bytes);
    store_le(listener->info.bytes + RANK_INFO_AT_HOST, 8, job_hash_host(group->worker->context));
    list_init(&listener->groups);
    list_init(&listener->sockets);
    list_init(&listener->votes);
    task_init(&listener->process, process);
    group_listener_share(listener, group);
    return listener->has_chosen_address ? start_listening(listener, options->address, call_failure()) : UCOMM_OK;
}

void group_listener_share(struct group_listener *listener, ucomm_group *group)
{
    group->listener = listener;
    list_append(&listener->groups, &group->listener_node);
}

void group_listener_close(struct group_listener *listener)
{
    acceptor_close(&listener->acceptor);
    bootstrap_socket_drop_all(&listener->sockets);
    task_cancel(&listener->process);
}

void group_listener_leave(ucomm_group *group)
{
    struct group_listener *listener = group->listener;
    if (listener == NULL) {
        return;
    }
    list_remove(&group->listener_node);
    if (!list_is_empty(&listener->groups)) {
        group_listener_process_later(listener);
        return;
    }
    group_listener_close(listener);
    LIST_FOR_EACH (node, &listener->votes) {
        vote_free(CONTAINER_OF(node, struct vote, node));
    }
    free(listener);
}
