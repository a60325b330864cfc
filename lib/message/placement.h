/* Finds memory for a receive that was given none. */
#ifndef UCOMM_MESSAGE_PLACEMENT_H
#define UCOMM_MESSAGE_PLACEMENT_H

#include "message/unexpected.h"

/* The receive holds them until its callback is called. */
void placement_set_allocators(struct message_op *receive, uint32_t memory, ucomm_allocator *host_allocator,
                              ucomm_allocator *device_allocator);

/* Gives the receive a layout of new blocks, and an envelope that shows them. On failure it has neither. */
int placement_allocate(struct message_op *receive, struct unexpected_message *message, struct failure *failure);

/* Gives them back, for a receive that has failed. */
void placement_undo(struct message_op *receive);

void placement_free_blocks(const ucomm_buffer *frames, size_t count, ucomm_allocator *host_allocator,
                           ucomm_allocator *device_allocator);

#endif
