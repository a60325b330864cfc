#include "message/calls.h"

#include "message/dispatcher.h"
#include "message/receiver.h"
#include "message/sender.h"
#include "message/waiting.h"

#include <stdio.h>

/* In a VERDICT's word: the goodbye counts it as a message, so that a close cannot overtake it. */
#define VERDICT_IS_COUNTED (~CALL_TAG_BITS)

struct replies {
    struct channel channel;
    uint64_t last_serial;
};

static void drop_late_reply(struct arrival *arrival)
{
    arrival_drop(arrival, NULL);
}

static void free_lane(struct lane *lane)
{
    channel_clear(lane);
    free(CONTAINER_OF(lane, struct replies, channel.lane));
}

void calls_open_lane(struct session *session)
{
    static const struct lane_kind kind = {channel_take_frame, channel_write,      channel_claim_move,
                                          channel_hear,       channel_is_lending, free_lane};
    struct replies *replies = calloc(1, sizeof *replies);
    if (replies == NULL) {
        return;
    }
    channel_init(&replies->channel, &kind, session, LANE_REPLIES);
    replies->channel.receiver.shown_tag_bits = CALL_ID_BITS;
    replies->channel.receiver.unmatched = drop_late_reply;
}

void calls_start(struct channel *requests, struct channel *replies, struct transfer *call, struct transfer *send,
                 const struct operation_request *request)
{
    static const struct operation_kind call_kind = {
        .name = "call to", .abort = receiver_abort, .explain = waiting_of_receive};
    static const struct operation_kind one_way_kind = {
        .name = "send to a handler of", .abort = receiver_abort, .explain = waiting_of_receive};

    struct session *session = channel_session(requests);
    bool is_one_way = (call->flags & TRANSFER_AWAITS_VERDICT) != 0;
    uint64_t serial = ++CONTAINER_OF(replies, struct replies, channel)->last_serial;
    uint64_t tag =
        (serial << CALL_SERIAL_SHIFT & CALL_TAG_BITS) | (is_one_way ? CALL_WANTS_NO_REPLY : 0) | request->tag;
    call->entry.tag = tag;
    call->entry.ignore = 0;
    session->farewell.sends_pending += is_one_way;
    operation_start(&call->operation, is_one_way ? &one_way_kind : &call_kind, session->owner, request);
    receiver_start(replies, call);
    if (call->operation.kind == NULL) {
        transfer_discard(session->owner->pool, send); /* the session has ended */
        return;
    }
    sender_start(requests, send, call,
                 &(struct operation_request){.timeout_ms = request->timeout_ms, .tag = tag, .length = request->length});
}

void calls_reply(struct channel *replies, struct transfer *reply, uint64_t tag, struct operation_request *request)
{
    request->tag = tag;
    reply->flags |= TRANSFER_IS_REPLY;
    sender_start(replies, reply, NULL, request);
    /* Whether or not it has ended, its callback is still to come. */
    reply->operation.tag = tag & CALL_ID_BITS;
    reply->extras.hidden_tag_bits = tag & ~CALL_ID_BITS;
}

void calls_excuse_reply(const struct transfer *reply, int status, const char *cause)
{
    struct session *session = channel_session(reply->channel);
    if (reply->stage != TRANSFER_WAITING || status == UCOMM_E_CLOSED || session_is_doomed(session)) {
        return;
    }
    char reason[CAUSE_MAX];
    snprintf(reason, sizeof reason, "its reply failed: %s", cause);
    calls_give_verdict(channel_of(session->lanes[LANE_REQUESTS]), reply->operation.tag | reply->extras.hidden_tag_bits,
                       status == UCOMM_E_NO_RESOURCE ? status : UCOMM_E_CANCELED, reason);
}

void calls_show_claimed(const struct transfer *receive, ucomm_result *result)
{
    if (result->status == UCOMM_OK || result->status == UCOMM_E_TOO_SMALL || result->claim != NULL) {
        result->call = receive->extras.call;
    } else {
        dispatcher_forget_call(receive->channel, receive->extras.call);
    }
}

static void request_ended(struct transfer *call, int status, const char *cause)
{
    struct operation *operation = &call->operation;
    if (call->stage == TRANSFER_SETTLED && (status != UCOMM_E_TIMEOUT || operation->status == UCOMM_OK)) {
        transfer_finish(call, operation->status, operation->cause);
    } else if (call->stage == TRANSFER_SETTLED) {
        transfer_finish(call, status, transfer_explain(call, "%s", cause));
    } else if (call->stage == TRANSFER_WAITING && status != UCOMM_OK) {
        receiver_end(call, status, transfer_explain(call, "%s", cause));
    } else if (call->stage == TRANSFER_WAITING && (call->flags & TRANSFER_ENDS_WITH_REQUEST) != 0) {
        receiver_end(call, UCOMM_OK, NULL);
    }
}

bool calls_part(struct transfer *transfer, int status, const char *cause)
{
    struct transfer *partner = transfer->extras.partner;
    bool is_request = transfer->channel->lane.number == LANE_REQUESTS;
    if (!is_request && partner->stage > TRANSFER_OFFERED) {
        transfer->operation.status = status;
        transfer->operation.cause = cause;
        transfer_enter(transfer, TRANSFER_SETTLED, NULL);
        return false;
    }
    transfer->extras.partner = NULL;
    partner->extras.partner = NULL;
    if (is_request) {
        request_ended(partner, status, cause);
    } else {
        sender_end(partner, UCOMM_E_CANCELED, "its call has ended");
    }
    return true;
}

void calls_give_verdict(struct channel *requests, uint64_t tag, int status, const char *reason)
{
    struct session *session = channel_session(requests);
    bool is_counted = !session->farewell.said_goodbye && !session_is_doomed(session);
    uint8_t bytes[VERDICT_SIZE_MAX];
    uint64_t word = (tag & CALL_TAG_BITS) | (is_counted ? VERDICT_IS_COUNTED : 0);
    session->farewell.sent += is_counted;
    lane_note(&requests->lane, verdict_encode(FRAME_VERDICT, word, status, reason, bytes));
}

/* A claim's verdict comes before its acceptance, and ending the call then would withdraw the request. */
static void take_consent(struct transfer *call)
{
    const struct transfer *request = call->extras.partner;
    if (request != NULL && request->stage == TRANSFER_OFFERED) {
        call->flags |= TRANSFER_ENDS_WITH_REQUEST;
    } else {
        receiver_end(call, UCOMM_OK, NULL);
    }
}

void calls_take_verdict(struct channel *requests, const struct frame *frame)
{
    static const int others[] = {UCOMM_E_NOT_FOUND, UCOMM_E_NO_RESOURCE, UCOMM_E_UNSUPPORTED,
                                 UCOMM_E_CLOSED,    UCOMM_E_CANCELED,    0};

    struct session *session = channel_session(requests);
    if ((frame->word & VERDICT_IS_COUNTED) != 0) {
        session_count_arrival(session);
    }
    struct lane *replies = session->lanes[LANE_REPLIES];
    struct match_entry *entry =
        replies != NULL ? match_find(&channel_of(replies)->receiver.receives.posted, frame->word & CALL_TAG_BITS, 0)
                        : NULL;
    if (entry == NULL) {
        return;
    }
    struct transfer *call = CONTAINER_OF(entry, struct transfer, entry);
    struct failure failure;
    bool is_one_way = (call->flags & TRANSFER_AWAITS_VERDICT) != 0;
    if (is_one_way && frame->length >= 4 && load_le(frame->payload, 4) == 0) {
        take_consent(call);
    } else {
        verdict_decode(frame, UCOMM_E_REFUSED, others,
                       is_one_way ? "the peer did not take the message" : "the peer failed the call", &failure);
        receiver_end(call, failure.status, transfer_explain(call, "%s", failure.cause));
    }
}

void calls_refuse(struct arrival *arrival, int status, const char *reason)
{
    bool is_request = arrival->channel->lane.number == LANE_REQUESTS;
    ucomm_call_id call = arrival->envelope != NULL ? arrival->envelope->call : 0;
    if (is_request && (call == 0 || dispatcher_forget_call(arrival->channel, call))) {
        calls_give_verdict(arrival->channel, arrival->entry.tag, status, reason);
    }
    arrival_drop(arrival, is_request ? NULL : reason);
}
