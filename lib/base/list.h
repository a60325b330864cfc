/* An intrusive circular list. A node that is in no list points at itself, so removing it again is harmless. */
#ifndef UCOMM_BASE_LIST_H
#define UCOMM_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The body may remove the current node, but no other. */
#define LIST_FOR_EACH(node, head)                                                                                      \
    for (struct list * (node) = (head)->next, *node##_next = (node)->next; (node) != (head);                           \
         (node) = node##_next, node##_next = (node)->next)

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *node)
{
    node->next = node;
    node->previous = node;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const struct list *node)
{
    return node->next != node;
}

static inline void list_append(struct list *head, struct list *node)
{
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
}

static inline void list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

/* As list_remove, but the processor need not wait for the address of the node before. */
static inline void list_remove_first(struct list *head)
{
    struct list *first = head->next;
    head->next = first->next;
    first->next->previous = head;
    list_init(first);
}

static inline void list_move(struct list *head, struct list *node)
{
    list_remove(node);
    list_append(head, node);
}

static inline void list_move_all(struct list *head, struct list *from)
{
    if (list_is_empty(from)) {
        return;
    }
    from->next->previous = head->previous;
    head->previous->next = from->next;
    from->previous->next = head;
    head->previous = from->previous;
    list_init(from);
}

#endif
