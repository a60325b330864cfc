/* Messages by rank go through the peers' endpoints. Receives from any rank go through `any_rank`, an endpoint that only
 * has an inbox, which all the peers share. */
#include "group/peer.h"
#include "message/receiver.h"

static int find_endpoint(ucomm_group *group, int rank, bool is_for_receiving, ucomm_endpoint **endpoint)
{
    TRY(group_check_usable(group));
    if (rank == UCOMM_ANY_RANK) {
        *endpoint = &group->any_rank.endpoint;
        return UCOMM_OK;
    }
    TRY(group_check_rank(group, "rank", rank));
    struct peer *peer = is_for_receiving ? peer_for_receiving(group, rank) : peer_for(group, rank);
    if (peer == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    peer->is_only_for_ring = false;
    *endpoint = peer->endpoint;
    return UCOMM_OK;
}

int ucomm_group_endpoint(ucomm_group *group, int rank, ucomm_endpoint **endpoint)
{
    TRY_NOT_NULL(endpoint, "the place for the endpoint");
    *endpoint = NULL;
    return find_endpoint(group, rank, false, endpoint);
}

int ucomm_group_send(ucomm_group *group, int rank, const void *buffer, size_t length, const ucomm_op_options *options,
                     ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    TRY(find_endpoint(group, rank, false, &endpoint));
    return ucomm_send(endpoint, buffer, length, options, callback, arg);
}

int ucomm_group_sendv(ucomm_group *group, int rank, const ucomm_buffer *buffers, size_t count,
                      const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    TRY(find_endpoint(group, rank, false, &endpoint));
    return ucomm_sendv(endpoint, buffers, count, options, callback, arg);
}

int ucomm_group_recv(ucomm_group *group, int rank, void *buffer, size_t capacity, const ucomm_op_options *options,
                     ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    TRY(find_endpoint(group, rank, true, &endpoint));
    return ucomm_recv(endpoint, buffer, capacity, options, callback, arg);
}

int ucomm_group_recvv(ucomm_group *group, int rank, const ucomm_buffer *buffers, size_t count,
                      const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    TRY(find_endpoint(group, rank, true, &endpoint));
    return ucomm_recvv(endpoint, buffers, count, options, callback, arg);
}

static void end_receives(struct any_endpoint *any, const struct failure *failure)
{
    any->inbox.end = failure;
    receiver_end_posted(&any->inbox.receives, failure->status, failure->cause);
}

void any_rank_close(ucomm_group *group)
{
    static const struct failure closed = {UCOMM_E_CLOSED, "every other rank has left the group"};

    end_receives(&group->any_rank, &closed);
}

/* A receive from any rank fails with the group, since the message that it waits for may be from the dead rank. */
void any_rank_halt(ucomm_group *group)
{
    struct any_endpoint *any = &group->any_rank;
    if (group_is_leaving(group)) {
        any_endpoint_stop(any, group->worker->is_dying ? "the worker was destroyed" : "the group was destroyed");
        return;
    }
    any->endpoint.owner.rank = group->fault.culprit;
    end_receives(any, &group->fault.failure);
}
