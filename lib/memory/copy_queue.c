#include "memory/copy_queue.h"

#include <stdlib.h>

#define SPARES_KEPT 16

struct copy_batch {
    struct list node;
    struct copy_queue *queue;
    enum {
        BATCH_OPEN,
        BATCH_ON_STREAM,
        BATCH_WITH_HELPER,
        BATCH_OVER
    } state;
    bool has_pageable_memory;
    struct list sets;
    cuda_event *event;
    struct helper_job job; /* its failure is that of the sets which have failed */
    size_t bytes;
    size_t count;
    cuda_address to[COPIES_PER_BATCH];
    cuda_address from[COPIES_PER_BATCH];
    size_t sizes[COPIES_PER_BATCH];
};

static struct copy_batch *batch_at(struct list *node)
{
    return CONTAINER_OF(node, struct copy_batch, node);
}

static struct copy_set *set_at(struct list *node)
{
    return CONTAINER_OF(node, struct copy_set, node);
}

static int copy_and_wait(struct copy_batch *batch, size_t first, size_t count, struct failure *failure)
{
    cuda_stream **stream = &batch->queue->helpers_stream;
    TRY(*stream == NULL ? cuda_create_stream(stream, failure) : UCOMM_OK);
    int starting =
        cuda_start_copies(batch->to + first, batch->from + first, batch->sizes + first, count, *stream, failure);
    int ending = cuda_wait_for_stream(*stream, failure);
    return ending != UCOMM_OK ? ending : starting;
}

/* For pageable memory, whose copies block. Also for a batch that the driver has refused: what it had begun must end,
 * and one bad buffer must not fail the other sets. */
static int copy_each_set(struct helper_job *job, struct failure *failure)
{
    struct copy_batch *batch = CONTAINER_OF(job, struct copy_batch, job);
    if (!batch->has_pageable_memory && batch->queue->stream != NULL) {
        TRY(cuda_wait_for_stream(batch->queue->stream, failure));
    }
    int status = UCOMM_OK;
    size_t first = 0;
    LIST_FOR_EACH (node, &batch->sets) {
        struct copy_set *set = set_at(node);
        int own = copy_and_wait(batch, first, set->count, failure);
        set->has_failed = own != UCOMM_OK;
        status = set->has_failed ? own : status;
        first += set->count;
    }
    return status;
}

static void helper_has_copied(struct helper_job *job, const struct failure *failure)
{
    (void)failure;
    CONTAINER_OF(job, struct copy_batch, job)->state = BATCH_OVER;
}

static int put_on_stream(struct copy_batch *batch, struct failure *failure)
{
    struct copy_queue *queue = batch->queue;
    TRY(queue->stream == NULL ? cuda_create_stream(&queue->stream, failure) : UCOMM_OK);
    TRY(batch->event == NULL ? cuda_create_event(&batch->event, failure) : UCOMM_OK);
    TRY(cuda_start_copies(batch->to, batch->from, batch->sizes, batch->count, queue->stream, failure));
    return cuda_end_copies(queue->stream, batch->event, failure);
}

static void launch(struct copy_queue *queue)
{
    struct copy_batch *batch = queue->open;
    struct failure ignored;
    queue->open = NULL;
    batch->state = BATCH_WITH_HELPER;
    if (!batch->has_pageable_memory && cuda_enter(queue->helper->context, &ignored) == UCOMM_OK) {
        batch->state = put_on_stream(batch, &ignored) == UCOMM_OK ? BATCH_ON_STREAM : BATCH_WITH_HELPER;
        cuda_leave();
    }
    if (batch->state == BATCH_WITH_HELPER) {
        helper_submit(queue->helper, &batch->job);
    }
}

/* Returns false without memory. */
static bool open_batch(struct copy_queue *queue, bool has_pageable_memory)
{
    struct copy_batch *batch;
    if (queue->spare_count > 0) {
        queue->spare_count--;
        batch = batch_at(queue->spares.previous);
        list_remove(&batch->node);
    } else if ((batch = malloc(sizeof *batch)) != NULL) {
        batch->queue = queue;
        batch->event = NULL;
        batch->job.work = copy_each_set;
        batch->job.done = helper_has_copied;
        list_init(&batch->sets);
    } else {
        return false;
    }
    batch->state = BATCH_OPEN;
    batch->has_pageable_memory = has_pageable_memory;
    batch->job.failure.status = UCOMM_OK;
    batch->bytes = batch->count = 0;
    list_append(&queue->batches, &batch->node);
    queue->open = batch;
    return true;
}

bool copy_queue_start(struct copy_queue *queue, struct copy_set *set, const struct device_copy *copies, size_t count,
                      bool has_pageable_memory)
{
    ASSERT(count <= COPIES_PER_BATCH);
    if (queue->open != NULL &&
        (queue->open->has_pageable_memory != has_pageable_memory || queue->open->count + count > COPIES_PER_BATCH)) {
        launch(queue);
    }
    if (queue->open == NULL && !open_batch(queue, has_pageable_memory)) {
        return false;
    }
    struct copy_batch *batch = queue->open;
    for (size_t i = 0; i < count; i++, batch->count++) {
        batch->to[batch->count] = (uintptr_t)copies[i].to;
        batch->from[batch->count] = (uintptr_t)copies[i].from;
        batch->sizes[batch->count] = copies[i].size;
        batch->bytes += copies[i].size;
    }
    set->count = count;
    set->has_failed = true; /* if the batch fails, unless the helper clears this set */
    list_append(&batch->sets, &set->node);
    poller_touch(queue->helper->poller);
    if (batch->bytes >= queue->batch_bytes) {
        launch(queue);
    }
    return true;
}

static void retire(struct copy_queue *queue, struct copy_batch *batch)
{
    struct failure ignored;
    list_remove(&batch->node);
    if (queue->spare_count < SPARES_KEPT) {
        queue->spare_count++;
        list_append(&queue->spares, &batch->node);
        return;
    }
    if (batch->event != NULL && cuda_enter(queue->helper->context, &ignored) == UCOMM_OK) {
        cuda_destroy_event(batch->event);
        cuda_leave();
    }
    free(batch);
}

static bool is_over(struct copy_batch *batch)
{
    return batch->state == BATCH_ON_STREAM
               ? cuda_query_event(batch->event, "finish a copy", &batch->job.failure) != UCOMM_E_BUSY
               : batch->state == BATCH_OVER;
}

bool copy_queue_poll(struct copy_queue *queue)
{
    bool has_worked = copy_queue_is_busy(queue) && is_over(batch_at(queue->batches.next));
    if (has_worked) {
        struct copy_batch *batch = batch_at(queue->batches.next);
        const struct failure *failure = batch->job.failure.status != UCOMM_OK ? &batch->job.failure : NULL;
        LIST_FOR_EACH (node, &batch->sets) {
            list_remove(node);
            set_at(node)->done(set_at(node), set_at(node)->has_failed ? failure : NULL);
        }
        retire(queue, batch);
    }
    if (queue->open != NULL) {
        launch(queue);
        has_worked = true;
    }
    return has_worked;
}

void copy_queue_open(struct copy_queue *queue, struct helper *helper, size_t batch_bytes)
{
    *queue = (struct copy_queue){.helper = helper, .batch_bytes = batch_bytes};
    list_init(&queue->batches);
    list_init(&queue->spares);
}

void copy_queue_close(struct copy_queue *queue, bool context_lives)
{
    ASSERT(!copy_queue_is_busy(queue));
    LIST_FOR_EACH (node, &queue->spares) {
        if (context_lives && batch_at(node)->event != NULL) {
            cuda_destroy_event(batch_at(node)->event);
        }
        free(batch_at(node));
    }
    cuda_stream *const streams[] = {queue->stream, queue->helpers_stream};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (context_lives && streams[i] != NULL) {
            cuda_destroy_stream(streams[i]);
        }
    }
}
