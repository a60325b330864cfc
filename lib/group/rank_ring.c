/* Keeps the group connected as ranks leave. Each rank keeps a connection to the next rank in the ring that is still
 * there, so that some rank sees every death, and the fault can reach all the others. */
#include "group/fault.h"

/* Ranks mostly leave at about the same time, and should not dial one another as they do. */
#define REPAIR_DELAY (100 * MILLISECOND)

/* A rank that has sent LEAVE may still be sending messages, until its connection ends. */
static bool have_all_ended(const ucomm_group *group)
{
    LIST_FOR_EACH (node, &group->peers.all) {
        if (peer_at(node)->rank != group->rank && !peer_has_ended(peer_at(node))) {
            return false;
        }
    }
    return true;
}

/* A rank that refuses the dial is skipped as if it had left: nothing shows whether it died instead. */
static void repair(struct timer *timer)
{
    ucomm_group *group = CONTAINER_OF(timer, ucomm_group, ring.repair);
    if (group->state != GROUP_OPEN) {
        timer_start(group_engine(group), timer, clock_now() + REPAIR_DELAY); /* some addresses are not known yet */
        return;
    }
    for (; group->ring.skipped < group->size - 1; group->ring.skipped++) {
        int rank = wrap_rank(group->rank + group->ring.skipped + 1, group->size);
        struct peer *next = group->peers.by_rank[rank];
        if (next == NULL) {
            next = peer_connect(group, rank);
            if (next != NULL) {
                next->is_only_for_ring = true;
            }
            return;
        }
        if (!peer_has_left(next) && !peer_has_ended(next)) {
            return;
        }
    }
    if (have_all_ended(group)) {
        any_rank_close(group);
    }
}

void rank_ring_note_gone(struct peer *peer)
{
    ucomm_group *group = peer->group;
    if (!group_has_failed(group) && peer->rank != group->rank && !timer_is_running(&group->ring.repair)) {
        group->ring.repair.expire = repair;
        timer_start(group_engine(group), &group->ring.repair, clock_now() + (peer_has_left(peer) ? REPAIR_DELAY : 0));
    }
}
