/* Writes the payloads of accepted sends as fragments, and ends every send. */
#ifndef UCOMM_MESSAGE_OUTFLOW_H
#define UCOMM_MESSAGE_OUTFLOW_H

#include "message/channel.h"

/* Fragments per write, after which the link is polled and small messages get their turn. */
#define FRAGMENT_BURST 8

/* Returns false if the peer cannot have granted that much. */
bool outflow_start(struct message_op *send, uint64_t granted);

void outflow_write(struct channel *channel, unsigned fragments);

/* For a whole message that the link is holding. */
void outflow_lend_message(struct message_op *send);

/* Call in the lane's turn, which comes only after the link has let go. */
void outflow_take_back_loan(struct channel *channel);

void outflow_end(struct channel *channel);
void outflow_finish(struct message_op *send, int status, const char *cause);

/* For a send whose payload has left. */
void outflow_succeed(struct message_op *send);

#endif
