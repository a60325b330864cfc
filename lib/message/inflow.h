/* A receive after it has matched: the answer to its RTS, and the transfer of the payload into its buffer. */
#ifndef UCOMM_MESSAGE_INFLOW_H
#define UCOMM_MESSAGE_INFLOW_H

#include "message/unexpected.h"

#define INFLOW_WITHDRAWN "the sender withdrew the message that it had matched"

/* Takes over a message that has been detached, for a receive that has extras and room for it. */
void inflow_start(struct message_op *receive, struct unexpected_message *message);

/* Answers for the receives that were waiting to learn whether they can be zero-copy. */
void inflow_decide(struct channel *channel);

/* Starts the transfer, and asks for its fragments with WIRE_CTS or WIRE_RESUME. */
void inflow_ask_for_fragments(struct message_op *receive, enum wire_type type);

/* Returns false if the frame breaks the protocol. */
bool inflow_take_data(struct channel *channel, const struct wire_frame *frame);

void inflow_take_withdrawal(struct channel *channel, uint64_t id);

/* For LANE_ENDED. Receives that have all their bytes go on to succeed. */
void inflow_end(struct channel *channel);

#endif
