#include "message/ipc.h"
#include "transfer/zero_copy.h"

#define EXTENTS_SIZE_MAX (8 * KIB)

/* A shorter message, or a whole allocation that is shorter, is staged in less time than a mapping takes to open. */
static bool is_worth_mapping(const struct message_op *send, size_t size)
{
    return size > channel_links(send->channel)->link->shape.fragment;
}

bool ipc_suits_send(const struct message_op *send)
{
    const struct layout *layout = &send->layout;
    if (layout->device == NULL || !is_worth_mapping(send, layout_size(layout)) ||
        link_set_why_no_ipc(channel_links(send->channel)) != NULL) {
        return false;
    }
    size_t index = 0;
    while (index < layout->count && !layout->pieces[index].place.is_plain) {
        index++;
    }
    return index < layout->count;
}

struct extents_writer {
    struct message_op *send;
    struct cuda_allocation allocation; /* of the last buffer that was looked at */
    bool is_exported;
    size_t size;
    uint8_t bytes[EXTENTS_SIZE_MAX];
};

/* Leaves the allocation in place for the next frame. */
static void queue_frame(struct extents_writer *writer, bool is_last)
{
    bool has_extents = writer->size > EXTENTS_AT_FIRST;
    if (has_extents || is_last) {
        writer->bytes[0] = is_last;
        lane_queue_control(&writer->send->channel->lane,
                           (struct wire_frame){.type = WIRE_EXTENTS,
                                               .length = (uint32_t)(has_extents ? writer->size : EXTENTS_AT_EXPORT),
                                               .word = writer->send->transfer.id,
                                               .payload = writer->bytes});
    }
    writer->size = EXTENTS_AT_FIRST;
}

static void turn_to_allocation_of(struct extents_writer *writer, const struct piece *piece)
{
    struct cuda_export exported;
    struct failure failure;
    queue_frame(writer, false);
    writer->is_exported = false;
    if (!cuda_find_allocation(piece->bytes, &writer->allocation) ||
        !is_worth_mapping(writer->send, writer->allocation.size)) {
        return;
    }
    writer->is_exported = export_allocation(piece->place.device, &writer->allocation, &exported, &failure) == UCOMM_OK;
    if (writer->is_exported) {
        export_write(&exported, writer->bytes + EXTENTS_AT_EXPORT);
    } else {
        link_set_note_ipc(channel_links(writer->send->channel), false, failure.cause);
    }
}

static bool is_in_allocation(const struct extents_writer *writer, const struct piece *piece, size_t length)
{
    return cuda_range_holds(writer->allocation.start, writer->allocation.size, (uintptr_t)piece->bytes, length);
}

static void write_extent(struct extents_writer *writer, size_t index)
{
    const struct piece *piece = &writer->send->layout.pieces[index];
    size_t length = layout_piece_size(&writer->send->layout, index);
    if (!piece->place.is_plain) {
        return;
    }
    if (!is_in_allocation(writer, piece, length)) {
        turn_to_allocation_of(writer, piece);
    }
    if (!writer->is_exported || !is_in_allocation(writer, piece, length)) {
        return;
    }
    if (writer->size + EXTENT_SIZE > sizeof writer->bytes) {
        queue_frame(writer, false);
    }
    uint8_t *extent = writer->bytes + writer->size;
    store_le(extent + EXTENT_AT_INDEX, 2, index);
    store_le(extent + EXTENT_AT_OFFSET, 8, piece->end - length);
    store_le(extent + EXTENT_AT_LENGTH, 8, length);
    store_le(extent + EXTENT_AT_ADDRESS, 8, (uintptr_t)piece->bytes);
    writer->size += EXTENT_SIZE;
}

bool ipc_take_cts(struct message_op *send)
{
    if (send->stage != MESSAGE_AWAITING_CTS || !ipc_suits_send(send)) {
        return false;
    }
    message_op_enter(send, MESSAGE_TRANSFERRING, NULL);
    transfer_start_zero_copy(&send->transfer);
    send->extras.is_exported = true;

    struct extents_writer writer;
    writer.send = send;
    writer.allocation = (struct cuda_allocation){0};
    writer.is_exported = false;
    writer.size = EXTENTS_AT_FIRST;
    for (size_t index = 0; index < smaller(send->layout.count, IPC_BUFFERS_MAX); index++) {
        write_extent(&writer, index);
    }
    queue_frame(&writer, true);
    return true;
}

static bool was_copied(const struct wire_frame *frame, size_t index)
{
    size_t at = COPIED_AT_BITS + index / 8;
    return at < frame->length && (frame->payload[at] >> index % 8 & 1) != 0;
}

static void leave_rest(struct message_op *send, const struct wire_frame *frame)
{
    const struct layout *layout = &send->layout;
    struct layout *rest = message_op_open_rest(send, layout->count);
    for (size_t i = 0; rest != NULL && i < layout->count; i++) {
        if (!was_copied(frame, i)) {
            layout_add(rest, layout->pieces[i].bytes, layout_piece_size(layout, i), layout->pieces[i].place);
        }
    }
}

bool ipc_take_copied(struct message_op *send, const struct wire_frame *frame)
{
    struct transfer *transfer = &send->transfer;
    if (transfer->state != TRANSFER_ZERO_COPY || !send->extras.is_exported || frame->length < COPIED_AT_BITS) {
        return false;
    }
    size_t copied = 0;
    for (size_t i = 0; i < send->layout.count; i++) {
        if (was_copied(frame, i)) {
            if (!send->layout.pieces[i].place.is_plain) {
                return false;
            }
            copied += layout_piece_size(&send->layout, i);
        }
    }
    send->extras.is_exported = false;
    transfer->size -= copied;
    transfer->queue->traffic->bytes_direct += copied;
    link_set_note_ipc(channel_links(send->channel), copied > 0,
                      frame->payload[0] != 0 ? "the peer could not open an IPC handle of this process's" : NULL);
    channel_queue_control(send->channel, WIRE_SEAL, transfer->id);
    if (transfer->size == 0) {
        transfer_complete(transfer);
    } else {
        leave_rest(send, frame);
    }
    return true;
}
