/* An intrusive pairing heap. It never allocates, so setting a deadline cannot fail. */
#ifndef UCOMM_BASE_HEAP_H
#define UCOMM_BASE_HEAP_H

#include <stdint.h>

struct heap_node {
    struct heap_node *child;
    struct heap_node *sibling;
    struct heap_node *back; /* the previous sibling or, for a first child, the parent */
    uint64_t key;
};

struct heap {
    struct heap_node *least;
};

void heap_insert(struct heap *heap, struct heap_node *node, uint64_t key);
void heap_remove(struct heap *heap, struct heap_node *node);

#endif
