/* How the survivors of a group agree on a smaller one. It uses lines, since the group's connections may be broken.
 *
 * The lowest rank that is not in doubt leads, and the others watch it. The leader calls the roll: it dials every rank,
 * and each that has asked to shrink answers that it is present. A dead one refuses the line at once. When all have done
 * one or the other, or have had their time, the leader sends its verdict, which is the list of members.
 *
 * If the leader dies or stays silent, the next takes over. Three things keep a second verdict from differing:
 *   - A rank is present for one leader at a time, the highest that calls, and takes a verdict only from that one.
 *   - A rank that has a verdict answers every later line with it, and a leader that gets one adopts it. That goes
 *     for a rank that was left out too: the verdict waits at its door.
 *   - A leader decides only when it has nothing left to read. If its loop was away, its successor's call is there.
 */
#include "group/door.h"
#include "group/line.h"

#include <stdlib.h>

/* How long the leader waits for a rank that is in doubt. */
#define SHORT_PATIENCE (250 * MILLISECOND)

enum standing {
    IN_DOUBT = 1, /* at fault in the parent, or passed over as a leader */
    AWAITED = 2,  /* by us, as the leader */
    PRESENT = 4
};

struct regrouping {
    struct former former;
    ucomm_group *group;
    uint64_t token; /* this and the next three are the parent's */
    int rank;
    int size;
    struct directory directory;

    int leader;
    bool is_present;   /* for that leader, whose roll call is then our only line */
    struct list lines; /* to the leader, or as the leader to everyone */
    int awaited;
    struct timer patience;
    struct timer short_patience;
    struct timer decision;
    struct timer deadline;
    uint64_t halfway;
    uint8_t standings[];
};

static bool heard(struct line *line, const struct frame *frame);
static void line_ended(struct line *line, const struct failure *why);
static const struct line_events events = {heard, line_ended};

static size_t verdict_size(const struct regrouping *self)
{
    return ((size_t)self->size + 7) / 8;
}

static bool is_member(const uint8_t *verdict, int rank)
{
    return (verdict[rank / 8] >> (rank % 8) & 1) != 0;
}

static void stand_down(struct regrouping *self)
{
    line_drop_all(&self->lines);
    timer_stop(group_engine(self->group), &self->patience);
    timer_stop(group_engine(self->group), &self->short_patience);
    timer_stop(group_engine(self->group), &self->decision);
    self->is_present = false;
}

static void stop(struct former *former)
{
    struct regrouping *self = CONTAINER_OF(former, struct regrouping, former);
    stand_down(self);
    timer_stop(group_engine(self->group), &self->deadline);
    free(self->directory.cards);
    free(self);
}

/* This frees the regrouping. */
static void adopt(struct regrouping *self, const uint8_t *verdict)
{
    ucomm_group *group = self->group;
    size_t size = verdict_size(self);
    int *members = malloc((size_t)self->size * sizeof *members);
    if (members == NULL || !door_keep_verdict(group->door, self->token, verdict, size)) {
        free(members);
        group_run_out_of_memory(group);
        return;
    }
    if (self->leader == self->rank) {
        LIST_FOR_EACH (node, &self->lines) {
            line_send(line_at(node),
                      (struct frame){.type = GROUP_VERDICT, .length = (uint32_t)size, .payload = verdict});
        }
    }
    if (!is_member(verdict, self->rank)) {
        free(members);
        group_fail(group, UCOMM_E_REFUSED, self->rank, "rank %d came too late: the others have gone on without it",
                   self->rank);
        return;
    }
    int count = 0;
    for (int rank = 0; rank < self->size; rank++) {
        if (is_member(verdict, rank)) {
            members[count++] = rank;
        }
    }
    uint64_t token = token_derive(self->token, UINT64_MAX, checksum(verdict, size));
    if (group_seat_as_child(group, token, &self->directory, members, count, self->rank)) {
        group->forms_despite_failure = true; /* or some ranks would have the new group, and others only the old */
        group_open(group);
    }
}

/* Returns true if there was one, having freed the regrouping. */
static bool adopt_verdict_at_door(struct regrouping *self)
{
    const uint8_t *verdict = door_find_verdict(self->group->door, self->token, verdict_size(self));
    if (verdict != NULL) {
        adopt(self, verdict);
    }
    return verdict != NULL;
}

static void decide(struct timer *timer)
{
    struct regrouping *self = CONTAINER_OF(timer, struct regrouping, decision);
    if (adopt_verdict_at_door(self) || (self->awaited > 0 && timer_is_running(&self->patience))) {
        return;
    }
    if (door_has_news(self->group->door) || line_any_has_news(&self->lines)) {
        timer_start(group_engine(self->group), timer, clock_now() + MILLISECOND);
        return;
    }
    uint8_t verdict[UCOMM_GROUP_SIZE_MAX / 8] = {0};
    for (int rank = 0; rank < self->size; rank++) {
        if (rank == self->rank || (self->standings[rank] & PRESENT) != 0) {
            verdict[rank / 8] |= (uint8_t)(1 << (rank % 8));
        }
    }
    adopt(self, verdict);
}

static void stop_awaiting(struct regrouping *self, int rank)
{
    self->awaited -= (self->standings[rank] & AWAITED) != 0;
    self->standings[rank] &= (uint8_t)~AWAITED;
}

static void decide_if_complete(struct regrouping *self)
{
    if (self->awaited == 0 || !timer_is_running(&self->patience)) {
        timer_start(group_engine(self->group), &self->decision, clock_now());
    }
}

/* Returns false, having failed the group, if there is no telling whether the rank lives. */
static bool dial(struct regrouping *self, int rank, enum purpose purpose)
{
    const struct greeting greeting = {.purpose = purpose, .token = self->token, .rank = self->rank, .size = self->size};
    struct address address;
    struct failure failure;
    if (card_read_address(directory_card(&self->directory, rank), self->directory.card_size, &address, &failure) !=
        UCOMM_OK) {
        group_fail(self->group, failure.status, rank, "rank %d cannot be dialled: %s", rank, failure.cause);
        return false;
    }
    struct line *line = line_dial(group_engine(self->group), &address, false, &greeting, &events, self);
    if (line == NULL) {
        group_run_out_of_memory(self->group);
        return false;
    }
    line->rank = rank;
    list_append(&self->lines, &line->node);
    return true;
}

static void call_roll(struct regrouping *self)
{
    for (int rank = 0; rank < self->size; rank++) {
        self->standings[rank] = (self->standings[rank] & IN_DOUBT) | (rank != self->rank ? AWAITED : 0);
        if (rank != self->rank && !dial(self, rank, TO_CALL_ROLL)) {
            return;
        }
    }
    self->awaited = self->size - 1;
    timer_start(group_engine(self->group), &self->short_patience, clock_now() + SHORT_PATIENCE);
    decide_if_complete(self);
}

/* Past the halfway mark each wait gets a share of what is left, so that there is time for the next leader. */
static uint64_t end_of_wait(const struct regrouping *self, uint64_t start)
{
    uint64_t left = self->group->forming_deadline - smaller(start, self->group->forming_deadline);
    return larger(self->halfway, start + larger(left / 3, MILLISECOND));
}

static void choose_leader(struct regrouping *self)
{
    stand_down(self);
    if (adopt_verdict_at_door(self)) {
        return;
    }
    self->leader = 0;
    while (self->leader != self->rank && (self->standings[self->leader] & IN_DOUBT) != 0) {
        self->leader++;
    }
    timer_start(group_engine(self->group), &self->patience, end_of_wait(self, clock_now()));
    door_review(self->group->door);
    if (self->leader == self->rank) {
        call_roll(self);
    } else {
        dial(self, self->leader, TO_WATCH);
    }
}

static void pass_over_leader(struct regrouping *self)
{
    self->standings[self->leader] |= IN_DOUBT;
    choose_leader(self);
}

static bool heard(struct line *line, const struct frame *frame)
{
    struct regrouping *self = line->owner;
    if (frame->type == GROUP_VERDICT && frame->length == verdict_size(self)) {
        adopt(self, frame->payload);
        return true;
    }
    if (frame->type != GROUP_WELCOME || self->leader != self->rank) {
        return false;
    }
    self->standings[line->rank] |= PRESENT;
    stop_awaiting(self, line->rank);
    decide_if_complete(self);
    return true;
}

/* A rank that was present hangs up when it dies, but also when it gives up on its leader. */
static void call_again(struct regrouping *self, int rank)
{
    self->standings[rank] = (self->standings[rank] & IN_DOUBT) | AWAITED;
    self->awaited++;
    if (!timer_is_running(&self->patience)) {
        timer_start(group_engine(self->group), &self->patience, clock_now() + SHORT_PATIENCE);
    }
    dial(self, rank, TO_CALL_ROLL);
}

static void line_ended(struct line *line, const struct failure *why)
{
    struct regrouping *self = line->owner;
    if (why->status == UCOMM_E_NO_RESOURCE) {
        group_fail(self->group, why->status, self->rank, "%s", why->cause); /* which says nothing of the other rank */
    } else if (self->leader != self->rank) {
        pass_over_leader(self);
    } else if ((self->standings[line->rank] & PRESENT) != 0) {
        call_again(self, line->rank);
    } else {
        stop_awaiting(self, line->rank);
        decide_if_complete(self);
    }
}

static bool take_roll_call(struct former *former, uint64_t token, struct line *line)
{
    struct regrouping *self = CONTAINER_OF(former, struct regrouping, former);
    if (token != self->token || line == NULL) {
        return token == self->token;
    }
    bool is_taken = self->is_present || self->leader == self->rank;
    if (line->greeting.size == self->size && line->rank != self->rank && (!is_taken || line->rank >= self->leader)) {
        stand_down(self);
        self->leader = line->rank;
        self->is_present = true;
        line->events = &events;
        line->owner = self;
        list_move(&self->lines, &line->node);
        line_send(line, (struct frame){.type = GROUP_WELCOME});
        /* The leader may spend a whole wait of its own on the others. */
        timer_start(group_engine(self->group), &self->patience, end_of_wait(self, end_of_wait(self, clock_now())));
    }
    return true;
}

static void patience_ran_out(struct timer *timer)
{
    struct regrouping *self = CONTAINER_OF(timer, struct regrouping, patience);
    if (self->leader == self->rank) {
        decide_if_complete(self);
    } else {
        pass_over_leader(self);
    }
}

static void short_patience_ran_out(struct timer *timer)
{
    struct regrouping *self = CONTAINER_OF(timer, struct regrouping, short_patience);
    for (int rank = 0; rank < self->size; rank++) {
        if ((self->standings[rank] & IN_DOUBT) != 0) {
            stop_awaiting(self, rank);
        }
    }
    decide_if_complete(self);
}

static void timed_out(struct timer *timer)
{
    const struct regrouping *self = CONTAINER_OF(timer, struct regrouping, deadline);
    group_fail(self->group, UCOMM_E_TIMEOUT, self->leader, "timed out waiting for rank %d, which leads the regrouping",
               self->leader);
}

/* Returns NULL without memory. */
static struct regrouping *create(const ucomm_group *parent)
{
    size_t cards_size = (size_t)parent->size * parent->directory.card_size;
    struct regrouping *self = calloc(1, sizeof *self + (size_t)parent->size);
    uint8_t *cards = self != NULL ? malloc(cards_size) : NULL;
    if (cards == NULL) {
        free(self);
        return NULL;
    }
    *self = (struct regrouping){
        .former = {stop, take_roll_call},
        .token = parent->token,
        .rank = parent->rank,
        .size = parent->size,
        .directory = {memcpy(cards, parent->directory.cards, cards_size), parent->directory.card_size},
        .patience.expire = patience_ran_out,
        .short_patience.expire = short_patience_ran_out,
        .decision.expire = decide,
        .deadline.expire = timed_out};
    list_init(&self->lines);
    if (group_silent_rank(parent) != UCOMM_NO_RANK) {
        self->standings[group_silent_rank(parent)] = IN_DOUBT;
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
    if (door_knows_regrouping(parent->door, parent->token)) {
        return FAIL_CALL(UCOMM_E_STATE, "%s has been shrunk already", parent->title);
    }
    struct regrouping *self = create(parent);
    if (self == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    status = group_create(&(struct group_request){parent->worker, parent, options, callback, arg}, group);
    if (status != UCOMM_OK) {
        free(self->directory.cards);
        free(self);
        return status;
    }
    group_fail(parent, UCOMM_E_CANCELED, parent->rank, "rank %d is shrinking the group", parent->rank);
    uint64_t now = clock_now();
    uint64_t deadline = larger((*group)->forming_deadline, now);
    self->group = *group;
    self->halfway = now + (deadline - now) / 2;
    (*group)->former = &self->former;
    timer_start(&parent->worker->engine, &self->deadline, deadline);
    choose_leader(self);
    return UCOMM_OK;
}
