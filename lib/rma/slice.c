#include "rma/slice.h"

/* NOLINTNEXTLINE(misc-redundant-expression): they are equal today, but only one side is the wire format */
_Static_assert(SLICE_BYTES_MAX <= CHUNK_SIZE && SLICE_BLOCKS_MAX <= DEVICE_PIECES_PER_CHUNK,
               "a slice must fit a chunk");

bool slice_open(struct slice *slice, size_t room)
{
    *slice = (struct slice){0};
    return layout_open(&slice->layout, room);
}

void slice_add(struct slice *slice, uint8_t *data, size_t length, struct device *device)
{
    layout_extend(&slice->layout, data, length, (struct place){.device = device});
    slice->length += length;
}

void slice_close(struct slice *slice)
{
    if (slice->chunk != NULL) {
        chunk_give_back(slice->chunk);
        slice->chunk = NULL;
    }
    layout_close(&slice->layout);
}

int slice_stage(struct slice *slice, void (*copied)(struct chunk *chunk, const struct failure *failure),
                struct failure *failure)
{
    int status = chunk_take(&slice->layout, 0, slice->length, &slice->chunk, failure);
    if (status == UCOMM_OK) {
        slice->chunk->taker = slice;
        slice->chunk->copied = copied;
    }
    return status;
}

bool slice_fill(struct slice *slice, const struct wire_frame *frame)
{
    if (frame->length > slice->length - slice->moved) {
        return false;
    }
    if (slice->chunk != NULL) {
        copy_bytes(slice->chunk->bytes + slice->moved, frame->payload, frame->length);
    } else if (slice->layout.count > 0) {
        layout_scatter(&slice->layout, slice->moved, frame->payload, frame->length);
    }
    slice->moved += frame->length;
    return true;
}

static enum link_outcome send_gathered(struct slice *slice, struct lane *lane, struct wire_frame frame)
{
    uint8_t *scratch = lane_scratch(lane);
    if (scratch == NULL) {
        return LINK_FULL;
    }
    layout_gather(&slice->layout, slice->moved, scratch, frame.length);
    frame.payload = scratch;
    return lane_send(lane, frame);
}

static enum link_outcome send_fragment(struct slice *slice, struct lane *lane, enum flow flow)
{
    size_t fragment = lane->session->link->shape.fragment;
    size_t size = smaller(slice->length - slice->moved, lane->session->link->shape.data_fragment);
    struct span span = slice->chunk != NULL ? (struct span){.bytes = slice->chunk->bytes + slice->moved, .size = size}
                                            : layout_span(&slice->layout, slice->moved);
    if (span.size > fragment / 2) {
        size = smaller(size, span.size);
    }
    struct wire_frame frame = {.type = size > fragment / 2 ? WIRE_DATA : WIRE_SHORT_DATA,
                               .length = (uint32_t)size,
                               .word = flow,
                               .payload = span.bytes};
    enum link_outcome outcome;
    if (span.size < size) {
        outcome = send_gathered(slice, lane, frame);
    } else if (slice->chunk != NULL && lane->session->link->shape.often_holds) {
        outcome = lane_send_copy(lane, frame); /* so that a stalled peer cannot hold up a cancel or a revoke */
    } else {
        outcome = lane_send_payload(lane, frame);
    }
    if (outcome != LINK_FULL) {
        slice->moved += size;
    }
    return outcome;
}

bool slice_send(struct slice *slice, struct lane *lane, enum flow flow, unsigned *fragments)
{
    while (slice->moved < slice->length) {
        if (*fragments == 0) {
            lane_want_write(lane);
            return false;
        }
        --*fragments;
        enum link_outcome outcome = send_fragment(slice, lane, flow);
        if (outcome != LINK_TAKEN) {
            slice->is_lent = outcome == LINK_HELD;
            return false;
        }
    }
    return true;
}
