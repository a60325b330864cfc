/* The frames of a message that UCX moves straight between the users' buffers. The receiver picks them from those that
 * the sender allows. They go first, and the others then flow as if they were the whole payload. */
#ifndef UCOMM_MESSAGE_ZERO_COPY_H
#define UCOMM_MESSAGE_ZERO_COPY_H

#include "connection/zero_copy_path.h"
#include "message/channel.h"

/* For a receive that has an offer. With ZERO_COPY_YES it has queued the answer, and the receive is MESSAGE_DIRECT. */
enum zero_copy_answer zero_copy_accept(struct message_op *receive);
struct zero_copy_part *zero_copy_claim(struct channel *channel, const struct zero_copy_name *name, size_t length);
bool zero_copy_have_begun(const struct message_op *receive);

/* These return false if the frame breaks the protocol. */
bool zero_copy_take_acceptance(struct message_op *send, const struct wire_frame *frame);
bool zero_copy_take_seal(struct channel *channel, uint64_t id);
bool zero_copy_take_resume(struct channel *channel, uint64_t id, uint64_t granted);

/* Not as the answer arrives, since that is inside a callback of UCX's. */
void zero_copy_hand_to_ucx(struct channel *channel);

#endif
