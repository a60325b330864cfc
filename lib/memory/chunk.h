/* Pinned chunks through which device memory reaches a link, and their asynchronous copies. */
#ifndef UCOMM_MEMORY_CHUNK_H
#define UCOMM_MEMORY_CHUNK_H

#include "base/bytes.h"
#include "memory/layout.h"

/* No less than any fragment, since one never spans two chunks at its sender. */
#define CHUNK_SIZE (512 * KIB)

/* For each queue of transfers. This bounds what a stalled peer can keep pinned. */
#define CHUNKS_IN_FLIGHT 4

/* Each piece costs a call into the driver, and those of one chunk are made without returning to the loop. */
#define DEVICE_PIECES_PER_CHUNK 256

struct chunk {
    struct device *device;
    uint8_t *bytes;
    cuda_event *event;
    struct list copy_node; /* linked while a copy is in flight */

    size_t offset; /* of its range, in the layout */
    size_t length;

    /* The taker's. */
    struct list node;
    void *taker;
    void (*copied)(struct chunk *chunk, const struct failure *failure); /* from a poller; NULL failure on success */
};

void chunks_open(struct device *device, struct engine *engine);
void chunks_close(struct device *device);

/* Takes one for a layout that has a device. Its range begins at `offset`, and may stop short of `end`. */
int chunk_take(struct layout *layout, size_t offset, size_t end, struct chunk **chunk, struct failure *failure);

void chunk_give_back(struct chunk *chunk);

/* Starts copying the chunk's range of the layout. `copied` is called later, unless this fails. */
int chunk_copy(struct chunk *chunk, enum copy_direction direction, struct layout *layout, struct failure *failure);

struct device_copy {
    void *to;
    const void *from;
    size_t size;
};

/* As chunk_copy, for copies from device to device. The chunk only lends its event. */
int chunk_follow_copies(struct chunk *chunk, const struct device_copy *copies, size_t count, struct failure *failure);

static inline bool chunk_is_copying(const struct chunk *chunk)
{
    return list_is_linked(&chunk->copy_node);
}

#endif
