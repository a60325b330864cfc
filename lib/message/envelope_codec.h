/* An envelope, which is a message's header and list of frames, on the wire. It goes ahead of the RTS, so that a probe
 * can show all of it. */
#ifndef UCOMM_MESSAGE_ENVELOPE_CODEC_H
#define UCOMM_MESSAGE_ENVELOPE_CODEC_H

#include "message/channel.h"

/* Writes what is left of the send's envelope. Returns whether all has gone, and its RTS may follow. */
bool envelope_write(struct message_op *send);

/* For a send that finishes. It does nothing unless the envelope has begun to go, and no RTS has followed. */
void envelope_take_back(struct message_op *send);

/* Returns false if the frame breaks the protocol. */
bool envelope_take(struct channel *channel, const struct wire_frame *frame);

/* Hands over the envelope that has come, with the credit that it holds. NULL if it is not whole, or its frames do not
 * have that length. */
struct envelope *envelope_collect(struct channel *channel, uint64_t length);

/* The credit for the envelope and its RTS together. */
static inline uint64_t envelope_cost(const struct envelope *envelope)
{
    return credit_cost_of_rts(envelope->header_length, envelope->frame_count);
}

#endif
