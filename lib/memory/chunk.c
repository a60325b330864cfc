#include "memory/chunk.h"

#include "base/log.h"
#include "memory/arena.h"

#include <stdlib.h>

/* Enough for one queue of transfers in each direction. Freeing pinned memory waits for the whole device, so slabs are
 * kept until the worker is destroyed. */
#define SLAB_SIZE (CHUNK_SIZE * CHUNKS_IN_FLIGHT * 2)

/* After the driver has refused a slab. */
#define RETRY_TIME (10 * SECOND)

struct slab {
    struct list node;
    struct device *device;
    void *memory;
    struct arena arena;
    struct helper_job job;
};

static struct slab *slab_at(struct list *node)
{
    return CONTAINER_OF(node, struct slab, node);
}

static void free_slab(struct slab *slab)
{
    arena_close(&slab->arena);
    free(slab);
}

static int allocate_slab(struct helper_job *job, struct failure *failure)
{
    return cuda_allocate_pinned(SLAB_SIZE, &CONTAINER_OF(job, struct slab, job)->memory, failure);
}

static void slab_has_come(struct helper_job *job, const struct failure *failure)
{
    struct slab *slab = CONTAINER_OF(job, struct slab, job);
    slab->device->next_slab_from = failure != NULL ? clock_now() + RETRY_TIME : 0;
    if (failure != NULL) {
        log_line(UCOMM_LOG_WARNING, "device memory is staged through pageable memory, which is slow: %s",
                 failure->cause);
        free_slab(slab);
    } else {
        list_append(slab->device->slabs.next, &slab->node);
    }
}

static void order_slab(struct device *device)
{
    struct slab *slab = clock_now() >= device->next_slab_from ? malloc(sizeof *slab) : NULL;
    if (slab == NULL || !arena_open(&slab->arena, SLAB_SIZE)) {
        free(slab);
        return;
    }
    slab->device = device;
    slab->job = (struct helper_job){.work = allocate_slab, .done = slab_has_come};
    device->next_slab_from = NO_DEADLINE;
    helper_submit(&device->helpers[HELPER_FOR_MEMORY], &slab->job);
}

void slabs_close(struct device *device, bool context_lives)
{
    LIST_FOR_EACH (node, &device->slabs) {
        if (context_lives) {
            cuda_free_pinned(slab_at(node)->memory);
        }
        free_slab(slab_at(node));
    }
}

/* The next search starts with the slab that is likeliest to have room. */
static void put_first(struct slab *slab)
{
    list_remove(&slab->node);
    list_append(slab->device->slabs.next, &slab->node);
}

static uint8_t *find_bytes(struct chunk *chunk)
{
    LIST_FOR_EACH (node, &chunk->device->slabs) {
        size_t offset;
        if (arena_take(&slab_at(node)->arena, chunk->length, &offset)) {
            chunk->slab = slab_at(node);
            put_first(chunk->slab);
            return (uint8_t *)chunk->slab->memory + offset;
        }
    }
    order_slab(chunk->device);
    return malloc(chunk->length);
}

struct chunk *chunk_take(struct layout *layout, size_t offset, size_t end)
{
    struct device *device = NULL;
    size_t reach = offset;
    end = smaller(end, offset + CHUNK_SIZE);
    unsigned pieces = 0;
    do {
        struct span span = layout_span(layout, reach);
        if (span.place->device != NULL) {
            if (device != NULL && device != span.place->device) {
                break;
            }
            device = span.place->device;
            pieces++;
        }
        reach += smaller(span.size, end - reach);
    } while (reach < end && pieces < DEVICE_PIECES_PER_CHUNK);
    struct chunk *chunk = malloc(sizeof *chunk);
    if (chunk == NULL) {
        return NULL;
    }
    *chunk =
        (struct chunk){.device = device != NULL ? device : layout->device, .offset = offset, .length = reach - offset};
    list_init(&chunk->copies.node);
    chunk->bytes = find_bytes(chunk);
    if (chunk->bytes == NULL) {
        free(chunk);
        return NULL;
    }
    return chunk;
}

void chunk_give_back(struct chunk *chunk)
{
    ASSERT(!chunk_is_copying(chunk));
    if (chunk->slab != NULL) {
        arena_give_back(&chunk->slab->arena, (size_t)(chunk->bytes - (uint8_t *)chunk->slab->memory), chunk->length);
        put_first(chunk->slab);
    } else {
        free(chunk->bytes);
    }
    free(chunk);
}

bool chunk_copy(struct chunk *chunk, enum copy_direction direction, struct layout *layout)
{
    struct device_copy copies[DEVICE_PIECES_PER_CHUNK];
    size_t count = 0;
    for (size_t done = 0; done < chunk->length;) {
        struct span span = layout_span(layout, chunk->offset + done);
        size_t size = smaller(span.size, chunk->length - done);
        struct device_copy copy = direction == TO_DEVICE ? (struct device_copy){span.bytes, chunk->bytes + done, size}
                                                         : (struct device_copy){chunk->bytes + done, span.bytes, size};
        if (span.place->device != NULL) {
            copies[count++] = copy;
        } else {
            memcpy(copy.to, copy.from, size);
        }
        done += size;
    }
    return copy_queue_start(&chunk->device->copies[direction], &chunk->copies, copies, count, chunk->slab == NULL);
}
