/* The receives from any endpoint, and the channels whose messages they can match. The channels that have messages take
 * turns: see inbox_index.h.
 *
 * No sender can hold such a receive. If one stalls while another's message waits, the receive puts its message back and
 * is posted again. A channel whose peer has yet to confirm that offers only whole messages, and none that would pass an
 * announcement.
 */
#ifndef UCOMM_MESSAGE_INBOX_H
#define UCOMM_MESSAGE_INBOX_H

#include "message/unexpected.h"

/* What ucomm_try_probe last found, until that channel's turn ends. */
struct inbox_probe {
    struct channel *channel; /* NULL if there is none */
    uint64_t tag;            /* the message's */
    uint64_t ignore;         /* the probe's */
};

struct inbox {
    struct receive_queue receives; /* none that is posted matches a message that a channel offers */
    struct operation_owner *owner; /* of a receive until it matches */
    const struct failure *end;     /* once set, a receive that finds no message fails with it */
    const char *stop_cause;        /* set once its receives have been canceled for good */
    struct inbox_probe probed;

    struct list watched;       /* receives that wait for a payload, in the order matched */
    struct list *next_watched; /* where a look goes on */
    struct timer look;
    bool is_looking;
    bool must_look_again;
    bool next_gives_way;
    bool has_asked;       /* this look has begun to ask the channels for a sign of life, with the index's cursor */
    uint64_t last_to_ask; /* a turn */

    struct inbox_index index;
};

void inbox_init(struct inbox *inbox, struct operation_owner *owner);

/* Moves the channel to that inbox, or with NULL to none. */
void inbox_adopt(struct inbox *inbox, struct channel *channel);

/* NULL if no message matches. It drops the announcements of lost peers that would. */
struct unexpected_message *inbox_find(struct inbox *inbox, uint64_t tag, uint64_t ignore);

/* The same. The next receive for that message's tag, or for the probe's, gets the same channel. */
struct unexpected_message *inbox_probe(struct inbox *inbox, uint64_t tag, uint64_t ignore);

/* Shows the posted receives all that the channel offers now. */
void inbox_offer(struct channel *channel);

/* Call when no receive has taken a message, or when one has become whole. */
void inbox_note_unmatched(struct channel *channel);

/* For a receive of an inbox that has just matched an announcement, and still has its `entry` and `queue`. */
void inbox_watch(struct message_op *receive);

/* For any receive. Returns what it needs to be posted again, in which `inbox` is NULL unless it was watched. */
struct wildcard_state inbox_unwatch(struct message_op *receive);

/* Within the inbox's own files. */
void inbox_init_watch(struct inbox *inbox);
void inbox_look_later(struct inbox *inbox);

/* The slow halves of the calls below. */
void inbox_leave(struct inbox *inbox, struct channel *channel);
void inbox_pass_turn(struct inbox *inbox, struct channel *channel, uint64_t tag);

/* Call when a message has entered the channel's queue. */
static inline void inbox_note_arrival(struct channel *channel, uint64_t tag)
{
    struct receiver *receiver = &channel->receiver;
    if (receiver->member.held != NULL) {
        inbox_index_add(&receiver->inbox->index, channel, tag);
    } else if (receiver->inbox != NULL && !list_is_linked(&receiver->member.node)) {
        inbox_index_join(&receiver->inbox->index, channel, &receiver->member);
    }
}

/* Call when one has left it. */
static inline void inbox_note_removal(struct channel *channel, uint64_t tag)
{
    struct receiver *receiver = &channel->receiver;
    struct inbox *inbox = receiver->inbox;
    if (!list_is_empty(&receiver->messages.entries)) {
        if (receiver->member.held != NULL) {
            inbox_index_remove(&inbox->index, channel, tag);
        }
    } else if (inbox != NULL &&
               (inbox->index.view_count > 0 || inbox->index.cursor != NULL || inbox->probed.channel != NULL)) {
        inbox_leave(inbox, channel);
    } else {
        list_remove(&receiver->member.node);
    }
}

/* Call when a receive of the inbox has matched a message of the channel's. */
static inline void inbox_end_turn(struct channel *channel, uint64_t tag)
{
    if (list_is_linked(&channel->receiver.member.node)) {
        inbox_pass_turn(channel->receiver.inbox, channel, tag);
    }
}

#endif
