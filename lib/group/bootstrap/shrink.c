/* Every rank's part in a shrink: the election, following a leader, and forming the new group. */
#include "group/bootstrap/shrink.h"

#include "group/fault.h"

#include <stdlib.h>

/* The election delay grows by at most this for each rank: long enough for a prepare to arrive, so that two ranks seldom
 * lead at once. */
#define MAX_STAGGER (20 * MILLISECOND)

/* The least time that the new group gets to connect, if the decision comes just before the deadline. */
#define MIN_CONNECT_TIME (250 * MILLISECOND)

/* A leader's timeout doubles with each round, so that leaders do not keep displacing one another. */
#define TIMEOUT_DOUBLINGS_MAX 3

static void stop_round(struct shrink *self)
{
    leader_stop(self);
    bootstrap_socket_drop_all(&self->sockets);
    timer_stop(group_engine(self->group), &self->election);
}

static void stop(struct bootstrap *bootstrap)
{
    struct shrink *self = CONTAINER_OF(bootstrap, struct shrink, bootstrap);
    stop_round(self);
    timer_stop(group_engine(self->group), &self->deadline);
    free(self->directory.infos);
    free(self);
}

void shrink_adopt(struct shrink *self, const uint8_t *membership)
{
    ucomm_group *group = self->group;
    struct vote *vote = self->vote;
    vote_decide(vote, membership);
    vote->state = VOTE_ADOPTED;
    if (!members_have(vote->members, self->rank)) {
        group_fail(group, UCOMM_E_REFUSED, self->rank, "rank %d came too late: the others have gone on without it",
                   self->rank);
        return;
    }
    int count = 0;
    for (int rank = 0; rank < self->size; rank++) {
        if (members_have(vote->members, rank)) {
            group->parent_ranks[count++] = rank;
        }
    }
    uint64_t token = token_derive(self->token, UINT64_MAX, checksum(vote->members, vote->size));
    if (forming_assign_child_rank(group, token, &self->directory, count, self->rank)) {
        group_transition(group, GROUP_ON_COMMIT); /* or some ranks would have the new group, and others not */
        group->forming.deadline = larger(group->forming.deadline, clock_now() + MIN_CONNECT_TIME);
        forming_connect(group);
    }
}

static void election_due(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, election);
    if (self->vote->state != VOTE_OPEN) {
        shrink_adopt(self, self->vote->members);
    } else if (group_listener_has_events(self->group->listener)) {
        timer_start(group_engine(self->group), timer, clock_now() + MILLISECOND); /* it may be a prepare */
    } else {
        leader_start(self);
    }
}

/* Even the highest rank's delay is within a quarter of the timeout. */
static void schedule_election(struct shrink *self)
{
    stop_round(self);
    uint64_t ahead = 0;
    for (int rank = 0; rank < self->rank && self->vote->state == VOTE_OPEN; rank++) {
        ahead += (self->flags[rank] & (AT_FAULT | FAILED_AS_LEADER | GONE)) == 0;
    }
    self->election.expire = election_due;
    timer_start(group_engine(self->group), &self->election,
                clock_now() + ahead * smaller(self->timeout / 4 / (uint64_t)self->size, MAX_STAGGER));
}

static void abandon_leader(struct shrink *self)
{
    self->flags[(uint32_t)self->vote->promised] |= FAILED_AS_LEADER;
    schedule_election(self);
}

static void leader_timed_out(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, election);
    if (bootstrap_sockets_have_events(&self->sockets)) {
        timer_start(group_engine(self->group), timer, clock_now() + MILLISECOND); /* our own loop had stalled */
    } else {
        abandon_leader(self);
    }
}

static void restart_leader_timeout(struct shrink *self)
{
    uint64_t doublings = smaller((self->vote->promised >> 32) - 1, TIMEOUT_DOUBLINGS_MAX);
    self->election.expire = leader_timed_out;
    timer_start(group_engine(self->group), &self->election, clock_now() + (shrink_leader_timeout(self) << doublings));
}

bool shrink_list_ranks(const struct shrink *self, enum rank_flag flag, uint8_t *members)
{
    bool has_any = false;
    memset(members, 0, self->vote->size);
    for (int rank = 0; rank < self->size; rank++) {
        if ((self->flags[rank] & flag) != 0) {
            members[rank / 8] |= (uint8_t)(1U << rank % 8);
            has_any = true;
        }
    }
    return has_any;
}

void shrink_learn_cuts(struct shrink *self, const uint8_t *cut_off)
{
    for (int rank = 0; rank < self->size; rank++) {
        bool is_with_us = self->leadership.step != NOT_LEADING && (self->flags[rank] & PROMISED) != 0;
        self->flags[rank] |= members_have(cut_off, rank) && !is_with_us ? WAS_CUT_OFF : 0;
    }
}

static bool take_tally(struct shrink *self, const struct wire_frame *frame)
{
    if (frame->length != 0 && frame->length != self->vote->size) {
        return false;
    }
    self->tally = (struct tally){(int)(uint32_t)frame->word, (int)(frame->word >> 32)};
    if (frame->length != 0) {
        shrink_learn_cuts(self, frame->payload);
    }
    return true;
}

static bool on_frame(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct shrink *self = socket->owner;
    struct vote *vote = self->vote;
    if (vote->state != VOTE_OPEN || (frame->type == GROUP_MEMBERSHIP && frame->length == vote->size)) {
        shrink_adopt(self, frame->payload);
        return true;
    }
    restart_leader_timeout(self);
    if (frame->type == GROUP_PROPOSAL && frame->length == vote->size) {
        vote->accepted = vote->promised;
        memcpy(vote->members, frame->payload, vote->size);
        bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_ACCEPTANCE});
        return true;
    }
    return frame->type == GROUP_TALLY && take_tally(self, frame);
}

static void socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    (void)why;
    abandon_leader(socket->owner);
}

static void follow(struct shrink *self, struct bootstrap_socket *socket)
{
    static const struct bootstrap_socket_events events = {.on_frame = on_frame, .ended = socket_ended};

    stop_round(self);
    socket->events = &events;
    socket->owner = self;
    list_move(&self->sockets, &socket->node);
    uint8_t bytes[PROMISE_MAX];
    uint8_t cut_off[MEMBERS_SIZE_MAX];
    const struct promise promise = {.halfway_ms = milliseconds_until(self->halfway + MILLISECOND - 1), /* rounded up */
                                    .timeout_ms = milliseconds_until(self->first_deadline),
                                    .permits_minority = self->group->forming.permits_minority,
                                    .accepted = self->vote->accepted,
                                    .members = self->vote->members,
                                    .cut_off = shrink_list_ranks(self, WAS_CUT_OFF, cut_off) ? cut_off : NULL};
    bootstrap_socket_send(socket, promise_encode(&promise, self->vote->size, bytes));
    restart_leader_timeout(self);
}

/* A prepare with a lower ballot is left waiting at the listener, which answers it with the decision. */
static bool take_prepare(struct bootstrap *bootstrap, uint64_t token, struct bootstrap_socket *socket)
{
    struct shrink *self = CONTAINER_OF(bootstrap, struct shrink, bootstrap);
    if (token == self->token && socket != NULL && socket->greeting.size == self->size && socket->rank != self->rank) {
        ballot theirs = ballot_of(socket->greeting.prepare.round, socket->rank);
        if (theirs >= self->vote->promised) {
            self->vote->promised = theirs;
            follow(self, socket);
        }
    }
    return token == self->token;
}

static void timed_out(struct timer *timer)
{
    const struct shrink *self = CONTAINER_OF(timer, struct shrink, deadline);
    if (self->denial.status != UCOMM_OK) {
        group_fail(self->group, UCOMM_E_DENIED, UCOMM_NO_RANK, "the ranks could not agree in time: %s",
                   self->denial.cause);
    } else if (self->tally.voters > 0 && self->tally.count <= self->tally.voters / 2) {
        group_fail(self->group, UCOMM_E_TIMEOUT, UCOMM_NO_RANK,
                   "timed out without a majority: %d came of the %d ranks that are not known to be dead (see "
                   "UCOMM_GROUP_ALLOW_MINORITY)",
                   self->tally.count, self->tally.voters);
    } else {
        group_fail(self->group, UCOMM_E_TIMEOUT, UCOMM_NO_RANK, "timed out before the ranks had agreed");
    }
}

/* Returns NULL without memory. */
static struct shrink *create(const ucomm_group *parent)
{
    size_t infos_size = (size_t)parent->size * parent->directory.info_size;
    struct vote *vote = vote_find_or_add(&parent->listener->votes, parent->token, parent->size);
    struct shrink *self = vote != NULL ? calloc(1, sizeof *self + (size_t)parent->size) : NULL;
    uint8_t *infos = self != NULL ? malloc(infos_size) : NULL;
    if (infos == NULL) {
        free(self);
        return NULL;
    }
    *self =
        (struct shrink){.bootstrap = {stop, take_prepare},
                        .vote = vote,
                        .token = parent->token,
                        .rank = parent->rank,
                        .size = parent->size,
                        .directory = {memcpy(infos, parent->directory.infos, infos_size), parent->directory.info_size},
                        .deadline.expire = timed_out};
    list_init(&self->sockets);
    if (group_silent_rank(parent) != UCOMM_NO_RANK) {
        self->flags[group_silent_rank(parent)] = AT_FAULT;
    }
    return self;
}

int ucomm_group_shrink(ucomm_group *parent, const ucomm_group_options *options, ucomm_callback callback, void *arg,
                       ucomm_group **group)
{
    TRY_NOT_NULL(group, "the place for the group");
    *group = NULL;
    TRY(group_check_usable(parent));
    if (group_listener_knows_shrink(parent->listener, parent->token)) {
        return FAIL_CALL(UCOMM_E_STATE, "%s has been shrunk already", parent->title);
    }
    struct shrink *self = create(parent);
    if (self == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    int status = forming_begin(&(struct group_request){parent->worker, parent, options, callback, arg}, group);
    if (status != UCOMM_OK) {
        free(self->directory.infos);
        free(self);
        return status;
    }
    group_fail(parent, UCOMM_E_CANCELED, parent->rank, "rank %d is shrinking the group", parent->rank);
    fault_note_shrink(parent);
    fault_disconnect_all(parent);

    uint64_t now = clock_now();
    self->group = *group;
    self->fault = parent->fault;
    self->timeout = larger((*group)->forming.deadline, now) - now;
    self->halfway = now + self->timeout / 2;
    self->first_deadline = now + self->timeout;
    (*group)->forming.bootstrap = &self->bootstrap;
    timer_start(&parent->worker->engine, &self->deadline, now + self->timeout);
    group_listener_process_later(parent->listener);
    schedule_election(self);
    return UCOMM_OK;
}
