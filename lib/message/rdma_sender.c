#include "message/rdma.h"
#include "transfer/zero_copy.h"

/* More would not fit an RTS, so they are not registered until a receive has matched. */
#define BUFFERS_IN_RTS_MAX 256

static size_t count_worth_reading(const struct layout *layout)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->count; i++) {
        count += layout_piece_size(layout, i) >= WORTH_READING;
    }
    return count;
}

bool rdma_suits_send(const struct message_op *send)
{
    const struct link *link = channel_links(send->channel)->link;
    return link->capabilities.is_one_sided && layout_size(&send->layout) > link->shape.fragment &&
           count_worth_reading(&send->layout) > 0;
}

static void drop_offer(struct message_op *send)
{
    offer_free(send->extras.offer);
    send->extras.offer = NULL;
}

/* Returns the bytes that could not be registered. */
static size_t fill_offer(struct message_op *send)
{
    const struct layout *layout = &send->layout;
    struct link *link = channel_links(send->channel)->link;
    struct offer *offer = send->extras.offer;
    size_t refused = 0;
    for (size_t i = 0; i < layout->count && offer_count(offer) < OFFER_RANGES_MAX; i++) {
        const struct piece *piece = &layout->pieces[i];
        size_t length = layout_piece_size(layout, i);
        if (length >= WORTH_READING &&
            !offer_add(offer, piece->end - length, piece->bytes, length,
                       link_register(link, piece->bytes, length, piece->place.device, send->transfer.queue->traffic))) {
            refused += length;
        }
    }
    return refused;
}

/* A receiver may read after the send has given up. So the offer waits for the CTS_RDMA if the user forbids that, if the
 * session may end without its link, when no RELEASE would come, or if freeing the buffer would undo its registration.
 */
static bool may_offer_in_rts(const struct message_op *send)
{
    const struct connection *connection = lane_connection(&send->channel->lane);
    return !connection->worker->context->own.strict_buffers && connection_permits_direct_access(connection) &&
           send->layout.device == NULL && count_worth_reading(&send->layout) <= BUFFERS_IN_RTS_MAX;
}

static bool make_whole_offer(struct message_op *send)
{
    send->extras.offer = offer_create();
    return send->extras.offer != NULL &&
           offer_charge(send->extras.offer, channel_links(send->channel)->link, layout_size(&send->layout)) &&
           fill_offer(send) == 0;
}

size_t rdma_offer_in_rts(struct message_op *send, uint8_t *to, size_t capacity)
{
    if (may_offer_in_rts(send) && (send->extras.offer != NULL || make_whole_offer(send))) {
        size_t next = 0;
        size_t size = offer_write(send->extras.offer, &next, to, capacity);
        if (next == offer_count(send->extras.offer)) {
            return size;
        }
    }
    drop_offer(send);
    return 0;
}

static void queue_offer(struct message_op *send)
{
    uint8_t bytes[OFFER_FRAME_MAX];
    if (send->extras.offer == NULL && (send->extras.offer = offer_create()) != NULL) {
        send->transfer.queue->traffic->bytes_fallback += fill_offer(send);
    }
    for (size_t next = 0; send->extras.offer != NULL && next < offer_count(send->extras.offer);) {
        size_t size = offer_write(send->extras.offer, &next, bytes, sizeof bytes);
        lane_queue_control(&send->channel->lane, (struct wire_frame){.type = WIRE_OFFER,
                                                                     .length = (uint32_t)size,
                                                                     .word = send->transfer.id,
                                                                     .payload = bytes});
    }
}

bool rdma_take_cts(struct message_op *send, const struct wire_frame *frame)
{
    if (send->stage != MESSAGE_AWAITING_CTS || frame->length != 1 || !rdma_suits_send(send) ||
        (frame->payload[0] == 0 && !send->extras.is_offered_in_rts)) {
        return false;
    }
    if (frame->payload[0] != 0) {
        queue_offer(send);
    }
    send->extras.is_undelivered = false;
    message_op_enter(send, MESSAGE_TRANSFERRING, NULL);
    transfer_start_zero_copy(&send->transfer);
    transfer_lend(&send->transfer);
    channel_queue_control(send->channel, WIRE_SEAL, send->transfer.id);
    return true;
}

bool rdma_leave_rest(struct message_op *op, const struct offer *offer)
{
    size_t count = offer != NULL ? offer_count(offer) : 0;
    struct layout *rest = message_op_open_rest(op, op->layout.count + count);
    if (rest == NULL) {
        return false;
    }
    size_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        const struct offered_range *range = offer_range(offer, i);
        if (range->is_read) {
            layout_add_range(rest, &op->layout, offset, range->offset);
            offset = range->offset + range->length;
        }
    }
    layout_add_range(rest, &op->layout, offset, op->transfer.size);
    op->transfer.queue->traffic->bytes_direct += op->transfer.size - layout_size(rest);
    op->transfer.size = layout_size(rest);
    return true;
}

bool rdma_take_read(struct message_op *send, const struct wire_frame *frame)
{
    if (!transfer_is_lent(&send->transfer)) {
        return false;
    }
    transfer_end_loan(&send->transfer);
    const struct offer *offer = send->extras.offer;
    for (size_t i = 0; offer != NULL && i < offer_count(offer); i++) {
        offer_range(offer, i)->is_read = i / 8 < frame->length && (frame->payload[i / 8] >> i % 8 & 1) != 0;
    }
    return !rdma_leave_rest(send, offer) || send->transfer.size > 0;
}

void rdma_note_frame(struct message_op *send, enum wire_type type)
{
    bool is_final = type == WIRE_RECEIVED || type == WIRE_DISMISS || type == WIRE_REFUSE;
    if (is_final) {
        send->extras.is_offered_in_rts = false;
    }
    if (!transfer_is_lent(&send->transfer)) {
        return;
    }
    if (type == WIRE_RECEIVED) {
        send->transfer.queue->traffic->bytes_direct += send->transfer.size;
    }
    if (is_final || type == WIRE_REWIND || type == WIRE_RELEASE ||
        (type == WIRE_READ && send->stage == MESSAGE_SETTLED)) {
        transfer_end_loan(&send->transfer);
    }
}

bool rdma_withdraw(struct message_op *send)
{
    struct link *link = channel_links(send->channel)->link;
    bool may_be_read = link != NULL && (send->extras.is_offered_in_rts || transfer_is_lent(&send->transfer));
    if (may_be_read && send->extras.offer != NULL) {
        offer_withdraw(send->extras.offer, link, send->operation.id);
        send->extras.offer = NULL;
    }
    send->extras.is_offered_in_rts = false;
    drop_offer(send);
    return may_be_read;
}
