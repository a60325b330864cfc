#include "message/zero_copy.h"

#include "message/envelope_codec.h"
#include "message/inflow.h"
#include "message/sender.h"

/* Part of the wire format. Further frames of a message go as fragments. */
#define PARTS_MAX 1024
#define INDEX_SIZE 4

static void go_on_receiving(struct transfer *transfer)
{
    struct message_op *receive = message_op_with(transfer);
    if (!zero_copy_has_moved(receive->extras.zero_copy) || receive->extras.awaits_seal) {
        return;
    }
    if (transfer->size == 0) {
        inflow_confirm(receive);
        transfer_complete(transfer);
    } else if (zero_copy_leave_rest(receive->extras.zero_copy)) {
        inflow_ask_for_fragments(receive, WIRE_RESUME);
    }
}

struct choice {
    size_t count;
    uint8_t indices[PARTS_MAX * INDEX_SIZE];
    struct {
        size_t offset;
        size_t length;
    } ranges[PARTS_MAX];
};

/* Adds a frame to the choice if it can be zero-copy. */
static void consider(struct message_op *receive, size_t index, size_t offset, size_t length, struct choice *choice)
{
    struct span span = length > 0 ? layout_span(&receive->layout, offset) : (struct span){0};
    if (length > 0 && span.size >= length &&
        link_set_suits_zero_copy(channel_links(receive->channel), span.place, span.bytes, length)) {
        store_le(choice->indices + choice->count * INDEX_SIZE, INDEX_SIZE, index);
        choice->ranges[choice->count].offset = offset;
        choice->ranges[choice->count++].length = length;
    }
}

static void choose(struct message_op *receive, struct choice *choice)
{
    const struct unexpected_message *message = receive->matched;
    if ((message->traits & RTS_HAS_ENVELOPE) == 0) {
        if ((message->traits & RTS_MAY_BE_ZERO_COPY) != 0) {
            consider(receive, 0, 0, message->length, choice);
        }
        return;
    }
    struct envelope *envelope = message->envelope;
    for (size_t i = 0, offset = 0; i < envelope->frame_count && choice->count < PARTS_MAX; i++) {
        if (envelope_allows_zero_copy(envelope, i)) {
            consider(receive, i, offset, envelope->frames[i].length, choice);
        }
        offset += envelope->frames[i].length;
    }
}

bool zero_copy_accept(struct message_op *receive)
{
    struct choice choice;
    choice.count = 0;
    choose(receive, &choice);
    struct extras *extras = &receive->extras;
    zero_copy_free(extras->zero_copy); /* of a message that it has given up */
    extras->zero_copy = choice.count > 0 ? zero_copy_create(&receive->transfer, choice.count, go_on_receiving) : NULL;
    if (extras->zero_copy == NULL) {
        return false;
    }
    for (size_t i = 0; i < choice.count; i++) {
        zero_copy_add(extras->zero_copy, choice.ranges[i].offset, choice.ranges[i].length);
    }
    extras->awaits_seal = receive->transfer.size > 0;
    lane_queue_control(&receive->channel->lane, (struct wire_frame){.type = WIRE_CTS_ZERO_COPY,
                                                                    .length = (uint32_t)(choice.count * INDEX_SIZE),
                                                                    .word = receive->transfer.id,
                                                                    .payload = choice.indices});
    return true;
}

struct zero_copy_part *channel_find_part(struct lane *lane, const struct zero_copy_name *name, size_t length)
{
    struct message_op *receive = unexpected_receive_for(channel_of(lane), name->send_id);
    return receive != NULL && receive->transfer.state == TRANSFER_ZERO_COPY && receive->extras.zero_copy != NULL
               ? zero_copy_find_part(receive->extras.zero_copy, name->part, length)
               : NULL;
}

bool zero_copy_take_seal(struct message_op *receive)
{
    if (!receive->extras.awaits_seal) {
        return false;
    }
    receive->extras.awaits_seal = false;
    go_on_receiving(&receive->transfer);
    return true;
}

static void sent(struct transfer *transfer)
{
    struct message_op *send = message_op_with(transfer);
    if (transfer->size > 0) {
        channel_queue_control(send->channel, WIRE_SEAL, transfer->id); /* it is ready for a RESUME */
    } else {
        transfer_complete(transfer);
    }
}

bool zero_copy_take_cts(struct message_op *send, const struct wire_frame *frame)
{
    struct connection *connection = lane_connection(&send->channel->lane);
    struct layout *layout = &send->layout;
    size_t count = frame->length / INDEX_SIZE;
    if (connection->links.link->backend->zero_copy == NULL || count == 0 || count > PARTS_MAX) {
        return false;
    }
    zero_copy_free(send->extras.zero_copy); /* from before a REWIND */
    send->extras.is_undelivered = false;
    send->extras.zero_copy = zero_copy_create(&send->transfer, count, sent);
    if (send->extras.zero_copy == NULL) {
        session_abandon(channel_session(send->channel), UCOMM_E_NO_RESOURCE, "out of memory");
        sender_end(send, UCOMM_E_NO_RESOURCE, "out of memory");
        return true;
    }
    message_op_enter(send, MESSAGE_TRANSFERRING, &send->channel->sender.zero_copy_ready);
    for (size_t i = 0, least = 0; i < count; i++) {
        size_t index = load_le(frame->payload + i * INDEX_SIZE, INDEX_SIZE);
        size_t length = index >= least && index < layout->count ? layout_piece_size(layout, index) : 0;
        if (length == 0 || !link_set_suits_zero_copy(&connection->links, &layout->pieces[index].place,
                                                     layout->pieces[index].bytes, length)) {
            return false;
        }
        zero_copy_add(send->extras.zero_copy, layout->pieces[index].end - length, length);
        least = index + 1;
    }
    return true;
}

bool zero_copy_may_resume(const struct message_op *send)
{
    const struct zero_copy *on_link = send->extras.zero_copy;
    return send->transfer.state == TRANSFER_ZERO_COPY &&
           (on_link != NULL ? zero_copy_has_moved(on_link) : !send->extras.is_exported);
}
