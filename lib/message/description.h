/* An envelope on the wire. It goes ahead of its offer, so that whatever waits at the receiver is fully described. */
#ifndef UCOMM_MESSAGE_DESCRIPTION_H
#define UCOMM_MESSAGE_DESCRIPTION_H

#include "message/channel.h"

/* Writes what is left of the send's envelope. Returns whether all has gone, and its offer may follow. */
bool description_write(struct transfer *send);

/* One of these ends what description_write has begun. */
void description_commit(struct transfer *send);
void description_take_back(struct transfer *send);

/* Returns false if the frame breaks the protocol. */
bool description_take(struct channel *channel, const struct frame *frame);

/* Hands over the envelope that has come, or NULL if it is not whole or its frames do not have that length. */
struct envelope *description_collect(struct channel *channel, uint64_t length);

/* For an envelope that was collected, once its offer is answered. */
void description_return_room(struct channel *channel, const struct envelope *envelope);

/* Whether the sender could have UCX move that frame of an envelope that was collected. */
static inline bool description_allows_direct(struct envelope *envelope, size_t frame)
{
    return envelope_header(envelope)[envelope->header_length + frame] != 0;
}

#endif
