/* Staging: device memory reaches the link, or host memory, through pinned chunks and asynchronous copies.
 *
 * An outgoing transfer's chunks are copied ahead of its fragments. An incoming one is granted only what it has chunks
 * for, so that no fragment arrives with nowhere to go.
 */
#include "transfer/internal.h"

/* Short chunks count as this long, which bounds their number. */
#define LEAST_WEIGHT (4 * KIB)

static struct chunk *chunk_at(struct list *node)
{
    return CONTAINER_OF(node, struct chunk, node);
}

void staging_release(struct transfer_queue *queue, struct chunk *chunk)
{
    queue->chunk_count--;
    queue->chunk_weight -= larger(chunk->length, LEAST_WEIGHT);
    list_remove(&chunk->node);
    chunk_give_back(chunk);
}

void staging_stop(struct transfer *transfer)
{
    turns_remove(&transfer->queue->staging_turns, &transfer->staging_turn);
    LIST_FOR_EACH (node, &transfer->queue->chunks) {
        if (chunk_at(node)->taker == transfer && !chunk_is_copying(chunk_at(node))) {
            staging_release(transfer->queue, chunk_at(node));
        }
    }
}

struct chunk *staging_current_chunk(const struct transfer *transfer)
{
    LIST_FOR_EACH (node, &transfer->queue->chunks) {
        struct chunk *chunk = chunk_at(node);
        if (chunk->taker == transfer && transfer->moved < chunk->offset + chunk->length) {
            return chunk;
        }
    }
    return NULL;
}

static void copied(struct copy_set *copies, const struct failure *failure)
{
    struct chunk *chunk = CONTAINER_OF(copies, struct chunk, copies);
    struct transfer *transfer = chunk->taker;
    struct transfer_queue *queue = transfer->queue;
    bool is_ready_to_go = failure == NULL && !transfer->kind->is_incoming && transfer->state == TRANSFER_MOVING;
    transfer->copies--;
    if (is_ready_to_go && transfer->kind->exchange == NULL) {
        fragments_update_turn(transfer);
        lane_want_write(queue->lane);
        return;
    }
    if (is_ready_to_go) {
        transfer->kind->exchange(transfer, chunk);
    }
    if (failure != NULL && transfer->kind->exchange != NULL) {
        transfer->moved = smaller(transfer->moved, chunk->offset); /* an incoming one had counted it already */
    }
    size_t length = chunk->length;
    staging_release(queue, chunk);
    if (failure != NULL) {
        transfer_fail(transfer, failure);
    } else if (is_ready_to_go) {
        transfer_advance(transfer, length);
    } else {
        transfer_settle(transfer);
    }
    staging_feed(queue);
}

static size_t how_far_to_stage(const struct transfer *transfer)
{
    return transfer->kind->stages_only_granted ? transfer->granted : transfer->size;
}

/* Returns NULL once it has failed the transfer, and the next returns false. */
static struct chunk *take_chunk(struct transfer *transfer)
{
    struct chunk *chunk = chunk_take(transfer->layout, transfer->staged, how_far_to_stage(transfer));
    if (chunk == NULL) {
        transfer_run_out_of_memory(transfer);
        return NULL;
    }
    chunk->taker = transfer;
    chunk->copies.done = copied;
    list_append(&transfer->queue->chunks, &chunk->node);
    transfer->queue->chunk_count++;
    transfer->queue->chunk_weight += larger(chunk->length, LEAST_WEIGHT);
    transfer->staged += chunk->length;
    if (transfer->staged == how_far_to_stage(transfer)) {
        turns_remove(&transfer->queue->staging_turns, &transfer->staging_turn);
    }
    return chunk;
}

static bool start_copy(struct transfer *transfer, struct chunk *chunk)
{
    if (!chunk_copy(chunk, transfer->kind->is_incoming ? TO_DEVICE : TO_HOST, transfer->layout)) {
        transfer_run_out_of_memory(transfer);
        return false;
    }
    transfer->copies++;
    if (transfer->queue->traffic != NULL) {
        transfer->queue->traffic->bytes_staged += chunk->length;
    }
    return true;
}

static void use_chunk(struct transfer *transfer, struct chunk *chunk)
{
    const struct transfer_kind *kind = transfer->kind;
    if (!kind->is_incoming) {
        start_copy(transfer, chunk);
    } else if (kind->exchange != NULL) {
        kind->exchange(transfer, chunk);
        if (start_copy(transfer, chunk)) {
            transfer_advance(transfer, chunk->length);
        }
    } else {
        transfer->granted = transfer->staged;
        if (kind->granted != NULL) {
            kind->granted(transfer);
        }
    }
}

OFF_HOT_PATH void staging_feed(struct transfer_queue *queue)
{
    struct turn *turn;
    while ((turn = turns_next(&queue->staging_turns)) != NULL &&
           queue->chunk_weight <= (CHUNKS_IN_FLIGHT - 1) * CHUNK_SIZE &&
           (queue->lane == NULL || !session_is_failing(queue->lane->session))) {
        struct transfer *transfer = CONTAINER_OF(turn, struct transfer, staging_turn);
        turns_pass(&queue->staging_turns, turn);
        struct chunk *chunk = take_chunk(transfer);
        if (chunk != NULL) {
            use_chunk(transfer, chunk);
        }
    }
}

OFF_HOT_PATH void staging_ask(struct transfer *transfer)
{
    if (transfer->staged < how_far_to_stage(transfer)) {
        turns_add(&transfer->queue->staging_turns, &transfer->staging_turn);
        staging_feed(transfer->queue);
    }
}

OFF_HOT_PATH void staging_fill(struct transfer *transfer, const uint8_t *bytes, size_t size)
{
    while (size > 0) {
        struct chunk *chunk = staging_current_chunk(transfer);
        size_t filled = transfer->moved - chunk->offset;
        size_t part = smaller(size, chunk->length - filled);
        memcpy(chunk->bytes + filled, bytes, part);
        if (filled + part == chunk->length && !start_copy(transfer, chunk)) {
            return;
        }
        bytes += part;
        size -= part;
        transfer_advance(transfer, part);
    }
}
