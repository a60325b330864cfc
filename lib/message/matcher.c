#include "message/matcher.h"

#include "base/hot_path.h"

#include <stdlib.h>

#define TAGS_WITHOUT_TABLE 8
#define FIRST_BUCKET_BITS 5

/* 2^64 over the golden ratio: the top bits of a product with it depend on every bit of the tag. */
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

void match_queue_init(struct match_queue *queue)
{
    *queue = (struct match_queue){0};
    list_init(&queue->entries);
    list_init(&queue->masked);
}

/* The pointer to the earliest entry with that tag, or the NULL that ends its bucket. */
static struct match_entry **place_of_tag(struct match_queue *queue, uint64_t tag)
{
    struct match_entry **place =
        queue->buckets != NULL ? &queue->buckets[(tag * SCATTER) >> (64 - queue->bucket_bits)] : &queue->only_bucket;
    while (*place != NULL && (*place)->tag != tag) {
        place = &(*place)->next_of_bucket;
    }
    return place;
}

static void rehash(struct match_queue *queue, struct match_entry *chain)
{
    while (chain != NULL) {
        struct match_entry *entry = chain;
        chain = entry->next_of_bucket;
        entry->next_of_bucket = NULL;
        *place_of_tag(queue, entry->tag) = entry;
    }
}

/* Without memory the buckets only get longer. */
static void grow(struct match_queue *queue)
{
    struct match_entry **old = queue->buckets;
    size_t old_count = old != NULL ? (size_t)1 << queue->bucket_bits : 0;
    unsigned bits = old != NULL ? queue->bucket_bits + 1 : FIRST_BUCKET_BITS;
    struct match_entry **buckets = calloc((size_t)1 << bits, sizeof(struct match_entry *));
    if (buckets == NULL) {
        return;
    }
    queue->buckets = buckets;
    queue->bucket_bits = bits;
    rehash(queue, queue->only_bucket);
    queue->only_bucket = NULL;
    for (size_t i = 0; i < old_count; i++) {
        rehash(queue, old[i]);
    }
    free(old);
}

static void index_entry(struct match_queue *queue, struct match_entry *entry)
{
    entry->rank = ++queue->last_rank;
    if (entry->ignore != 0) {
        list_append(&queue->masked, &entry->kin);
        return;
    }
    struct match_entry **earliest = place_of_tag(queue, entry->tag);
    if (*earliest != NULL) {
        list_append(&(*earliest)->kin, &entry->kin);
        return;
    }
    list_init(&entry->kin);
    entry->next_of_bucket = NULL;
    *earliest = entry;
    if (++queue->tags > (queue->buckets != NULL ? (size_t)1 << queue->bucket_bits : TAGS_WITHOUT_TABLE)) {
        grow(queue);
    }
}

OFF_HOT_PATH void match_unindex(struct match_queue *queue, struct match_entry *entry)
{
    struct match_entry **earliest = entry->ignore == 0 ? place_of_tag(queue, entry->tag) : NULL;
    if (earliest != NULL && *earliest == entry) {
        if (list_is_linked(&entry->kin)) {
            *earliest = CONTAINER_OF(entry->kin.next, struct match_entry, kin);
            (*earliest)->next_of_bucket = entry->next_of_bucket;
        } else {
            *earliest = entry->next_of_bucket;
            queue->tags--;
        }
    }
    list_remove(&entry->kin);
    if (queue->tags == 0) {
        free(queue->buckets);
        queue->buckets = NULL;
    }
}

/* Those that are not indexed are all at the end. */
static void index_newcomers(struct match_queue *queue)
{
    struct list *node = &queue->entries;
    while (node->previous != &queue->entries && CONTAINER_OF(node->previous, struct match_entry, node)->rank == 0) {
        node = node->previous;
    }
    for (; node != &queue->entries; node = node->next) {
        index_entry(queue, CONTAINER_OF(node, struct match_entry, node));
    }
}

OFF_HOT_PATH struct match_entry *match_search(struct match_queue *queue, uint64_t tag, uint64_t ignore)
{
    if (ignore != 0) {
        LIST_FOR_EACH (node, &queue->entries) {
            if (match_entry_fits(CONTAINER_OF(node, struct match_entry, node), tag, ignore)) {
                return CONTAINER_OF(node, struct match_entry, node);
            }
        }
        return NULL;
    }
    index_newcomers(queue);
    struct match_entry *exact = *place_of_tag(queue, tag);
    LIST_FOR_EACH (node, &queue->masked) {
        struct match_entry *masked = CONTAINER_OF(node, struct match_entry, kin);
        if (exact != NULL && exact->rank < masked->rank) {
            break;
        }
        if (match_entry_fits(masked, tag, 0)) {
            return masked;
        }
    }
    return exact;
}
