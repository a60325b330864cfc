/* Direct moves: UCX's rendezvous, used only where it needs no copy, over RDMA and CUDA IPC. */
#include "link/ucx_request.h"

/* How long an abandoned rendezvous gets to let go of its buffer before the worker is destroyed under it. */
#define ABANDON_POLLS 1000

bool ucx_link_takes(struct link *link, const struct place *place)
{
    struct ucx_link *self = ucx_link_of(link);
    if (place->device == NULL) {
        return self->kind == UCX_RDMA;
    }
    if (!self->can_move_device_memory || !place->suits_ucx) {
        return false;
    }
    /* Before 1.19 UCX keeps to the first context that it sees. */
    if (self->device == NULL) {
        self->device = place->device;
    }
    return self->device == place->device;
}

static void end_move(void *handle, ucs_status_t status, void *request)
{
    ucx_link_of(((struct link_request *)request)->link)->open_moves--;
    ucx_request_end(handle, status, request);
}

static void end_received_move(void *handle, ucs_status_t status, size_t length, void *request)
{
    (void)length;
    end_move(handle, status, request);
}

static ucp_request_param_t prepare_move(struct link *link, struct direct_move *move)
{
    ucp_request_param_t params = ucx_request_prepare(&move->request, link);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    params.memory_type = move->is_on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
    ucx_link_of(link)->open_moves++;
    return params;
}

static void follow_move(struct direct_move *move, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result)) {
        ucx_link_of(move->request.link)->open_moves--;
    }
    ucx_request_follow(&move->request, result);
}

void ucx_link_send_direct(struct link *link, const struct move_name *name, struct direct_move *move)
{
    store_le(move->name, 2, name->route);
    store_le(move->name + 2, 2, name->part);
    store_le(move->name + 4, 8, name->offer_id);
    struct ucx_link *self = ucx_link_of(link);
    bool has_entered = ucx_link_enter(self);
    if (!link->is_muted) {
        ucp_request_param_t params = prepare_move(link, move);
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        params.flags = UCP_AM_SEND_FLAG_RNDV;
        params.cb.send = end_move;
        follow_move(move, ucp_am_send_nbx(self->endpoint, AM_DIRECT, move->name, sizeof move->name, move->buffer,
                                          move->length, &params));
        poller_touch(&link->poller);
    }
    ucx_link_leave(has_entered);
}

ucs_status_t ucx_direct_arrived(void *link, const void *header, size_t header_size, void *descriptor, size_t length,
                                const ucp_am_recv_param_t *param)
{
    struct ucx_link *self = ucx_link_of(link);
    struct link_client *client = self->link.client;
    bool is_rendezvous = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
    struct direct_move *move = NULL;
    if (!self->link.is_muted && is_rendezvous && header_size == MOVE_NAME_SIZE) {
        const uint8_t *bytes = header;
        struct move_name name = {(uint16_t)load_le(bytes, 2), (uint16_t)load_le(bytes + 2, 2), load_le(bytes + 4, 8)};
        move = client->claim_move(client, &name, length);
    }
    if (move == NULL) {
        if (!self->link.is_muted) {
            link_fail(link, &(struct failure){UCOMM_E_PROTOCOL, "the peer sent a payload that was not asked for"});
        }
        return is_rendezvous ? UCS_ERR_CANCELED : UCS_OK; /* UCS_OK would tell the sender that it had arrived */
    }
    ucp_request_param_t params = prepare_move(link, move);
    params.cb.recv_am = end_received_move;
    follow_move(move, ucp_am_recv_data_nbx(self->worker, descriptor, move->buffer, length, &params));
    return UCS_OK;
}

void ucx_direct_abandon(struct ucx_link *self)
{
    /* UCX also aborts if it finds a request waiting for a connection manager's wire-up. */
    if (self->open_moves == 0 && !(self->cm.is_used && self->endpoint != NULL)) {
        return;
    }
    /* UCX does not wait for its copies, and does not show us its streams. A copy that has faulted stays in its queue,
     * and then any progress after the close aborts the process. */
    if (self->open_moves > 0 && self->device != NULL && !cuda_wait_for_context()) {
        return;
    }
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t closing = ucp_ep_close_nbx(self->endpoint, &force);
    for (unsigned polls = 0; polls < ABANDON_POLLS; polls++) {
        ucp_worker_progress(self->worker);
    }
    if (UCS_PTR_IS_PTR(closing)) {
        ucp_request_free(closing);
    }
}
