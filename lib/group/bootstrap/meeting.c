#include "group/bootstrap/meeting.h"

#include "base/log.h"
#include "base/options.h"
#include "group/bootstrap/socket.h"
#include "group/group.h"
#include "net/acceptor.h"

#include <stdlib.h>

/* It gives up this much before the first rank would, so that each can still be told who is missing. */
#define LONGEST_NOTICE (250 * MILLISECOND)

#define MISSING_RANGES_SHOWN 16
#define NEIGHBOURS_MAX 32

_Static_assert(UCOMM_GROUP_SIZE_MAX <= 1 << NEIGHBOURS_MAX / 2, "an admission must have room for every neighbour");

struct meeting {
    struct worker_child child;
    struct operation_owner owner;
    struct operation *operation; /* NULL once it is over */
    struct task reaper;
    struct acceptor acceptor;
    uint64_t token; /* 0 at a root address */
    struct job job;
    const char *net_devices;
    struct list sockets;

    int size; /* 0 until the first rank comes */
    int first_rank;
    int arrivals;
    struct bootstrap_socket **members; /* by rank */
    size_t info_size;                  /* the longest */
    int infos_owed;
    char reached_at[UCOMM_ADDRESS_MAX]; /* by the first rank from beyond our loopback; empty until then */
    const char *latest_difference;      /* of a stranger */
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

/* Tells those who wait of the fault. It stays open for those who have yet to come, so that they hear of it too. */
static void turn_away(struct meeting *self)
{
    LIST_FOR_EACH (node, &self->sockets) {
        if (bootstrap_socket_at(node)->has_heard) {
            bootstrap_socket_send(bootstrap_socket_at(node), fault_encode(&self->fault));
            bootstrap_socket_drop(bootstrap_socket_at(node));
        }
    }
    if (self->size > 0 && self->arrivals >= self->size) {
        finish(self);
    }
}

static void name_missing(struct meeting *self)
{
    char list[CAUSE_MAX / 2] = "";
    int ranges = 0;
    for (int first = 0; first < self->size; first++) {
        int last = first;
        if (self->members[first] != NULL) {
            continue;
        }
        while (last + 1 < self->size && self->members[last + 1] == NULL) {
            last++;
        }
        self->fault.culprit = ranges == 0 ? first : self->fault.culprit;
        if (++ranges <= MISSING_RANGES_SHOWN) {
            text_add_item(list, sizeof list, ", ", last > first ? "%d-%d" : "%d", first, last);
        }
        first = last;
    }
    int missing = self->size - self->arrivals;
    failure_record(&self->fault.failure, UCOMM_E_TIMEOUT, "timed out: rank%s %s%s did not come (%d of %d)",
                   missing > 1 ? "s" : "", list, ranges > MISSING_RANGES_SHOWN ? " and more" : "", missing, self->size);
    if (self->latest_difference != NULL) {
        text_add_item(self->fault.failure.cause, CAUSE_MAX, "; ", "a process that differed in %s was turned away",
                      self->latest_difference);
    }
}

static void name_silent(struct meeting *self)
{
    int rank = 0;
    while (!self->members[rank]->greeting.join.came_by_loopback) {
        rank++;
    }
    self->fault.culprit = rank;
    failure_record(&self->fault.failure, UCOMM_E_TIMEOUT, "timed out: rank %d came, but does not run its loop", rank);
}

static int abort_meeting(struct operation *operation, int status)
{
    struct meeting *self = CONTAINER_OF(operation->owner, struct meeting, owner);
    struct failure *failure = &self->fault.failure;
    if (failure->status == UCOMM_OK && status != UCOMM_E_TIMEOUT) {
        failure_record(failure, status, "the meeting was canceled by the process that hosted it");
    } else if (failure->status == UCOMM_OK && self->size == 0) {
        failure_record(failure, status, "timed out: no rank came");
    } else if (failure->status == UCOMM_OK && self->arrivals == self->size) {
        name_silent(self);
    } else if (failure->status == UCOMM_OK) {
        name_missing(self);
    }
    turn_away(self);
    if (self->operation != NULL) {
        finish(self);
    }
    return UCOMM_OK;
}

/* A rank's own card comes first, so that the length tells the size of a card even where there are no neighbours. */
static void admit_all(struct meeting *self)
{
    uint8_t infos[(1 + NEIGHBOURS_MAX) * RANK_INFO_MAX];
    uint64_t token = token_create();
    for (int rank = 0; rank < self->size; rank++) {
        size_t length = 0;
        for (int index = -1; index < 2 * count_doublings(self->size); index++, length += self->info_size) {
            const struct bootstrap_socket *member =
                self->members[index < 0 ? rank : neighbour_of(rank, self->size, index)];
            memcpy(infos + length, member->greeting.join.info.bytes, self->info_size);
        }
        bootstrap_socket_send(
            self->members[rank],
            (struct wire_frame){.type = GROUP_ADMISSION, .word = token, .length = (uint32_t)length, .payload = infos});
    }
    finish(self);
}

static bool has_rank(const struct meeting *self, const struct bootstrap_socket *socket)
{
    return self->fault.failure.status == UCOMM_OK && socket->rank >= 0 && socket->rank < self->size &&
           self->members[socket->rank] == socket;
}

static bool assign_rank(struct meeting *self, struct bootstrap_socket *socket)
{
    const struct greeting *greeting = &socket->greeting;
    struct fault *fault = &self->fault;
    if (self->size == 0) {
        self->size = greeting->size;
        self->first_rank = greeting->rank;
        self->members = (struct bootstrap_socket **)calloc((size_t)self->size, sizeof(struct bootstrap_socket *));
    }
    if (self->members == NULL) {
        failure_record(&fault->failure, UCOMM_E_NO_RESOURCE, "the process that hosts the meeting is out of memory");
    } else if (greeting->size != self->size) {
        failure_record(&fault->failure, UCOMM_E_INVALID,
                       "the ranks disagree on the size: rank %d gave %d, and rank %d gave %d", self->first_rank,
                       self->size, greeting->rank, greeting->size);
    } else if (self->members[greeting->rank] != NULL) {
        fault->culprit = greeting->rank;
        failure_record(&fault->failure, UCOMM_E_INVALID, "rank %d is claimed twice", greeting->rank);
    } else {
        self->members[greeting->rank] = socket;
        self->info_size = larger(self->info_size, greeting->join.info.size);
    }
    return fault->failure.status == UCOMM_OK;
}

static void heed_patience(struct meeting *self, uint32_t patience_ms)
{
    uint64_t patience = span_of_timeout(patience_ms);
    uint64_t deadline = clock_now() + patience - smaller(patience / 4, LONGEST_NOTICE);
    struct timer *timer = &self->operation->deadline;
    if (deadline < timer->node.key) {
        timer_start(self->owner.engine, timer, deadline);
    }
}

/* The rank's `came_by_loopback` stays set until its new card is in. */
static void ask_to_open_up(struct meeting *self, struct bootstrap_socket *member)
{
    if (member != NULL && member->greeting.join.came_by_loopback) {
        self->infos_owed++;
        bootstrap_socket_send(member, (struct wire_frame){.type = GROUP_OPEN_UP,
                                                          .length = (uint32_t)strlen(self->reached_at),
                                                          .payload = (const uint8_t *)self->reached_at});
    }
}

/* A rank that is elsewhere may still have come by loopback, through a tunnel or a mapped port. */
static void look_beyond_loopback(struct meeting *self, struct bootstrap_socket *newcomer)
{
    if (self->reached_at[0] != '\0') {
        ask_to_open_up(self, newcomer);
    } else if (!job_shares_loopback(&self->job, &newcomer->greeting.join.job,
                                    newcomer->greeting.join.came_by_loopback)) {
        const union socket_address local = socket_local_address(newcomer->wire.watch.fd);
        socket_address_format(&local, self->reached_at);
        for (int rank = 0; rank < self->size; rank++) {
            ask_to_open_up(self, self->members[rank]);
        }
    }
}

static bool is_complete(const struct meeting *self)
{
    return self->arrivals == self->size && self->infos_owed == 0;
}

static bool take_new_info(struct meeting *self, struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    if (!has_rank(self, socket) || self->reached_at[0] == '\0' || !socket->greeting.join.came_by_loopback ||
        !rank_info_decode(frame->payload, frame->length, &socket->greeting.join.info)) {
        return false;
    }
    socket->greeting.join.came_by_loopback = false;
    self->info_size = larger(self->info_size, frame->length);
    self->infos_owed--;
    if (is_complete(self)) {
        admit_all(self);
    }
    return true;
}

/* It takes no seat, and neither fails the meeting nor shortens it. */
static void turn_stranger_away(struct meeting *self, struct bootstrap_socket *socket, const char *difference)
{
    struct fault fault = {.culprit = UCOMM_NO_RANK};
    failure_record(&fault.failure, UCOMM_E_REFUSED,
                   "another job meets there: it differs from this process in %s (if they are one job, give all its "
                   "processes the same UCOMM_JOB)",
                   difference);
    bootstrap_socket_send(socket, fault_encode(&fault));
    bootstrap_socket_drop(socket);
    self->latest_difference = difference;
    log_line(UCOMM_LOG_WARNING, "rank %d of another job was turned away from a group's meeting: it differs in %s",
             socket->rank, difference);
}

static void take_rank(struct meeting *self, struct bootstrap_socket *socket)
{
    const struct greeting *greeting = &socket->greeting;
    self->arrivals++;
    heed_patience(self, greeting->join.patience_ms);
    if (self->fault.failure.status != UCOMM_OK || !assign_rank(self, socket)) {
        self->size = (int)larger((uint64_t)self->size, (uint64_t)greeting->size);
        turn_away(self);
        return;
    }
    look_beyond_loopback(self, socket);
    if (is_complete(self)) {
        admit_all(self);
    } else {
        bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_WELCOME});
    }
}

static bool heard(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct meeting *self = socket->owner;
    const struct greeting *greeting = &socket->greeting;
    if (frame->type == GROUP_RANK_INFO) {
        return take_new_info(self, socket, frame);
    }
    if (frame->type != GROUP_GREETING || greeting->purpose != TO_JOIN || greeting->token != self->token) {
        return false;
    }
    const char *difference = job_difference(&self->job, &greeting->join.job, self->token != 0);
    if (difference != NULL) {
        turn_stranger_away(self, socket, difference);
    } else {
        take_rank(self, socket);
    }
    return true;
}

static void bootstrap_socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct meeting *self = socket->owner;
    if (has_rank(self, socket)) {
        self->fault.culprit = socket->rank;
        failure_record(&self->fault.failure, UCOMM_E_PEER_LOST,
                       "rank %d died or gave up before the group had formed: %s", socket->rank, why->cause);
        turn_away(self);
    }
}

static void accepted(struct acceptor *acceptor, int fd)
{
    static const struct bootstrap_socket_events events = {.heard = heard, .ended = bootstrap_socket_ended};

    struct meeting *self = CONTAINER_OF(acceptor, struct meeting, acceptor);
    struct bootstrap_socket *socket = bootstrap_socket_accept(acceptor->engine, fd, &events, self);
    if (socket != NULL) {
        list_append(&self->sockets, &socket->node);
    }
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
    free((void *)self->members);
    free(self);
}

static void reap(struct task *reaper)
{
    free_child(&CONTAINER_OF(reaper, struct meeting, reaper)->child);
}

static int write_id(struct meeting *self, char *id, size_t capacity)
{
    char text[UCOMM_GROUP_ID_MAX];
    self->token = token_create();
    const struct host_choice choice = {self->net_devices, NULL};
    int status = group_id_format(&self->acceptor.address, &choice, self->token, text, call_failure());
    if (status == UCOMM_OK && strlen(text) >= capacity) {
        return FAIL_CALL(UCOMM_E_TOO_SMALL, "the group id needs %zu bytes, and has room for %zu", strlen(text) + 1,
                         capacity);
    }
    if (status == UCOMM_OK) {
        memcpy(id, text, strlen(text) + 1);
    }
    return status;
}

static int listen_at(struct meeting *self, const struct address *address, char *id, size_t capacity)
{
    int status = acceptor_open(&self->acceptor, self->owner.engine, address, false, accepted, call_failure());
    if (status != UCOMM_OK) {
        return status;
    }
    if (id != NULL) {
        status = write_id(self, id, capacity);
    }
    if (status == UCOMM_OK) {
        self->operation = operation_reserve(self->owner.pool);
        status = self->operation != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
    }
    if (status != UCOMM_OK) {
        acceptor_close(&self->acceptor);
    }
    return status;
}

int meeting_open(ucomm_worker *worker, const struct address *address, const struct job *job,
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
                             .net_devices = worker->context->ucx.net_devices,
                             .fault.culprit = UCOMM_NO_RANK};
    int status = listen_at(self, address, id, capacity);
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    list_init(&self->sockets);
    task_init(&self->reaper, reap);
    list_append(&worker->children, &self->child.node);
    operation_start(self->operation, &kind, &self->owner, request);
    return UCOMM_OK;
}

int ucomm_group_id_create(ucomm_worker *worker, const ucomm_group_options *options, ucomm_callback callback, void *arg,
                          char *group_id, size_t capacity)
{
    ucomm_group_options known;
    struct address address;
    int status = group_id != NULL ? worker_check_usable(worker) : FAIL_NULL("the place for the id");
    if (status == UCOMM_OK) {
        status = group_read_options(options, &known);
    }
    if (status == UCOMM_OK) {
        status = address_parse(OR_DEFAULT(known.address, ":0"), &address, call_failure());
    }
    if (status != UCOMM_OK) {
        return status;
    }
    const struct operation_request request = {
        .callback = callback, .arg = arg, .timeout_ms = known.timeout_ms, .id = known.id};
    const struct job job = job_of_this_thread(worker->context, NULL);
    return meeting_open(worker, &address, &job, &request, group_id, capacity);
}
