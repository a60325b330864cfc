/* A send after its RTS: the receiver's answers, and the transfer of the payload. */
#ifndef UCOMM_MESSAGE_OUTFLOW_H
#define UCOMM_MESSAGE_OUTFLOW_H

#include "message/channel.h"

/* Gives a send that has been started an idle transfer of its whole payload. */
void outflow_prepare(struct message_op *send);

/* Returns false if the frame breaks the protocol. */
bool outflow_take_frame(struct channel *channel, const struct wire_frame *frame);

/* For the lane's turn. Sends REWOUND if that is due, and returns false if the link is full. */
bool outflow_confirm_rewinds(struct channel *channel);

#endif
