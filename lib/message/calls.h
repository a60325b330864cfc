/* The calling side of handlers, and the verdicts that both sides know.
 *
 * A request is a message on LANE_REQUESTS whose tag has a serial number above the handler's id. What the user waits for
 * is a receive of that tag on LANE_REPLIES, which the reply matches or a VERDICT ends. A reply that matches none is
 * late, and is dropped.
 */
#ifndef UCOMM_MESSAGE_CALLS_H
#define UCOMM_MESSAGE_CALLS_H

#include "message/unexpected.h"

/* Part of the wire format. */
#define CALL_ID_BITS UINT64_C(0xffff)
#define CALL_WANTS_NO_REPLY (UINT64_C(1) << 16)
#define CALL_SERIAL_SHIFT 17
#define CALL_TAG_BITS (UINT64_MAX >> 1)

/* Makes the session's LANE_REPLIES, unless there is no memory. */
void calls_open_lane(struct session *session);

/* Both transfers are reserved and have their flags and layouts. `request->tag` is the handler's id. */
void calls_start(struct channel *requests, struct channel *replies, struct message_op *call, struct message_op *send,
                 const struct operation_request *request);

/* `reply` is reserved and has its layout. `tag` is the request's. */
void calls_reply(struct channel *replies, struct message_op *reply, uint64_t tag, struct operation_request *request);

/* For message_op_finish: ends the call of a reply that has failed, unless its caller learns of that anyway. */
void calls_excuse_reply(const struct message_op *reply, int status, const char *cause);

/* For the receive of a call's claim: puts the call in the result, or forgets it if its caller is past answering. */
void calls_show_claimed(const struct message_op *receive, ucomm_result *result);

/* For message_op_finish, when either partner ends. Returns false if that must wait for the other. */
bool calls_part(struct message_op *op, int status, const char *cause);

void calls_send_ack(struct channel *requests, uint64_t tag, int status, const char *reason);
void calls_take_ack(struct channel *requests, const struct wire_frame *frame);

/* For any message, as a receive uses it up. */
static inline void calls_confirm_claim(struct unexpected_message *message)
{
    if (message->owes_ack) {
        calls_send_ack(message->channel, message->entry.tag, UCOMM_OK, "");
    }
}

/* Drops any message, and tells its sender if that can be done. */
void calls_refuse(struct unexpected_message *message, int status, const char *reason);

#endif
