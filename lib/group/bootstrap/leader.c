/* The leader's part in a shrink or a grow. */
#include "group/bootstrap/shrink.h"

/* How long the rank at fault is waited for. */
#define WAIT_FOR_CULPRIT (250 * MILLISECOND)

/* Bounds on the time that ranks get to answer a leader, even one that has started late. */
#define MIN_ANSWER_TIME (100 * MILLISECOND)
#define MAX_ANSWER_TIME SECOND

#define FIRST_REDIAL_PAUSE (10 * MILLISECOND)
#define LONGEST_REDIAL_PAUSE SECOND

#define HEARTBEATS_PER_TIMEOUT 4

static void process_soon(struct shrink *self)
{
    timer_start(group_engine(self->group), &self->leadership.process, clock_now());
}

static void send_to_followers(struct shrink *self, struct wire_frame frame)
{
    LIST_FOR_EACH (node, &self->sockets) {
        if ((self->flags[bootstrap_socket_at(node)->rank] & PROMISED) != 0) {
            bootstrap_socket_send(bootstrap_socket_at(node), frame);
        }
    }
}

/* Also to the ranks that have not answered. The decision waits at their listeners, even if this process has exited by
 * then. */
static void announce(struct shrink *self, const struct wire_frame *membership)
{
    if (!vote_decide(self->vote, membership)) {
        group_run_out_of_memory(self->group);
        return;
    }
    LIST_FOR_EACH (node, &self->sockets) {
        bootstrap_socket_announce(bootstrap_socket_at(node), vote_frame(self->vote, GROUP_MEMBERSHIP));
    }
    shrink_adopt(self);
}

struct count {
    struct tally tally; /* of the ranks that have the wanted flag */
    bool has_majority;
    bool all_permit_minority;
    bool lacks_rank_at_fault;
    bool lacks_other;
    bool lacks_follower;
};

/* A tie goes to the side of the lowest rank. */
static struct count count_ranks(const struct shrink *self, enum rank_flag wanted)
{
    struct count count = {.all_permit_minority = true};
    bool has_lowest = false;
    for (int rank = 0; rank < self->size; rank++) {
        unsigned flags = self->flags[rank];
        if ((flags & GONE) != 0) {
            count.tally.voters += (flags & WAS_CUT_OFF) != 0;
            continue;
        }
        if ((flags & wanted) != 0) {
            has_lowest |= count.tally.voters == 0;
            count.tally.count++;
            count.all_permit_minority &= (flags & PERMITS_MINORITY) != 0;
        } else {
            count.lacks_rank_at_fault |= (flags & AT_FAULT) != 0;
            count.lacks_other |= (flags & AT_FAULT) == 0;
            count.lacks_follower |= (flags & PROMISED) != 0;
        }
        count.tally.voters++;
    }
    count.has_majority = 2 * count.tally.count + has_lowest > count.tally.voters;
    return count;
}

static uint64_t third_of_the_way(uint64_t from, uint64_t to)
{
    return (to - smaller(from, to)) / 3;
}

/* Early enough for the rank with the least time left, unless that would rush the others. */
static uint64_t answer_deadline(const struct shrink *self)
{
    uint64_t began = self->leadership.step_began;
    uint64_t for_others = larger(third_of_the_way(began, self->first_deadline), MIN_ANSWER_TIME);
    return began +
           smaller(third_of_the_way(began, self->group->forming.deadline), smaller(for_others, MAX_ANSWER_TIME));
}

/* If that time has not come, schedules `process` for it and returns false. */
static bool has_waited_until(struct shrink *self, uint64_t time)
{
    bool has_passed = clock_now() >= time;
    if (!has_passed) {
        timer_start(group_engine(self->group), &self->leadership.process, time);
    }
    return has_passed;
}

/* Returns false without memory. */
static bool draft_decree(struct shrink *self)
{
    const struct leadership *leadership = &self->leadership;
    uint8_t decree[DECREE_MAX];
    shrink_list_ranks(self, PROMISED, decree);
    size_t size = candidates_write(&leadership->candidates, leadership->growth.max_size - self->tally.count,
                                   leadership->growth.replaces, decree, self->vote->members_size);
    return vote_accept(self->vote, leadership->own, decree, size);
}

static bool lacks_newcomers(const struct shrink *self)
{
    const struct leadership *leadership = &self->leadership;
    int size = self->tally.count + leadership->candidates.count;
    return size < leadership->growth.min_size && size < leadership->growth.max_size && self->vote->accepted == 0 &&
           !candidates_fill_decree(&leadership->candidates);
}

static void propose(struct shrink *self)
{
    struct vote *vote = self->vote;
    ASSERT(self->leadership.step == PREPARING && vote->state == VOTE_OPEN && vote->promised == self->leadership.own);
    if (vote->accepted == 0 && !draft_decree(self)) {
        group_run_out_of_memory(self->group);
        return;
    }
    vote->accepted = self->leadership.own;
    self->flags[self->rank] |= ACCEPTED;
    self->leadership.step = PROPOSING;
    self->leadership.step_began = clock_now();
    send_to_followers(self, vote_frame(self->vote, GROUP_PROPOSAL));
    process_soon(self);
}

static void process_prepare(struct shrink *self)
{
    struct count count = count_ranks(self, PROMISED);
    self->tally = count.tally;
    uint64_t end = count.lacks_other ? larger(self->halfway, answer_deadline(self)) : 0;
    end = larger(end, lacks_newcomers(self) ? self->halfway : 0);
    if (count.lacks_rank_at_fault) {
        end = larger(end, smaller(self->leadership.step_began + WAIT_FOR_CULPRIT, answer_deadline(self)));
    }
    if (!has_waited_until(self, end) || (!count.has_majority && !count.all_permit_minority)) {
        return;
    }
    /* If our loop has stalled, answers may be waiting, or a decision by ranks that have exited since. */
    if (group_listener_has_events(self->group->listener) || bootstrap_sockets_have_events(&self->sockets)) {
        has_waited_until(self, clock_now() + MILLISECOND);
        return;
    }
    self->leadership.may_do_without_majority = count.all_permit_minority;
    propose(self);
}

/* Newcomers outlive the ranks that decided, so a decree that has any is first given to every follower that answers. */
static void process_proposal(struct shrink *self)
{
    struct count count = count_ranks(self, ACCEPTED);
    bool has_newcomers = self->vote->decree_size > self->vote->members_size;
    if ((count.has_majority && !has_newcomers) ||
        ((count.has_majority || self->leadership.may_do_without_majority) &&
         (!count.lacks_follower || has_waited_until(self, answer_deadline(self))))) {
        announce(self, NULL);
    }
}

static void process(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, leadership.process);
    if (self->vote->state != VOTE_OPEN) {
        announce(self, NULL);
    } else if (self->leadership.step == PREPARING) {
        process_prepare(self);
    } else {
        process_proposal(self);
    }
}

static bool take_promise(struct shrink *self, struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct promise promise;
    if (!promise_decode(frame, self->vote->members_size, &promise)) {
        return false;
    }
    self->flags[socket->rank] &= (uint8_t)~WAS_CUT_OFF;
    self->flags[socket->rank] |= PROMISED | (promise.permits_minority ? PERMITS_MINORITY : 0);
    if (promise.cut_off != NULL) {
        shrink_learn_cuts(self, promise.cut_off);
    }
    self->halfway = smaller(self->halfway, clock_now() + span_of_timeout(promise.halfway_ms));
    self->first_deadline = smaller(self->first_deadline, clock_now() + span_of_timeout(promise.timeout_ms));
    struct growth *growth = &self->leadership.growth;
    *growth = (struct growth){(int)larger((size_t)growth->min_size, (size_t)promise.growth.min_size),
                              (int)smaller((size_t)growth->max_size, (size_t)promise.growth.max_size),
                              growth->replaces || promise.growth.replaces};
    if (self->leadership.step == PROPOSING) {
        bootstrap_socket_send(socket, vote_frame(self->vote, GROUP_PROPOSAL));
    } else if (promise.accepted > self->vote->accepted &&
               !vote_accept(self->vote, promise.accepted, promise.decree, promise.decree_size)) {
        group_run_out_of_memory(self->group);
    }
    return true;
}

/* A rank of the old group may still be on a waitlist, if it has only just been let in. */
void leader_note_newcomer(struct shrink *self, struct info_bytes info, bool is_present)
{
    if (directory_find(&self->directory, self->size, info) == UCOMM_NO_RANK) {
        candidates_note(&self->leadership.candidates, info, is_present);
        process_soon(self);
    }
}

static void note_gone(struct shrink *self, int rank)
{
    self->flags[rank] = (self->flags[rank] & WAS_CUT_OFF) | GONE;
}

static void note_cut(struct shrink *self, const struct bootstrap_socket *socket)
{
    self->flags[socket->rank] |= dialer_has_found_cut(socket->dialer) ? WAS_CUT_OFF : 0;
}

static void note_cuts(struct shrink *self)
{
    LIST_FOR_EACH (node, &self->sockets) {
        note_cut(self, bootstrap_socket_at(node));
    }
}

static bool on_frame(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct shrink *self = socket->owner;
    /* The vote may have been decided by a frame that came to our listener. */
    if (self->vote->state != VOTE_OPEN || vote_can_take(self->vote, frame, GROUP_MEMBERSHIP)) {
        announce(self, frame);
        return true;
    }
    struct fault refusal;
    if (fault_decode(frame, self->size, &refusal)) {
        group_fail(self->group, refusal.failure.status, UCOMM_NO_RANK, "rank %d %s", socket->rank,
                   refusal.failure.cause);
        return true;
    }
    process_soon(self);
    if (frame->type == GROUP_LEAVE) {
        note_gone(self, socket->rank);
        bootstrap_socket_drop(socket);
    } else if (frame->type == GROUP_ACCEPTANCE && self->leadership.step == PROPOSING) {
        self->flags[socket->rank] |= ACCEPTED;
    } else if (frame->type == GROUP_NEWCOMER && rank_info_has_size(frame->length)) {
        leader_note_newcomer(self, (struct info_bytes){frame->payload, frame->length}, frame->word != 0);
    } else if (frame->type == GROUP_MANIFEST_REQUEST) {
        return lineage_send_manifest(self->group->lineage, socket);
    } else {
        return take_promise(self, socket, frame);
    }
    return true;
}

/* Only a connection refused by the host proves that a rank is dead. Any other end may be a partition. */
static void socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct shrink *self = socket->owner;
    struct leadership *leadership = &self->leadership;
    if (why->status == UCOMM_E_NO_RESOURCE) {
        group_fail(self->group, why->status, self->rank, "%s", why->cause); /* our own lack of resources */
        return;
    }
    if (why->status == UCOMM_E_DENIED) {
        failure_record(&self->denial, why->status, "at the port of rank %d, %s", socket->rank, why->cause);
    }
    process_soon(self);
    note_cut(self, socket);
    /* If our own socket file has gone, someone has cleared the folder, and the other rank may be alive too. */
    if (socket->dialer->is_gone && !unix_binding_is_displaced(&self->group->listener->acceptor.binding)) {
        note_gone(self, socket->rank);
        return;
    }
    if (socket->state == SOCKET_CLOSED) {
        leadership->redial_pause = FIRST_REDIAL_PAUSE;
    }
    self->flags[socket->rank] &= (uint8_t) ~(DIALLED | PROMISED);
    if (socket->state == SOCKET_CLOSED || !timer_is_running(&leadership->redial)) {
        timer_start(group_engine(self->group), &leadership->redial, clock_now() + leadership->redial_pause);
        leadership->redial_pause = smaller(2 * leadership->redial_pause, LONGEST_REDIAL_PAUSE);
    }
}

/* Returns false if it has failed the group. */
static bool dial(struct shrink *self, int rank)
{
    static const struct bootstrap_socket_events events = {.on_frame = on_frame, .ended = socket_ended};

    const struct lineage *lineage = self->group->lineage;
    const struct greeting greeting = {
        .purpose = TO_PREPARE,
        .token = self->token,
        .rank = self->rank,
        .size = self->size,
        .prepare = {(uint32_t)(self->leadership.own >> 32), lineage->token, lineage->manifest.generation, self->fault}};
    struct address address;
    struct failure failure;
    if (group_listener_read_address(self->group->listener, &self->directory, rank, &address, &failure) != UCOMM_OK) {
        group_fail(self->group, failure.status, rank, "rank %d cannot be dialled: %s", rank, failure.cause);
        return false;
    }
    struct bootstrap_socket *socket =
        bootstrap_socket_dial(self->group->worker, &address, false, &greeting, &events, self);
    if (socket == NULL) {
        group_run_out_of_memory(self->group);
        return false;
    }
    socket->rank = rank;
    list_append(&self->sockets, &socket->node);
    self->flags[rank] |= DIALLED;
    return true;
}

static void dial_the_rest(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, leadership.redial);
    for (int rank = 0; rank < self->size; rank++) {
        if ((self->flags[rank] & (DIALLED | GONE)) == 0 && !dial(self, rank)) {
            return;
        }
    }
}

static void send_heartbeat(struct timer *timer)
{
    struct shrink *self = CONTAINER_OF(timer, struct shrink, leadership.heartbeat);
    uint8_t cut_off[MEMBERS_SIZE_MAX];
    note_cuts(self);
    bool has_any = shrink_list_ranks(self, WAS_CUT_OFF, cut_off);
    send_to_followers(self,
                      (struct wire_frame){.type = GROUP_TALLY,
                                          .length = has_any ? (uint32_t)self->vote->members_size : 0,
                                          .word = (uint64_t)self->tally.voters << 32 | (uint32_t)self->tally.count,
                                          .payload = cut_off});
    timer_start(group_engine(self->group), timer, clock_now() + shrink_leader_timeout(self) / HEARTBEATS_PER_TIMEOUT);
    process_soon(self); /* a decision may have come to our listener */
}

void leader_start(struct shrink *self)
{
    struct leadership *leadership = &self->leadership;
    ASSERT(leadership->step == NOT_LEADING && list_is_empty(&self->sockets));
    *leadership = (struct leadership){.step = PREPARING,
                                      .own = ballot_of((uint32_t)(self->vote->promised >> 32) + 1, self->rank),
                                      .step_began = clock_now(),
                                      .growth = self->growth,
                                      .process.expire = process,
                                      .heartbeat.expire = send_heartbeat,
                                      .redial.expire = dial_the_rest,
                                      .redial_pause = FIRST_REDIAL_PAUSE};
    self->vote->promised = leadership->own;
    for (int rank = 0; rank < self->size; rank++) {
        self->flags[rank] &= AT_FAULT | FAILED_AS_LEADER | WAS_CUT_OFF | GONE;
    }
    self->flags[self->rank] = DIALLED | PROMISED | (self->group->forming.permits_minority ? PERMITS_MINORITY : 0);
    waitlist_replay(&self->group->lineage->waitlist);
    timer_start(group_engine(self->group), &leadership->heartbeat, clock_now());
    dial_the_rest(&leadership->redial);
}

void leader_stop(struct shrink *self)
{
    struct leadership *leadership = &self->leadership;
    if (leadership->step != NOT_LEADING) {
        note_cuts(self);
    }
    leadership->step = NOT_LEADING;
    candidates_clear(&leadership->candidates);
    timer_stop(group_engine(self->group), &leadership->process);
    timer_stop(group_engine(self->group), &leadership->heartbeat);
    timer_stop(group_engine(self->group), &leadership->redial);
}
