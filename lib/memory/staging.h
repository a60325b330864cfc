/* Pinned chunks through which device memory reaches a link, and their asynchronous copies. */
#ifndef UCOMM_MEMORY_STAGING_H
#define UCOMM_MEMORY_STAGING_H

#include "base/bytes.h"
#include "memory/device.h"

/* A multiple of every fragment size, so that no fragment spans two chunks. */
#define CHUNK_SIZE (512 * KIB)

/* For each endpoint and direction. A stalled peer pins these and no others. */
#define CHUNKS_IN_FLIGHT 4

struct chunk {
    struct device *device;
    uint8_t *bytes;
    cuda_event *event;
    struct list copy_node; /* linked while a copy is in flight */

    /* The taker's. */
    struct list node;
    struct operation *operation;
    size_t offset;
    size_t length;
    void (*copied)(struct chunk *chunk, const struct failure *failure); /* from a poller; NULL failure on success */
};

void staging_open(struct device *device, struct engine *engine);
void staging_close(struct device *device);

int chunk_take(struct device *device, struct chunk **chunk, struct failure *failure);

/* Removes it from the taker's list. No copy may be in flight. */
void chunk_give_back(struct chunk *chunk);

/* Starts copying the chunk's range of `buffer`. `copied` is called later, unless this fails. */
int chunk_copy(struct chunk *chunk, enum copy_direction direction, uint8_t *buffer, struct failure *failure);

static inline bool chunk_is_copying(const struct chunk *chunk)
{
    return list_is_linked(&chunk->copy_node);
}

#endif
