/* Every rank's part in a shrink: waiting its turn, following a leader, and making the new group. */
#include "group/bootstrap/shrink.h"

#include "group/fault.h"

#include <stdlib.h>

/* Between the turns of two ranks: enough for a roll call to arrive, so that it is seldom made twice. */
#define LONGEST_TURN (20 * MILLISECOND)

/* What the new group gets to connect, if the verdict has come at the last moment. */
#define SHORTEST_CONNECTING (250 * MILLISECOND)

/* Leaders that keep displacing one another are given ever more time. */
#define SILENCE_DOUBLINGS_MAX 3

static void stand_down(struct shrink *self)
{
    bootstrap_socket_drop_all(&self->sockets);
    timer_stop(group_engine(self->group), &self->turn);
    roll_call_stop(self);
}

static void stop(struct bootstrap *bootstrap)
{
    struct shrink *self = CONTAINER_OF(bootstrap, struct shrink, bootstrap);
    stand_down(self);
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
    int *members = malloc((size_t)self->size * sizeof *members);
    if (members == NULL) {
        group_run_out_of_memory(group);
        return;
    }
    int count = 0;
    for (int rank = 0; rank < self->size; rank++) {
        if (members_have(vote->members, rank)) {
            members[count++] = rank;
        }
    }
    uint64_t token = token_derive(self->token, UINT64_MAX, checksum(vote->members, vote->size));
    if (group_assign_child_rank(group, token, &self->directory, members, count, self->rank)) {
        group->forms_despite_failure = true; /* or some ranks would have the new group, and others only the old */
        group->forming_deadline = larger(group->forming_deadline, clock_now() + SHORTEST_CONNECTING);
        group_open(group);
    }
}

static void turn_has_come(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, turn);
    if (self->vote->state != VOTE_OPEN) {
        shrink_adopt(self, self->vote->members);
    } else if (group_listener_has_news(self->group->listener)) {
        timer_start(group_engine(self->group), timer, clock_now() + MILLISECOND); /* it may be a leader's call */
    } else {
        roll_call_start(self);
    }
}

/* All turns pass within a quarter of the timeout, however many of the lower ranks are late. */
static void wait_for_turn(struct shrink *self)
{
    stand_down(self);
    uint64_t ahead = 0;
    for (int rank = 0; rank < self->rank && self->vote->state == VOTE_OPEN; rank++) {
        ahead += (self->standings[rank] & (AT_FAULT | HAS_LED | GONE)) == 0;
    }
    self->turn.expire = turn_has_come;
    timer_start(group_engine(self->group), &self->turn,
                clock_now() + ahead * smaller(self->timeout / 4 / (uint64_t)self->size, LONGEST_TURN));
}

static void give_leader_up(struct shrink *self)
{
    self->standings[(uint32_t)self->vote->promised] |= HAS_LED;
    wait_for_turn(self);
}

static void leader_was_silent(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, turn);
    if (bootstrap_socket_any_has_news(&self->sockets)) {
        timer_start(group_engine(self->group), timer, clock_now() + MILLISECOND); /* it was our loop that was away */
    } else {
        give_leader_up(self);
    }
}

static void expect_word_from_leader(struct shrink *self)
{
    uint64_t doublings = smaller((self->vote->promised >> 32) - 1, SILENCE_DOUBLINGS_MAX);
    self->turn.expire = leader_was_silent;
    timer_start(group_engine(self->group), &self->turn, clock_now() + (shrink_silence_limit(self) << doublings));
}

static bool heard(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct shrink *self = socket->owner;
    struct vote *vote = self->vote;
    if (vote->state != VOTE_OPEN || (frame->type == GROUP_MEMBERSHIP && frame->length == vote->size)) {
        shrink_adopt(self, frame->payload);
        return true;
    }
    expect_word_from_leader(self);
    if (frame->type == GROUP_PROPOSAL && frame->length == vote->size) {
        vote->accepted = vote->promised;
        memcpy(vote->members, frame->payload, vote->size);
        bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_ACCEPTANCE});
        return true;
    }
    if (frame->type == GROUP_TALLY) {
        self->tally = (struct tally){(int)(uint32_t)frame->word, (int)(frame->word >> 32)};
    }
    return frame->type == GROUP_TALLY;
}

static void bootstrap_socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    (void)why;
    give_leader_up(socket->owner);
}

static void follow(struct shrink *self, struct bootstrap_socket *socket)
{
    static const struct bootstrap_socket_events events = {.heard = heard, .ended = bootstrap_socket_ended};

    stand_down(self);
    socket->events = &events;
    socket->owner = self;
    list_move(&self->sockets, &socket->node);
    uint8_t bytes[PRESENCE_MAX];
    const struct presence presence = {.halfway_ms = milliseconds_until(self->halfway),
                                      .timeout_ms = milliseconds_until(self->first_deadline),
                                      .permits_minority = self->group->permits_minority,
                                      .accepted = self->vote->accepted,
                                      .members = self->vote->members};
    bootstrap_socket_send(socket, presence_encode(&presence, self->vote->size, bytes));
    expect_word_from_leader(self);
}

/* A call with a lower ballot stays at the door, where it gets the verdict. */
static bool take_roll_call(struct bootstrap *bootstrap, uint64_t token, struct bootstrap_socket *socket)
{
    struct shrink *self = CONTAINER_OF(bootstrap, struct shrink, bootstrap);
    if (token == self->token && socket != NULL && socket->greeting.size == self->size && socket->rank != self->rank) {
        ballot theirs = ballot_of(socket->greeting.roll_call.round, socket->rank);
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
    if (self->tally.electors > 0 && self->tally.count <= self->tally.electors / 2) {
        group_fail(self->group, UCOMM_E_TIMEOUT, UCOMM_NO_RANK,
                   "timed out without a majority: %d came of the %d ranks that are not known to be dead (see "
                   "UCOMM_GROUP_ALLOW_MINORITY)",
                   self->tally.count, self->tally.electors);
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
        (struct shrink){.bootstrap = {stop, take_roll_call},
                        .vote = vote,
                        .token = parent->token,
                        .rank = parent->rank,
                        .size = parent->size,
                        .directory = {memcpy(infos, parent->directory.infos, infos_size), parent->directory.info_size},
                        .deadline.expire = timed_out};
    list_init(&self->sockets);
    if (group_silent_rank(parent) != UCOMM_NO_RANK) {
        self->standings[group_silent_rank(parent)] = AT_FAULT;
    }
    return self;
}

int ucomm_group_shrink(ucomm_group *parent, const ucomm_group_options *options, ucomm_callback callback, void *arg,
                       ucomm_group **group)
{
    if (group == NULL) {
        return FAIL_NULL("the place for the group");
    }
    *group = NULL;
    int status = group_check_usable(parent);
    if (status != UCOMM_OK) {
        return status;
    }
    if (group_listener_knows_shrink(parent->listener, parent->token)) {
        return FAIL_CALL(UCOMM_E_STATE, "%s has been shrunk already", parent->title);
    }
    struct shrink *self = create(parent);
    if (self == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    status = group_create(&(struct group_request){parent->worker, parent, options, callback, arg}, group);
    if (status != UCOMM_OK) {
        free(self->directory.infos);
        free(self);
        return status;
    }
    group_fail(parent, UCOMM_E_CANCELED, parent->rank, "rank %d is shrinking the group", parent->rank);
    fault_note_shrink(parent);
    fault_release_all(&parent->release);

    uint64_t now = clock_now();
    self->group = *group;
    self->fault = parent->fault;
    self->timeout = larger((*group)->forming_deadline, now) - now;
    self->halfway = now + self->timeout / 2;
    self->first_deadline = now + self->timeout;
    (*group)->bootstrap = &self->bootstrap;
    timer_start(&parent->worker->engine, &self->deadline, now + self->timeout);
    group_listener_process_later(parent->listener);
    wait_for_turn(self);
    return UCOMM_OK;
}
