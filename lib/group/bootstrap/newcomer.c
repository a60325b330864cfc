/* The bootstrap of a process that joins a living group: see lineage.h. */
#include "group/bootstrap/join.h"
#include "group/bootstrap/lineage.h"

#include <stdlib.h>

/* A newcomer that is let in just before its own deadline must not fail the group that it has joined. */
#define MIN_CONNECT_TIME (2 * SECOND)

struct newcomer {
    struct bootstrap bootstrap;
    ucomm_group *group;
    struct timer deadline;
    struct address given;
    struct bootstrap_socket *origin; /* to the given address; NULL once it has ended, if that is an id */
    uint64_t origin_listener;        /* of the rank that has answered there, or 0 */
    struct list contacts;            /* sockets to the others */
    uint64_t lineage;                /* 0 until a rank has answered */
    uint32_t generation;             /* of the contacts */
};

static const struct bootstrap_socket_events events;

static void stop(struct bootstrap *bootstrap)
{
    struct newcomer *self = CONTAINER_OF(bootstrap, struct newcomer, bootstrap);
    timer_stop(group_engine(self->group), &self->deadline);
    bootstrap_socket_drop(self->origin);
    bootstrap_socket_drop_all(&self->contacts);
    free(self);
}

static bool take_manifest(struct bootstrap *bootstrap, uint64_t token, const struct manifest *manifest)
{
    return lineage_continue(CONTAINER_OF(bootstrap, struct newcomer, bootstrap)->group, token, manifest,
                            MIN_CONNECT_TIME);
}

static void timed_out(struct timer *timer)
{
    const struct newcomer *self = CONTAINER_OF(timer, struct newcomer, deadline);
    if (self->lineage != 0) {
        group_fail(self->group, UCOMM_E_TIMEOUT, UCOMM_NO_RANK,
                   "timed out: the group has not let this process in (see ucomm_group_grow)");
        return;
    }
    const struct failure *last = &self->origin->dialer->failure;
    group_fail(self->group, UCOMM_E_TIMEOUT, UCOMM_NO_RANK,
               "timed out: no group listens at %s (see ucomm_group_listen), or its rank does not run its loop%s%s",
               self->given.text, last->status != UCOMM_OK ? "; the last try ended with: " : "", last->cause);
}

/* Returns NULL if it has failed the group. */
static struct bootstrap_socket *dial(struct newcomer *self, const struct address *address, uint64_t token)
{
    ucomm_group *group = self->group;
    const struct greeting greeting = {.purpose = TO_WAIT, .token = token, .size = 1, .join.job = group->listener->job};
    struct bootstrap_socket *socket =
        bootstrap_socket_dial(group->worker, address, token == 0, &greeting, &events, self);
    if (socket == NULL) {
        group_run_out_of_memory(group);
    }
    return socket;
}

static void dial_origin(struct newcomer *self)
{
    self->origin = NULL;
    self->origin_listener = 0;
    struct bootstrap_socket *socket = dial(self, &self->given, self->given.listener_id);
    if (socket != NULL) {
        self->origin = socket;
    }
}

/* Listens as widely as the ranks do. */
static int listen_for_ranks(const struct newcomer *self, const struct contacts *contacts, struct failure *failure)
{
    struct group_listener *listener = self->group->listener;
    union socket_address met = socket_local_address(self->origin->wire.watch.fd);
    if (contacts->reach == REACH_FOLDER) {
        if (!self->given.is_unix) {
            return FAIL(
                failure, UCOMM_E_UNREACHABLE,
                "the group's ranks listen on Unix sockets, so a newcomer must come by an address in their folder");
        }
        group_listener_note_meeting(listener, &self->given);
    } else if (self->given.is_unix || socket_address_is_loopback(&met)) {
        struct address theirs;
        if (address_parse(contacts->met, &theirs, failure) == UCOMM_OK && theirs.known.count > 0) {
            met = theirs.known.items[0];
        }
    }
    return group_listener_listen(listener, &met, contacts->reach == REACH_LOOPBACK, failure);
}

static struct bootstrap_socket *find_contact(const struct list *sockets, uint64_t listener_id)
{
    LIST_FOR_EACH (node, sockets) {
        if (bootstrap_socket_at(node)->greeting.callee == listener_id) {
            return bootstrap_socket_at(node);
        }
    }
    return NULL;
}

/* Keeps the sockets to those that are still contacts, and dials the rest. It may fail the group. */
static void renew_contacts(struct newcomer *self, const struct contacts *contacts)
{
    const struct group_listener *listener = self->group->listener;
    const struct directory directory = {(uint8_t *)contacts->infos, contacts->info_size};
    uint64_t wanted[CONTACTS_MAX] = {0};
    self->lineage = contacts->lineage;
    self->generation = contacts->generation;
    for (int i = 0; i < contacts->count; i++) {
        struct address address;
        struct failure ignored;
        if (group_listener_read_address(listener, &directory, i, &address, &ignored) != UCOMM_OK ||
            address.listener_id == listener->id || address.listener_id == self->origin_listener) {
            continue;
        }
        wanted[i] = address.listener_id;
        if (find_contact(&self->contacts, wanted[i]) == NULL) {
            struct bootstrap_socket *socket = dial(self, &address, self->lineage);
            if (socket == NULL) {
                return;
            }
            list_append(&self->contacts, &socket->node);
        }
    }
    LIST_FOR_EACH (node, &self->contacts) {
        bool is_wanted = false;
        for (int i = 0; i < contacts->count; i++) {
            is_wanted |= bootstrap_socket_at(node)->greeting.callee == wanted[i];
        }
        bootstrap_socket_drop(is_wanted ? NULL : bootstrap_socket_at(node));
    }
}

static void send_info(const struct newcomer *self, struct bootstrap_socket *socket)
{
    socket->is_present = true;
    group_listener_send_info(self->group->listener, socket);
}

static void take_contacts(struct newcomer *self, struct bootstrap_socket *socket, const struct contacts *contacts)
{
    struct failure failure;
    if (self->lineage == 0 && listen_for_ranks(self, contacts, &failure) != UCOMM_OK) {
        group_fail(self->group, failure.status, UCOMM_NO_RANK, "%s", failure.cause);
        return;
    }
    if (socket == self->origin && self->origin_listener == 0) {
        self->origin_listener = contacts->sender;
        bootstrap_socket_drop(find_contact(&self->contacts, contacts->sender)); /* or it would count this one twice */
    }
    send_info(self, socket); /* each time, since the rank may think that the last grow has let this process in */
    if (contacts->lineage != self->lineage || contacts->generation > self->generation) {
        renew_contacts(self, contacts);
    }
}

static bool on_frame(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct newcomer *self = socket->owner;
    struct contacts contacts;
    struct fault refusal;
    if (contacts_decode(frame, &contacts)) {
        take_contacts(self, socket, &contacts);
    } else if (frame->type == GROUP_ROLL_CALL && socket->is_present) {
        send_info(self, socket);
    } else if (fault_decode(frame, 0, &refusal)) {
        group_fail(self->group, refusal.failure.status, UCOMM_NO_RANK, "%s", refusal.failure.cause);
    } else {
        return false;
    }
    return true;
}

/* A root address is dialled again once its rank has gone, since another may take it over. */
static void socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct newcomer *self = socket->owner;
    if (socket == self->origin && self->given.listener_id == 0 && socket->is_present) {
        dial_origin(self);
        return;
    }
    if (socket == self->origin) {
        self->origin = NULL;
        self->origin_listener = 0;
    }
    if (self->lineage == 0 && self->given.listener_id != 0 && why->status == UCOMM_E_REFUSED) {
        group_fail(self->group, why->status, UCOMM_NO_RANK,
                   "the id leads to no living group (a newcomer needs one from ucomm_group_id): %s", why->cause);
    } else if (self->lineage == 0) {
        group_fail(self->group, why->status, UCOMM_NO_RANK, "the group is out of reach: %s", why->cause);
    } else if (self->origin == NULL && list_is_empty(&self->contacts)) {
        group_fail(self->group, UCOMM_E_PEER_LOST, UCOMM_NO_RANK,
                   "the ranks at which this process waited have all died or left: %s", why->cause);
    }
}

static void connected(struct bootstrap_socket *socket, const union socket_address *local)
{
    socket->greeting.join.came_by_loopback = socket_address_is_loopback(local);
}

static const struct bootstrap_socket_events events = {on_frame, socket_ended, connected};

int newcomer_join(const struct group_request *request, const struct address *address, const struct job *job,
                  ucomm_group **group)
{
    struct newcomer *self = calloc(1, sizeof *self);
    int status = self != NULL ? forming_begin(request, group) : FAIL_NO_MEMORY(call_failure());
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    self->bootstrap = (struct bootstrap){.stop = stop, .take_manifest = take_manifest};
    self->group = *group;
    self->given = *address;
    self->deadline.expire = timed_out;
    list_init(&self->contacts);
    (*group)->listener->job = *job;
    (*group)->forming.bootstrap = &self->bootstrap;
    timer_start(group_engine(*group), &self->deadline, (*group)->forming.deadline);
    dial_origin(self);
    return UCOMM_OK;
}
