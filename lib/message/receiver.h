/* A receive until it has matched, and the messages that wait for one. */
#ifndef UCOMM_MESSAGE_RECEIVER_H
#define UCOMM_MESSAGE_RECEIVER_H

#include "message/channel.h"

/* `receive` is reserved, and has its buffer, its place, `discards`, and the tag and mask in its entry. */
void receiver_start(struct channel *channel, struct transfer *receive, size_t capacity,
                    const struct operation_request *request);

/* These return false if the frame breaks the protocol. */
bool receiver_take_message(struct channel *channel, const struct frame *frame);
bool receiver_take_offer(struct channel *channel, const struct frame *frame);
void receiver_take_withdrawal(struct channel *channel, uint64_t id);

void receiver_end_unmatched(struct channel *channel, int status, const char *cause);
void receiver_drop_offers(struct channel *channel);
void receiver_drop_messages(struct channel *channel);

#endif
