#include "memory/arena.h"

#include "base/assertion.h"

#include <search.h>
#include <stdlib.h>

struct span {
    size_t offset;
    size_t length;
    size_t size_asked; /* 0 while it is free */
    struct list node;
    struct list bin_node;
};

static int compare_offsets(const void *first, const void *second)
{
    size_t left = ((const struct span *)first)->offset;
    size_t right = ((const struct span *)second)->offset;
    return (left > right) - (left < right);
}

static size_t bin_of(size_t length)
{
    return sizeof(unsigned long long) * CHAR_BIT - 1 - (size_t)__builtin_clzll(length);
}

static void put_in_bin(struct arena *arena, struct span *span)
{
    list_move(&arena->bins[bin_of(span->length)], &span->bin_node);
}

/* Adds a free span in front of `next`. */
static bool add_span(struct arena *arena, struct list *next, size_t offset, size_t length)
{
    struct span *span = malloc(sizeof *span);
    if (span == NULL) {
        return false;
    }
    *span = (struct span){.offset = offset, .length = length};
    list_append(next, &span->node);
    list_init(&span->bin_node);
    put_in_bin(arena, span);
    return true;
}

bool arena_open(struct arena *arena, size_t size)
{
    ASSERT(size > 0 && size % ARENA_GRAIN == 0);
    *arena = (struct arena){.size = size};
    list_init(&arena->spans);
    for (size_t i = 0; i < COUNT_OF(arena->bins); i++) {
        list_init(&arena->bins[i]);
    }
    return add_span(arena, &arena->spans, 0, size);
}

void arena_close(struct arena *arena)
{
    ASSERT(arena->blocks_out == 0);
    free(CONTAINER_OF(arena->spans.next, struct span, node));
}

static struct span *find_room(struct arena *arena, size_t length)
{
    /* Any span of a higher bin will do, so a bin is searched through only as the last resort. */
    for (size_t bin = bin_of(length); bin < COUNT_OF(arena->bins); bin++) {
        if (!list_is_empty(&arena->bins[bin])) {
            struct span *newest = CONTAINER_OF(arena->bins[bin].previous, struct span, bin_node);
            if (newest->length >= length) {
                return newest;
            }
        }
    }
    LIST_FOR_EACH (node, &arena->bins[bin_of(length)]) {
        struct span *span = CONTAINER_OF(node, struct span, bin_node);
        if (span->length >= length) {
            return span;
        }
    }
    return NULL;
}

bool arena_take(struct arena *arena, size_t size, size_t *offset)
{
    ASSERT(size > 0);
    if (size > arena->size) {
        return false;
    }
    size_t length = (size + ARENA_GRAIN - 1) / ARENA_GRAIN * ARENA_GRAIN;
    struct span *span = find_room(arena, length);
    if (span == NULL || tsearch(span, &arena->blocks, compare_offsets) == NULL) {
        return false;
    }
    if (span->length > length && !add_span(arena, span->node.next, span->offset + length, span->length - length)) {
        tdelete(span, &arena->blocks, compare_offsets);
        return false;
    }
    list_remove(&span->bin_node);
    span->length = length;
    span->size_asked = size;
    arena->blocks_out++;
    *offset = span->offset;
    return true;
}

static void absorb_if_free(struct arena *arena, struct span *span, struct list *neighbour_node)
{
    if (neighbour_node == &arena->spans) {
        return;
    }
    struct span *neighbour = CONTAINER_OF(neighbour_node, struct span, node);
    if (neighbour->size_asked == 0) {
        span->offset = neighbour->offset < span->offset ? neighbour->offset : span->offset;
        span->length += neighbour->length;
        list_remove(&neighbour->node);
        list_remove(&neighbour->bin_node);
        free(neighbour);
    }
}

bool arena_give_back(struct arena *arena, size_t offset, size_t size)
{
    struct span **found = tfind(&(struct span){.offset = offset}, &arena->blocks, compare_offsets);
    if (found == NULL || (*found)->size_asked != size) {
        return false;
    }
    struct span *span = *found;
    tdelete(span, &arena->blocks, compare_offsets);
    span->size_asked = 0;
    arena->blocks_out--;
    absorb_if_free(arena, span, span->node.previous);
    absorb_if_free(arena, span, span->node.next);
    put_in_bin(arena, span);
    return true;
}
