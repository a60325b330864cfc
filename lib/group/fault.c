#include "group/fault.h"

#include "base/options.h"

/* How long to wait before blaming a rank that cannot be dialled. It may have left because of a fault that has not
 * reached us yet. */
#define UNREACHABLE_GRACE (250 * MILLISECOND)

void group_fail(ucomm_group *group, int status, int culprit, const char *format, ...)
{
    if (group_has_failed(group)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    failure_vrecord(&group->fault.failure, status, format, arguments);
    va_end(arguments);
    group->fault.culprit = culprit;
    group_transition(group, GROUP_ON_FAULT);
    group->faults.stage = FAULT_SHARED;
    LIST_FOR_EACH (node, &group->peers.all) {
        peer_send_control(peer_at(node), fault_encode(&group->fault));
    }
    group_halt(group);
}

void group_run_out_of_memory(ucomm_group *group)
{
    if (group->rank == UCOMM_NO_RANK) {
        group_fail(group, UCOMM_E_NO_RESOURCE, UCOMM_NO_RANK, "out of memory");
    } else {
        group_fail(group, UCOMM_E_NO_RESOURCE, group->rank, "rank %d is out of memory", group->rank);
    }
}

void fault_announce_leave(struct peer *peer)
{
    peer_send_control(peer, (struct wire_frame){.type = GROUP_LEAVE, .word = peer->group->runner.finished});
}

void fault_bring_up_to_date(struct peer *peer)
{
    if (fault_is_shared(peer->group)) {
        peer_send_control(peer, fault_encode(&peer->group->fault));
    }
    if (group_is_leaving(peer->group)) {
        fault_announce_leave(peer);
    }
    inquiry_bring_up_to_date(peer);
}

static int reason_for_end(const struct peer *peer)
{
    return OR_DEFAULT(peer->lane.session->abandoned_with, peer->lane.session->end.status);
}

/* A lack of resources during the handshake is not counted as ours, since either side may have lacked them. */
static bool is_our_fault(const struct peer *peer)
{
    int reason = reason_for_end(peer);
    return reason == UCOMM_E_DEVICE ||
           (reason == UCOMM_E_NO_RESOURCE && (session_has_opened(peer->lane.session) || !peer_has_socket(peer)));
}

static void fail_for_end(const struct peer *peer)
{
    ucomm_group *group = peer->group;
    const char *cause = peer->lane.session->end.cause;
    if (peer->state == PEER_TURNED_US_AWAY) {
        group_fail(group, UCOMM_E_NO_RESOURCE, peer->rank, "rank %d turned rank %d away: %s", peer->rank, group->rank,
                   cause);
    } else if (reason_for_end(peer) == UCOMM_E_DENIED) {
        group_fail(group, UCOMM_E_DENIED, peer->rank, "rank %d could not connect to rank %d: %s", group->rank,
                   peer->rank, cause);
    } else if (is_our_fault(peer)) {
        group_fail(group, reason_for_end(peer), group->rank, "rank %d has failed in dealing with rank %d: %s",
                   group->rank, peer->rank, cause);
    } else if (peer->lane.session->abandoned_with == UCOMM_E_TIMEOUT) {
        group_fail(group, UCOMM_E_TIMEOUT, peer->rank, "rank %d was late, as rank %d found: %s", peer->rank,
                   group->rank, cause);
    } else {
        group_fail(group, UCOMM_E_PEER_LOST, peer->rank, "rank %d was lost, as rank %d found: %s", peer->rank,
                   group->rank, cause);
    }
}

void fault_note_break(struct peer *peer)
{
    if (session_has_opened(peer->lane.session) && !peer_has_left(peer)) {
        fail_for_end(peer);
    }
}

static void grace_expired(struct timer *timer)
{
    fail_for_end(CONTAINER_OF(timer, ucomm_group, faults.grace)->faults.unreachable);
}

OFF_HOT_PATH void fault_blame_ended(struct peer *peer)
{
    ucomm_group *group = peer->group;
    if (session_has_opened(peer->lane.session) || peer->lane.session->end.status == UCOMM_E_NO_RESOURCE) {
        fail_for_end(peer);
    } else if (group->faults.unreachable == NULL) {
        group->faults.unreachable = peer;
        timer_start(group_engine(group), &group->faults.grace, clock_now() + UNREACHABLE_GRACE);
    }
}

OFF_HOT_PATH void fault_blame_departed(ucomm_group *group)
{
    group_fail(group, UCOMM_E_CLOSED, group->faults.departed_rank, "rank %d has left the group",
               group->faults.departed_rank);
}

static void take_leave(struct peer *peer, uint64_t finished)
{
    ucomm_group *group = peer->group;
    ASSERT(peer_has_socket(peer));
    peer->state = PEER_LEFT;
    rank_ring_note_gone(peer);
    if (finished < group->faults.departed_after) {
        group->faults.departed_after = finished;
        group->faults.departed_rank = peer->rank;
    }
    if (group->runner.started > group->runner.finished && group->runner.finished >= group->faults.departed_after) {
        fault_blame_departed(group);
    }
}

void fault_take(ucomm_group *group, const struct fault *fault)
{
    group_fail(group, fault->failure.status, fault->culprit, "%s", fault->failure.cause);
}

void fault_note_shrink(ucomm_group *group)
{
    if (group->faults.stage == FAULT_SHARED) {
        group->faults.stage = FAULT_SHRINKING;
        task_queue(group_engine(group), &group->faults.disconnect);
    }
}

void fault_disconnect(struct peer *peer)
{
    const struct failure *failure = &peer->group->fault.failure;
    session_break(peer->lane.session, failure->status, "%s", failure->cause);
}

void fault_disconnect_all(ucomm_group *group)
{
    ASSERT(!engine_is_polling(group_engine(group)));
    ASSERT(fault_is_shrinking(group));
    task_cancel(&group->faults.disconnect);
    LIST_FOR_EACH (node, &group->peers.all) {
        struct peer *peer = peer_at(node);
        peer_send_control(peer, (struct wire_frame){.type = GROUP_SHRINKING});
        if (peer->lane.session->link != NULL) {
            /* SHRINKING may have overtaken messages on the link. Take them in, so that they can still be received. */
            link_drain(peer->lane.session->link);
        }
        fault_disconnect(peer);
    }
}

OFF_HOT_PATH bool fault_take_frame(struct peer *peer, const struct wire_frame *frame)
{
    struct fault fault;
    if (frame->type == GROUP_LEAVE) {
        take_leave(peer, frame->word);
    } else if (frame->type == GROUP_SHRINKING) {
        fault_note_shrink(peer->group);
    } else if (frame->type == GROUP_ASK || frame->type == GROUP_SUSPECT) {
        return blame_take_frame(peer, frame);
    } else if (frame->type == GROUP_PROBE || frame->type == GROUP_ALIVE) {
        return inquiry_take_frame(peer, frame);
    } else if (fault_decode(frame, peer->group->size, &fault)) {
        fault_take(peer->group, &fault);
    } else {
        return false;
    }
    return true;
}

static void disconnect_all(struct task *task)
{
    fault_disconnect_all(CONTAINER_OF(task, ucomm_group, faults.disconnect));
}

void fault_init(ucomm_group *group)
{
    group->fault.culprit = UCOMM_NO_RANK;
    group->faults = (struct faults){.departed_after = UINT64_MAX, .grace.expire = grace_expired};
    list_init(&group->faults.watchers);
    task_init(&group->faults.disconnect, disconnect_all);
}
