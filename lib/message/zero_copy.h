/* How the two sides agree on the frames of a message that the link moves with no copy. The receiver picks them from
 * those that the sender allows. They go first, and the others then follow as if they were the whole payload. */
#ifndef UCOMM_MESSAGE_ZERO_COPY_H
#define UCOMM_MESSAGE_ZERO_COPY_H

#include "message/channel.h"
#include "transfer/zero_copy.h"

/* For a receive that has matched an RTS. Returns true if it has started the transfer and queued the answer. */
bool zero_copy_accept(struct message_op *receive);

/* These return false if the frame breaks the protocol. */
bool zero_copy_take_cts(struct message_op *send, const struct wire_frame *frame);
bool zero_copy_take_seal(struct message_op *receive);

/* Whether the send is ready for a RESUME, after this or after CUDA IPC. */
bool zero_copy_may_resume(const struct message_op *send);

#endif
