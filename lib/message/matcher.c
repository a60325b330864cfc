#include "message/matcher.h"

#include "base/hot_path.h"
#include "base/huge_pages.h"

#include <stdlib.h>
#include <string.h>

/* A walk this short is quicker than making a table. */
#define WALK_MAX 8
#define FIRST_SLOT_BITS 5

/* While entries are indexed, the slots of this many wait for memory together. */
#define PREFETCH_LEAD 32

/* 2^64 over the golden ratio: the top bits of a product with it depend on every bit of the tag. */
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

void match_queue_init(struct match_queue *queue)
{
    *queue = (struct match_queue){0};
    list_init(&queue->entries);
    list_init(&queue->masked);
}

static struct match_entry *entry_at(struct list *node)
{
    return CONTAINER_OF(node, struct match_entry, node);
}

static size_t slot_count(const struct match_queue *queue)
{
    return queue->slots != NULL ? (size_t)1 << queue->slot_bits : 0;
}

static size_t home_of(const struct match_queue *queue, uint64_t tag)
{
    return (tag * SCATTER) >> (64 - queue->slot_bits);
}

/* A search and a removal both run on into the next slots. Inlined, since gcc drops a call that only prefetches. */
static ALWAYS_INLINE void prefetch_slot(const struct match_queue *queue, uint64_t tag)
{
    size_t home = home_of(queue, tag);
    __builtin_prefetch(&queue->slots[home], 1);
    __builtin_prefetch(&queue->slots[(home + 2) & (slot_count(queue) - 1)], 1);
}

/* The slot of the tag, or the free one where it would go. */
static struct match_slot *slot_of(const struct match_queue *queue, uint64_t tag)
{
    size_t index = home_of(queue, tag);
    while (queue->slots[index].earliest != NULL && queue->slots[index].tag != tag) {
        index = (index + 1) & (slot_count(queue) - 1);
    }
    return &queue->slots[index];
}

static struct match_slot *allocate_slots(size_t count)
{
    size_t size = count * sizeof(struct match_slot);
    struct match_slot *slots = size < HUGE_PAGE_SIZE ? malloc(size) : huge_pages_allocate(size);
    return slots != NULL ? memset(slots, 0, size) : NULL;
}

/* Keeps the table at most half full. */
static bool make_room(struct match_queue *queue, size_t tags)
{
    struct match_slot *old = queue->slots;
    size_t old_count = slot_count(queue);
    if (2 * tags <= old_count) {
        return true;
    }
    unsigned bits = FIRST_SLOT_BITS;
    while ((size_t)1 << bits < 2 * tags) {
        bits++;
    }
    struct match_slot *slots = allocate_slots((size_t)1 << bits);
    if (slots == NULL) {
        return false;
    }
    queue->slots = slots;
    queue->slot_bits = bits;
    for (size_t i = 0; i < old_count; i++) {
        if (old[i].earliest != NULL) {
            *slot_of(queue, old[i].tag) = old[i];
        }
    }
    free(old);
    return true;
}

static void index_entry(struct match_queue *queue, struct match_entry *entry)
{
    entry->rank = ++queue->last_rank;
    struct match_slot *slot = slot_of(queue, entry->tag);
    if (entry->ignore != 0) {
        list_append(&queue->masked, &entry->kin);
    } else if (slot->earliest != NULL) {
        list_append(&slot->earliest->kin, &entry->kin);
    } else {
        list_init(&entry->kin);
        *slot = (struct match_slot){entry->tag, entry};
        queue->tags++;
    }
}

/* Moves later entries back into the hole, if a search from their home slot would otherwise stop at it. */
static void free_slot(struct match_queue *queue, size_t hole)
{
    size_t mask = slot_count(queue) - 1;
    for (size_t index = (hole + 1) & mask; queue->slots[index].earliest != NULL; index = (index + 1) & mask) {
        if (((index - home_of(queue, queue->slots[index].tag)) & mask) >= ((index - hole) & mask)) {
            queue->slots[hole] = queue->slots[index];
            hole = index;
        }
    }
    queue->slots[hole].earliest = NULL;
    queue->tags--;
}

OFF_HOT_PATH void match_unindex(struct match_queue *queue, struct match_entry *entry)
{
    struct match_slot *slot = slot_of(queue, entry->tag);
    if (slot->earliest == entry && list_is_linked(&entry->kin)) {
        slot->earliest = CONTAINER_OF(entry->kin.next, struct match_entry, kin);
    } else if (slot->earliest == entry) {
        free_slot(queue, (size_t)(slot - queue->slots));
    }
    list_remove(&entry->kin);
    if (queue->tags == 0 && list_is_empty(&queue->masked)) {
        free(queue->slots);
        queue->slots = NULL;
    }
}

/* There may be no rank between two others, so the index is dropped, for the next search to make again. */
void match_insert(struct match_queue *queue, struct match_entry *entry, struct list *place)
{
    if (queue->slots != NULL && place != &queue->entries) {
        LIST_FOR_EACH (node, &queue->entries) {
            entry_at(node)->rank = 0;
        }
        free(queue->slots);
        queue->slots = NULL;
        queue->tags = 0;
        list_init(&queue->masked);
    }
    entry->rank = 0;
    list_append(place, &entry->node);
}

/* Its rank is out of order, but ranks are only compared with those of masks. */
void match_add_first(struct match_queue *queue, struct match_entry *entry)
{
    if (queue->slots == NULL || !make_room(queue, queue->tags + 1)) {
        match_insert(queue, entry, queue->entries.next);
        return;
    }
    list_append(queue->entries.next, &entry->node);
    index_entry(queue, entry);
    slot_of(queue, entry->tag)->earliest = entry;
}

/* Entries that are not indexed are all at the end of the queue. Returns false without memory. */
static bool index_newcomers(struct match_queue *queue)
{
    struct list *node = &queue->entries;
    size_t count = 0;
    for (; node->previous != &queue->entries && entry_at(node->previous)->rank == 0; count++) {
        node = node->previous;
    }
    if (!make_room(queue, queue->tags + count)) {
        return false;
    }
    size_t lead = 0;
    for (struct list *ahead = node; node != &queue->entries; node = node->next, lead--) {
        for (; ahead != &queue->entries && lead < PREFETCH_LEAD; ahead = ahead->next, lead++) {
            prefetch_slot(queue, entry_at(ahead)->tag);
        }
        index_entry(queue, entry_at(node));
    }
    return true;
}

/* Searches the first `limit` entries. Returns false if there are more, and none of those matched. */
static bool walk(struct match_queue *queue, uint64_t tag, uint64_t ignore, size_t limit, struct match_entry **found)
{
    *found = NULL;
    LIST_FOR_EACH (node, &queue->entries) {
        if (limit-- == 0) {
            return false;
        }
        if (match_entry_fits(entry_at(node), tag, ignore)) {
            *found = entry_at(node);
            break;
        }
    }
    return true;
}

OFF_HOT_PATH struct match_entry *match_search(struct match_queue *queue, uint64_t tag, uint64_t ignore)
{
    struct match_entry *found;
    if (queue->slots == NULL && walk(queue, tag, ignore, WALK_MAX, &found)) {
        return found;
    }
    if (ignore != 0 || !index_newcomers(queue)) {
        walk(queue, tag, ignore, SIZE_MAX, &found);
        return found;
    }
    found = slot_of(queue, tag)->earliest;
    LIST_FOR_EACH (node, &queue->masked) {
        struct match_entry *masked = CONTAINER_OF(node, struct match_entry, kin);
        if (found != NULL && found->rank < masked->rank) {
            break;
        }
        if (match_entry_fits(masked, tag, 0)) {
            return masked;
        }
    }
    return found;
}
