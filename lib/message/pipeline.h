/* Feeds pinned chunks to the device transfers of one direction of a channel, in order. */
#ifndef UCOMM_MESSAGE_PIPELINE_H
#define UCOMM_MESSAGE_PIPELINE_H

#include "memory/chunk.h"
#include "message/message_op.h"

struct pipeline {
    struct list hungry; /* transfers that need more chunks */
    struct list chunks; /* oldest first */
    unsigned count;
};

void pipeline_init(struct pipeline *pipeline);
void pipeline_join(struct pipeline *pipeline, struct message_op *op);

/* The first hungry transfer, or NULL if there is none or no room for another chunk. */
struct message_op *pipeline_next_to_feed(const struct pipeline *pipeline);

/* Gives it a chunk for its next range, up to `end` at most. On failure this and pipeline_copy call message_op_break. */
struct chunk *pipeline_feed(struct message_op *op, size_t end,
                            void (*copied)(struct chunk *chunk, const struct failure *failure));
bool pipeline_copy(struct chunk *chunk, enum copy_direction direction);
void pipeline_release(struct chunk *chunk);

/* Releases what the transfer holds, apart from chunks that are being copied. Returns whether there are none of those.
 * One that never joined has a NULL pipeline.
 */
bool pipeline_leave(struct message_op *op);

#endif
