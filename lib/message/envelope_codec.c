#include "message/envelope_codec.h"

/* These are part of the wire format. */
#define ENTRY_SIZE 8
#define ENTRY_IS_ON_DEVICE (UINT64_C(1) << 63)

static size_t count_frames(const struct message_op *send)
{
    return send->extras.envelope->is_framed ? send->layout.count : 1;
}

static uint64_t entry_of(const struct message_op *send, size_t frame)
{
    const struct layout *layout = &send->layout;
    if (count_frames(send) != layout->count) {
        return layout_size(layout) | (layout->device != NULL ? ENTRY_IS_ON_DEVICE : 0);
    }
    return layout_piece_size(layout, frame) |
           (place_counts_as_cuda(&layout->pieces[frame].place) ? ENTRY_IS_ON_DEVICE : 0);
}

static bool begin(struct message_op *send)
{
    struct channel *channel = send->channel;
    uint8_t is_framed = send->extras.envelope->is_framed;
    struct wire_frame frame = {.type = WIRE_ENVELOPE,
                               .length = sizeof is_framed,
                               .word = send->extras.envelope->header_length << 32 | count_frames(send),
                               .payload = &is_framed};
    uint64_t cost = credit_cost_of_rts(send->extras.envelope->header_length, count_frames(send));
    if (!credit_ensure(&channel->lane, channel->sender.credit, CREDIT_FOR_RTS, cost) ||
        !lane_send(&channel->lane, frame)) {
        return false;
    }
    credit_spend(&channel->sender.credit[CREDIT_FOR_RTS], cost);
    channel->sender.describing = send;
    channel->sender.described = 0;
    return true;
}

/* A part has bytes of the header or whole entries, never both. Returns how many, or 0 if the link is full. */
static size_t write_part(struct message_op *send)
{
    struct lane *lane = &send->channel->lane;
    struct envelope *envelope = send->extras.envelope;
    size_t described = send->channel->sender.described;
    size_t limit = lane->session->link->shape.fragment;
    uint8_t *part = lane_scratch(lane);
    if (part == NULL) {
        return 0;
    }
    size_t count;
    size_t size;
    if (described < envelope->header_length) {
        count = size = smaller(envelope->header_length - described, limit);
        memcpy(part, envelope_header(envelope) + described, size);
    } else {
        size_t first = described - envelope->header_length;
        count = smaller(count_frames(send) - first, limit / ENTRY_SIZE);
        size = count * ENTRY_SIZE;
        for (size_t i = 0; i < count; i++) {
            store_le(part + i * ENTRY_SIZE, ENTRY_SIZE, entry_of(send, first + i));
        }
    }
    struct wire_frame frame = {.type = WIRE_ENVELOPE_PART, .length = (uint32_t)size, .payload = part};
    return lane_send(lane, frame) ? count : 0;
}

bool envelope_write(struct message_op *send)
{
    if (send->channel->sender.describing != send && !begin(send)) {
        return false;
    }
    while (send->channel->sender.described < send->extras.envelope->header_length + count_frames(send)) {
        size_t count = write_part(send);
        if (count == 0) {
            return false;
        }
        send->channel->sender.described += count;
    }
    return true;
}

void envelope_take_back(struct message_op *send)
{
    if (send->channel->sender.describing == send) {
        send->channel->sender.describing = NULL;
        channel_queue_control(send->channel, WIRE_ENVELOPE, 0);
    }
}

static bool take_beginning(struct channel *channel, const struct wire_frame *frame)
{
    struct receiver *receiver = &channel->receiver;
    struct rx_credit *credit = &receiver->credit[CREDIT_FOR_RTS];
    if (receiver->incoming != NULL) {
        credit_release(credit, envelope_cost(receiver->incoming));
        envelope_release(receiver->incoming);
        receiver->incoming = NULL;
    }
    if (frame->length == 0) {
        return true;
    }
    size_t header_length = frame->word >> 32;
    size_t frame_count = (uint32_t)frame->word;
    bool is_framed = frame->payload[0] != 0;
    if (header_length > UCOMM_HEADER_MAX || frame_count > lane_connection(&channel->lane)->settings.max_frames ||
        (!is_framed && frame_count != 1) || !credit_hold(credit, credit_cost_of_rts(header_length, frame_count))) {
        return false;
    }
    receiver->incoming = envelope_create(header_length, frame_count, is_framed);
    receiver->incoming_parts = 0;
    if (receiver->incoming == NULL) {
        session_run_out_of_memory(channel_session(channel));
    }
    return true;
}

static bool take_part(struct receiver *receiver, const struct wire_frame *frame)
{
    struct envelope *envelope = receiver->incoming;
    if (receiver->incoming_parts < envelope->header_length) {
        if (frame->length > envelope->header_length - receiver->incoming_parts) {
            return false;
        }
        copy_bytes(envelope_header(envelope) + receiver->incoming_parts, frame->payload, frame->length);
        receiver->incoming_parts += frame->length;
        return true;
    }
    size_t first = receiver->incoming_parts - envelope->header_length;
    size_t count = frame->length / ENTRY_SIZE;
    if (frame->length % ENTRY_SIZE != 0 || count > envelope->frame_count - first) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t entry = load_le(frame->payload + i * ENTRY_SIZE, ENTRY_SIZE);
        envelope->frames[first + i] =
            (ucomm_buffer){.length = entry & ~ENTRY_IS_ON_DEVICE,
                           .memory = (entry & ENTRY_IS_ON_DEVICE) != 0 ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST};
    }
    receiver->incoming_parts += count;
    return true;
}

bool envelope_take(struct channel *channel, const struct wire_frame *frame)
{
    if (frame->type == WIRE_ENVELOPE) {
        return take_beginning(channel, frame);
    }
    return channel->receiver.incoming != NULL && take_part(&channel->receiver, frame);
}

struct envelope *envelope_collect(struct channel *channel, uint64_t length)
{
    struct receiver *receiver = &channel->receiver;
    struct envelope *envelope = receiver->incoming;
    if (envelope == NULL || receiver->incoming_parts != envelope->header_length + envelope->frame_count) {
        return NULL;
    }
    for (size_t i = 0; i < envelope->frame_count; i++) {
        if (__builtin_sub_overflow(length, envelope->frames[i].length, &length)) {
            return NULL;
        }
    }
    if (length != 0) {
        return NULL;
    }
    receiver->incoming = NULL;
    return envelope;
}
