#include "base/heap.h"

#include "base/hot_path.h"

#include <stddef.h>

static struct heap_node *meld(struct heap_node *first, struct heap_node *second)
{
    if (first == NULL || second == NULL) {
        return first != NULL ? first : second;
    }
    struct heap_node *parent = second->key < first->key ? second : first;
    struct heap_node *child = parent == first ? second : first;
    child->back = parent;
    child->sibling = parent->child;
    if (parent->child != NULL) {
        parent->child->back = child;
    }
    parent->child = child;
    return parent;
}

/* Pairs them from the left, then melds the pairs from the right: this is what keeps removal logarithmic. */
static struct heap_node *meld_siblings(struct heap_node *node)
{
    struct heap_node *pairs = NULL;
    while (node != NULL) {
        struct heap_node *partner = node->sibling;
        struct heap_node *rest = partner != NULL ? partner->sibling : NULL;
        struct heap_node *pair = meld(node, partner);
        pair->sibling = pairs;
        pairs = pair;
        node = rest;
    }
    struct heap_node *root = NULL;
    while (pairs != NULL) {
        struct heap_node *pair = pairs;
        pairs = pair->sibling;
        pair->sibling = NULL;
        root = meld(root, pair);
    }
    return root;
}

void heap_insert(struct heap *heap, struct heap_node *node, uint64_t key)
{
    *node = (struct heap_node){.key = key};
    heap->least = meld(heap->least, node);
}

OFF_HOT_PATH void heap_remove(struct heap *heap, struct heap_node *node)
{
    struct heap_node *children = meld_siblings(node->child);
    if (node == heap->least) {
        heap->least = children;
        return;
    }
    if (node->back->child == node) {
        node->back->child = node->sibling;
    } else {
        node->back->sibling = node->sibling;
    }
    if (node->sibling != NULL) {
        node->sibling->back = node->back;
    }
    heap->least = meld(heap->least, children);
}
