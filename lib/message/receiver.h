/* A receive, a probe or a call until it has matched. */
#ifndef UCOMM_MESSAGE_RECEIVER_H
#define UCOMM_MESSAGE_RECEIVER_H

#include "message/unexpected.h"

extern const struct message_kind receive_kind;
extern const struct message_kind probe_kind;

void receive_queue_init(struct receive_queue *queue);

/* `receive` is started, and has its flags, layout and capacity, and either a claim or the tag and mask in its entry. */
void receiver_start(struct channel *channel, struct message_op *receive);
void receiver_start_on_any(struct inbox *inbox, struct message_op *receive);

/* A whole plain receive into host memory, if there is no message to look at and nothing to wait behind. Otherwise it
 * does nothing, and returns false. */
bool receiver_post_plain(struct channel *channel, struct operation_owner *owner, void *buffer, size_t capacity,
                         uint64_t ignore, const struct operation_request *request);

/* For the tables of the kinds of receive. */
int receiver_abort(struct operation *operation, int status);
bool receiver_match(struct message_op *receive, struct unexpected_message *message);

/* What a receive's stream mark calls. */
void receiver_stream_reached(void *receive, const struct failure *failure);

/* Posts a receive from any endpoint again, in its old place. It has given up its message, and its transfer is idle. */
void receiver_start_again(struct message_op *receive, const struct wildcard_state *wildcard);

/* Takes a posted receive out of its queue, and shows it a message that it matches. Returns whether it took that. */
bool receiver_show(struct message_op *receive, struct unexpected_message *message);

/* Finishes a receive that has not matched. */
void receiver_end(struct message_op *receive, int status, const char *cause);

/* Copies an EAGER frame straight into a posted receive that has no extras. Returns false, having done nothing, if it
 * cannot. The second is quicker, and takes only a short frame for one of the channel's first two receives. */
bool receiver_take_at_once(struct channel *channel, const struct wire_frame *frame);
bool receiver_take_short(struct channel *channel, const struct wire_frame *frame);

/* Shows a queued message to the posted receives that match it. Returns whether one took it. */
bool receiver_find_taker(struct unexpected_message *message);

void receiver_end_posted(struct receive_queue *queue, int status, const char *cause);

/* For a close. Passes over the kinds that outlast it. */
void receiver_cancel_all(struct receive_queue *queue, const char *cause);

#endif
