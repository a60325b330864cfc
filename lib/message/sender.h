/* A send, from the user's call until it has gone or been announced, and its end at any stage. */
#ifndef UCOMM_MESSAGE_SENDER_H
#define UCOMM_MESSAGE_SENDER_H

#include "message/channel.h"

extern const struct message_kind send_kind;

/* `send` is reserved, and has its flags and layout. `call` is the pending call whose request it is, or NULL. */
void sender_start(struct channel *channel, struct message_op *send, const struct message_kind *kind,
                  struct message_op *call, const struct operation_request *request);

/* A whole plain send of host memory, if its link takes it by link_send_short. Otherwise it does nothing, and returns
 * false. The caller has the channel's session and owner at hand, which saves loading them. */
bool sender_send_short(struct channel *channel, struct session *session, struct operation_owner *owner,
                       const void *buffer, const struct operation_request *request);

/* For the tables of the kinds of send. sender_keep_unreported is a `finishing`. It records the failure of a send that
 * has no callback, for the close to report.
 */
int sender_abort(struct operation *operation, int status);
bool sender_try_message(struct message_op *send);
bool sender_keep_unreported(struct message_op *send, int status, const char *cause);

/* What a send's stream mark calls. */
void sender_stream_reached(void *send, const struct failure *failure);

/* Pushes what the credit allows, and then tries the sends that wait, in order. */
void sender_write(struct channel *channel);

/* Has a send that was announced wait for its answer. */
void sender_await_answer(struct message_op *send);

/* Finishes a send, as soon as its transfer has stopped. Only the second tells the peer. */
void sender_settle(struct message_op *send, int status, const char *cause);
void sender_end(struct message_op *send, int status, const char *cause);

/* For LANE_ENDED, once the transfers have been ended. */
void sender_end_all(struct channel *channel, int status, const char *cause);

/* For LANE_PEER_CLOSING. */
void sender_peer_closing(struct channel *channel);

/* The longest payload that can go eagerly. The session is open. */
size_t sender_eager_limit(const struct channel *channel);

#endif
