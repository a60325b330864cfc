/* The data path of a UCX link: sending and taking packets, polling and arming. */
#include "link/ucx_link.h"

/* UCX copies such a packet straight into its slot of a shared-memory queue, without choosing a protocol. */
#define SHORT_PACKET_MAX 256

/* This much of a packet is prefetched while its frame is routed. The processor prefetches the rest by itself. */
#define PREFETCHED_MAX (4 * KIB)

OFF_HOT_PATH bool ucx_link_arm(struct link *link)
{
    struct float_mode program = float_mode_enter();
    ucx_reserve_refill_all();
    ucs_status_t status = ucp_worker_arm(ucx_link_of(link)->worker.handle);
    float_mode_leave(program);
    return status == UCS_OK;
}

bool ucx_link_progress(struct link *link)
{
    struct float_mode program = float_mode_enter();
    ucx_reserve_refill_all();
    unsigned events = ucp_worker_progress(ucx_link_of(link)->worker.handle);
    float_mode_leave(program);
    return events > 0;
}

/* Shared memory skips float_mode_enter here and for a short send. UCX does no arithmetic for those, and reading the
 * floating-point mode would add a tenth to the latency. */
bool ucx_link_progress_shared_memory(struct link *link)
{
    return ucp_worker_progress(ucx_link_of(link)->worker.handle) > 0;
}

OFF_HOT_PATH static ucs_status_ptr_t send_in_bulk(struct ucx_link *self, const uint8_t *header, const uint8_t *rest,
                                                  size_t rest_size)
{
    struct bulk_copy *copy = &self->bulk_copy;
    copy->header = header;
    copy->rest = rest;
    copy->rest_size = rest_size;
    ucp_request_param_t params = self->packet_params;
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    params.datatype = copy->datatype;
    return ucp_am_send_nbx(self->endpoint, AM_PACKET, NULL, 0, copy, 1, &params);
}

static ucs_status_ptr_t send_packet(struct ucx_link *self, const uint8_t *head, size_t head_size, const uint8_t *body,
                                    size_t body_size)
{
    const ucp_request_param_t *params = &self->packet_params;
    size_t rest_size = head_size + body_size - WIRE_HEADER_SIZE;
    self->packet.is_over = false;
    if (rest_size >= BULK_COPY_MIN && self->bulk_copy.datatype != 0) {
        return send_in_bulk(self, head, body_size == 0 ? head + WIRE_HEADER_SIZE : body, rest_size);
    }
    return body_size == 0 ? ucp_am_send_nbx(self->endpoint, AM_PACKET, NULL, 0, head, head_size, params)
                          : ucp_am_send_nbx(self->endpoint, AM_PACKET, head, head_size, body, body_size, params);
}

static bool hand_to_ucx(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    ucs_status_ptr_t result = send_packet(ucx_link_of(link), head, head_size, body, body_size);
    if (result == NULL) {
        return true;
    }
    link->is_blocked = true;
    ucx_request_follow(&ucx_link_of(link)->packet, result);
    return !link->is_blocked;
}

OFF_HOT_PATH bool ucx_link_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body,
                                    size_t body_size)
{
    struct float_mode program = float_mode_enter();
    bool is_done = hand_to_ucx(link, head, head_size, body, body_size);
    float_mode_leave(program);
    return is_done;
}

HOT_PATH bool ucx_link_transmit_shared_memory(struct link *link, const uint8_t *head, size_t head_size,
                                              const uint8_t *body, size_t body_size)
{
    return head_size + body_size <= SHORT_PACKET_MAX ? hand_to_ucx(link, head, head_size, body, body_size)
                                                     : ucx_link_transmit(link, head, head_size, body, body_size);
}

HOT_PATH ucs_status_t ucx_packet_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                         const ucp_am_recv_param_t *param)
{
    if (((struct link *)link)->is_dying || (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) {
        return UCS_OK;
    }
    for (size_t at = CACHE_LINE; at < size && at < PREFETCHED_MAX; at += CACHE_LINE) {
        __builtin_prefetch((const char *)data + at, 0, 2);
    }
    if (header_size == 0) {
        link_take_packet(link, data, size, NULL, 0);
    } else {
        link_take_packet(link, header, header_size, data, size);
    }
    return UCS_OK;
}
