/* Matching in a queue that has outgrown the caches.
 *
 * There a match waits for memory three times in a row: for a slot of the table, its entry, and that entry's neighbours.
 * The waits of several matches can overlap if their tags are known beforehand. Those of messages are read from the rest
 * of their packet. Those of receives are known by collecting the receives in a batch, which is posted when it is full,
 * at the loop's next turn, or before anything else can match or end one of the channel's messages or receives.
 */
#ifndef UCOMM_MESSAGE_LOOKAHEAD_H
#define UCOMM_MESSAGE_LOOKAHEAD_H

#include "message/channel.h"

void lookahead_init(struct lookahead *lookahead);
void lookahead_free(struct lookahead *lookahead);

/* The slow halves of the calls below. */
void lookahead_read_packet(struct channel *channel, const struct wire_frame *message);
bool lookahead_collect(struct channel *channel, struct message_op *receive);
void lookahead_post(struct channel *channel);

static inline void lookahead_before_message(struct channel *channel, const struct wire_frame *message)
{
    if (match_queue_is_long(&channel->receiver.receives.posted)) {
        lookahead_read_packet(channel, message);
    }
}

/* Returns whether the receive has joined the batch. If not, there is no batch for it to overtake. */
static inline bool lookahead_takes(struct channel *channel, struct message_op *receive)
{
    return (channel->receiver.lookahead.batched > 0 || match_queue_is_long(&channel->receiver.messages)) &&
           lookahead_collect(channel, receive);
}

static inline void lookahead_catch_up(struct channel *channel)
{
    if (channel->receiver.lookahead.batched > 0) {
        lookahead_post(channel);
    }
}

#endif
