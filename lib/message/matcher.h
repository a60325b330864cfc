/* Pairs messages with receives by tag, earliest first. It does no I/O and owns no entry.
 *
 * Its user keeps one rule: a message or a receive is only added if it matches nothing on the other side.
 */
#ifndef UCOMM_MESSAGE_MATCHER_H
#define UCOMM_MESSAGE_MATCHER_H

#include "base/list.h"

#include <stdint.h>

struct match_entry {
    struct list node;
    uint64_t tag;
    uint64_t ignore; /* 0 for a message */
};

struct matcher {
    struct list receives;
    struct list messages;
};

static inline void matcher_init(struct matcher *matcher)
{
    list_init(&matcher->receives);
    list_init(&matcher->messages);
}

static inline struct match_entry *match_first(const struct list *entries, uint64_t tag, uint64_t ignore)
{
    for (struct list *node = entries->next; node != entries; node = node->next) {
        struct match_entry *entry = CONTAINER_OF(node, struct match_entry, node);
        if (((entry->tag ^ tag) & ~(entry->ignore | ignore)) == 0) {
            return entry;
        }
    }
    return NULL;
}

/* These return NULL if there is none, and leave what they find in its place. */
static inline struct match_entry *matcher_find_receive(const struct matcher *matcher, uint64_t tag)
{
    return match_first(&matcher->receives, tag, 0);
}

static inline struct match_entry *matcher_find_message(const struct matcher *matcher, uint64_t tag, uint64_t ignore)
{
    return match_first(&matcher->messages, tag, ignore);
}

static inline void matcher_add_receive(struct matcher *matcher, struct match_entry *receive)
{
    list_append(&matcher->receives, &receive->node);
}

static inline void matcher_add_message(struct matcher *matcher, struct match_entry *message)
{
    list_append(&matcher->messages, &message->node);
}

static inline void matcher_remove(struct match_entry *entry)
{
    list_remove(&entry->node);
}

#endif
