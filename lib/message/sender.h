/* A send, from the user's call until it finishes: the choice of eager or rendezvous, and the answer to its RTS. */
#ifndef UCOMM_MESSAGE_SENDER_H
#define UCOMM_MESSAGE_SENDER_H

#include "message/channel.h"

extern const struct message_kind send_kind;

/* `send` is reserved, and has its flags and layout. `call` is the pending call whose request it is, or NULL. */
void sender_start(struct channel *channel, struct message_op *send, const struct message_kind *kind,
                  struct message_op *call, const struct operation_request *request);

/* For the tables of the kinds of send. sender_keep_unreported is a `finishing`. It records the failure of a send that
 * has no callback, for the close to report.
 */
int sender_abort(struct operation *operation, int status);
bool sender_try_message(struct message_op *send);
bool sender_keep_unreported(struct message_op *send, int status, const char *cause);

/* What a send's stream mark calls. */
void sender_stream_reached(void *send, const struct failure *failure);

/* Tries the sends that wait, in order. */
void sender_write(struct channel *channel);

/* The `done` of a send's transfer. */
void sender_transfer_done(struct transfer *transfer, bool is_complete);

/* These return false if the frame breaks the protocol. */
bool sender_take_answer(struct channel *channel, const struct wire_frame *frame, uint64_t granted);
bool sender_take_grant(struct channel *channel, uint64_t id, uint64_t granted);

/* These finish sends that have had no CTS. */
void sender_end(struct message_op *send, int status, const char *cause);
void sender_end_unaccepted(struct channel *channel, int status, const char *cause);

/* For LANE_PEER_CLOSING. */
void sender_peer_closing(struct channel *channel);

#endif
