#include "memory/arena.h"

#include "base/assertion.h"

#include <search.h>
#include <stdlib.h>

struct arena_block {
    size_t holds;
    bool is_owned;
};

struct span {
    struct arena_block block;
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

bool arena_has_room(struct arena *arena, size_t size)
{
    return size <= arena->size && find_room(arena, arena_round_up(size)) != NULL;
}

bool arena_take(struct arena *arena, size_t size, size_t *offset)
{
    ASSERT(size > 0);
    if (size > arena->size) {
        return false;
    }
    size_t length = arena_round_up(size);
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
    span->block = (struct arena_block){.holds = 1, .is_owned = true};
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

static int compare_with_range(const void *offset, const void *member)
{
    const struct span *span = member;
    size_t at = *(const size_t *)offset;
    return at < span->offset ? -1 : at - span->offset >= span->length;
}

static struct span *find_owned(struct arena *arena, size_t offset)
{
    struct span **found = tfind(&offset, &arena->blocks, compare_with_range);
    return found != NULL && (*found)->block.is_owned ? *found : NULL;
}

struct arena_block *arena_hold(struct arena *arena, size_t offset, size_t size)
{
    struct span *span = find_owned(arena, offset);
    if (span == NULL || size > span->size_asked || offset - span->offset > span->size_asked - size) {
        return NULL;
    }
    span->block.holds++;
    return &span->block;
}

struct arena_block *arena_disown(struct arena *arena, size_t offset, size_t size)
{
    struct span *span = find_owned(arena, offset);
    if (span == NULL || span->offset != offset || span->size_asked != size) {
        return NULL;
    }
    span->block.is_owned = false;
    return &span->block;
}

bool arena_release(struct arena *arena, struct arena_block *block)
{
    ASSERT(block->holds > 0);
    if (--block->holds > 0) {
        return false;
    }
    struct span *span = CONTAINER_OF(block, struct span, block);
    tdelete(span, &arena->blocks, compare_offsets);
    span->size_asked = 0;
    arena->blocks_out--;
    absorb_if_free(arena, span, span->node.previous);
    absorb_if_free(arena, span, span->node.next);
    put_in_bin(arena, span);
    return true;
}

bool arena_give_back(struct arena *arena, size_t offset, size_t size)
{
    struct arena_block *block = arena_disown(arena, offset, size);
    if (block != NULL) {
        arena_release(arena, block);
    }
    return block != NULL;
}

void arena_for_each_gap(const struct arena *arena, void (*visit)(size_t offset, size_t length, void *arg), void *arg)
{
    LIST_FOR_EACH (node, &arena->spans) {
        const struct span *span = CONTAINER_OF(node, struct span, node);
        if (span->size_asked == 0) {
            visit(span->offset, span->length, arg);
        }
    }
}
