#include "memory/chunk.h"

#include "base/assertion.h"

#include <stdlib.h>

static bool poll_copies(struct poller *poller)
{
    struct copy_queue *queue = CONTAINER_OF(poller, struct copy_queue, poller);
    if (list_is_empty(&queue->chunks)) {
        poller_stop(poller);
        return false;
    }
    struct chunk *chunk = CONTAINER_OF(queue->chunks.next, struct chunk, copy_node);
    struct failure failure;
    int status = cuda_query_event(chunk->device->context, chunk->event, "finish a copy", &failure);
    if (status == UCOMM_E_BUSY) {
        return false;
    }
    list_remove(&chunk->copy_node);
    chunk->copied(chunk, status == UCOMM_OK ? NULL : &failure);
    return true;
}

/* An event has no descriptor, and a host function is skipped after a context error, so only polling is sure to end. */
static bool arm_if_idle(struct poller *poller)
{
    return list_is_empty(&CONTAINER_OF(poller, struct copy_queue, poller)->chunks);
}

void chunks_open(struct device *device, struct engine *engine)
{
    list_init(&device->spare_chunks);
    for (size_t i = 0; i < COUNT_OF(device->copies); i++) {
        list_init(&device->copies[i].chunks);
        poller_init(&device->copies[i].poller, engine, poll_copies, arm_if_idle);
    }
}

/* Freeing pinned memory waits for the whole device, which is why chunks are kept until now. */
void chunks_close(struct device *device)
{
    struct failure ignored;
    bool context_lives = cuda_enter(device->context, &ignored) == UCOMM_OK;
    LIST_FOR_EACH (node, &device->spare_chunks) {
        struct chunk *chunk = CONTAINER_OF(node, struct chunk, node);
        if (context_lives) {
            cuda_destroy_event(chunk->event);
            cuda_free_pinned(chunk->bytes);
        }
        free(chunk);
    }
    for (size_t i = 0; i < COUNT_OF(device->copies); i++) {
        poller_stop(&device->copies[i].poller);
        if (context_lives && device->copies[i].stream != NULL) {
            cuda_destroy_stream(device->copies[i].stream);
        }
    }
    if (context_lives) {
        cuda_leave();
    }
}

static int equip(struct chunk *chunk, struct failure *failure)
{
    TRY(cuda_enter(chunk->device->context, failure));
    int status = cuda_create_event(&chunk->event, failure);
    if (status == UCOMM_OK) {
        void *pinned = NULL;
        status = cuda_allocate_pinned(CHUNK_SIZE, &pinned, failure);
        chunk->bytes = pinned;
        if (status != UCOMM_OK) {
            cuda_destroy_event(chunk->event);
        }
    }
    cuda_leave();
    return status;
}

static int take_from(struct device *device, struct chunk **chunk, struct failure *failure)
{
    if (!list_is_empty(&device->spare_chunks)) {
        *chunk = CONTAINER_OF(device->spare_chunks.previous, struct chunk, node);
        list_remove(&(*chunk)->node);
        return UCOMM_OK;
    }
    struct chunk *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    made->device = device;
    list_init(&made->node);
    list_init(&made->copy_node);
    int status = equip(made, failure);
    if (status != UCOMM_OK) {
        free(made);
        return status;
    }
    *chunk = made;
    return UCOMM_OK;
}

int chunk_take(struct layout *layout, size_t offset, size_t end, struct chunk **chunk, struct failure *failure)
{
    struct device *device = NULL;
    size_t reach = offset;
    end = smaller(end, offset + CHUNK_SIZE);
    for (unsigned pieces = 0; reach < end && pieces < DEVICE_PIECES_PER_CHUNK;) {
        struct span span = layout_span(layout, reach);
        if (span.place->device != NULL) {
            if (device != NULL && device != span.place->device) {
                break;
            }
            device = span.place->device;
            pieces++;
        }
        reach += smaller(span.size, end - reach);
    }
    TRY(take_from(device != NULL ? device : layout->device, chunk, failure));
    (*chunk)->offset = offset;
    (*chunk)->length = reach - offset;
    return UCOMM_OK;
}

void chunk_give_back(struct chunk *chunk)
{
    ASSERT(!chunk_is_copying(chunk));
    list_move(&chunk->device->spare_chunks, &chunk->node);
}

static int start_copies(struct chunk *chunk, enum copy_direction direction, struct layout *layout, cuda_stream *stream,
                        struct failure *failure)
{
    int status = UCOMM_OK;
    for (size_t done = 0; done < chunk->length && status == UCOMM_OK;) {
        struct span span = layout_span(layout, chunk->offset + done);
        size_t size = smaller(span.size, chunk->length - done);
        uint8_t *to = direction == TO_DEVICE ? span.bytes : chunk->bytes + done;
        const uint8_t *from = direction == TO_DEVICE ? chunk->bytes + done : span.bytes;
        if (span.place->device != NULL) {
            status = cuda_start_copy(to, from, size, stream, failure);
        } else {
            memcpy(to, from, size);
        }
        done += size;
    }
    return status == UCOMM_OK ? cuda_end_copies(stream, chunk->event, failure) : status;
}

/* On success the context is current. */
static int enter_queue(struct device *device, struct copy_queue *queue, struct failure *failure)
{
    int status = cuda_enter(device->context, failure);
    if (status == UCOMM_OK && queue->stream == NULL) {
        status = cuda_create_stream(&queue->stream, failure);
        if (status != UCOMM_OK) {
            cuda_leave();
        }
    }
    return status;
}

static int leave_queue(struct copy_queue *queue, struct chunk *chunk, int status)
{
    cuda_leave();
    if (status == UCOMM_OK) {
        list_append(&queue->chunks, &chunk->copy_node);
        poller_touch(&queue->poller);
    }
    return status;
}

int chunk_copy(struct chunk *chunk, enum copy_direction direction, struct layout *layout, struct failure *failure)
{
    struct copy_queue *queue = &chunk->device->copies[direction];
    TRY(enter_queue(chunk->device, queue, failure));
    return leave_queue(queue, chunk, start_copies(chunk, direction, layout, queue->stream, failure));
}

int chunk_follow_copies(struct chunk *chunk, const struct device_copy *copies, size_t count, struct failure *failure)
{
    struct copy_queue *queue = &chunk->device->copies[TO_DEVICE];
    TRY(enter_queue(chunk->device, queue, failure));
    int status = UCOMM_OK;
    for (size_t i = 0; i < count && status == UCOMM_OK; i++) {
        status = cuda_start_copy(copies[i].to, copies[i].from, copies[i].size, queue->stream, failure);
    }
    return leave_queue(queue, chunk,
                       status == UCOMM_OK ? cuda_end_copies(queue->stream, chunk->event, failure) : status);
}
