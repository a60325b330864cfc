/* The packets of an RDMA link.
 *
 * A packet goes as *segments*, each of which fits one of UCX's buffers. A DATA fragment of more than RDMA_FRAGMENT is
 * left in a bounce buffer instead, for the peer to fetch with one read. The link is blocked until the peer has
 * answered, which keeps the packets in order. If either side has no bounce buffer, that fragment goes as segments too.
 */
#include "base/float_mode.h"
#include "link/rdma_link.h"

#include <stdlib.h>

/* The active messages, behind the id of the link. */
enum {
    SEGMENT_AT_PACKET_SIZE = RDMA_LINK_ID_SIZE,
    SEGMENT_AT_BYTES = SEGMENT_AT_PACKET_SIZE + 4,

    FETCH_AT_HEADER = RDMA_LINK_ID_SIZE,
    FETCH_AT_ADDRESS = FETCH_AT_HEADER + WIRE_HEADER_SIZE,
    FETCH_AT_KEY = FETCH_AT_ADDRESS + 8,

    FETCHED_AT_WAS_READ = RDMA_LINK_ID_SIZE,
    FETCHED_SIZE = FETCHED_AT_WAS_READ + 1
};

static void *start_packing(void *unused, const void *segment, size_t count)
{
    (void)unused;
    (void)count;
    return (void *)segment;
}

static size_t packed_size(void *state)
{
    const struct rdma_segment *segment = state;
    return segment->prefix_size + segment->size;
}

static size_t pack(void *state, size_t offset, void *to, size_t room)
{
    const struct rdma_segment *segment = state;
    size_t size = smaller(packed_size(state) - offset, room);
    size_t of_prefix = smaller(excess_over(segment->prefix_size, offset), size);
    if (of_prefix > 0) {
        memcpy(to, segment->prefix + offset, of_prefix);
    }
    if (size > of_prefix) {
        memcpy((uint8_t *)to + of_prefix, segment->bytes + offset + of_prefix - segment->prefix_size, size - of_prefix);
    }
    return size;
}

static void finish_packing(void *state)
{
    (void)state;
}

/* UCX always copies such a datatype, and so never registers the caller's bytes. */
const ucp_generic_dt_ops_t rdma_segment_ops = {
    .start_pack = start_packing, .packed_size = packed_size, .pack = pack, .finish = finish_packing};

static void send_segment(struct rdma_link *self, unsigned id)
{
    struct rdma_segment *segment = &self->sender.segment;
    ucp_request_param_t params = ucx_eager_params(&self->sender.request, &self->link);
    store_le(segment->prefix, RDMA_LINK_ID_SIZE, self->peer_id);
    if (segment->size > 0) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        params.datatype = self->worker->segment_type;
    }
    struct float_mode program = float_mode_enter();
    ucs_status_ptr_t result = segment->size > 0 ? ucp_am_send_nbx(self->endpoint, id, NULL, 0, segment, 1, &params)
                                                : ucp_am_send_nbx(self->endpoint, id, NULL, 0, segment->prefix,
                                                                  segment->prefix_size, &params);
    float_mode_leave(program);
    ucx_request_follow(&self->sender.request, result);
}

/* `head` is the start of the packet, which goes in the prefix. */
static void send_next_segment(struct rdma_link *self, const uint8_t *head, size_t head_size)
{
    struct rdma_sender *sender = &self->sender;
    struct rdma_segment *segment = &sender->segment;
    store_le(segment->prefix + SEGMENT_AT_PACKET_SIZE, 4, sender->packet_size);
    copy_bytes(segment->prefix + SEGMENT_AT_BYTES, head, head_size);
    segment->prefix_size = SEGMENT_AT_BYTES + head_size;
    segment->bytes = sender->rest;
    segment->size = smaller(sender->rest_size, RDMA_SEGMENT);
    if (segment->size > 0) {
        sender->rest += segment->size;
        sender->rest_size -= segment->size;
    }
    send_segment(self, RDMA_AM_SEGMENT);
}

static void send_rest(struct rdma_link *self)
{
    while (self->sender.rest_size > 0 && self->sender.request.is_over && !self->link.is_muted) {
        send_next_segment(self, NULL, 0);
    }
}

static void start_segments(struct rdma_link *self, const uint8_t *head, size_t head_size, const uint8_t *rest,
                           size_t rest_size)
{
    self->sender.packet_size = head_size + rest_size;
    self->sender.rest = rest;
    self->sender.rest_size = rest_size;
    send_next_segment(self, head, head_size);
    send_rest(self);
}

/* Without memory it fails the link, and has the waiting segment go to no link, from bytes that stay valid. */
static void keep_copy(struct rdma_link *self)
{
    static const uint8_t nothing[RDMA_SEGMENT];
    struct rdma_sender *sender = &self->sender;
    struct rdma_segment *segment = &sender->segment;
    sender->copy = malloc(segment->size + sender->rest_size);
    if (sender->copy == NULL) {
        store_le(segment->prefix, RDMA_LINK_ID_SIZE, 0);
        segment->bytes = nothing;
        link_run_out_of_memory(&self->link);
        return;
    }
    segment->bytes = memcpy(sender->copy, segment->bytes, segment->size + sender->rest_size);
    sender->rest = sender->copy + segment->size;
}

static void ask_to_fetch(struct rdma_link *self, const uint8_t *header, const uint8_t *body, size_t size)
{
    struct rdma_sender *sender = &self->sender;
    struct rdma_segment *segment = &sender->segment;
    memcpy(sender->bounce.bytes, body, size);
    memcpy(sender->header, header, WIRE_HEADER_SIZE);
    sender->bounced_size = size;
    sender->awaits_fetch = true;
    memcpy(segment->prefix + FETCH_AT_HEADER, header, WIRE_HEADER_SIZE);
    store_le(segment->prefix + FETCH_AT_ADDRESS, 8, (uintptr_t)sender->bounce.bytes);
    segment->prefix_size = FETCH_AT_KEY;
    segment->bytes = sender->bounce.registration->key;
    segment->size = sender->bounce.registration->key_size;
    send_segment(self, RDMA_AM_FETCH);
}

bool rdma_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    struct rdma_link *self = rdma_link_of(link);
    struct rdma_sender *sender = &self->sender;
    ASSERT(!link->is_blocked);
    rdma_link_touch(self);
    self->worker->poller.bytes += head_size + body_size;
    if (body_size > RDMA_FRAGMENT && link_take_bounce(link, &sender->bounce)) {
        ask_to_fetch(self, head, body, body_size);
        link->is_blocked = true;
        return true;
    }
    if (head_size > WIRE_HEADER_SIZE + LINK_TINY_PAYLOAD) {
        start_segments(self, NULL, 0, head, head_size);
    } else {
        start_segments(self, head, head_size, body, body_size);
    }
    link->is_blocked = !sender->request.is_over;
    if (link->is_blocked && sender->segment.size > 0) {
        keep_copy(self);
    }
    return true;
}

bool rdma_packets_advance(struct rdma_link *self)
{
    struct rdma_sender *sender = &self->sender;
    if (!self->link.is_blocked || self->link.is_muted || sender->awaits_fetch || !sender->request.is_over) {
        return false;
    }
    if (sender->bounced_size > 0) {
        start_segments(self, sender->header, WIRE_HEADER_SIZE, sender->bounce.bytes, sender->bounced_size);
        sender->bounced_size = 0;
    }
    send_rest(self);
    rdma_link_touch(self);
    if (sender->request.is_over) {
        link_return_bounce(&self->link, &sender->bounce);
        free(sender->copy);
        sender->copy = NULL;
        self->link.is_blocked = false;
    }
    return true;
}

static ucs_status_t refuse_packet(struct rdma_link *self)
{
    link_fail(&self->link, &(struct failure){UCOMM_E_PROTOCOL, "the peer sent a malformed packet"});
    return UCS_OK;
}

ucs_status_t rdma_fetched_arrived(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                  const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    struct rdma_link *self = rdma_worker_find_link(worker, data, size, param);
    if (self == NULL) {
        return UCS_OK;
    }
    if (size != FETCHED_SIZE || !self->sender.awaits_fetch) {
        return refuse_packet(self);
    }
    self->sender.awaits_fetch = false;
    if (((const uint8_t *)data)[FETCHED_AT_WAS_READ] != 0) {
        self->sender.bounced_size = 0;
    }
    rdma_link_touch(self);
    return UCS_OK;
}

static void answer_fetch(struct rdma_link *self, bool was_read)
{
    struct rdma_receiver *receiver = &self->receiver;
    link_rkey_close(receiver->key);
    receiver->key = NULL;
    if (self->link.is_muted) {
        return;
    }
    store_le(receiver->answer_message, RDMA_LINK_ID_SIZE, self->peer_id);
    receiver->answer_message[FETCHED_AT_WAS_READ] = was_read;
    ucp_request_param_t params = ucx_eager_params(&receiver->answer, &self->link);
    struct float_mode program = float_mode_enter();
    ucx_request_follow(&receiver->answer, ucp_am_send_nbx(self->endpoint, RDMA_AM_FETCHED, NULL, 0,
                                                          receiver->answer_message, FETCHED_SIZE, &params));
    float_mode_leave(program);
    rdma_link_touch(self);
}

/* The answer goes first, so that the peer prepares its next fragment while this one is delivered. */
static void fetch_ended(struct one_sided_batch *fetch)
{
    struct rdma_link *self = CONTAINER_OF(fetch, struct rdma_link, receiver.fetch);
    struct rdma_receiver *receiver = &self->receiver;
    answer_fetch(self, true);
    link_take_packet(&self->link, receiver->header, WIRE_HEADER_SIZE, receiver->bounce.bytes, receiver->bounced_size);
    link_return_bounce(&self->link, &receiver->bounce);
}

ucs_status_t rdma_fetch_arrived(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    struct rdma_link *self = rdma_worker_find_link(worker, data, size, param);
    if (self == NULL) {
        return UCS_OK;
    }
    struct rdma_receiver *receiver = &self->receiver;
    const uint8_t *bytes = data;
    struct wire_frame frame;
    if (size <= FETCH_AT_KEY || !self->link.capabilities.is_one_sided || receiver->fetch.is_under_way ||
        receiver->packet != NULL || receiver->answer.handle != NULL ||
        !wire_read_header(bytes + FETCH_AT_HEADER, &frame) || frame.length == 0 || frame.length > BOUNCE_SIZE) {
        return refuse_packet(self);
    }
    if (link_rkey_open(&self->link, bytes + FETCH_AT_KEY, size - FETCH_AT_KEY, &receiver->key, &(struct failure){0}) !=
            UCOMM_OK ||
        !link_take_bounce(&self->link, &receiver->bounce)) {
        answer_fetch(self, false);
        return UCS_OK;
    }
    memcpy(receiver->header, bytes + FETCH_AT_HEADER, WIRE_HEADER_SIZE);
    receiver->bounced_size = frame.length;
    one_sided_add(&receiver->fetch,
                  (struct one_sided_block){receiver->bounce.bytes, receiver->bounce.registration, receiver->key,
                                           load_le(bytes + FETCH_AT_ADDRESS, 8), frame.length});
    one_sided_start(&receiver->fetch);
    return UCS_OK;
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

ucs_status_t rdma_segment_arrived(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                  const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    struct rdma_link *self = rdma_worker_find_link(worker, data, size, param);
    if (self == NULL || self->link.drops_input) {
        return UCS_OK;
    }
    struct rdma_receiver *receiver = &self->receiver;
    if (size < SEGMENT_AT_BYTES + 1 || receiver->fetch.is_under_way) {
        return refuse_packet(self);
    }
    size_t packet_size = load_le((const uint8_t *)data + SEGMENT_AT_PACKET_SIZE, 4);
    const uint8_t *bytes = (const uint8_t *)data + SEGMENT_AT_BYTES;
    self->worker->poller.bytes += size;
    size -= SEGMENT_AT_BYTES;
    if (receiver->packet == NULL && size == packet_size) {
        link_take_packet(&self->link, bytes, size, NULL, 0);
        return UCS_OK;
    }
    if (receiver->packet == NULL) {
        if (packet_size <= RDMA_SEGMENT || packet_size > WIRE_HEADER_SIZE + self->link.shape.data_fragment) {
            return refuse_packet(self);
        }
        receiver->packet = malloc(packet_size);
        receiver->packet_size = packet_size;
        receiver->filled = 0;
    }
    if (receiver->packet == NULL) {
        self->link.drops_input = true;
        link_run_out_of_memory(&self->link);
    } else if (packet_size != receiver->packet_size || size > packet_size - receiver->filled) {
        refuse_packet(self);
    } else {
        add_segment(self, bytes, size);
    }
    return UCS_OK;
}

static void request_ended(struct link_request *request)
{
    rdma_link_touch(rdma_link_of(request->link));
}

void rdma_packets_init(struct rdma_link *self)
{
    self->sender.request.succeeded = request_ended;
    self->receiver.answer.succeeded = request_ended;
    one_sided_init(&self->receiver.fetch, &self->link, false, fetch_ended);
}

void rdma_packets_free(struct rdma_link *self)
{
    free(self->sender.copy);
    free(self->receiver.packet);
    link_rkey_close(self->receiver.key);
    link_return_bounce(NULL, &self->sender.bounce);
    link_return_bounce(NULL, &self->receiver.bounce);
}
