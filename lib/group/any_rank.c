#include "group/any_rank.h"

#include "endpoint/shared.h"
#include "message/receiver.h"

bool any_rank_open(ucomm_group *group)
{
    group->any_rank = malloc(sizeof *group->any_rank);
    if (group->any_rank != NULL) {
        any_endpoint_init(group->any_rank, group->worker, group->title);
    }
    return group->any_rank != NULL;
}

void any_rank_adopt(struct peer *peer)
{
    peer->endpoint->inbox = &peer->group->any_rank->inbox;
    endpoint_introduce(peer->endpoint);
}

static void end_receives(struct any_endpoint *any, const struct failure *failure)
{
    any->inbox.end = failure;
    receiver_end_posted(&any->inbox.receives, 0, failure->status, failure->cause);
}

void any_rank_desert(ucomm_group *group)
{
    static const struct failure deserted = {UCOMM_E_CLOSED, "every other rank has left the group"};

    end_receives(group->any_rank, &deserted);
}

/* The message that such a receive waits for may be the dead rank's. */
void any_rank_halt(ucomm_group *group)
{
    struct any_endpoint *any = group->any_rank;
    if (group->is_leaving) {
        any_endpoint_stop(any, group->worker->is_dying ? "the worker was destroyed" : "the group was destroyed");
        return;
    }
    any->endpoint.owner.rank = group->fault.culprit;
    end_receives(any, &group->fault.failure);
}
