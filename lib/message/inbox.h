/* The receives from any endpoint, and the channels whose messages they can match. The channels that have messages take
 * turns.
 *
 * No sender can hold such a receive. If one stalls while another's message waits, the receive puts its message back and
 * is posted again. A channel whose peer has yet to confirm that offers only whole messages, and none that would pass an
 * announcement.
 */
#ifndef UCOMM_MESSAGE_INBOX_H
#define UCOMM_MESSAGE_INBOX_H

#include "message/unexpected.h"

struct inbox {
    struct receive_queue receives; /* none that is posted matches a message that a channel offers */
    struct list channels;          /* those that have messages, the longest unserved first */
    struct operation_owner *owner; /* of a receive until it matches */
    const struct failure *end;     /* once set, a receive that finds no message fails with it */
    const char *stop_cause;        /* set once its receives have been canceled for good */
    struct list watched;           /* receives that wait for a payload, in the order matched */
    struct timer look;
};

void inbox_init(struct inbox *inbox, struct operation_owner *owner);

/* Moves the channel to that inbox, or with NULL to none. */
void inbox_adopt(struct inbox *inbox, struct channel *channel);

/* NULL if no message matches. It drops the announcements of lost peers that would. */
struct unexpected_message *inbox_find(struct inbox *inbox, uint64_t tag, uint64_t ignore);

/* Shows the posted receives all that the channel offers now. */
void inbox_offer(struct channel *channel);

/* Call when no receive has taken a message, or when one has become whole. */
void inbox_note_unmatched(struct channel *channel);

/* For a receive of an inbox that has just matched an announcement, and still has its `entry` and `queue`. */
void inbox_watch(struct message_op *receive);

/* For any receive. Returns what it needs to be posted again, in which `inbox` is NULL unless it was watched. */
struct wildcard_state inbox_unwatch(struct message_op *receive);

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
