/* The channels of an inbox that have messages, in the order of their turns, and an index of them by tag.
 *
 * Most searches end at one of the first few channels. Once one has not, its mask gets a *view*. That has a *holding*
 * for each channel and *key*, which is a tag without the mask's bits. The holdings of one key are in a queue of their
 * own, so a search and the end of a turn both take constant time. The views last until no channel has a message.
 *
 * It cannot fail. Channels that it has no memory for, or has yet to index, are searched one by one.
 */
#ifndef UCOMM_MESSAGE_INBOX_INDEX_H
#define UCOMM_MESSAGE_INBOX_INDEX_H

#include "message/matcher.h"

/* For exact tags, for any tag, and for the first six other masks. */
#define INBOX_VIEWS 8

struct channel;
struct unexpected_message;

struct inbox_view {
    uint64_t ignore;
    struct match_queue holdings;
};

struct inbox_index {
    struct list channels;  /* the longest unserved first */
    struct list *cursor;   /* a node of that list, or NULL; it moves on when its channel does */
    struct list unindexed; /* those among them that some view lacks */
    bool has_backlog;      /* some of those have yet to be tried */
    uint64_t last_turn;
    size_t holdings;
    unsigned view_count;
    struct inbox_view views[INBOX_VIEWS];
};

/* A channel's part. Its nodes are linked only while it has an inbox and messages. */
struct inbox_member {
    struct list node;
    struct list unindexed_node;
    uint64_t turn;         /* rises along the inbox's channels */
    struct holdings *held; /* NULL while it is in no view */
    bool is_left_out;      /* of the views, until its queue is empty */
};

void inbox_index_init(struct inbox_index *index);

/* The slow half of the call below. */
void inbox_index_enter_views(struct inbox_index *index, struct channel *channel);

/* A channel is a member while it has messages. */
static inline void inbox_index_join(struct inbox_index *index, struct channel *channel, struct inbox_member *member)
{
    member->turn = ++index->last_turn;
    list_append(&index->channels, &member->node);
    if (index->view_count > 0) {
        inbox_index_enter_views(index, channel);
    }
}

void inbox_index_leave(struct inbox_index *index, struct channel *channel);

/* For a member that is in a view, after a message has entered or left its queue. */
void inbox_index_add(struct inbox_index *index, struct channel *channel, uint64_t tag);
void inbox_index_remove(struct inbox_index *index, struct channel *channel, uint64_t tag);

/* Puts a member behind the others that have a message which some receive could match in place of this one. */
void inbox_index_end_turn(struct inbox_index *index, struct channel *channel, uint64_t tag);

/* The earliest match that the channel offers to an inbox, or NULL. It drops the announcements of a lost peer that would
 * match. */
struct unexpected_message *inbox_offered_by(struct channel *channel, uint64_t tag, uint64_t ignore);

/* That of the channel whose turn it is. `excepted` may be NULL. A channel whose matches are hidden, since it awaits its
 * peer, is passed over from then on, until inbox_index_reconsider. */
struct unexpected_message *inbox_index_find(struct inbox_index *index, struct channel *excepted, uint64_t tag,
                                            uint64_t ignore);
void inbox_index_reconsider(struct channel *channel);

#endif
