#include "message/pipeline.h"

#include "message/channel.h"

void pipeline_init(struct pipeline *pipeline)
{
    list_init(&pipeline->hungry);
    list_init(&pipeline->chunks);
    pipeline->count = 0;
}

void pipeline_join(struct pipeline *pipeline, struct message_op *op)
{
    op->staging.pipeline = pipeline;
    op->staging.assigned = 0;
    op->staging.landed = 0;
    op->staging.copies = 0;
    list_append(&pipeline->hungry, &op->staging.node);
}

struct message_op *pipeline_next_to_feed(const struct pipeline *pipeline)
{
    if (list_is_empty(&pipeline->hungry) || pipeline->count == CHUNKS_IN_FLIGHT) {
        return NULL;
    }
    return CONTAINER_OF(pipeline->hungry.next, struct message_op, staging.node);
}

struct chunk *pipeline_feed(struct message_op *op, size_t end,
                            void (*copied)(struct chunk *chunk, const struct failure *failure))
{
    struct pipeline *pipeline = op->staging.pipeline;
    struct chunk *chunk;
    struct failure failure;
    if (chunk_take(&op->layout, op->staging.assigned, end, &chunk, &failure) != UCOMM_OK) {
        list_remove(&op->staging.node);
        message_op_break(op, failure.status, failure.cause);
        return NULL;
    }
    chunk->operation = &op->operation;
    chunk->copied = copied;
    list_append(&pipeline->chunks, &chunk->node);
    pipeline->count++;
    op->staging.assigned += chunk->length;
    if (op->staging.assigned == op->size) {
        list_remove(&op->staging.node);
    }
    return chunk;
}

bool pipeline_copy(struct chunk *chunk, enum copy_direction direction)
{
    struct message_op *op = message_op_of(chunk->operation);
    struct failure failure;
    if (chunk_copy(chunk, direction, &op->layout, &failure) != UCOMM_OK) {
        message_op_break(op, failure.status, failure.cause);
        return false;
    }
    op->staging.copies++;
    channel_session(op->channel)->traffic.bytes_staged += chunk->length;
    return true;
}

void pipeline_release(struct chunk *chunk)
{
    chunk_give_back(chunk);
    message_op_of(chunk->operation)->staging.pipeline->count--;
}

bool pipeline_leave(struct message_op *op)
{
    if (op->staging.pipeline == NULL) {
        return true;
    }
    list_remove(&op->staging.node);
    LIST_FOR_EACH (node, &op->staging.pipeline->chunks) {
        struct chunk *chunk = CONTAINER_OF(node, struct chunk, node);
        if (chunk->operation == &op->operation && !chunk_is_copying(chunk)) {
            pipeline_release(chunk);
        }
    }
    return op->staging.copies == 0;
}
