/* Every rank's part in a shrink or a grow: the election, following a leader, and forming the new group. */
#include "group/bootstrap/shrink.h"

#include <stdlib.h>

/* The election delay grows by at most this for each rank: long enough for a prepare to arrive, so that two ranks seldom
 * lead at once. */
#define MAX_STAGGER (20 * MILLISECOND)

/* The least time that the new group gets to connect, if the decision comes just before the deadline. */
#define MIN_CONNECT_TIME (250 * MILLISECOND)

/* How long the newcomers get to answer. It is less than a leader waits for the rank at fault, which may be this one. */
#define ROLL_CALL_TIME (150 * MILLISECOND)

/* A leader's timeout doubles with each round, so that leaders do not keep displacing one another. */
#define TIMEOUT_DOUBLINGS_MAX 3

static void stop_round(struct shrink *self)
{
    leader_stop(self);
    bootstrap_socket_drop_all(&self->sockets);
    timer_stop(group_engine(self->group), &self->election);
}

void shrink_free(struct shrink *self)
{
    if (self != NULL) {
        free(self->directory.infos);
        free(self);
    }
}

static struct waitlist *waitlist_of(const struct shrink *self)
{
    return &self->group->lineage->waitlist;
}

static void stop(struct bootstrap *bootstrap)
{
    struct shrink *self = CONTAINER_OF(bootstrap, struct shrink, bootstrap);
    stop_round(self);
    timer_stop(group_engine(self->group), &self->deadline);
    timer_stop(group_engine(self->group), &self->roll_call);
    waitlist_watch(waitlist_of(self), NULL);
    shrink_free(self);
}

void shrink_adopt(struct shrink *self)
{
    ucomm_group *group = self->group;
    struct vote *vote = self->vote;
    ASSERT(vote->state != VOTE_OPEN);
    vote->state = VOTE_ADOPTED;
    if (!members_have(vote->decree, self->rank)) {
        group_fail(group, UCOMM_E_REFUSED, self->rank, "rank %d came too late: the others have gone on without it",
                   self->rank);
        return;
    }
    const struct predecessor old = {group->lineage->token, &group->lineage->manifest, &self->directory, self->size};
    uint64_t token = token_derive(self->token, UINT64_MAX, checksum(vote->decree, vote->decree_size));
    struct manifest manifest;
    struct failure failure;
    if (manifest_create(&manifest, &old, vote->decree, vote->decree_size, &failure) != UCOMM_OK) {
        group_fail(group, failure.status, UCOMM_NO_RANK, "%s", failure.cause);
    } else if (!lineage_continue(group, token, &manifest, MIN_CONNECT_TIME)) {
        group_fail(group, UCOMM_E_PROTOCOL, UCOMM_NO_RANK, "the group has another address for this rank");
    }
}

static void election_due(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, election);
    if (self->vote->state != VOTE_OPEN) {
        shrink_adopt(self);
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
    memset(members, 0, self->vote->members_size);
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
    if (frame->length != 0 && frame->length != self->vote->members_size) {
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
    if (vote->state != VOTE_OPEN || vote_can_take(vote, frame, GROUP_MEMBERSHIP)) {
        if (vote_decide(vote, frame)) {
            shrink_adopt(self);
        } else {
            group_run_out_of_memory(self->group);
        }
        return true;
    }
    restart_leader_timeout(self);
    if (!vote_can_take(vote, frame, GROUP_PROPOSAL)) {
        return frame->type == GROUP_TALLY && take_tally(self, frame);
    }
    if (vote_accept(vote, vote->promised, frame->payload, frame->length)) {
        bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_ACCEPTANCE});
    } else {
        group_run_out_of_memory(self->group);
    }
    return true;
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
    waitlist_replay(waitlist_of(self));
    uint8_t bytes[PROMISE_MAX];
    uint8_t cut_off[MEMBERS_SIZE_MAX];
    const struct promise promise = {.halfway_ms = milliseconds_until(self->halfway + MILLISECOND - 1), /* rounded up */
                                    .timeout_ms = milliseconds_until(self->first_deadline),
                                    .permits_minority = self->group->forming.permits_minority,
                                    .accepted = self->vote->accepted,
                                    .growth = self->growth,
                                    .decree = self->vote->decree,
                                    .decree_size = self->vote->decree_size,
                                    .cut_off = shrink_list_ranks(self, WAS_CUT_OFF, cut_off) ? cut_off : NULL};
    bootstrap_socket_send(socket, promise_encode(&promise, self->vote->members_size, bytes));
    restart_leader_timeout(self);
}

/* A prepare with a lower ballot is left waiting at the listener, which answers it with the decision. */
static bool take_prepare(struct bootstrap *bootstrap, uint64_t token, struct bootstrap_socket *socket)
{
    struct shrink *self = CONTAINER_OF(bootstrap, struct shrink, bootstrap);
    if (token == self->token && socket != NULL && socket->greeting.size == self->size && socket->rank != self->rank &&
        !timer_is_running(&self->roll_call)) {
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

static void end_roll_call(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, roll_call);
    timer_stop(group_engine(self->group), timer);
    group_listener_process_later(self->group->listener);
    schedule_election(self);
}

static void waitlist_changed(struct waitlist_watcher *watcher, const struct rank_info *info, bool is_present)
{
    struct shrink *self = CONTAINER_OF(watcher, struct shrink, watcher);
    if (timer_is_running(&self->roll_call) && !waitlist_awaits_answers(waitlist_of(self))) {
        end_roll_call(&self->roll_call);
    } else if (info != NULL && self->leadership.step != NOT_LEADING) {
        leader_note_newcomer(self, (struct info_bytes){info->bytes, info->size}, is_present);
    } else if (info != NULL && !list_is_empty(&self->sockets)) {
        bootstrap_socket_send(
            bootstrap_socket_at(self->sockets.next),
            (struct wire_frame){
                .type = GROUP_NEWCOMER, .length = (uint32_t)info->size, .word = is_present, .payload = info->bytes});
    }
}

struct shrink *shrink_create(const ucomm_group *parent, struct growth growth)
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
        (struct shrink){.bootstrap = {stop, take_prepare, NULL},
                        .vote = vote,
                        .token = parent->token,
                        .rank = parent->rank,
                        .size = parent->size,
                        .directory = {memcpy(infos, parent->directory.infos, infos_size), parent->directory.info_size},
                        .growth = growth,
                        .watcher = {waitlist_changed},
                        .roll_call.expire = end_roll_call,
                        .deadline.expire = timed_out};
    list_init(&self->sockets);
    return self;
}

void shrink_start(struct shrink *self, const ucomm_group *parent)
{
    ucomm_group *group = self->group;
    uint64_t now = clock_now();
    if (group_silent_rank(parent) != UCOMM_NO_RANK) {
        self->flags[group_silent_rank(parent)] = AT_FAULT;
    }
    self->fault = parent->fault;
    self->timeout = larger(group->forming.deadline, now) - now;
    self->first_deadline = now + self->timeout;
    group->forming.bootstrap = &self->bootstrap;
    timer_start(group_engine(group), &self->deadline, now + self->timeout);
    waitlist_watch(waitlist_of(self), self->growth.max_size > 0 ? &self->watcher : NULL);
    if (self->growth.max_size > 0 && waitlist_awaits_answers(waitlist_of(self))) {
        timer_start(group_engine(group), &self->roll_call, now + smaller(self->timeout / 4, ROLL_CALL_TIME));
    } else {
        end_roll_call(&self->roll_call);
    }
}
