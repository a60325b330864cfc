/* A receive after it has matched: the answer to its RTS, the transfer of the payload into its buffer, and giving up. */
#ifndef UCOMM_MESSAGE_INFLOW_H
#define UCOMM_MESSAGE_INFLOW_H

#include "message/unexpected.h"

#define INFLOW_WITHDRAWN "the sender withdrew the message that it had matched"

/* Takes over a message that has been detached, for a receive that has extras and room for it. */
void inflow_start(struct message_op *receive, struct unexpected_message *message);

/* Answers for the receives that were waiting for REWOUND, or for the link. */
void inflow_decide(struct channel *channel);

/* Starts the transfer, and asks for its fragments with WIRE_CTS or WIRE_RESUME. */
void inflow_ask_for_fragments(struct message_op *receive, enum wire_type type);

/* Call once the whole payload has come. Tells the sender so, and frees the message. */
void inflow_confirm(struct message_op *receive);

/* The `find_room` of every channel but the byte stream. */
struct iovec inflow_find_room(struct lane *lane, const struct wire_frame *frame);

/* These return false if the frame breaks the protocol. The second is for EXTENTS, OFFER and SEAL. */
bool inflow_take_data(struct channel *channel, const struct wire_frame *frame);
bool inflow_take_zero_copy_frame(struct channel *channel, const struct wire_frame *frame);

/* Whether nothing has come for the receive yet. Only then may its message be pushed. */
bool inflow_is_untouched(const struct message_op *receive);

/* For the receive's message, which has just been made whole, or withdrawn. */
void inflow_take_push(struct message_op *receive);
void inflow_take_withdrawal(struct message_op *receive);

/* Whether the receive still waits for its sender, and can stop at once. */
bool inflow_can_give_way(const struct message_op *receive);

/* Puts the message back. A receive from any endpoint is then posted again, unless its status has been set. */
void inflow_give_up(struct message_op *receive);

/* As an operation kind's `abort`. */
int inflow_abort(struct message_op *receive, int status);

/* For LANE_ENDED. Receives that have all their bytes go on to succeed. */
void inflow_end(struct channel *channel);

#endif
