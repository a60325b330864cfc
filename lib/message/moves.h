/* The frames of a message that UCX moves straight between the users' buffers. The receiver picks them from those that
 * the sender allows. They go first, and the others then flow as if they were the whole payload. */
#ifndef UCOMM_MESSAGE_MOVES_H
#define UCOMM_MESSAGE_MOVES_H

#include "connection/direct_path.h"
#include "message/channel.h"

/* For a receive that has an offer. With DIRECT_YES it has queued the answer, and the receive is TRANSFER_DIRECT. */
enum direct_answer moves_accept(struct transfer *receive);
struct direct_move *moves_claim(struct channel *channel, const struct move_name *name, size_t length);
bool moves_have_begun(const struct transfer *receive);

/* These return false if the frame breaks the protocol. */
bool moves_take_acceptance(struct transfer *send, const struct frame *frame);
bool moves_take_seal(struct channel *channel, uint64_t id);
bool moves_take_resume(struct channel *channel, uint64_t id, uint64_t granted);

/* Not as the answer arrives, since that is inside a callback of UCX's. */
void moves_hand_to_ucx(struct channel *channel);

#endif
