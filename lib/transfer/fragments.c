/* Cutting a buffer into fragments, and filling a buffer from them. */
#include "base/copy.h"
#include "transfer/internal.h"

/* The start of a longer buffer would have left the caches before its end came. */
#define LONGEST_WORTH_CACHING (4 * MIB)

static bool has_fragment_ready(const struct transfer *transfer)
{
    if (transfer->moved == transfer->granted) {
        return transfer->size == 0;
    }
    if (!transfer_is_staged(transfer)) {
        return true;
    }
    const struct chunk *chunk = staging_current_chunk(transfer);
    return chunk != NULL && !chunk_is_copying(chunk);
}

void fragments_update_turn(struct transfer *transfer)
{
    if (has_fragment_ready(transfer)) {
        turns_add(&transfer->queue->turns, &transfer->turn);
    } else {
        turns_remove(&transfer->queue->turns, &transfer->turn);
    }
}

/* `span` has the fragment's first bytes. They are gathered in the link's scratch space if there are more in other
 * pieces. */
static bool send_span(struct transfer *transfer, struct span span, size_t size)
{
    struct lane *lane = transfer->queue->lane;
    struct wire_frame frame = {
        .type = WIRE_DATA, .length = (uint32_t)size, .word = transfer->id, .payload = span.bytes};
    if (transfer->kind->label != NULL) {
        transfer->kind->label(transfer, &frame);
    }
    if (span.size < size) {
        uint8_t *scratch = lane_scratch(lane);
        if (scratch == NULL) {
            return false;
        }
        layout_gather(transfer->layout, transfer->moved, scratch, size);
        frame.payload = scratch;
    }
    return lane_send(lane, frame);
}

/* Returns false if the link is full. */
static bool write_fragment(struct transfer *transfer)
{
    ASSERT(transfer->state == TRANSFER_MOVING && has_fragment_ready(transfer));
    struct transfer_queue *queue = transfer->queue;
    struct link *link = queue->lane->session->link;
    const struct link_shape *shape = &link->shape;
    size_t granted = transfer->granted - transfer->moved;
    size_t size = smaller(granted, transfer->kind->has_short_fragments ? shape->fragment : shape->data_fragment);
    struct chunk *chunk = transfer_is_staged(transfer) ? staging_current_chunk(transfer) : NULL;
    struct span span = {0};
    if (chunk != NULL) {
        size_t gone = transfer->moved - chunk->offset;
        span = (struct span){.bytes = chunk->bytes + gone, .size = chunk->length - gone};
    } else if (size > 0) {
        span = layout_span(transfer->layout, transfer->moved);
    }
    if (chunk != NULL || span.size > larger(shape->fragment / 2, shape->data_fragment / 4)) {
        size = smaller(size, span.size); /* a long piece is not worth gathering with the next */
    }
    if (link->backend->longest_data != NULL && !transfer->kind->has_short_fragments &&
        smaller(granted, span.size) > size) {
        size = smaller(smaller(granted, span.size), link->backend->longest_data(link));
    }

    if (!send_span(transfer, span, size)) {
        return false;
    }
    if (chunk != NULL && size == span.size) {
        staging_release(queue, chunk);
    }
    transfer->moved += size;
    if (transfer->moved == transfer->size) {
        transfer_complete(transfer);
    } else {
        turns_pass(&queue->turns, &transfer->turn);
        fragments_update_turn(transfer);
    }
    if (chunk != NULL) {
        staging_feed(queue);
    }
    return true;
}

bool transfer_queue_write(struct transfer_queue *queue, unsigned *budget)
{
    unsigned before = *budget;
    struct turn *turn;
    while ((turn = turns_next(&queue->turns)) != NULL) {
        if (*budget == 0 || !lane_is_clear(queue->lane)) {
            lane_want_write(queue->lane);
            break;
        }
        if (!write_fragment(CONTAINER_OF(turn, struct transfer, turn))) {
            break;
        }
        --*budget;
    }
    return *budget < before;
}

static void store(struct transfer *transfer, const uint8_t *bytes, size_t size, struct copy_choice *choice)
{
    if (transfer->kind->store != NULL) {
        transfer->kind->store(transfer, bytes, size);
        return;
    }
    struct span span = layout_span(transfer->layout, transfer->moved);
    if (span.bytes == bytes) {
        return; /* they were read into place */
    }
    if (span.size < size) {
        layout_scatter(transfer->layout, transfer->moved, bytes, size);
    } else if (size < COPY_CACHED_MIN) {
        copy_bytes(span.bytes, bytes, size);
    } else if (transfer->size <= LONGEST_WORTH_CACHING) {
        bulk_copy_out(choice, span.bytes, bytes, size);
    } else {
        copy_streamed(span.bytes, bytes, size);
    }
}

struct iovec transfer_find_room(struct transfer *transfer)
{
    if (transfer->state != TRANSFER_MOVING || transfer->moved == transfer->granted || transfer_is_staged(transfer) ||
        transfer->kind->store != NULL) {
        return (struct iovec){0};
    }
    struct span span = layout_span(transfer->layout, transfer->moved);
    return (struct iovec){span.bytes, smaller(span.size, transfer->granted - transfer->moved)};
}

void transfer_fill(struct transfer *transfer, const uint8_t *bytes, size_t size, struct copy_choice *choice)
{
    ASSERT(transfer_has_room(transfer, size));
    bool is_moving = transfer->state == TRANSFER_MOVING;
    if (is_moving && transfer_is_staged(transfer)) {
        staging_fill(transfer, bytes, size);
        return;
    }
    if (is_moving && size > 0) {
        store(transfer, bytes, size, choice);
    }
    transfer_advance(transfer, size);
}
