/* What the files of this folder share. */
#ifndef UCOMM_TRANSFER_INTERNAL_H
#define UCOMM_TRANSFER_INTERNAL_H

#include "transfer/transfer.h"

/* In transfer.c. */
void transfer_enter(struct transfer *transfer, enum transfer_state state);
void transfer_settle(struct transfer *transfer);               /* calls `done`, if the time has come */
void transfer_advance(struct transfer *transfer, size_t size); /* counts bytes as moved; the last completes it */
void transfer_fail(struct transfer *transfer, const struct failure *failure);

/* In fragments.c. Gives an outgoing transfer its turns on the link for as long as it has a fragment ready. */
void fragments_update_turn(struct transfer *transfer);

/* In staging.c. Has a moving transfer given the chunks that it needs, if any. */
void staging_ask(struct transfer *transfer);

/* Gives chunks to the transfers that need them, as far as the queue's budget goes. */
void staging_feed(struct transfer_queue *queue);

/* The chunk that has the transfer's byte at the offset `moved`, or NULL if there is none yet. */
struct chunk *staging_current_chunk(const struct transfer *transfer);

void staging_release(struct transfer_queue *queue, struct chunk *chunk);

/* Releases the transfer's chunks, apart from those that are being copied, and takes no more. */
void staging_stop(struct transfer *transfer);

void staging_fill(struct transfer *transfer, const uint8_t *bytes, size_t size);

#endif
