/* A send, from the user's call until the peer has answered its offer. */
#ifndef UCOMM_MESSAGE_SENDER_H
#define UCOMM_MESSAGE_SENDER_H

#include "message/channel.h"

/* `send` is reserved, and has its buffer and place. */
void sender_start(struct channel *channel, struct transfer *send, const struct operation_request *request);

void sender_write(struct channel *channel);

/* These return false if the frame breaks the protocol. */
bool sender_take_answer(struct channel *channel, enum frame_type type, uint64_t id, uint64_t granted);
bool sender_take_grant(struct channel *channel, uint64_t id, uint64_t granted);

void sender_end_unaccepted(struct channel *channel, int status, const char *cause);

/* For the connection's event of the same name. */
void sender_peer_closing(struct channel *channel);

#endif
