#include "message/calls.h"

#include "message/dispatcher.h"
#include "message/explain.h"
#include "message/receiver.h"
#include "message/sender.h"

#include <stdio.h>

/* In an RPC_ACK's word: the FIN counts the frame as a message, so that a close cannot overtake it. */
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
    static const struct channel_kind kind = {.lane = {.take_frame = channel_take_frame,
                                                      .write = channel_write,
                                                      .find_part = channel_find_part,
                                                      .on_event = channel_on_event,
                                                      .is_lending = channel_is_lending,
                                                      .free = free_lane},
                                             .hidden_tag_bits = ~CALL_ID_BITS,
                                             .unmatched = drop_late_reply};
    struct replies *replies = calloc(1, sizeof *replies);
    if (replies != NULL) {
        channel_init(&replies->channel, &kind, session, LANE_REPLIES);
    }
}

/* Returns the partner, if there was one. */
static struct message_op *part(struct message_op *op)
{
    struct message_op *partner = op->extras.rpc.partner;
    if (partner != NULL) {
        op->extras.rpc.partner = NULL;
        partner->extras.rpc.partner = NULL;
    }
    return partner;
}

/* A request's outcome is its call's to report. */
static bool request_finishing(struct message_op *request, int status, const char *cause)
{
    struct message_op *call = part(request);
    if (call == NULL) {
        return true;
    }
    const struct operation *settled = &call->operation;
    if (call->stage == MESSAGE_SETTLED && (status != UCOMM_E_TIMEOUT || settled->status == UCOMM_OK)) {
        message_op_finish(call, settled->status, settled->cause);
    } else if (call->stage == MESSAGE_SETTLED) {
        message_op_finish(call, status, message_op_explain(call, "%s", cause));
    } else if (call->stage == MESSAGE_WAITING && status != UCOMM_OK) {
        receiver_end(call, status, message_op_explain(call, "%s", cause));
    } else if (call->stage == MESSAGE_WAITING && call->extras.is_acked) {
        receiver_end(call, UCOMM_OK, NULL);
    }
    return true;
}

static struct message_op *moving_request(const struct message_op *call)
{
    struct message_op *request = message_op_is_extended(call) ? call->extras.rpc.partner : NULL;
    return request != NULL && request->stage == MESSAGE_TRANSFERRING ? request : NULL;
}

/* The call's callback frees the request's buffers too, so it must not come while they are in use. */
static bool call_finishing(struct message_op *call, int status, const char *cause)
{
    if (moving_request(call) != NULL) {
        call->operation.status = status;
        call->operation.cause = cause;
        message_op_enter(call, MESSAGE_SETTLED, NULL);
        return false;
    }
    struct message_op *request = part(call);
    if (request != NULL) {
        sender_end(request, UCOMM_E_CANCELED, "its call has ended");
    }
    return true;
}

/* To the user a one-way call is a send, and so it holds up the FIN like one. */
static bool one_way_finishing(struct message_op *call, int status, const char *cause)
{
    if (!call_finishing(call, status, cause)) {
        return false;
    }
    session_end_send(channel_session(call->channel));
    return sender_keep_unreported(call, status, cause);
}

static int abort_call(struct operation *operation, int status)
{
    struct message_op *request = moving_request(message_op_of(operation));
    return request != NULL ? message_op_abort_under_way(request, status) : receiver_abort(operation, status);
}

static const char no_answer[] = "timed out waiting for the peer's handler";

static const struct message_kind call_kind = {
    .operation = {.name = "call to", .abort = abort_call, .explain = explain_call},
    .match = receiver_match,
    .unmatched_timeout = no_answer,
    .finishing = call_finishing};

static const struct message_kind one_way_kind = {
    .operation = {.name = "send to a handler of", .abort = abort_call, .explain = explain_call},
    .match = receiver_match,
    .unmatched_timeout = no_answer,
    .outlasts_close = true,
    .finishing = one_way_finishing};

static const struct message_kind request_kind = {
    .operation = {.name = "send to", .abort = sender_abort, .is_hidden = true},
    .try_send = sender_try_message,
    .finishing = request_finishing};

void calls_start(struct channel *requests, struct channel *replies, struct message_op *call, struct message_op *send,
                 bool is_one_way, const struct operation_request *request)
{
    struct session *session = channel_session(requests);
    uint64_t serial = ++CONTAINER_OF(replies, struct replies, channel)->last_serial;
    uint64_t tag =
        (serial << CALL_SERIAL_SHIFT & CALL_TAG_BITS) | (is_one_way ? CALL_WANTS_NO_REPLY : 0) | request->tag;
    call->entry.tag = tag;
    call->entry.ignore = 0;
    if (is_one_way) {
        session_begin_send(session);
    }
    operation_start(&call->operation, is_one_way ? &one_way_kind.operation : &call_kind.operation, session->owner,
                    request);
    receiver_start(replies, call);
    if (call->operation.kind == NULL) {
        message_op_discard(session->owner->pool, send); /* the session has ended */
        return;
    }
    sender_start(requests, send, &request_kind, call,
                 &(struct operation_request){.timeout_ms = request->timeout_ms, .tag = tag, .length = request->length});
}

/* A caller that has closed is owed no reply. Any other must hear of a reply that fails before any of it has gone. */
static bool reply_finishing(struct message_op *reply, int status, const char *cause)
{
    struct session *session = channel_session(reply->channel);
    if (status == UCOMM_OK || status == UCOMM_E_CLOSED) {
        return true;
    }
    if (reply->stage == MESSAGE_WAITING && !session_is_failing(session)) {
        char reason[CAUSE_MAX];
        snprintf(reason, sizeof reason, "its reply failed: %s", cause);
        calls_send_ack(channel_of(session->lanes[LANE_REQUESTS]), reply->wire_tag,
                       status == UCOMM_E_NO_RESOURCE ? status : UCOMM_E_CANCELED, reason);
    }
    return sender_keep_unreported(reply, status, cause);
}

void calls_reply(struct channel *replies, struct message_op *reply, uint64_t tag, struct operation_request *request)
{
    static const struct message_kind kind = {
        .operation = {.name = "reply to", .abort = sender_abort, .explain = explain_reply},
        .try_send = sender_try_message,
        .finishing = reply_finishing};
    request->tag = tag;
    sender_start(replies, reply, &kind, NULL, request);
    reply->operation.tag = tag & CALL_ID_BITS; /* whether or not it has finished, its callback is still to come */
}

void calls_show_claimed(const struct message_op *receive, ucomm_result *result)
{
    ucomm_call_id call = receive->extras.rpc.call;
    if (result->status == UCOMM_OK || result->status == UCOMM_E_TOO_SMALL || result->claim != NULL) {
        result->call = call;
    } else if (call != 0) {
        dispatcher_forget_call(receive->channel, call);
    }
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

/* The ack of a claim comes before its CTS, and finishing the call then would withdraw the request. */
static void take_success(struct message_op *call)
{
    const struct message_op *request = call->extras.rpc.partner;
    if (request != NULL && request->stage == MESSAGE_AWAITING_CTS) {
        call->extras.is_acked = true;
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
    bool is_one_way = message_op_kind(call) == &one_way_kind;
    if (is_one_way && frame->length >= 4 && load_le(frame->payload, 4) == 0) {
        take_success(call);
    } else {
        wire_status_decode(frame, UCOMM_E_REFUSED, others,
                           is_one_way ? "the peer did not take the message" : "the peer failed the call", &failure);
        receiver_end(call, failure.status, message_op_explain(call, "%s", failure.cause));
    }
}
