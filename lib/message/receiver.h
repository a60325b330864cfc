/* A receive, a probe or a call until it has matched. */
#ifndef UCOMM_MESSAGE_RECEIVER_H
#define UCOMM_MESSAGE_RECEIVER_H

#include "message/unexpected.h"

extern const struct operation_kind receive_kind;
extern const struct operation_kind probe_kind;

void receive_queue_init(struct receive_queue *queue);

/* `receive` is started, and has its flags, layout and capacity, and either a claim or the tag and mask in its entry. */
void receiver_start(struct channel *channel, struct message_op *receive);
void receiver_start_on_any(struct inbox *inbox, struct message_op *receive);

/* What both come to, for a receive that has its channel, if any, and can overtake no batch. */
void receiver_start_now(struct receive_queue *queue, struct message_op *receive);

/* The abort of all their kinds, and what their stream marks call. */
int receiver_abort(struct operation *operation, int status);
void receiver_stream_reached(void *receive, const struct failure *failure);

/* Ends one that has not matched. */
void receiver_end(struct message_op *receive, int status, const char *cause);

/* Copies a MESSAGE straight into a plain receive. Returns false, having done nothing, if it cannot. */
bool receiver_take_at_once(struct channel *channel, const struct wire_frame *frame);

/* Shows a queued message to the posted receives that match it. Returns whether one took it. */
bool receiver_find_taker(struct unexpected_message *message);

/* Passes over those that have any of the `spared` flags. */
void receiver_end_posted(struct receive_queue *queue, uint32_t spared, int status, const char *cause);

/* Ends all but those that stand for a send. */
void receiver_cancel_all(struct receive_queue *queue, const char *cause);

#endif
