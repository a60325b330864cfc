/* Allocates blocks from a range of offsets. The bookkeeping is outside the range, which may be device memory. */
#ifndef UCOMM_MEMORY_ARENA_H
#define UCOMM_MEMORY_ARENA_H

#include "base/list.h"

#include <limits.h>

/* What cudaMalloc aligns to. */
#define ARENA_GRAIN ((size_t)256)

static inline size_t arena_round_up(size_t size)
{
    return (size + ARENA_GRAIN - 1) / ARENA_GRAIN * ARENA_GRAIN;
}

struct arena {
    size_t size;
    size_t blocks_out;
    void *blocks;                                /* a tsearch tree of the allocated spans */
    struct list spans;                           /* all spans, by offset; no two free ones touch */
    struct list bins[sizeof(size_t) * CHAR_BIT]; /* the free ones, by the highest bit of their length */
};

/* The size is a multiple of ARENA_GRAIN, and not 0. Returns false if out of memory. */
bool arena_open(struct arena *arena, size_t size);

/* Every block must have been given back. */
void arena_close(struct arena *arena);

/* The size is not 0. Taking fails if there is no room, which the first tells, or if out of memory. */
bool arena_has_room(struct arena *arena, size_t size);
bool arena_take(struct arena *arena, size_t size, size_t *offset);

/* Returns false unless a block was taken with just that offset and size. */
bool arena_give_back(struct arena *arena, size_t offset, size_t size);

/* A block that several use. Its taker has the first hold, and it is free after the last. */
struct arena_block;

/* Adds a hold. Returns NULL unless the range is within a block that its taker has not disowned. */
struct arena_block *arena_hold(struct arena *arena, size_t offset, size_t size);

/* The first half of arena_give_back. It leaves the taker's hold for the caller to release. */
struct arena_block *arena_disown(struct arena *arena, size_t offset, size_t size);

/* Returns whether the block is now free. */
bool arena_release(struct arena *arena, struct arena_block *block);

void arena_for_each_gap(const struct arena *arena, void (*visit)(size_t offset, size_t length, void *arg), void *arg);

#endif
