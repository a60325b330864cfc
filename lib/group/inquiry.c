#include "group/inquiry.h"

#include "group/fault.h"

/* When each kind of verdict is due. The gaps let an earlier kind, found by another rank, arrive first. */
static const uint64_t time_for_silent[] = {[PROBE_FOR_REPORT] = 250 * MILLISECOND,
                                           [PROBE_FOR_OPERATION] = 300 * MILLISECOND,
                                           [PROBE_FOR_WILDCARD] = 350 * MILLISECOND};
#define TIME_FOR_IDLE (425 * MILLISECOND)
#define TIME_FOR_REPORTED (500 * MILLISECOND)

static bool has_operations_with(const struct peer *peer)
{
    return peer->rank != peer->group->rank && peer->endpoint->owner.pending > (peer->endpoint->watcher != NULL);
}

static bool has_wildcard_receive(const ucomm_group *group)
{
    return group->any_rank.endpoint.owner.pending > 0;
}

bool inquiry_finds_rank_waiting(const ucomm_group *group)
{
    LIST_FOR_EACH (node, &group->peers.all) {
        if (has_operations_with(peer_at(node))) {
            return true;
        }
    }
    return group->inquiry.has_own_report || has_wildcard_receive(group);
}

static void answer(struct peer *peer)
{
    const ucomm_group *group = peer->group;
    bool is_waiting = !list_is_empty(&group->runner.queue) || inquiry_finds_rank_waiting(group);
    peer_send_control(peer, (struct wire_frame){.type = GROUP_ALIVE, .word = is_waiting});
}

void inquiry_bring_up_to_date(struct peer *peer)
{
    if (peer->probe.state == PROBE_UNANSWERED && inquiry_is_under_way(&peer->group->inquiry)) {
        struct wire_frame frame = fault_encode(&peer->group->inquiry.report);
        frame.type = GROUP_PROBE;
        peer_send_control(peer, frame);
    }
}

/* A rank that has left, or that cannot be dialled, has not stopped. */
static bool can_answer(const struct peer *peer)
{
    return !peer_has_left(peer) && !peer_has_ended(peer);
}

static void probe(struct peer *peer, enum probe_reason reason)
{
    peer->probe.reason = reason > peer->probe.reason ? reason : peer->probe.reason;
    if (peer->probe.state == PROBE_UNSENT && peer->rank != peer->group->rank && can_answer(peer)) {
        peer->probe.state = PROBE_UNANSWERED;
        peer->probe.sent_at = clock_now();
        inquiry_bring_up_to_date(peer);
    }
}

static uint64_t time_of_verdict(const struct peer *peer)
{
    const struct probe *known = &peer->probe;
    if (known->state == PROBE_UNANSWERED && can_answer(peer)) {
        return known->sent_at + time_for_silent[known->reason];
    }
    return known->state == PROBE_FOUND_IDLE && known->reason != PROBE_FOR_WILDCARD ? known->sent_at + TIME_FOR_IDLE
                                                                                   : NO_DEADLINE;
}

static void review(struct timer *timer)
{
    ucomm_group *group = CONTAINER_OF(timer, ucomm_group, inquiry.review);
    const struct fault *report = &group->inquiry.report;
    const struct peer *found = NULL;
    uint64_t due = group->inquiry.began + TIME_FOR_REPORTED;
    LIST_FOR_EACH (node, &group->peers.all) {
        if (time_of_verdict(peer_at(node)) < due) {
            found = peer_at(node);
            due = time_of_verdict(found);
        }
    }
    if (due > clock_now()) {
        timer_start(group_engine(group), timer, due);
    } else if (found == NULL) {
        fault_take(group, report);
    } else {
        group_fail(group, UCOMM_E_TIMEOUT, found->rank,
                   "rank %d was late: it %s, as rank %d found (first suspicion: %s)", found->rank,
                   found->probe.state == PROBE_UNANSWERED ? "does not answer" : "waits for nobody", group->rank,
                   report->failure.cause);
    }
}

/* If the report names no rank, every connection is probed. */
static void take_part(ucomm_group *group, const struct fault *report)
{
    struct inquiry *inquiry = &group->inquiry;
    const struct step_io *io = &group->runner.io;
    if (!inquiry_is_under_way(inquiry)) {
        inquiry->began = clock_now();
        inquiry->report = *report;
        inquiry->review.expire = review;
    }
    LIST_FOR_EACH (node, &group->peers.all) {
        struct peer *peer = peer_at(node);
        bool is_awaited = peer == io->receive.peer || peer == io->send.peer || has_operations_with(peer);
        if (is_awaited || report->culprit == UCOMM_NO_RANK || has_wildcard_receive(group)) {
            probe(peer, is_awaited ? PROBE_FOR_OPERATION : PROBE_FOR_WILDCARD);
        }
    }
    timer_start(group_engine(group), &inquiry->review, clock_now());
}

void inquiry_begin(ucomm_group *group, const struct fault *report, struct peer *awaited)
{
    ASSERT(!group_has_failed(group));
    group->inquiry.has_own_report = true;
    take_part(group, report);
    if (awaited != NULL) {
        probe(awaited, PROBE_FOR_REPORT);
    }
    /* Between its timeout and its report, this rank may have answered that it waits for nobody. */
    LIST_FOR_EACH (node, &group->peers.all) {
        if (peer_at(node)->probe.was_received) {
            answer(peer_at(node));
        }
    }
}

bool inquiry_take_frame(struct peer *peer, const struct wire_frame *frame)
{
    if (frame->type == GROUP_ALIVE) {
        bool was_probed = peer->probe.state != PROBE_UNSENT;
        peer->probe.state = frame->word != 0 ? PROBE_FOUND_WAITING : PROBE_FOUND_IDLE;
        return was_probed;
    }
    struct fault report;
    struct wire_frame as_fault = *frame;
    as_fault.type = GROUP_FAULT;
    if (!fault_decode(&as_fault, peer->group->size, &report)) {
        return false;
    }
    if (!group_has_failed(peer->group)) {
        peer->probe.was_received = true;
        answer(peer);
        take_part(peer->group, &report);
    }
    return true;
}
