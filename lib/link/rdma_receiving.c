/* The receiving half of rdma_packets.h. */
#include "base/float_mode.h"
#include "link/rdma_link.h"

#include <stdlib.h>

bool rdma_receiver_advance(struct rdma_link *self)
{
    struct rdma_receiver *receiver = &self->receiver;
    if ((!receiver->owes_segments && receiver->owed_outcome == FETCH_NONE) || receiver->answer.handle != NULL ||
        self->link.is_muted) {
        return false;
    }
    uint8_t segments = receiver->owes_segments ? (uint8_t)receiver->unanswered : 0;
    store_le(receiver->answer_message, RDMA_LINK_ID_SIZE, self->peer_id);
    receiver->answer_message[ANSWER_AT_SEGMENTS] = segments;
    receiver->answer_message[ANSWER_AT_FETCH] = (uint8_t)receiver->owed_outcome;
    receiver->unanswered -= segments;
    receiver->owes_segments = false;
    receiver->owed_outcome = FETCH_NONE;
    ucp_request_param_t params = ucx_eager_params(&receiver->answer, &self->link);
    struct float_mode program = float_mode_enter();
    ucx_request_follow(&receiver->answer, ucp_am_send_nbx(self->endpoint, RDMA_AM_ANSWER, NULL, 0,
                                                          receiver->answer_message, RDMA_ANSWER_SIZE, &params));
    float_mode_leave(program);
    rdma_link_touch(self);
    return true;
}

static void answer_fetch(struct rdma_link *self, enum fetch_outcome outcome)
{
    link_rkey_close(self->receiver.key);
    self->receiver.key = NULL;
    self->receiver.owed_outcome = outcome;
    rdma_receiver_advance(self);
}

/* The answer goes first, so that the peer prepares its next fragment while this one is delivered. */
static void fetch_ended(struct one_sided_batch *fetch)
{
    struct rdma_link *self = CONTAINER_OF(fetch, struct rdma_link, receiver.fetch);
    struct rdma_receiver *receiver = &self->receiver;
    answer_fetch(self, FETCH_DONE);
    link_take_packet(&self->link, receiver->header, WIRE_HEADER_SIZE, receiver->bounce.bytes, receiver->bounced_size);
    link_return_bounce(&self->link, &receiver->bounce);
}

static void take_fetch(struct rdma_link *self, const uint8_t *bytes, size_t size)
{
    struct rdma_receiver *receiver = &self->receiver;
    struct wire_frame frame;
    struct failure failure;
    if (size <= FETCH_AT_KEY || !self->link.capabilities.is_one_sided || receiver->packet != NULL ||
        !wire_read_header(bytes + FETCH_AT_HEADER, &frame) || frame.length == 0 || frame.length > BOUNCE_SIZE) {
        link_refuse_packet(&self->link);
        return;
    }
    if (link_rkey_open(&self->link, bytes + FETCH_AT_KEY, size - FETCH_AT_KEY, &receiver->key, &failure) != UCOMM_OK ||
        !link_take_bounce(&self->link, &receiver->bounce)) {
        answer_fetch(self, FETCH_DECLINED);
        return;
    }
    memcpy(receiver->header, bytes + FETCH_AT_HEADER, WIRE_HEADER_SIZE);
    receiver->bounced_size = frame.length;
    one_sided_add(&receiver->fetch,
                  (struct one_sided_block){receiver->bounce.bytes, receiver->bounce.registration, receiver->key,
                                           load_le(bytes + FETCH_AT_ADDRESS, 8), frame.length});
    one_sided_start(&receiver->fetch);
}

static void add_segment(struct rdma_link *self, const uint8_t *bytes, size_t size)
{
    struct rdma_receiver *receiver = &self->receiver;
    memcpy(receiver->packet + receiver->filled, bytes, size);
    receiver->filled += size;
    if (receiver->filled == receiver->packet_size) {
        link_take_packet(&self->link, receiver->packet, WIRE_HEADER_SIZE, receiver->packet + WIRE_HEADER_SIZE,
                         receiver->packet_size - WIRE_HEADER_SIZE);
        free(receiver->packet);
        receiver->packet = NULL;
    }
}

static void take_part_of_packet(struct rdma_link *self, size_t packet_size, const uint8_t *bytes, size_t size)
{
    struct rdma_receiver *receiver = &self->receiver;
    if (receiver->packet == NULL) {
        if (packet_size <= RDMA_SEGMENT || packet_size > WIRE_HEADER_SIZE + self->link.shape.data_fragment) {
            link_refuse_packet(&self->link);
            return;
        }
        receiver->packet = malloc(packet_size);
        receiver->packet_size = packet_size;
        receiver->filled = 0;
    }
    if (receiver->packet == NULL) {
        self->link.drops_input = true;
        link_run_out_of_memory(&self->link);
    } else if (packet_size != receiver->packet_size || size > packet_size - receiver->filled) {
        link_refuse_packet(&self->link);
    } else {
        add_segment(self, bytes, size);
    }
}

static void take_segment(struct rdma_link *self, const uint8_t *segment, size_t size)
{
    struct rdma_receiver *receiver = &self->receiver;
    if (size <= SEGMENT_AT_BYTES || ++receiver->unanswered > UINT8_MAX) {
        link_refuse_packet(&self->link);
        return;
    }
    if (segment[SEGMENT_AT_WANTS_ANSWER] != 0) {
        receiver->owes_segments = true;
        rdma_link_touch(self);
    }
    self->worker->poller.bytes += size;
    size_t packet_size = load_le(segment + SEGMENT_AT_PACKET_SIZE, 3);
    if (receiver->packet == NULL && packet_size == size - SEGMENT_AT_BYTES) {
        link_take_packet(&self->link, segment + SEGMENT_AT_BYTES, packet_size, NULL, 0);
    } else {
        take_part_of_packet(self, packet_size, segment + SEGMENT_AT_BYTES, size - SEGMENT_AT_BYTES);
    }
}

static ucs_status_t deliver(struct rdma_link *self,
                            void (*take)(struct rdma_link *self, const uint8_t *bytes, size_t size), const void *data,
                            size_t size)
{
    if (self == NULL || self->link.drops_input) {
        return UCS_OK;
    }
    if (self->endpoint == NULL || self->receiver.fetch.is_under_way) {
        link_refuse_packet(&self->link);
    } else {
        take(self, data, size);
    }
    return UCS_OK;
}

ucs_status_t rdma_segment_arrived(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                  const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    return deliver(rdma_worker_find_link(worker, data, size, param), take_segment, data, size);
}

ucs_status_t rdma_fetch_arrived(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    return deliver(rdma_worker_find_link(worker, data, size, param), take_fetch, data, size);
}

void rdma_receiver_init(struct rdma_link *self)
{
    self->receiver.answer.succeeded = rdma_link_poll_after;
    one_sided_init(&self->receiver.fetch, &self->link, false, fetch_ended);
}

void rdma_receiver_free(struct rdma_receiver *receiver)
{
    free(receiver->packet);
    link_rkey_close(receiver->key);
    link_return_bounce(NULL, &receiver->bounce);
}
