#include "message/calls.h"

#include "message/dispatcher.h"
#include "message/explain.h"
#include "message/receiver.h"
#include "message/sender.h"

#include <stdio.h>

/* In a VERDICT's word: the goodbye counts it as a message, so that a close cannot overtake it. */
#define ACK_IS_COUNTED (~CALL_TAG_BITS)

struct replies {
    struct channel channel;
    uint64_t last_serial;
};

static void drop_late_reply(struct unexpected_message *message)
{
    unexpected_drop(message, NULL);
}

static void free_lane(struct lane *lane)
{
    channel_clear(lane);
    free(CONTAINER_OF(lane, struct replies, channel.lane));
}

void calls_open_lane(struct session *session)
{
    static const struct lane_kind kind = {.take_frame = channel_take_frame,
                                          .write = channel_write,
                                          .claim_part = channel_claim_part,
                                          .on_event = channel_on_event,
                                          .is_lending = channel_is_lending,
                                          .free = free_lane};
    struct replies *replies = calloc(1, sizeof *replies);
    if (replies == NULL) {
        return;
    }
    channel_init(&replies->channel, &kind, session, LANE_REPLIES);
    replies->channel.receiver.shown_tag_bits = CALL_ID_BITS;
    replies->channel.receiver.unmatched = drop_late_reply;
}

void calls_start(struct channel *requests, struct channel *replies, struct message_op *call, struct message_op *send,
                 const struct operation_request *request)
{
    static const struct operation_kind call_kind = {
        .name = "call to", .abort = receiver_abort, .explain = explain_receive};
    static const struct operation_kind one_way_kind = {
        .name = "send to a handler of", .abort = receiver_abort, .explain = explain_receive};

    struct session *session = channel_session(requests);
    bool is_one_way = (call->flags & MESSAGE_AWAITS_ACK) != 0;
    uint64_t serial = ++CONTAINER_OF(replies, struct replies, channel)->last_serial;
    uint64_t tag =
        (serial << CALL_SERIAL_SHIFT & CALL_TAG_BITS) | (is_one_way ? CALL_WANTS_NO_REPLY : 0) | request->tag;
    call->entry.tag = tag;
    call->entry.ignore = 0;
    if (is_one_way) {
        session_begin_send(session);
    }
    operation_start(&call->operation, is_one_way ? &one_way_kind : &call_kind, session->owner, request);
    receiver_start(replies, call);
    if (call->operation.kind == NULL) {
        message_op_discard(session->owner->pool, send); /* the session has ended */
        return;
    }
    sender_start(requests, send, call,
                 &(struct operation_request){.timeout_ms = request->timeout_ms, .tag = tag, .length = request->length});
}

void calls_reply(struct channel *replies, struct message_op *reply, uint64_t tag, struct operation_request *request)
{
    request->tag = tag;
    reply->flags |= MESSAGE_IS_REPLY;
    sender_start(replies, reply, NULL, request);
    /* Whether or not it has ended, its callback is still to come. */
    reply->operation.tag = tag & CALL_ID_BITS;
    reply->extras.hidden_tag_bits = tag & ~CALL_ID_BITS;
}

void calls_excuse_reply(const struct message_op *reply, int status, const char *cause)
{
    struct session *session = channel_session(reply->channel);
    if (reply->stage != MESSAGE_WAITING || status == UCOMM_E_CLOSED || session_is_failing(session)) {
        return;
    }
    char reason[CAUSE_MAX];
    snprintf(reason, sizeof reason, "its reply failed: %s", cause);
    calls_send_ack(channel_of(session->lanes[LANE_REQUESTS]), reply->operation.tag | reply->extras.hidden_tag_bits,
                   status == UCOMM_E_NO_RESOURCE ? status : UCOMM_E_CANCELED, reason);
}

void calls_show_claimed(const struct message_op *receive, ucomm_result *result)
{
    if (result->status == UCOMM_OK || result->status == UCOMM_E_TOO_SMALL || result->claim != NULL) {
        result->call = receive->extras.call;
    } else {
        dispatcher_forget_call(receive->channel, receive->extras.call);
    }
}

static void request_ended(struct message_op *call, int status, const char *cause)
{
    struct operation *operation = &call->operation;
    if (call->stage == MESSAGE_SETTLED && (status != UCOMM_E_TIMEOUT || operation->status == UCOMM_OK)) {
        message_op_finish(call, operation->status, operation->cause);
    } else if (call->stage == MESSAGE_SETTLED) {
        message_op_finish(call, status, message_op_explain(call, "%s", cause));
    } else if (call->stage == MESSAGE_WAITING && status != UCOMM_OK) {
        receiver_end(call, status, message_op_explain(call, "%s", cause));
    } else if (call->stage == MESSAGE_WAITING && (call->flags & MESSAGE_ENDS_WITH_REQUEST) != 0) {
        receiver_end(call, UCOMM_OK, NULL);
    }
}

bool calls_part(struct message_op *op, int status, const char *cause)
{
    struct message_op *partner = op->extras.partner;
    bool is_request = op->channel->lane.number == LANE_REQUESTS;
    if (!is_request && partner->stage > MESSAGE_AWAITING_CTS) {
        op->operation.status = status;
        op->operation.cause = cause;
        message_op_enter(op, MESSAGE_SETTLED, NULL);
        return false;
    }
    op->extras.partner = NULL;
    partner->extras.partner = NULL;
    if (is_request) {
        request_ended(partner, status, cause);
    } else {
        sender_end(partner, UCOMM_E_CANCELED, "its call has ended");
    }
    return true;
}

void calls_send_ack(struct channel *requests, uint64_t tag, int status, const char *reason)
{
    struct session *session = channel_session(requests);
    bool is_counted = !session_has_sent_fin(session) && !session_is_failing(session);
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    uint64_t word = (tag & CALL_TAG_BITS) | (is_counted ? ACK_IS_COUNTED : 0);
    if (is_counted) {
        session_count_departure(session);
    }
    lane_queue_control(&requests->lane, wire_status_encode(WIRE_RPC_ACK, word, status, reason, bytes));
}

/* A claim's verdict comes before its acceptance, and ending the call then would withdraw the request. */
static void take_consent(struct message_op *call)
{
    const struct message_op *request = call->extras.partner;
    if (request != NULL && request->stage == MESSAGE_AWAITING_CTS) {
        call->flags |= MESSAGE_ENDS_WITH_REQUEST;
    } else {
        receiver_end(call, UCOMM_OK, NULL);
    }
}

void calls_take_ack(struct channel *requests, const struct wire_frame *frame)
{
    static const int others[] = {UCOMM_E_NOT_FOUND, UCOMM_E_NO_RESOURCE, UCOMM_E_UNSUPPORTED,
                                 UCOMM_E_CLOSED,    UCOMM_E_CANCELED,    0};

    struct session *session = channel_session(requests);
    if ((frame->word & ACK_IS_COUNTED) != 0) {
        session_count_arrival(session);
    }
    struct lane *replies = session->lanes[LANE_REPLIES];
    struct match_entry *entry =
        replies != NULL ? match_find(&channel_of(replies)->receiver.receives.posted, frame->word & CALL_TAG_BITS, 0)
                        : NULL;
    if (entry == NULL) {
        return;
    }
    struct message_op *call = CONTAINER_OF(entry, struct message_op, entry);
    struct failure failure;
    bool is_one_way = (call->flags & MESSAGE_AWAITS_ACK) != 0;
    if (is_one_way && frame->length >= 4 && load_le(frame->payload, 4) == 0) {
        take_consent(call);
    } else {
        wire_status_decode(frame, UCOMM_E_REFUSED, others,
                           is_one_way ? "the peer did not take the message" : "the peer failed the call", &failure);
        receiver_end(call, failure.status, message_op_explain(call, "%s", failure.cause));
    }
}

void calls_refuse(struct unexpected_message *message, int status, const char *reason)
{
    bool is_request = message->channel->lane.number == LANE_REQUESTS;
    ucomm_call_id call = message->envelope != NULL ? message->envelope->call : 0;
    if (is_request && (call == 0 || dispatcher_forget_call(message->channel, call))) {
        calls_send_ack(message->channel, message->entry.tag, status, reason);
    }
    unexpected_drop(message, is_request ? NULL : reason);
}
