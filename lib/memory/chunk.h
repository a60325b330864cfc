/* Chunks of host memory, through which device memory reaches a link.
 *
 * They are cut to size from slabs of pinned memory. Allocating a slab may wait for a kernel, and that kernel may wait
 * for the transfer. So a chunk that finds no room is ordinary memory, which a helper copies, and a slab is ordered for
 * the chunks after it.
 */
#ifndef UCOMM_MEMORY_CHUNK_H
#define UCOMM_MEMORY_CHUNK_H

#include "memory/layout.h"

/* The longest. No less than any fragment, since one never spans two chunks at its sender. */
#define CHUNK_SIZE (512 * KIB)

/* A queue of transfers holds no more than this many of the longest. That bounds what a stalled peer can keep pinned. */
#define CHUNKS_IN_FLIGHT 4

#define DEVICE_PIECES_PER_CHUNK 256

struct chunk {
    struct device *device;
    struct slab *slab; /* NULL if it is not pinned */
    uint8_t *bytes;
    size_t offset; /* of its range, in the layout */
    size_t length;
    struct copy_set copies; /* the taker sets its `done` */

    /* The taker's. */
    struct list node;
    void *taker;
};

/* Takes one for a layout that has a device. Its range begins at `offset`, which is before `end`, and may stop short.
 * Returns NULL without memory. */
struct chunk *chunk_take(struct layout *layout, size_t offset, size_t end);

void chunk_give_back(struct chunk *chunk);

/* Starts copying the chunk's range of the layout. Returns false without memory. */
bool chunk_copy(struct chunk *chunk, enum copy_direction direction, struct layout *layout);

static inline bool chunk_is_copying(const struct chunk *chunk)
{
    return list_is_linked(&chunk->copies.node);
}

/* For device.c. All chunks are back, and the context is current if it still lives. */
void slabs_close(struct device *device, bool context_lives);

#endif
