/* The receives from any endpoint, and the channels whose messages they can match. The channels that have messages take
 * turns. */
#ifndef UCOMM_MESSAGE_INBOX_H
#define UCOMM_MESSAGE_INBOX_H

#include "message/unexpected.h"

struct inbox {
    struct receive_queue receives; /* none that is posted matches a message of any of the channels */
    struct list channels;          /* those that have messages, the longest unserved first */
    struct operation_owner *owner; /* of a receive until it matches */
    const struct failure *end;     /* once set, a receive that finds no message fails with it */
};

void inbox_init(struct inbox *inbox, struct operation_owner *owner);

/* Moves the channel to that inbox, or with NULL to none. */
void inbox_adopt(struct inbox *inbox, struct channel *channel);

/* NULL if no message matches. */
struct unexpected_message *inbox_find(struct inbox *inbox, uint64_t tag, uint64_t ignore);

/* Call when the channel's queue has changed. */
static inline void inbox_note_messages(struct channel *channel)
{
    struct receiver *receiver = &channel->receiver;
    if (list_is_empty(&receiver->messages.entries)) {
        list_remove(&receiver->inbox_node);
    } else if (receiver->inbox != NULL && !list_is_linked(&receiver->inbox_node)) {
        list_append(&receiver->inbox->channels, &receiver->inbox_node);
    }
}

static inline void inbox_end_turn(struct channel *channel)
{
    list_remove(&channel->receiver.inbox_node);
    inbox_note_messages(channel);
}

#endif
