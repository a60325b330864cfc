/* RPC: the calling side, and the acks that both sides know. dispatcher.h is the handlers' side.
 *
 * A request is a message on LANE_REQUESTS whose tag has a serial number above the handler's id. The call, which the
 * user waits for, is a receive of that tag on LANE_REPLIES. Either the reply matches it, or an RPC_ACK finishes it:
 * with an error, or with success for a one-way call. A reply that matches no call is late, and is dropped. A
 * caller that gives up says so with RPC_CANCEL.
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

/* Both operations are reserved and have their flags and layouts. `request->tag` is the handler's id. */
void calls_start(struct channel *requests, struct channel *replies, struct message_op *call, struct message_op *send,
                 bool is_one_way, const struct operation_request *request);

/* `reply` is reserved and has its layout. `tag` is the request's. */
void calls_reply(struct channel *replies, struct message_op *reply, uint64_t tag, struct operation_request *request);

/* A receive's `amend_result`. If it is for a call's claim, puts the call in the result, or forgets a call that can no
 * longer be answered. */
void calls_show_claimed(const struct message_op *receive, ucomm_result *result);

static inline uint64_t calls_serial_of(uint64_t tag)
{
    return (tag & CALL_TAG_BITS) >> CALL_SERIAL_SHIFT;
}

/* The second is for a handler's own failure. */
void calls_send_ack(struct channel *requests, uint64_t tag, int status, const char *reason);
void calls_send_failure(struct channel *requests, uint64_t tag, int32_t code, const char *reason);

/* Returns false if the frame breaks the protocol. */
bool calls_take_ack(struct channel *requests, const struct wire_frame *frame);

/* Call once a receive has any message for good, since one that gives up hands its claim back. */
static inline void calls_confirm_claim(struct unexpected_message *message)
{
    if (message->owes_ack) {
        message->owes_ack = false;
        calls_send_ack(message->channel, message->entry.tag, UCOMM_OK, "");
    }
}

#endif
