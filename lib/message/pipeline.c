#include "message/pipeline.h"

void pipeline_init(struct pipeline *pipeline)
{
    list_init(&pipeline->hungry);
    list_init(&pipeline->chunks);
    pipeline->count = 0;
}

void pipeline_join(struct pipeline *pipeline, struct transfer *transfer)
{
    transfer->copies = 0;
    transfer->staging.pipeline = pipeline;
    transfer->staging.assigned = 0;
    transfer->staging.landed = 0;
    transfer->staging.parcel = NULL;
    list_append(&pipeline->hungry, &transfer->staging.node);
}

struct transfer *pipeline_next_to_feed(const struct pipeline *pipeline)
{
    if (list_is_empty(&pipeline->hungry) || pipeline->count == CHUNKS_IN_FLIGHT) {
        return NULL;
    }
    return CONTAINER_OF(pipeline->hungry.next, struct transfer, staging.node);
}

struct chunk *pipeline_feed(struct transfer *transfer,
                            void (*copied)(struct chunk *chunk, const struct failure *failure))
{
    struct pipeline *pipeline = transfer->staging.pipeline;
    struct chunk *chunk;
    struct failure failure;
    if (chunk_take(transfer->place.device, &chunk, &failure) != UCOMM_OK) {
        list_remove(&transfer->staging.node);
        transfer_break(transfer, failure.status, failure.cause);
        return NULL;
    }
    chunk->operation = &transfer->operation;
    chunk->copied = copied;
    chunk->offset = transfer->staging.assigned;
    chunk->length = smaller(CHUNK_SIZE, transfer->operation.length - chunk->offset);
    list_append(&pipeline->chunks, &chunk->node);
    pipeline->count++;
    transfer->staging.assigned += chunk->length;
    if (transfer->staging.assigned == transfer->operation.length) {
        list_remove(&transfer->staging.node);
    }
    return chunk;
}

bool pipeline_copy(struct chunk *chunk, enum copy_direction direction)
{
    struct transfer *transfer = transfer_of(chunk->operation);
    struct failure failure;
    if (chunk_copy(chunk, direction, transfer->buffer, &failure) != UCOMM_OK) {
        transfer_break(transfer, failure.status, failure.cause);
        return false;
    }
    transfer->copies++;
    return true;
}

void pipeline_release(struct chunk *chunk)
{
    chunk_give_back(chunk);
    transfer_of(chunk->operation)->staging.pipeline->count--;
}

bool pipeline_leave(struct transfer *transfer)
{
    list_remove(&transfer->staging.node);
    LIST_FOR_EACH (node, &transfer->staging.pipeline->chunks) {
        struct chunk *chunk = CONTAINER_OF(node, struct chunk, node);
        if (chunk->operation == &transfer->operation && !chunk_is_copying(chunk)) {
            pipeline_release(chunk);
        }
    }
    return transfer->copies == 0;
}
