/* The data path of a tcp link: each packet is an active message. */
#include "link/ucx_link.h"

void ucx_tcp_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    struct ucx_link *self = ucx_link_of(link);
    ucp_request_param_t params = ucx_eager_params(&self->packet, link);
    struct float_mode program = float_mode_enter();
    ucs_status_ptr_t result =
        body_size == 0 ? ucp_am_send_nbx(self->endpoint, AM_PACKET, NULL, 0, head, head_size, &params)
                       : ucp_am_send_nbx(self->endpoint, AM_PACKET, head, head_size, body, body_size, &params);
    if (result != NULL) {
        link->is_blocked = true;
        ucx_request_follow(&self->packet, result);
    }
    float_mode_leave(program);
}

int ucx_tcp_socket(struct link *link)
{
    const struct ucx_link *self = ucx_link_of(link);
    return private_owner(self->data_socket) == self->worker.socket_owner ? self->data_socket : -1;
}

void ucx_tcp_packet_sent(struct link_request *request)
{
    request->link->is_blocked = false;
}

HOT_PATH ucs_status_t ucx_tcp_packet_arrived(void *link, const void *header, size_t header_size, void *data,
                                             size_t size, const ucp_am_recv_param_t *param)
{
    if (((struct link *)link)->is_dying || (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) {
        return UCS_OK;
    }
    if (header_size == 0) {
        link_take_packet(link, data, size, NULL, 0);
    } else {
        link_take_packet(link, header, header_size, data, size);
    }
    return UCS_OK;
}
