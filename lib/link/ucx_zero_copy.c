/* Direct moves: UCX's rendezvous, used only where it needs no copy, over RDMA and CUDA IPC. */
#include "link/ucx_request.h"

#include <stdlib.h>

bool ucx_link_takes(struct link *link, const struct place *place)
{
    struct ucx_link *self = ucx_link_of(link);
    if (place->device == NULL) {
        return self->can_move_host_memory;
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

static void drop_ticket(struct ticket *ticket)
{
    list_remove(&ticket->node);
    free(ticket);
}

static void end_move(void *handle, ucs_status_t status, void *ticket)
{
    struct zero_copy_part *move = ((struct ticket *)ticket)->move;
    drop_ticket(ticket);
    if (move != NULL) {
        ucx_request_end(handle, status, &move->request);
    } else {
        ucp_request_free(handle);
    }
}

static void end_received_move(void *handle, ucs_status_t status, size_t length, void *ticket)
{
    (void)length;
    const struct zero_copy_part *move = ((struct ticket *)ticket)->move;
    if (move != NULL && move->is_on_device) {
        ucx_link_of(move->request.link)->last_copy_ended = clock_now();
    }
    end_move(handle, status, ticket);
}

/* Returns false once it has failed the link. */
static bool prepare_move(struct link *link, struct zero_copy_part *move, ucp_request_param_t *params)
{
    *params = ucx_request_prepare(&move->request, link);
    struct ticket *ticket = malloc(sizeof *ticket);
    if (ticket == NULL) {
        ucx_link_fail(link, UCS_ERR_NO_MEMORY, "start a transfer");
        return false;
    }
    ticket->move = move;
    list_append(&ucx_link_of(link)->tickets, &ticket->node);
    params->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    params->memory_type = move->is_on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
    params->user_data = ticket;
    return true;
}

static void follow_move(struct zero_copy_part *move, const ucp_request_param_t *params, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result)) {
        drop_ticket(params->user_data);
    }
    ucx_request_follow(&move->request, result);
}

void link_send_zero_copy(struct link *link, const struct zero_copy_name *name, struct zero_copy_part *move)
{
    store_le(move->name, 2, name->route);
    store_le(move->name + 2, 2, name->part);
    store_le(move->name + 4, 8, name->send_id);
    struct ucx_link *self = ucx_link_of(link);
    struct ucx_call call = ucx_link_enter(self);
    ucp_request_param_t params;
    if (!link->is_muted && prepare_move(link, move, &params)) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        params.flags = UCP_AM_SEND_FLAG_RNDV;
        params.cb.send = end_move;
        follow_move(move, &params,
                    ucp_am_send_nbx(self->endpoint, AM_ZERO_COPY, move->name, sizeof move->name, move->buffer,
                                    move->length, &params));
        poller_touch(&link->poller);
    }
    ucx_link_leave(call);
}

ucs_status_t ucx_zero_copy_arrived(void *link, const void *header, size_t header_size, void *descriptor, size_t length,
                                   const ucp_am_recv_param_t *param)
{
    struct ucx_link *self = ucx_link_of(link);
    struct link_client *client = link_client_of(link);
    bool is_rendezvous = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
    struct zero_copy_part *move = NULL;
    if (!self->link.is_muted && is_rendezvous && client->claim_part != NULL && header_size == ZERO_COPY_NAME_SIZE) {
        const uint8_t *bytes = header;
        struct zero_copy_name name = {(uint16_t)load_le(bytes, 2), (uint16_t)load_le(bytes + 2, 2),
                                      load_le(bytes + 4, 8)};
        move = client->claim_part(client, &name, length);
    }
    if (move == NULL) {
        if (!self->link.is_muted) {
            link_fail(link, &(struct failure){UCOMM_E_PROTOCOL, "the peer sent a payload that was not asked for"});
        }
        return is_rendezvous ? UCS_ERR_CANCELED : UCS_OK; /* UCS_OK would tell the sender that it had arrived */
    }
    ucp_request_param_t params;
    if (!prepare_move(link, move, &params)) {
        return UCS_ERR_CANCELED;
    }
    params.cb.recv_am = end_received_move;
    follow_move(move, &params, ucp_am_recv_data_nbx(self->worker, descriptor, move->buffer, length, &params));
    return UCS_OK;
}
