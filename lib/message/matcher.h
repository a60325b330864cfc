/* A queue of receives or of messages, in which the earliest that matches a tag can be found. It does no I/O, owns no
 * entry and cannot fail.
 *
 * Most look-ups match the first entry, so entries are indexed by tag only once one has not. An exact tag then takes
 * constant time, however long the queue. Masks are searched for one by one.
 */
#ifndef UCOMM_MESSAGE_MATCHER_H
#define UCOMM_MESSAGE_MATCHER_H

#include "base/list.h"

#include <stdint.h>

struct match_entry {
    uint64_t tag;
    uint64_t ignore; /* 0 for a message */

    struct list node;
    uint64_t rank;   /* rises along the queue; 0 until it is indexed */
    struct list kin; /* a ring of the entries with its tag, or the queue's list of those with masks */
};

/* It repeats the tag, so that a search of a long queue does not miss the cache on each entry that it passes. */
struct match_slot {
    uint64_t tag;
    struct match_entry *earliest; /* NULL if the slot is free */
};

struct match_queue {
    struct list entries;
    struct list masked;
    uint64_t last_rank;
    size_t tags;
    unsigned slot_bits;
    struct match_slot *slots; /* an open-addressed table, or NULL */
};

void match_queue_init(struct match_queue *queue);

/* The slow halves of the calls below. */
struct match_entry *match_search(struct match_queue *queue, uint64_t tag, uint64_t ignore);
void match_unindex(struct match_queue *queue, struct match_entry *entry);

static inline bool match_entry_fits(const struct match_entry *entry, uint64_t tag, uint64_t ignore)
{
    return ((entry->tag ^ tag) & ~(entry->ignore | ignore)) == 0;
}

/* Returns NULL if none matches, and leaves the one that does in its place. */
static inline struct match_entry *match_find(struct match_queue *queue, uint64_t tag, uint64_t ignore)
{
    if (list_is_empty(&queue->entries)) {
        return NULL;
    }
    struct match_entry *first = CONTAINER_OF(queue->entries.next, struct match_entry, node);
    return match_entry_fits(first, tag, ignore) ? first : match_search(queue, tag, ignore);
}

/* The entry has its tag and mask. */
static inline void match_add(struct match_queue *queue, struct match_entry *entry)
{
    entry->rank = 0;
    list_append(&queue->entries, &entry->node);
}

/* The same, ahead of `place`, which is an entry's node or the queue's list. It takes time in proportion to the length.
 */
void match_insert(struct match_queue *queue, struct match_entry *entry, struct list *place);

/* The same, ahead of all others, in constant time. Only for a queue that never has masks. */
void match_add_first(struct match_queue *queue, struct match_entry *entry);

static inline bool match_entry_is_indexed(const struct match_entry *entry)
{
    return entry->rank != 0;
}

/* An empty queue holds no memory. */
static inline void match_remove(struct match_queue *queue, struct match_entry *entry)
{
    list_remove(&entry->node);
    if (match_entry_is_indexed(entry)) {
        match_unindex(queue, entry);
    }
}

#endif
