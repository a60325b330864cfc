#include "group/fault.h"

#include "base/options.h"
#include "group/ring.h"

#include <stdarg.h>
#include <stdio.h>

/* A rank that cannot be dialled may only have left on hearing of a fault, the news of which is still on its way. */
#define BENEFIT_OF_DOUBT (250 * MILLISECOND)

/* Ranks that wait for one another in a circle would otherwise pass a question round as fast as they can. */
#define PAUSE_BETWEEN_QUESTIONS (10 * MILLISECOND)

static void spread(ucomm_group *group)
{
    group->is_fault_shared = true;
    LIST_FOR_EACH (node, &group->all_peers) {
        peer_tell(peer_at(node), fault_encode(&group->fault));
    }
    group_halt(group);
}

void group_fail(ucomm_group *group, int status, int culprit, const char *format, ...)
{
    if (group_has_failed(group)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(group->fault.failure.cause, sizeof group->fault.failure.cause, format, arguments);
    va_end(arguments);
    group->fault.failure.status = status;
    group->fault.culprit = culprit;
    spread(group);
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
    peer_tell(peer, (struct wire_frame){.type = GROUP_LEAVE, .word = peer->group->runner.finished});
}

void fault_bring_up_to_date(struct peer *peer)
{
    if (peer->group->is_fault_shared) {
        peer_tell(peer, fault_encode(&peer->group->fault));
    }
    if (peer->group->is_leaving) {
        fault_announce_leave(peer);
    }
}

static int reason_for_end(const struct peer *peer)
{
    return OR_DEFAULT(peer->lane.session->abandoned_with, peer->lane.session->end.status);
}

/* If no link came up for lack of resources, either side may have lacked them. */
static bool is_own_doing(const struct peer *peer)
{
    int reason = reason_for_end(peer);
    return reason == UCOMM_E_DEVICE ||
           (reason == UCOMM_E_NO_RESOURCE && (session_has_opened(peer->lane.session) || !peer->has_socket));
}

static void blame(const struct peer *peer)
{
    ucomm_group *group = peer->group;
    const char *cause = peer->lane.session->end.cause;
    if (peer->has_turned_us_away) {
        group_fail(group, UCOMM_E_NO_RESOURCE, peer->rank, "rank %d turned rank %d away: %s", peer->rank, group->rank,
                   cause);
    } else if (is_own_doing(peer)) {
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
    if (session_has_opened(peer->lane.session) && !peer->has_left) {
        blame(peer);
    }
}

void fault_note_end(struct peer *peer)
{
    fault_note_break(peer);
    ring_note_gone(peer);
}

static void doubt_passed(struct timer *timer)
{
    blame(CONTAINER_OF(timer, ucomm_group, benefit_of_doubt)->doubted);
}

OFF_HOT_PATH void fault_blame_ended(struct peer *peer)
{
    ucomm_group *group = peer->group;
    if (session_has_opened(peer->lane.session) || peer->lane.session->end.status == UCOMM_E_NO_RESOURCE) {
        blame(peer);
    } else if (group->doubted == NULL) {
        group->doubted = peer;
        group->benefit_of_doubt.expire = doubt_passed;
        timer_start(group_engine(group), &group->benefit_of_doubt, clock_now() + BENEFIT_OF_DOUBT);
    }
}

OFF_HOT_PATH void fault_blame_leaver(ucomm_group *group)
{
    group_fail(group, UCOMM_E_CLOSED, group->horizon_rank, "rank %d has left the group", group->horizon_rank);
}

static void take_leave(struct peer *peer, uint64_t finished)
{
    ucomm_group *group = peer->group;
    peer->has_left = true;
    ring_note_gone(peer);
    if (finished < group->horizon) {
        group->horizon = finished;
        group->horizon_rank = peer->rank;
    }
    if (group->runner.started > group->runner.finished && group->runner.finished >= group->horizon) {
        fault_blame_leaver(group);
    }
}

/* The rank that a collective waits for is seldom the late one: it is waiting too. So, as its deadline nears, a rank
 * asks that one whom it waits for, which answers and asks in turn, and passes better answers back. The chain ends at a
 * rank that says nothing, because it has not begun the collective or does not run its loop. */
int fault_inquire(ucomm_group *group)
{
    struct inquiry *inquiry = &group->inquiry;
    struct peer *awaited = runner_awaited(group);
    if (awaited == NULL) {
        return group->rank;
    }
    uint64_t turn = group->runner.finished;
    if (inquiry->asked != awaited || inquiry->turn_and_one != turn + 1) {
        *inquiry = (struct inquiry){.turn_and_one = turn + 1, .asked = awaited, .suspect = awaited->rank};
    }
    uint64_t now = clock_now();
    if (now - inquiry->asked_at >= PAUSE_BETWEEN_QUESTIONS) {
        inquiry->asked_at = now;
        peer_tell(awaited, (struct wire_frame){.type = GROUP_ASK, .word = turn});
    }
    return inquiry->suspect;
}

static void name_suspect(struct peer *asker, int suspect)
{
    peer_tell(asker, (struct wire_frame){.type = GROUP_SUSPECT, .word = (uint64_t)suspect});
}

static void take_question(struct peer *asker, uint64_t turn)
{
    ucomm_group *group = asker->group;
    if (group->runner.finished <= turn && runner_awaited(group) != NULL) {
        asker->asked_turn_and_one = group->runner.finished + 1;
        name_suspect(asker, fault_inquire(group));
    }
}

static void take_suspect(const struct peer *peer, int suspect)
{
    ucomm_group *group = peer->group;
    struct inquiry *inquiry = &group->inquiry;
    if (inquiry->asked != peer || suspect == group->rank || suspect == inquiry->suspect) {
        return;
    }
    inquiry->suspect = suspect;
    LIST_FOR_EACH (node, &group->all_peers) {
        if (peer_at(node)->asked_turn_and_one == inquiry->turn_and_one) {
            name_suspect(peer_at(node), suspect);
        }
    }
}

void fault_take(ucomm_group *group, const struct fault *fault)
{
    if (!group_has_failed(group)) {
        group->fault = *fault;
        spread(group);
    }
}

static bool take_fault(ucomm_group *group, const struct wire_frame *frame)
{
    struct fault fault;
    bool is_sound = fault_decode(frame, group->size, &fault);
    if (is_sound) {
        fault_take(group, &fault);
    }
    return is_sound;
}

void fault_note_shrink(ucomm_group *group)
{
    if (group->is_fault_shared && !group->is_shrinking) {
        group->is_shrinking = true;
        task_queue(group_engine(group), &group->release);
    }
}

void fault_release(struct peer *peer)
{
    const struct failure *failure = &peer->group->fault.failure;
    session_break(peer->lane.session, failure->status, "%s", failure->cause);
}

void fault_release_all(struct task *release)
{
    task_cancel(release);
    LIST_FOR_EACH (node, &CONTAINER_OF(release, ucomm_group, release)->all_peers) {
        struct peer *peer = peer_at(node);
        peer_tell(peer, (struct wire_frame){.type = GROUP_SHRINKING});
        if (peer->lane.session->link != NULL) {
            /* The news may have overtaken messages, which can still be received. */
            link_drain(peer->lane.session->link);
        }
        fault_release(peer);
    }
}

OFF_HOT_PATH bool fault_take_frame(struct peer *peer, const struct wire_frame *frame)
{
    if (frame->type == GROUP_LEAVE) {
        take_leave(peer, frame->word);
    } else if (frame->type == GROUP_SHRINKING) {
        fault_note_shrink(peer->group);
    } else if (frame->type == GROUP_ASK) {
        take_question(peer, frame->word);
    } else if (frame->type == GROUP_SUSPECT && frame->word < (uint64_t)peer->group->size) {
        take_suspect(peer, (int)frame->word);
    } else {
        return take_fault(peer->group, frame);
    }
    return true;
}
