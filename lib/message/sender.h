/* A send, from the user's call until the peer has answered its offer. */
#ifndef UCOMM_MESSAGE_SENDER_H
#define UCOMM_MESSAGE_SENDER_H

#include "message/channel.h"

/* `send` is reserved, and has its flags and layout. `call` is the pending call whose request it is, or NULL. */
void sender_start(struct channel *channel, struct message_op *send, struct message_op *call,
                  const struct operation_request *request);

/* What a send's stream mark calls. */
void sender_stream_reached(void *send, const struct failure *failure);

void sender_write(struct channel *channel);

/* These return false if the frame breaks the protocol. */
bool sender_take_answer(struct channel *channel, const struct wire_frame *frame, uint64_t granted);
bool sender_take_grant(struct channel *channel, uint64_t id, uint64_t granted);

/* For sends that have not been accepted. */
void sender_end(struct message_op *send, int status, const char *cause);
void sender_end_unaccepted(struct channel *channel, int status, const char *cause);

/* For LANE_PEER_CLOSING. */
void sender_peer_closing(struct channel *channel);

#endif
