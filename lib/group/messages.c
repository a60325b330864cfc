/* Messages by rank, which are those of the ranks' endpoints. */
#include "endpoint/shared.h"
#include "group/peer.h"

static int find_endpoint(ucomm_group *group, int rank, bool is_for_receiving, ucomm_endpoint **endpoint)
{
    int status = group_check_usable(group);
    if (status == UCOMM_OK && rank == UCOMM_ANY_RANK) {
        *endpoint = &group->any_rank->endpoint;
        return UCOMM_OK;
    }
    if (status == UCOMM_OK) {
        status = group_check_rank(group, "rank", rank);
    }
    if (status != UCOMM_OK) {
        return status;
    }
    struct peer *peer = is_for_receiving ? peer_for_receiving(group, rank) : peer_for(group, rank);
    if (peer == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    peer->is_only_watched = false;
    *endpoint = peer->endpoint;
    return UCOMM_OK;
}

int ucomm_group_endpoint(ucomm_group *group, int rank, ucomm_endpoint **endpoint)
{
    if (endpoint == NULL) {
        return FAIL_NULL("the place for the endpoint");
    }
    *endpoint = NULL;
    return find_endpoint(group, rank, false, endpoint);
}

int ucomm_group_send(ucomm_group *group, int rank, const void *buffer, size_t length, const ucomm_op_options *options,
                     ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    int status = find_endpoint(group, rank, false, &endpoint);
    return status == UCOMM_OK ? ucomm_send(endpoint, buffer, length, options, callback, arg) : status;
}

int ucomm_group_sendv(ucomm_group *group, int rank, const ucomm_buffer *buffers, size_t count,
                      const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    int status = find_endpoint(group, rank, false, &endpoint);
    return status == UCOMM_OK ? ucomm_sendv(endpoint, buffers, count, options, callback, arg) : status;
}

int ucomm_group_recv(ucomm_group *group, int rank, void *buffer, size_t capacity, const ucomm_op_options *options,
                     ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    int status = find_endpoint(group, rank, true, &endpoint);
    return status == UCOMM_OK ? ucomm_recv(endpoint, buffer, capacity, options, callback, arg) : status;
}

int ucomm_group_recvv(ucomm_group *group, int rank, const ucomm_buffer *buffers, size_t count,
                      const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    ucomm_endpoint *endpoint = NULL;
    int status = find_endpoint(group, rank, true, &endpoint);
    return status == UCOMM_OK ? ucomm_recvv(endpoint, buffers, count, options, callback, arg) : status;
}
