#include "message/sender.h"

#include "message/envelope_codec.h"
#include "message/explain.h"
#include "message/outflow.h"
#include "message/zero_copy.h"

#include <inttypes.h>

static const char peer_has_closed[] = "the peer closed the connection";

void sender_end(struct message_op *send, int status, const char *cause)
{
    if (send->stage == MESSAGE_AWAITING_CTS) {
        channel_queue_control(send->channel, WIRE_WITHDRAW, send->send_id, 0);
    }
    envelope_take_back(send);
    lane_want_write(&send->channel->lane); /* those behind it may have been waiting for it alone */
    outflow_finish(send, status, cause);
}

static int abort_send(struct operation *operation, int status)
{
    struct message_op *send = message_op_of(operation);
    if (send->stage > MESSAGE_AWAITING_CTS) {
        return message_op_abort_under_way(send, status);
    }
    const char *lateness =
        send->extras.mark != NULL ? "timed out waiting for its CUDA stream" : "timed out before the peer accepted it";
    sender_end(send, status, status == UCOMM_E_TIMEOUT ? lateness : "canceled");
    return UCOMM_OK;
}

static const struct operation_kind send_kind = {.name = "send to", .abort = abort_send, .explain = explain_send};
static const struct operation_kind request_kind = {.name = "send to", .abort = abort_send, .is_hidden = true};
static const struct operation_kind write_kind = {.name = "write to", .abort = abort_send, .explain = explain_send};
static const struct operation_kind reply_kind = {.name = "reply to", .abort = abort_send, .explain = explain_send};

static const struct operation_kind *kind_of_send(const struct channel *channel, const struct message_op *call)
{
    if (call != NULL) {
        return &request_kind;
    }
    return channel->lane.number == LANE_BYTES     ? &write_kind
           : channel->lane.number == LANE_REPLIES ? &reply_kind
                                                  : &send_kind;
}

void sender_stream_reached(void *send, const struct failure *failure)
{
    struct message_op *self = send;
    self->extras.mark = NULL;
    if (failure != NULL) {
        sender_end(self, failure->status, message_op_explain(self, "%s", failure->cause));
    } else {
        lane_want_write(&self->channel->lane);
    }
}

static bool can_go_eagerly(const struct channel *channel, const struct message_op *send, size_t size_on_wire)
{
    return size_on_wire <= channel->sender.eager_limit && send->layout.device == NULL &&
           credit_can_spend(&channel->sender.credit, size_on_wire);
}

static enum link_outcome write_eager(struct channel *channel, struct wire_frame frame)
{
    enum link_outcome outcome = lane_send(&channel->lane, frame);
    if (outcome != LINK_FULL) {
        credit_spend(&channel->sender.credit, frame.length);
    }
    return outcome;
}

static uint64_t wire_tag(const struct message_op *send)
{
    return send->operation.tag | send->extras.hidden_tag_bits;
}

/* Each of these returns whether the send has stopped waiting. */
static bool try_eager(struct message_op *send, size_t prefix_size)
{
    struct wire_frame frame = {.type = prefix_size > 0 ? WIRE_EAGER_WITH_HEADER : WIRE_EAGER,
                               .length = (uint32_t)(prefix_size + send->size),
                               .word = wire_tag(send),
                               .payload = send->layout.only.bytes};
    if (prefix_size > 0 || send->layout.count > 1) {
        uint8_t *packed = lane_scratch(&send->channel->lane);
        if (packed == NULL) {
            return false;
        }
        if (prefix_size > 0) {
            store_le(packed, HEADED_PREFIX_SIZE, prefix_size - HEADED_PREFIX_SIZE);
            memcpy(packed + HEADED_PREFIX_SIZE, envelope_header(send->extras.envelope),
                   prefix_size - HEADED_PREFIX_SIZE);
        }
        layout_gather(&send->layout, 0, packed + prefix_size, send->size);
        frame.payload = packed;
    }
    enum link_outcome outcome = write_eager(send->channel, frame);
    if (outcome == LINK_TAKEN) {
        outflow_succeed(send);
    } else if (outcome == LINK_HELD) {
        outflow_lend_message(send);
    }
    return outcome != LINK_FULL;
}

static bool try_rendezvous(struct message_op *send)
{
    struct channel *channel = send->channel;
    const struct layout *layout = &send->layout;
    bool has_envelope = send->extras.envelope != NULL;
    if (channel->sender.unanswered == RTS_UNANSWERED_MAX || (has_envelope && !envelope_write(send))) {
        return false;
    }
    bool may_be_direct =
        layout->count == 1 && zero_copy_path_suits(lane_connection(&channel->lane), &layout->only.place, send->size);
    uint8_t rendezvous[RTS_SIZE];
    store_le(rendezvous + RTS_AT_ID, 8, send->send_id);
    store_le(rendezvous + RTS_AT_LENGTH, 8, send->size);
    rendezvous[RTS_AT_TRAITS] =
        (uint8_t)((may_be_direct ? RTS_MAY_BE_ZERO_COPY : 0) | (layout->device != NULL ? RTS_IS_ON_DEVICE : 0) |
                  (has_envelope ? RTS_HAS_ENVELOPE : 0));
    struct wire_frame frame = {
        .type = WIRE_RTS, .length = sizeof rendezvous, .word = wire_tag(send), .payload = rendezvous};
    if (lane_send(&channel->lane, frame) == LINK_FULL) {
        return false;
    }
    if (has_envelope) {
        envelope_commit(send);
    }
    channel->sender.unanswered++;
    message_op_enter(send, MESSAGE_AWAITING_CTS, &channel->sender.awaiting_cts);
    return true;
}

/* One at a time, so that a write stays free to be canceled for as long as it can. */
static bool try_writing_bytes(struct message_op *send)
{
    struct channel *channel = send->channel;
    const struct tx_credit *credit = &channel->sender.credit;
    if (!list_is_empty(&channel->sender.flowing) || (credit->spent == credit->limit && send->size > 0)) {
        return false;
    }
    if (!link_has_room(channel_session(channel)->link)) {
        lane_want_write(&channel->lane);
        return false;
    }
    outflow_start(send, 0);
    outflow_write(channel, FRAGMENT_BURST);
    return true;
}

/* NULL if the peer takes such a message. */
static const char *excess(struct message_op *send, bool is_framed)
{
    const struct hello *theirs = &lane_connection(&send->channel->lane)->theirs;
    if (send->size > theirs->max_length) {
        return message_op_explain(send, "it has %zu bytes, and the peer's max_length is %" PRIu64, send->size,
                                  theirs->max_length);
    }
    if (is_framed && send->layout.count > theirs->max_frames) {
        return message_op_explain(send, "it has %u frames, and the peer's max_frames is %u", send->layout.count,
                                  theirs->max_frames);
    }
    return NULL;
}

static bool try_send(struct message_op *send)
{
    struct channel *channel = send->channel;
    const struct envelope *envelope = send->extras.envelope;
    if (send->extras.mark != NULL) {
        return false;
    }
    if (channel->lane.number == LANE_BYTES) {
        return try_writing_bytes(send);
    }
    bool is_framed = envelope != NULL && envelope->is_framed;
    const char *problem = excess(send, is_framed);
    if (problem != NULL) {
        outflow_finish(send, UCOMM_E_NO_RESOURCE, problem);
        return true;
    }
    size_t prefix_size = envelope != NULL ? HEADED_PREFIX_SIZE + envelope->header_length : 0;
    bool is_eager =
        !is_framed && channel->sender.describing != send && can_go_eagerly(channel, send, prefix_size + send->size);
    return is_eager ? try_eager(send, prefix_size) : try_rendezvous(send);
}

static bool is_clear_to_send(const struct channel *channel)
{
    return lane_is_clear(&channel->lane) && !session_peer_is_closing(channel_session(channel)) &&
           list_is_empty(&channel->sender.waiting);
}

OFF_HOT_PATH static void start_pending(struct channel *channel, struct message_op *send, struct message_op *call,
                                       const struct operation_request *request)
{
    struct session *session = channel_session(channel);
    operation_start(&send->operation, kind_of_send(channel, call), session->owner, request);
    message_op_extend(send)->partner = call;
    if (call != NULL) {
        message_op_extend(call)->partner = send;
    }
    send->channel = channel;
    send->stage = MESSAGE_WAITING;
    send->send_id = send->operation.id;
    send->size = request->length;
    send->staging.pipeline = NULL;
    session->queued_bytes += request->length;
    session_begin_send(session);
}

OFF_HOT_PATH static void go_or_wait(struct message_op *send, bool may_try)
{
    const struct session *session = channel_session(send->channel);
    if (session_is_failing(session)) {
        outflow_finish(send, session->end.status, session->end.cause);
    } else if (session_peer_is_closing(session)) {
        outflow_finish(send, UCOMM_E_CLOSED, peer_has_closed);
    } else if (!may_try || !try_send(send)) {
        list_append(&send->channel->sender.waiting, message_op_node(send));
    }
}

void sender_start(struct channel *channel, struct message_op *send, struct message_op *call,
                  const struct operation_request *request)
{
    bool is_clear = is_clear_to_send(channel);
    if (!is_clear || message_op_is_extended(send) || !can_go_eagerly(channel, send, request->length)) {
        start_pending(channel, send, call, request);
        go_or_wait(send, is_clear);
        return;
    }
    /* The message leaves before any bookkeeping, which then overlaps with its journey. */
    enum link_outcome outcome = write_eager(channel, (struct wire_frame){.type = WIRE_EAGER,
                                                                         .length = (uint32_t)request->length,
                                                                         .word = request->tag,
                                                                         .payload = send->layout.only.bytes});
    if (outcome == LINK_TAKEN) {
        session_count_message_out(channel_session(channel), request->length);
        operation_succeed_at_once(&send->operation, channel_session(channel)->owner, request);
        operation_profile(&send->operation, call != NULL ? &request_kind : &send_kind);
        return;
    }
    start_pending(channel, send, call, request);
    if (outcome == LINK_HELD) {
        outflow_lend_message(send);
    } else {
        go_or_wait(send, false);
    }
}

void sender_write(struct channel *channel)
{
    struct list *waiting = &channel->sender.waiting;
    while (!list_is_empty(waiting) && lane_is_clear(&channel->lane) && try_send(message_op_at(waiting->next))) {
    }
}

/* NULL for an offer that was withdrawn while its answer was on the way. */
static struct message_op *find_send(const struct channel *channel, uint64_t id, enum message_stage stage)
{
    struct operation *operation = operation_find(channel_session(channel)->owner->pool, id);
    if (operation == NULL || operation->kind->abort != abort_send) {
        return NULL;
    }
    struct message_op *send = message_op_of(operation);
    return send->channel == channel && send->stage == stage ? send : NULL;
}

static bool follow_answer(struct message_op *send, const struct wire_frame *frame, uint64_t granted)
{
    struct failure refusal;
    if (frame->type == WIRE_DISMISS) {
        outflow_finish(send, UCOMM_OK, NULL);
    } else if (frame->type == WIRE_REFUSE) {
        wire_status_decode(frame, UCOMM_E_REFUSED, (const int[]){0}, "the peer refused the message", &refusal);
        outflow_finish(send, refusal.status, message_op_explain(send, "%s", refusal.cause));
    } else if (operation_is_overdue(&send->operation)) {
        abort_send(&send->operation, UCOMM_E_TIMEOUT); /* once started, it would break the connection */
    } else {
        return frame->type == WIRE_CTS ? outflow_start(send, granted) : zero_copy_take_acceptance(send, frame);
    }
    return true;
}

bool sender_take_answer(struct channel *channel, const struct wire_frame *frame, uint64_t granted)
{
    struct session *session = channel_session(channel);
    if (channel->sender.unanswered == 0) {
        return false;
    }
    channel->sender.unanswered--;
    session_count_answer_in(session);
    lane_want_write(&channel->lane);
    struct message_op *send = find_send(channel, frame->word, MESSAGE_AWAITING_CTS);
    bool is_possible = send == NULL || follow_answer(send, frame, granted);
    if (session_peer_is_closing(session)) {
        session_tell_lanes(session, LANE_PEER_CLOSING);
    }
    return is_possible;
}

bool sender_take_grant(struct channel *channel, uint64_t id, uint64_t granted)
{
    struct message_op *send = find_send(channel, id, MESSAGE_FLOWING);
    if (send == NULL) {
        return true;
    }
    if (granted < send->granted || granted > send->size) {
        return false;
    }
    send->granted = granted;
    lane_want_write(&channel->lane);
    return true;
}

static void end_all(struct list *sends, int status, const char *cause)
{
    LIST_FOR_EACH (node, sends) {
        sender_end(message_op_at(node), status, cause);
    }
}

void sender_end_unaccepted(struct channel *channel, int status, const char *cause)
{
    end_all(&channel->sender.awaiting_cts, status, cause);
    end_all(&channel->sender.waiting, status, cause);
}

void sender_peer_closing(struct channel *channel)
{
    if (session_has_all_answers(channel_session(channel))) {
        end_all(&channel->sender.awaiting_cts, UCOMM_E_CLOSED, peer_has_closed);
    }
    end_all(&channel->sender.waiting, UCOMM_E_CLOSED, peer_has_closed);
}
