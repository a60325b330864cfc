/* The sending half of rdma_packets.h. */
#include "base/float_mode.h"
#include "link/rdma_link.h"

#include <stdlib.h>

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
    self->sender.unflushed += self->link.capabilities.is_one_sided; /* a datagram transport has its own bound */
    ucx_request_follow(&self->sender.request, result);
}

static bool has_bytes_left(const struct rdma_sender *sender)
{
    return sender->head_size + sender->rest_size > 0;
}

static bool can_send_segment(const struct rdma_link *self)
{
    const struct rdma_sender *sender = &self->sender;
    return has_bytes_left(sender) && !sender->awaits_fetch && sender->request.handle == NULL &&
           sender->unanswered < rdma_sizes_of(self)->window && sender->unflushed < rdma_sizes_of(self)->send_buffers &&
           !self->link.is_muted;
}

static void send_segments(struct rdma_link *self)
{
    struct rdma_sender *sender = &self->sender;
    struct rdma_segment *segment = &sender->segment;
    while (can_send_segment(self)) {
        bool wants_answer = ++sender->unanswered >= rdma_sizes_of(self)->window / 2 && !sender->awaits_answer;
        sender->awaits_answer |= wants_answer;
        store_le(segment->prefix + SEGMENT_AT_PACKET_SIZE, 3, sender->packet_size);
        segment->prefix[SEGMENT_AT_WANTS_ANSWER] = wants_answer;
        copy_bytes(segment->prefix + SEGMENT_AT_BYTES, sender->head, sender->head_size);
        segment->prefix_size = SEGMENT_AT_BYTES + sender->head_size;
        sender->head_size = 0;
        segment->bytes = sender->rest;
        segment->size = smaller(sender->rest_size, RDMA_SEGMENT);
        if (segment->size > 0) {
            sender->rest += segment->size;
            sender->rest_size -= segment->size;
        }
        send_segment(self, RDMA_AM_SEGMENT);
    }
}

static bool is_busy(const struct rdma_sender *sender)
{
    return has_bytes_left(sender) || sender->request.handle != NULL;
}

/* Without memory it fails the link, and has a segment that UCX holds go to no link, from bytes that stay valid. */
static void keep_copy(struct rdma_link *self)
{
    static const uint8_t nothing[RDMA_SEGMENT];
    struct rdma_sender *sender = &self->sender;
    size_t held = sender->request.handle != NULL ? sender->segment.size : 0;
    if (held + sender->rest_size == 0) {
        return;
    }
    sender->copy = malloc(held + sender->rest_size);
    if (sender->copy == NULL) {
        store_le(sender->segment.prefix, RDMA_LINK_ID_SIZE, 0);
        sender->segment.bytes = nothing;
        link_run_out_of_memory(&self->link);
        return;
    }
    sender->segment.bytes = memcpy(sender->copy, sender->rest - held, held + sender->rest_size);
    sender->rest = sender->copy + held;
}

static void ask_to_fetch(struct rdma_link *self)
{
    struct rdma_sender *sender = &self->sender;
    struct rdma_segment *segment = &sender->segment;
    sender->rest = memcpy(sender->bounce.bytes, sender->rest, sender->rest_size);
    sender->awaits_fetch = true;
    memcpy(segment->prefix + FETCH_AT_HEADER, sender->head, WIRE_HEADER_SIZE);
    store_le(segment->prefix + FETCH_AT_ADDRESS, 8, (uintptr_t)sender->bounce.bytes);
    segment->prefix_size = FETCH_AT_KEY;
    segment->bytes = sender->bounce.registration->key;
    segment->size = sender->bounce.registration->key_size;
    send_segment(self, RDMA_AM_FETCH);
}

void rdma_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    struct rdma_link *self = rdma_link_of(link);
    struct rdma_sender *sender = &self->sender;
    ASSERT(!link->is_blocked);
    rdma_link_touch(self);
    self->worker->poller.bytes += head_size + body_size;
    bool is_pack = head_size > sizeof sender->head;
    sender->packet_size = head_size + body_size;
    sender->head_size = is_pack ? 0 : head_size;
    copy_bytes(sender->head, head, sender->head_size);
    sender->rest = is_pack ? head : body;
    sender->rest_size = is_pack ? head_size : body_size;
    if (body_size > RDMA_FRAGMENT && sender->unflushed <= rdma_sizes_of(self)->send_buffers &&
        link_take_bounce(link, &sender->bounce)) {
        ask_to_fetch(self);
    } else {
        send_segments(self);
        keep_copy(self);
    }
    link->is_blocked = is_busy(sender);
}

bool rdma_sender_advance(struct rdma_link *self)
{
    struct rdma_sender *sender = &self->sender;
    if (!self->link.is_blocked || (is_busy(sender) && !can_send_segment(self))) {
        return false;
    }
    send_segments(self);
    rdma_link_touch(self);
    if (!is_busy(sender)) {
        link_return_bounce(&self->link, &sender->bounce);
        free(sender->copy);
        sender->copy = NULL;
        self->link.is_blocked = false;
    }
    return true;
}

ucs_status_t rdma_answer_arrived(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                 const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    struct rdma_link *self = rdma_worker_find_link(worker, data, size, param);
    if (self == NULL) {
        return UCS_OK;
    }
    struct rdma_sender *sender = &self->sender;
    const uint8_t *answer = data;
    if (size != RDMA_ANSWER_SIZE || answer[ANSWER_AT_SEGMENTS] > sender->unanswered ||
        (answer[ANSWER_AT_FETCH] != FETCH_NONE && !sender->awaits_fetch)) {
        link_refuse_packet(&self->link);
        return UCS_OK;
    }
    sender->unanswered -= answer[ANSWER_AT_SEGMENTS];
    sender->awaits_answer &= answer[ANSWER_AT_SEGMENTS] == 0;
    sender->awaits_fetch &= answer[ANSWER_AT_FETCH] == FETCH_NONE;
    if (answer[ANSWER_AT_FETCH] == FETCH_DONE) {
        sender->head_size = sender->rest_size = 0;
    }
    rdma_link_touch(self);
    return UCS_OK;
}

void rdma_sender_init(struct rdma_sender *sender)
{
    sender->request.succeeded = rdma_link_poll_after;
}

void rdma_sender_free(struct rdma_sender *sender)
{
    free(sender->copy);
    link_return_bounce(NULL, &sender->bounce);
}
