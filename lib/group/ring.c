#include "group/ring.h"

#include "group/any_rank.h"

/* Ranks mostly leave together, and should not dial one another on their way out. */
#define TIME_TO_FOLLOW (100 * MILLISECOND)

/* One that has said farewell may still be sending. */
static bool have_all_ended(const ucomm_group *group)
{
    LIST_FOR_EACH (node, &group->all_peers) {
        if (peer_at(node)->rank != group->rank && !peer_has_ended(peer_at(node))) {
            return false;
        }
    }
    return true;
}

/* A rank that refuses the call is passed like one that has left, since nothing tells whether it died instead. */
static void repair(struct timer *timer)
{
    ucomm_group *group = CONTAINER_OF(timer, ucomm_group, ring_repair);
    if (!group->has_formed) {
        timer_start(group_engine(group), timer, clock_now() + TIME_TO_FOLLOW); /* some cards are missing until then */
        return;
    }
    for (; group->ranks_passed < group->size - 1; group->ranks_passed++) {
        int rank = wrap_rank(group->rank + group->ranks_passed + 1, group->size);
        struct peer *next = group->peers[rank];
        if (next == NULL) {
            next = peer_call(group, rank);
            if (next != NULL) {
                next->is_only_watched = true;
            }
            return;
        }
        if (!next->has_left && !peer_has_ended(next)) {
            return;
        }
    }
    if (have_all_ended(group)) {
        any_rank_desert(group);
    }
}

void ring_note_gone(struct peer *peer)
{
    ucomm_group *group = peer->group;
    if (!group_has_failed(group) && peer->rank != group->rank && !timer_is_running(&group->ring_repair)) {
        group->ring_repair.expire = repair;
        timer_start(group_engine(group), &group->ring_repair, clock_now() + (peer->has_left ? TIME_TO_FOLLOW : 0));
    }
}
