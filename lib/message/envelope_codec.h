/* An envelope on the wire. It goes ahead of its offer, so that whatever waits at the receiver is fully described. */
#ifndef UCOMM_MESSAGE_ENVELOPE_CODEC_H
#define UCOMM_MESSAGE_ENVELOPE_CODEC_H

#include "message/channel.h"

/* Writes what is left of the send's envelope. Returns whether all has gone, and its offer may follow. */
bool envelope_write(struct message_op *send);

/* One of these ends what envelope_write has begun. */
void envelope_commit(struct message_op *send);
void envelope_take_back(struct message_op *send);

/* Returns false if the frame breaks the protocol. */
bool envelope_take(struct channel *channel, const struct wire_frame *frame);

/* Hands over the envelope that has come, or NULL if it is not whole or its frames do not have that length. */
struct envelope *envelope_collect(struct channel *channel, uint64_t length);

/* For an envelope that was collected, once its offer is answered. */
void envelope_return_room(struct channel *channel, const struct envelope *envelope);

/* Whether the sender could have UCX move that frame of an envelope that was collected. */
static inline bool envelope_allows_zero_copy(struct envelope *envelope, size_t frame)
{
    return envelope_header(envelope)[envelope->header_length + frame] != 0;
}

#endif
