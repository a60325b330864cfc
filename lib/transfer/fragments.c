/* Cutting a buffer into fragments, lending those to the link, and filling a buffer from them. */
#include "base/copy.h"
#include "transfer/internal.h"

/* The start of a longer buffer would have left the caches before its end came. */
#define LONGEST_WORTH_CACHING (4 * MIB)

static void loan_returned(struct loan *loan)
{
    struct transfer_queue *queue = CONTAINER_OF(loan, struct transfer_queue, loan);
    struct transfer *lender = queue->lender;
    struct chunk *chunk = queue->lent_chunk;
    queue->lender = NULL;
    queue->lent_chunk = NULL;
    if (chunk != NULL && chunk->taker == NULL) {
        chunk_give_back(chunk);
    }
    if (lender != NULL) {
        lender->loans--;
        transfer_settle(lender);
    }
}

OFF_HOT_PATH static void lend(struct transfer *transfer, struct chunk *chunk)
{
    struct transfer_queue *queue = transfer->queue;
    lane_return_loan(queue->lane); /* the link holds one frame at most, so it has finished with any earlier one */
    queue->loan.returned = loan_returned;
    queue->lane->loan = &queue->loan;
    queue->lent_chunk = chunk;
    queue->lender = transfer;
    transfer->loans++;
}

void transfer_start_held(struct transfer *transfer)
{
    ASSERT(!transfer_is_staged(transfer));
    transfer_start(transfer, transfer->size);
    lend(transfer, NULL);
    transfer_advance(transfer, transfer->size);
}

/* `span` has the fragment's first bytes. They go through the link's scratch space if there are more in other pieces, or
 * if a loan could keep one session of a shared connection from ending alone. */
static enum link_outcome send_span(struct transfer *transfer, struct span span, size_t size)
{
    struct lane *lane = transfer->queue->lane;
    struct wire_frame frame = {
        .type = WIRE_DATA, .length = (uint32_t)size, .word = transfer->id, .payload = span.bytes};
    if (transfer->kind->label != NULL) {
        transfer->kind->label(transfer, &frame);
    }
    if (span.size >= size) {
        return lane_may_lend(lane) ? lane_send(lane, frame) : lane_send_copy(lane, frame);
    }
    uint8_t *scratch = lane_scratch(lane);
    if (scratch == NULL) {
        return LINK_FULL;
    }
    layout_gather(transfer->layout, transfer->moved, scratch, size);
    frame.payload = scratch;
    return lane_send(lane, frame);
}

/* Returns false if the transfer must wait for a grant, a copy or the link. */
static bool write_fragment(struct transfer *transfer)
{
    struct transfer_queue *queue = transfer->queue;
    const struct link_shape *shape = &queue->lane->session->link->shape;
    size_t size = smaller(transfer->granted - transfer->moved,
                          transfer->kind->has_short_fragments ? shape->fragment : shape->data_fragment);
    if (size == 0 && transfer->size > 0) {
        return false;
    }
    struct chunk *chunk = NULL;
    struct span span = {0};
    if (transfer_is_staged(transfer)) {
        chunk = staging_current_chunk(transfer);
        if (chunk == NULL || chunk_is_copying(chunk)) {
            return false;
        }
        size_t gone = transfer->moved - chunk->offset;
        span = (struct span){.bytes = chunk->bytes + gone, .size = chunk->length - gone};
    } else if (size > 0) {
        span = layout_span(transfer->layout, transfer->moved);
    }
    if (chunk != NULL || span.size > larger(shape->fragment / 2, shape->data_fragment / 4)) {
        size = smaller(size, span.size); /* a long piece is not worth gathering with the next */
    }

    enum link_outcome outcome = send_span(transfer, span, size);
    if (outcome == LINK_FULL) {
        return false;
    }
    if (outcome == LINK_HELD) {
        lend(transfer, chunk);
    }
    if (chunk != NULL && size == span.size) {
        staging_release(queue, chunk);
    }
    transfer_advance(transfer, size);
    if (chunk != NULL) {
        staging_feed(queue);
    }
    return true;
}

bool transfer_queue_write(struct transfer_queue *queue, unsigned *budget)
{
    struct lane *lane = queue->lane;
    unsigned before = *budget;
    while (!list_is_empty(&queue->moving) && lane->loan == NULL) {
        if (*budget == 0 || !lane_is_clear(lane)) {
            lane_want_write(lane);
            break;
        }
        ASSERT(transfer_at(queue->moving.next)->state == TRANSFER_MOVING);
        if (!write_fragment(transfer_at(queue->moving.next))) {
            break;
        }
        --*budget;
    }
    return *budget < before;
}

static void store(struct transfer *transfer, const uint8_t *bytes, size_t size)
{
    if (transfer->kind->store != NULL) {
        transfer->kind->store(transfer, bytes, size);
        return;
    }
    struct span span = layout_span(transfer->layout, transfer->moved);
    if (span.size < size) {
        layout_scatter(transfer->layout, transfer->moved, bytes, size);
    } else if (size < COPY_CACHED_MIN) {
        copy_bytes(span.bytes, bytes, size);
    } else if (transfer->size <= LONGEST_WORTH_CACHING) {
        copy_cached(span.bytes, bytes, size);
    } else {
        copy_streamed(span.bytes, bytes, size);
    }
}

void transfer_fill(struct transfer *transfer, const uint8_t *bytes, size_t size)
{
    ASSERT(transfer_has_room(transfer, size));
    bool is_moving = transfer->state == TRANSFER_MOVING;
    if (is_moving && transfer_is_staged(transfer)) {
        staging_fill(transfer, bytes, size);
        return;
    }
    if (is_moving && size > 0) {
        store(transfer, bytes, size);
    }
    transfer_advance(transfer, size);
}
