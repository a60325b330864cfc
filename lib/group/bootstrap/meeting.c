#include "group/bootstrap/meeting.h"

#include "group/bootstrap/roster.h"
#include "group/group.h"
#include "net/acceptor.h"
#include "ucomm/listener.h"

#include <stdlib.h>

/* The meeting times out up to this long before the first rank would, so that each rank can be told who is missing. */
#define MAX_LEAD (250 * MILLISECOND)

struct meeting {
    struct worker_child child;
    struct operation_owner owner;
    struct operation *operation; /* NULL once it is over */
    struct task reaper;
    struct acceptor acceptor;
    uint64_t token; /* 0 at a root address */
    struct job job;
    struct list sockets;

    struct roster roster;
    int infos_owed;                     /* answers to OPEN_UP that are still to come */
    char reached_at[UCOMM_ADDRESS_MAX]; /* the address that the first rank from another host dialled, or "" */
    const char *latest_difference;      /* why the latest process of another job was refused */
    struct fault fault;
};

static void finish(struct meeting *self)
{
    acceptor_close(&self->acceptor);
    bootstrap_socket_drop_all(&self->sockets);
    self->owner.rank = self->fault.failure.status != UCOMM_OK ? self->fault.culprit : UCOMM_NO_RANK;
    operation_finish(self->operation, self->fault.failure.status, self->fault.failure.cause);
    self->operation = NULL;
}

/* Sends the fault to the ranks that wait. The meeting stays open until all have come, so that each is told. */
static void report_fault(struct meeting *self)
{
    LIST_FOR_EACH (node, &self->sockets) {
        if (bootstrap_socket_at(node)->state == SOCKET_OPEN) {
            bootstrap_socket_refuse(bootstrap_socket_at(node), &self->fault);
        }
    }
    if (self->roster.size > 0 && self->roster.arrivals >= self->roster.size) {
        finish(self);
    }
}

static void record_timeout(struct meeting *self)
{
    const struct roster *roster = &self->roster;
    struct failure *failure = &self->fault.failure;
    if (roster->size == 0) {
        failure_record(failure, UCOMM_E_TIMEOUT, "timed out: no rank came");
    } else if (roster->arrivals == roster->size) {
        ASSERT(self->infos_owed > 0);
        int rank = 0;
        while (!roster->members[rank]->greeting.join.came_by_loopback) {
            rank++;
        }
        self->fault.culprit = rank;
        failure_record(failure, UCOMM_E_TIMEOUT, "timed out: rank %d came, but does not run its loop", rank);
    } else {
        roster_name_missing(roster, &self->fault);
        if (self->latest_difference != NULL) {
            text_add_item(failure->cause, CAUSE_MAX, "; ", "a process that differed in %s was turned away",
                          self->latest_difference);
        }
    }
}

static int abort_meeting(struct operation *operation, int status)
{
    struct meeting *self = CONTAINER_OF(operation->owner, struct meeting, owner);
    if (self->fault.failure.status == UCOMM_OK && status == UCOMM_E_TIMEOUT) {
        record_timeout(self);
    } else if (self->fault.failure.status == UCOMM_OK) {
        failure_record(&self->fault.failure, status, "the meeting was canceled by the process that hosted it");
    }
    report_fault(self);
    if (self->operation != NULL) {
        finish(self);
    }
    return UCOMM_OK;
}

static void admit_all(struct meeting *self)
{
    uint8_t infos[ADMISSION_MAX];
    uint64_t token = token_create();
    for (int rank = 0; rank < self->roster.size; rank++) {
        bootstrap_socket_send(self->roster.members[rank], roster_admission(&self->roster, rank, token, infos));
    }
    finish(self);
}

static bool is_member(const struct meeting *self, const struct bootstrap_socket *socket)
{
    return self->fault.failure.status == UCOMM_OK && socket->rank >= 0 && socket->rank < self->roster.size &&
           self->roster.members[socket->rank] == socket;
}

static void shorten_deadline(struct meeting *self, uint32_t timeout_ms)
{
    uint64_t timeout = span_of_timeout(timeout_ms);
    uint64_t deadline = clock_now() + timeout - smaller(timeout / 4, MAX_LEAD);
    struct timer *timer = &self->operation->deadline;
    if (deadline < timer->node.key) {
        timer_start(self->owner.engine, timer, deadline);
    }
}

/* The rank's `came_by_loopback` stays set until its new info arrives. */
static void ask_to_open_up(struct meeting *self, struct bootstrap_socket *member)
{
    if (member != NULL && member->greeting.join.came_by_loopback) {
        self->infos_owed++;
        bootstrap_socket_send(member, (struct wire_frame){.type = GROUP_OPEN_UP,
                                                          .length = (uint32_t)strlen(self->reached_at),
                                                          .payload = (const uint8_t *)self->reached_at});
    }
}

/* A rank on another host may still have come by loopback, through a tunnel or a mapped port. */
static void check_for_other_host(struct meeting *self, struct bootstrap_socket *newcomer)
{
    if (acceptor_is_unix(&self->acceptor)) {
        return;
    }
    if (self->reached_at[0] != '\0') {
        ask_to_open_up(self, newcomer);
    } else if (!job_shares_loopback(&self->job, &newcomer->greeting.join.job,
                                    newcomer->greeting.join.came_by_loopback)) {
        const union socket_address local = socket_local_address(newcomer->wire.watch.fd);
        socket_address_format(&local, self->reached_at);
        for (int rank = 0; rank < self->roster.size; rank++) {
            ask_to_open_up(self, self->roster.members[rank]);
        }
    }
}

static bool is_complete(const struct meeting *self)
{
    return self->roster.arrivals == self->roster.size && self->infos_owed == 0;
}

static bool take_new_info(struct meeting *self, struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    if (!is_member(self, socket) || self->reached_at[0] == '\0' || !socket->greeting.join.came_by_loopback ||
        !rank_info_decode(frame->payload, frame->length, &socket->greeting.join.info)) {
        return false;
    }
    socket->greeting.join.came_by_loopback = false;
    self->roster.info_size = larger(self->roster.info_size, frame->length);
    self->infos_owed--;
    if (is_complete(self)) {
        admit_all(self);
    }
    return true;
}

static void take_rank(struct meeting *self, struct bootstrap_socket *socket)
{
    const struct greeting *greeting = &socket->greeting;
    self->roster.arrivals++;
    shorten_deadline(self, greeting->join.timeout_ms);
    if (self->fault.failure.status != UCOMM_OK || !roster_add(&self->roster, socket, &self->fault)) {
        self->roster.size = (int)larger((uint64_t)self->roster.size, (uint64_t)greeting->size);
        report_fault(self);
        return;
    }
    check_for_other_host(self, socket);
    if (is_complete(self)) {
        admit_all(self);
    } else {
        bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_WELCOME});
    }
}

static bool on_frame(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct meeting *self = socket->owner;
    const struct greeting *greeting = &socket->greeting;
    if (frame->type == GROUP_RANK_INFO) {
        return take_new_info(self, socket, frame);
    }
    if (frame->type != GROUP_GREETING || greeting->purpose != TO_JOIN || greeting->token != self->token) {
        return false;
    }
    /* A process of another job gets no rank, and neither fails the meeting nor shortens its deadline. */
    const char *difference = job_difference(&self->job, &greeting->join.job, self->token != 0);
    if (difference != NULL) {
        struct fault refusal = {.culprit = UCOMM_NO_RANK};
        job_refuse(difference, &refusal.failure);
        self->latest_difference = difference;
        bootstrap_socket_refuse(socket, &refusal);
    } else {
        take_rank(self, socket);
    }
    return true;
}

static void socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct meeting *self = socket->owner;
    if (is_member(self, socket)) {
        self->fault.culprit = socket->rank;
        failure_record(&self->fault.failure, UCOMM_E_PEER_LOST,
                       "rank %d died or gave up before the group had formed: %s", socket->rank, why->cause);
        report_fault(self);
    }
}

static void accepted(struct acceptor *acceptor, int fd, struct tls *tls)
{
    static const struct bootstrap_socket_events events = {.on_frame = on_frame, .ended = socket_ended};

    struct meeting *self = CONTAINER_OF(acceptor, struct meeting, acceptor);
    bootstrap_socket_accept(acceptor->engine, fd, tls, &events, self, &self->sockets);
}

static void stop_child(struct worker_child *child)
{
    struct meeting *self = CONTAINER_OF(child, struct meeting, child);
    if (self->operation != NULL) {
        abort_meeting(self->operation, UCOMM_E_CANCELED);
    }
}

static void free_child(struct worker_child *child)
{
    struct meeting *self = CONTAINER_OF(child, struct meeting, child);
    list_remove(&child->node);
    free((void *)self->roster.members);
    free(self);
}

static void reap(struct task *reaper)
{
    free_child(&CONTAINER_OF(reaper, struct meeting, reaper)->child);
}

static int listen_at(struct meeting *self, ucomm_worker *worker, const struct address *address, mode_t mode, char *id,
                     size_t capacity)
{
    TRY(acceptor_open(&self->acceptor, worker, address, false, mode, accepted, call_failure()));
    self->acceptor.may_use_reserve = true;
    if (id != NULL) {
        char worker_address[UCOMM_WORKER_ADDRESS_MAX];
        char text[UCOMM_GROUP_ID_MAX];
        const struct host_choice choice = {worker->context->ucx.net_devices, NULL};
        self->token = token_create();
        TRY(acceptor_format_worker_address(&self->acceptor, &choice, self->token, worker_address, call_failure()));
        group_id_format(worker_address, text);
        TRY(address_copy_out("the group id", text, id, capacity));
    }
    self->operation = operation_reserve(self->owner.pool);
    return self->operation != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}

int meeting_open(ucomm_worker *worker, const struct address *address, mode_t mode, const struct job *job,
                 const struct operation_request *request, char *id, size_t capacity)
{
    static const struct operation_kind kind = {
        .name = "meeting of", .abort = abort_meeting, .explain = group_explain_wait};

    struct meeting *self = malloc(sizeof *self);
    if (self == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *self = (struct meeting){.child = {.stop = stop_child, .free = free_child},
                             .owner = {.engine = &worker->engine,
                                       .pool = &worker->operations,
                                       .peer = "a group",
                                       .after_callbacks = &self->reaper},
                             .job = *job,
                             .fault.culprit = UCOMM_NO_RANK};
    int status = listen_at(self, worker, address, mode, id, capacity);
    if (status != UCOMM_OK) {
        acceptor_close(&self->acceptor);
        free(self);
        return status;
    }
    list_init(&self->sockets);
    task_init(&self->reaper, reap);
    list_append(&worker->children, &self->child.node);
    operation_start(self->operation, &kind, &self->owner, request);
    return UCOMM_OK;
}
