#include "message/pipeline.h"

#include "message/channel.h"

void pipeline_init(struct pipeline *pipeline)
{
    list_init(&pipeline->hungry);
    list_init(&pipeline->chunks);
    pipeline->count = 0;
}

void pipeline_join(struct pipeline *pipeline, struct transfer *transfer)
{
    transfer->staging.pipeline = pipeline;
    transfer->staging.assigned = 0;
    transfer->staging.landed = 0;
    transfer->staging.copies = 0;
    list_append(&pipeline->hungry, &transfer->staging.node);
}

struct transfer *pipeline_next_to_feed(const struct pipeline *pipeline)
{
    if (list_is_empty(&pipeline->hungry) || pipeline->count == CHUNKS_IN_FLIGHT) {
        return NULL;
    }
    return CONTAINER_OF(pipeline->hungry.next, struct transfer, staging.node);
}

struct chunk *pipeline_feed(struct transfer *transfer, size_t end,
                            void (*copied)(struct chunk *chunk, const struct failure *failure))
{
    struct pipeline *pipeline = transfer->staging.pipeline;
    struct chunk *chunk;
    struct failure failure;
    if (chunk_take(&transfer->layout, transfer->staging.assigned, end, &chunk, &failure) != UCOMM_OK) {
        list_remove(&transfer->staging.node);
        transfer_break(transfer, failure.status, failure.cause);
        return NULL;
    }
    chunk->operation = &transfer->operation;
    chunk->copied = copied;
    list_append(&pipeline->chunks, &chunk->node);
    pipeline->count++;
    transfer->staging.assigned += chunk->length;
    if (transfer->staging.assigned == transfer->size) {
        list_remove(&transfer->staging.node);
    }
    return chunk;
}

bool pipeline_copy(struct chunk *chunk, enum copy_direction direction)
{
    struct transfer *transfer = transfer_of(chunk->operation);
    struct failure failure;
    if (chunk_copy(chunk, direction, &transfer->layout, &failure) != UCOMM_OK) {
        transfer_break(transfer, failure.status, failure.cause);
        return false;
    }
    transfer->staging.copies++;
    channel_session(transfer->channel)->traffic.bytes_staged += chunk->length;
    return true;
}

void pipeline_release(struct chunk *chunk)
{
    chunk_give_back(chunk);
    transfer_of(chunk->operation)->staging.pipeline->count--;
}

bool pipeline_leave(struct transfer *transfer)
{
    if (transfer->staging.pipeline == NULL) {
        return true;
    }
    list_remove(&transfer->staging.node);
    LIST_FOR_EACH (node, &transfer->staging.pipeline->chunks) {
        struct chunk *chunk = CONTAINER_OF(node, struct chunk, node);
        if (chunk->operation == &transfer->operation && !chunk_is_copying(chunk)) {
            pipeline_release(chunk);
        }
    }
    return transfer->staging.copies == 0;
}
