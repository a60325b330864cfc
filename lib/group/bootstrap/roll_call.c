/* The leader's part in a shrink. */
#include "group/bootstrap/shrink.h"

/* How long the rank at fault is waited for. */
#define SHORT_PATIENCE (250 * MILLISECOND)

/* What ranks which are already waiting get to answer a leader that has begun late. */
#define SHORTEST_ANSWER (100 * MILLISECOND)
#define LONGEST_ANSWER SECOND

#define FIRST_REDIAL_PAUSE (10 * MILLISECOND)
#define LONGEST_REDIAL_PAUSE SECOND

#define HEARTBEATS_PER_SILENCE 4

static void process_soon(struct shrink *self)
{
    timer_start(group_engine(self->group), &self->leadership.process, clock_now());
}

static void tell_those_present(struct shrink *self, struct wire_frame frame)
{
    LIST_FOR_EACH (node, &self->sockets) {
        if ((self->standings[bootstrap_socket_at(node)->rank] & PRESENT) != 0) {
            bootstrap_socket_send(bootstrap_socket_at(node), frame);
        }
    }
}

static struct wire_frame proposal_of(const struct shrink *self)
{
    return (struct wire_frame){
        .type = GROUP_PROPOSAL, .length = (uint32_t)self->vote->size, .payload = self->vote->members};
}

/* Also to those that have not answered: it waits at their doors, even if we have exited by then. */
static void announce(struct shrink *self, const uint8_t *membership)
{
    LIST_FOR_EACH (node, &self->sockets) {
        bootstrap_socket_send(
            bootstrap_socket_at(node),
            (struct wire_frame){.type = GROUP_MEMBERSHIP, .length = (uint32_t)self->vote->size, .payload = membership});
    }
    shrink_adopt(self, membership);
}

struct count {
    struct tally tally; /* of the ranks that have the standing */
    bool has_majority;
    bool all_permit_minority;
    bool lacks_rank_at_fault;
    bool lacks_other;
    bool lacks_one_present;
};

/* A tie goes to the side of the lowest rank. */
static struct count count_those(const struct shrink *self, enum standing wanted)
{
    struct count count = {.all_permit_minority = true};
    bool has_lowest = false;
    for (int rank = 0; rank < self->size; rank++) {
        unsigned standing = self->standings[rank];
        if ((standing & GONE) != 0) {
            count.tally.electors += (standing & WAS_CUT_OFF) != 0;
            continue;
        }
        if ((standing & wanted) != 0) {
            has_lowest |= count.tally.electors == 0;
            count.tally.count++;
            count.all_permit_minority &= (standing & PERMITS_MINORITY) != 0;
        } else {
            count.lacks_rank_at_fault |= (standing & AT_FAULT) != 0;
            count.lacks_other |= (standing & AT_FAULT) == 0;
            count.lacks_one_present |= (standing & PRESENT) != 0;
        }
        count.tally.electors++;
    }
    count.has_majority = 2 * count.tally.count + has_lowest > count.tally.electors;
    return count;
}

static uint64_t third_of_the_way(uint64_t from, uint64_t to)
{
    return (to - smaller(from, to)) / 3;
}

/* In time for the rank with the least left, unless that would rush the others. */
static uint64_t end_of_answers(const struct shrink *self)
{
    uint64_t began = self->leadership.step_began;
    uint64_t for_others = larger(third_of_the_way(began, self->first_deadline), SHORTEST_ANSWER);
    return began + smaller(third_of_the_way(began, self->group->forming_deadline), smaller(for_others, LONGEST_ANSWER));
}

/* Returns false, having asked for a review at that time, if it has yet to come. */
static bool has_waited_until(struct shrink *self, uint64_t time)
{
    bool has_passed = clock_now() >= time;
    if (!has_passed) {
        timer_start(group_engine(self->group), &self->leadership.process, time);
    }
    return has_passed;
}

static void propose(struct shrink *self)
{
    struct vote *vote = self->vote;
    if (vote->accepted == 0) {
        for (int rank = 0; rank < self->size; rank++) {
            vote->members[rank / 8] |= (uint8_t)(((self->standings[rank] & PRESENT) != 0) << (rank % 8));
        }
    }
    vote->accepted = self->leadership.own;
    self->standings[self->rank] |= ACCEPTED;
    self->leadership.step = PROPOSING;
    self->leadership.step_began = clock_now();
    tell_those_present(self, proposal_of(self));
    process_soon(self);
}

static void process_roll(struct shrink *self)
{
    struct count count = count_those(self, PRESENT);
    self->tally = count.tally;
    uint64_t end = count.lacks_other ? larger(self->halfway, end_of_answers(self)) : 0;
    if (count.lacks_rank_at_fault) {
        end = larger(end, smaller(self->leadership.step_began + SHORT_PATIENCE, end_of_answers(self)));
    }
    if (!has_waited_until(self, end) || (!count.has_majority && !count.all_permit_minority)) {
        return;
    }
    /* If our loop was away, answers may be waiting, or the verdict of ranks that have exited since. */
    if (group_listener_has_news(self->group->listener) || bootstrap_socket_any_has_news(&self->sockets)) {
        has_waited_until(self, clock_now() + MILLISECOND);
        return;
    }
    self->leadership.may_do_without_majority = count.all_permit_minority;
    propose(self);
}

static void process_proposal(struct shrink *self)
{
    struct count count = count_those(self, ACCEPTED);
    if (count.has_majority || (self->leadership.may_do_without_majority &&
                               (!count.lacks_one_present || has_waited_until(self, end_of_answers(self))))) {
        announce(self, self->vote->members);
    }
}

static void process(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, leadership.process);
    if (self->vote->state != VOTE_OPEN) {
        announce(self, self->vote->members);
    } else if (self->leadership.step == CALLING_ROLL) {
        process_roll(self);
    } else {
        process_proposal(self);
    }
}

static bool take_presence(struct shrink *self, struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct presence presence;
    if (!presence_decode(frame, self->vote->size, &presence)) {
        return false;
    }
    self->standings[socket->rank] &= (uint8_t)~WAS_CUT_OFF;
    self->standings[socket->rank] |= PRESENT | (presence.permits_minority ? PERMITS_MINORITY : 0);
    self->halfway = smaller(self->halfway, clock_now() + span_of_timeout(presence.halfway_ms));
    self->first_deadline = smaller(self->first_deadline, clock_now() + span_of_timeout(presence.timeout_ms));
    if (self->leadership.step == PROPOSING) {
        bootstrap_socket_send(socket, proposal_of(self));
    } else if (presence.accepted > self->vote->accepted) {
        self->vote->accepted = presence.accepted;
        memcpy(self->vote->members, presence.members, self->vote->size);
    }
    return true;
}

static void note_gone(struct shrink *self, int rank)
{
    self->standings[rank] = (self->standings[rank] & WAS_CUT_OFF) | GONE;
}

static bool heard(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct shrink *self = socket->owner;
    bool is_decided = self->vote->state != VOTE_OPEN; /* by a verdict that was left at our door */
    if (is_decided || (frame->type == GROUP_MEMBERSHIP && frame->length == self->vote->size)) {
        announce(self, is_decided ? self->vote->members : frame->payload);
        return true;
    }
    process_soon(self);
    if (frame->type == GROUP_LEAVE) {
        note_gone(self, socket->rank);
        bootstrap_socket_drop(socket);
    } else if (frame->type == GROUP_ACCEPTANCE && self->leadership.step == PROPOSING) {
        self->standings[socket->rank] |= ACCEPTED;
    } else {
        return take_presence(self, socket, frame);
    }
    return true;
}

/* Only a port that its own host says is closed proves a death. Any other end may be the network's doing. */
static void bootstrap_socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct shrink *self = socket->owner;
    struct leadership *leadership = &self->leadership;
    if (why->status == UCOMM_E_NO_RESOURCE) {
        group_fail(self->group, why->status, self->rank, "%s", why->cause); /* which says nothing of the other rank */
        return;
    }
    process_soon(self);
    self->standings[socket->rank] |= socket->dialer->was_cut_off ? WAS_CUT_OFF : 0;
    if (socket->dialer->is_gone) {
        note_gone(self, socket->rank);
        return;
    }
    if (socket->has_heard) {
        leadership->redial_pause = FIRST_REDIAL_PAUSE;
    }
    self->standings[socket->rank] &= (uint8_t) ~(CALLED | PRESENT);
    if (socket->has_heard || !timer_is_running(&leadership->redial)) {
        timer_start(group_engine(self->group), &leadership->redial, clock_now() + leadership->redial_pause);
        leadership->redial_pause = smaller(2 * leadership->redial_pause, LONGEST_REDIAL_PAUSE);
    }
}

/* Returns false, having failed the group. */
static bool call(struct shrink *self, int rank)
{
    static const struct bootstrap_socket_events events = {.heard = heard, .ended = bootstrap_socket_ended};

    const struct greeting greeting = {.purpose = TO_CALL_ROLL,
                                      .token = self->token,
                                      .rank = self->rank,
                                      .size = self->size,
                                      .roll_call = {(uint32_t)(self->leadership.own >> 32), self->fault}};
    struct address address;
    struct failure failure;
    if (group_listener_read_address(self->group->listener, &self->directory, rank, &address, &failure) != UCOMM_OK) {
        group_fail(self->group, failure.status, rank, "rank %d cannot be dialled: %s", rank, failure.cause);
        return false;
    }
    struct bootstrap_socket *socket =
        bootstrap_socket_dial(group_engine(self->group), &address, false, &greeting, &events, self);
    if (socket == NULL) {
        group_run_out_of_memory(self->group);
        return false;
    }
    socket->rank = rank;
    list_append(&self->sockets, &socket->node);
    self->standings[rank] |= CALLED;
    return true;
}

static void call_the_rest(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, leadership.redial);
    for (int rank = 0; rank < self->size; rank++) {
        if ((self->standings[rank] & (CALLED | GONE)) == 0 && !call(self, rank)) {
            return;
        }
    }
}

static void beat(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, leadership.heartbeat);
    tell_those_present(self,
                       (struct wire_frame){.type = GROUP_TALLY,
                                           .word = (uint64_t)self->tally.electors << 32 | (uint32_t)self->tally.count});
    timer_start(group_engine(self->group), timer, clock_now() + shrink_silence_limit(self) / HEARTBEATS_PER_SILENCE);
    process_soon(self); /* a verdict may have been left at our door */
}

void roll_call_start(struct shrink *self)
{
    struct leadership *leadership = &self->leadership;
    *leadership = (struct leadership){.step = CALLING_ROLL,
                                      .own = ballot_of((uint32_t)(self->vote->promised >> 32) + 1, self->rank),
                                      .step_began = clock_now(),
                                      .process.expire = process,
                                      .heartbeat.expire = beat,
                                      .redial.expire = call_the_rest,
                                      .redial_pause = FIRST_REDIAL_PAUSE};
    self->vote->promised = leadership->own;
    for (int rank = 0; rank < self->size; rank++) {
        self->standings[rank] &= AT_FAULT | HAS_LED | WAS_CUT_OFF | GONE;
    }
    self->standings[self->rank] = CALLED | PRESENT | (self->group->permits_minority ? PERMITS_MINORITY : 0);
    timer_start(group_engine(self->group), &leadership->heartbeat, clock_now());
    call_the_rest(&leadership->redial);
}

void roll_call_stop(struct shrink *self)
{
    struct leadership *leadership = &self->leadership;
    leadership->step = NOT_LEADING;
    timer_stop(group_engine(self->group), &leadership->process);
    timer_stop(group_engine(self->group), &leadership->heartbeat);
    timer_stop(group_engine(self->group), &leadership->redial);
}
