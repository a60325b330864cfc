#include "message/sender.h"

#include "message/envelope_codec.h"
#include "message/explain.h"
#include "message/zero_copy.h"

#include <inttypes.h>

static const char peer_has_closed[] = "the peer closed the connection";

const struct message_kind send_kind = {.operation = {.name = "send to", .abort = sender_abort, .explain = explain_send},
                                       .try_send = sender_try_message,
                                       .finishing = sender_keep_unreported};

bool sender_keep_unreported(struct message_op *send, int status, const char *cause)
{
    (void)cause;
    if (status != UCOMM_OK && status != UCOMM_E_CANCELED && send->operation.callback == NULL) {
        channel_session(send->channel)->unreported_failure = status;
    }
    return true;
}

static void finish(struct message_op *send, int status, const char *cause)
{
    struct session *session = channel_session(send->channel);
    session->queued_bytes -= send->operation.length;
    session_end_send(session);
    envelope_release(send->extras.envelope);
    send->extras.envelope = NULL;
    message_op_finish(send, status, cause);
}

static void succeed(struct message_op *send)
{
    session_count_message_out(channel_session(send->channel), send->operation.length);
    finish(send, UCOMM_OK, NULL);
}

void sender_transfer_done(struct transfer *transfer, bool is_complete)
{
    struct message_op *send = message_op_with(transfer);
    if (is_complete) {
        succeed(send);
    } else {
        struct outcome outcome = message_op_outcome(send);
        finish(send, outcome.status, outcome.cause);
    }
}

void sender_end(struct message_op *send, int status, const char *cause)
{
    if (send->stage == MESSAGE_AWAITING_CTS) {
        channel_queue_control(send->channel, WIRE_WITHDRAW, send->transfer.id, 0);
    }
    envelope_take_back(send);
    lane_want_write(&send->channel->lane); /* those behind it may have been waiting for it alone */
    finish(send, status, cause);
}

int sender_abort(struct operation *operation, int status)
{
    struct message_op *send = message_op_of(operation);
    if (send->stage == MESSAGE_TRANSFERRING) {
        return message_op_abort_under_way(send, status);
    }
    const char *lateness =
        send->extras.mark != NULL ? "timed out waiting for its CUDA stream" : "timed out before the peer accepted it";
    sender_end(send, status, status == UCOMM_E_TIMEOUT ? lateness : "canceled");
    return UCOMM_OK;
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
           credit_cost(size_on_wire) <= credit_left(&channel->sender.credit);
}

static enum link_outcome write_eager(struct channel *channel, struct wire_frame frame)
{
    enum link_outcome outcome = lane_send(&channel->lane, frame);
    if (outcome != LINK_FULL) {
        credit_spend(&channel->sender.credit, credit_cost(frame.length));
    }
    return outcome;
}

static void wait_for_link(struct message_op *send)
{
    message_op_enter(send, MESSAGE_TRANSFERRING, NULL);
    transfer_start_held(&send->transfer);
}

/* These two return whether the send has stopped waiting. */
static bool try_eager(struct message_op *send, size_t prefix_size)
{
    struct wire_frame frame = {.type = prefix_size > 0 ? WIRE_EAGER_WITH_HEADER : WIRE_EAGER,
                               .length = (uint32_t)(prefix_size + send->operation.length),
                               .word = send->wire_tag,
                               .payload = send->layout.only.bytes};
    if (prefix_size > 0 || send->layout.count > 1) {
        uint8_t *packed = lane_scratch(&send->channel->lane);
        if (packed == NULL) {
            return false;
        }
        if (prefix_size > 0) {
            size_t header_length = prefix_size - HEADER_LENGTH_SIZE;
            store_le(packed, HEADER_LENGTH_SIZE, header_length);
            memcpy(packed + HEADER_LENGTH_SIZE, envelope_header(send->extras.envelope), header_length);
        }
        layout_gather(&send->layout, 0, packed + prefix_size, send->operation.length);
        frame.payload = packed;
    }
    enum link_outcome outcome = write_eager(send->channel, frame);
    if (outcome == LINK_TAKEN) {
        succeed(send);
    } else if (outcome == LINK_HELD) {
        wait_for_link(send);
    }
    return outcome != LINK_FULL;
}

static bool try_rendezvous(struct message_op *send)
{
    struct channel *channel = send->channel;
    const struct layout *layout = &send->layout;
    size_t length = send->operation.length;
    bool has_envelope = send->extras.envelope != NULL;
    if (channel->sender.unanswered == RTS_UNANSWERED_MAX || (has_envelope && !envelope_write(send))) {
        return false;
    }
    struct link_set *links = &lane_connection(&channel->lane)->links;
    bool may_be_zero_copy = layout->count == 1 && link_set_suits_zero_copy(links, &layout->only.place, length);
    uint8_t rts[RTS_SIZE];
    store_le(rts + RTS_AT_ID, 8, send->transfer.id);
    store_le(rts + RTS_AT_LENGTH, 8, length);
    rts[RTS_AT_TRAITS] =
        (uint8_t)((may_be_zero_copy ? RTS_MAY_BE_ZERO_COPY : 0) | (layout->device != NULL ? RTS_IS_ON_DEVICE : 0) |
                  (has_envelope ? RTS_HAS_ENVELOPE : 0));
    struct wire_frame frame = {.type = WIRE_RTS, .length = sizeof rts, .word = send->wire_tag, .payload = rts};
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

/* Which of the peer's limits the message is past, or NULL. */
static const char *excess(struct message_op *send, bool is_framed)
{
    const struct hello *theirs = &lane_connection(&send->channel->lane)->theirs;
    if (send->operation.length > theirs->max_length) {
        return message_op_explain(send, "it has %zu bytes, and the peer's max_length is %" PRIu64,
                                  send->operation.length, theirs->max_length);
    }
    if (is_framed && send->layout.count > theirs->max_frames) {
        return message_op_explain(send, "it has %u frames, and the peer's max_frames is %u", send->layout.count,
                                  theirs->max_frames);
    }
    return NULL;
}

bool sender_try_message(struct message_op *send)
{
    struct channel *channel = send->channel;
    const struct envelope *envelope = send->extras.envelope;
    bool is_framed = envelope != NULL && envelope->is_framed;
    const char *problem = excess(send, is_framed);
    if (problem != NULL) {
        finish(send, UCOMM_E_NO_RESOURCE, problem);
        return true;
    }
    size_t prefix_size = envelope != NULL ? HEADER_LENGTH_SIZE + envelope->header_length : 0;
    bool is_eager = !is_framed && channel->sender.describing != send &&
                    can_go_eagerly(channel, send, prefix_size + send->operation.length);
    return is_eager ? try_eager(send, prefix_size) : try_rendezvous(send);
}

static bool try_send(struct message_op *send)
{
    return send->extras.mark == NULL && message_op_kind(send)->try_send(send);
}

static bool is_clear_to_send(const struct channel *channel)
{
    return lane_is_clear(&channel->lane) && !session_peer_is_closing(channel_session(channel)) &&
           list_is_empty(&channel->sender.waiting);
}

OFF_HOT_PATH static void start_pending(struct channel *channel, struct message_op *send,
                                       const struct message_kind *kind, struct message_op *call,
                                       const struct operation_request *request)
{
    static const struct transfer_kind transfer_kind = {.done = sender_transfer_done,
                                                       .failed = message_op_transfer_failed};
    struct session *session = channel_session(channel);
    operation_start(&send->operation, &kind->operation, session->owner, request);
    message_op_extend(send)->rpc.partner = call;
    if (call != NULL) {
        message_op_extend(call)->rpc.partner = send;
    }
    send->channel = channel;
    send->stage = MESSAGE_WAITING;
    send->wire_tag = request->tag;
    transfer_init(&send->transfer, &transfer_kind, &channel->sender.transfers, &send->layout, request->length);
    send->transfer.id = send->operation.id;
    session->queued_bytes += request->length;
    session_begin_send(session);
}

OFF_HOT_PATH static void go_or_wait(struct message_op *send, bool may_try)
{
    const struct session *session = channel_session(send->channel);
    if (session_is_failing(session)) {
        finish(send, session->end.status, session->end.cause);
    } else if (session_peer_is_closing(session)) {
        finish(send, UCOMM_E_CLOSED, peer_has_closed);
    } else if (!may_try || !try_send(send)) {
        list_append(&send->channel->sender.waiting, message_op_node(send));
    }
}

void sender_start(struct channel *channel, struct message_op *send, const struct message_kind *kind,
                  struct message_op *call, const struct operation_request *request)
{
    bool is_clear = is_clear_to_send(channel);
    if (!is_clear || message_op_is_extended(send) || !can_go_eagerly(channel, send, request->length)) {
        start_pending(channel, send, kind, call, request);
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
        operation_profile(&send->operation, &kind->operation);
        return;
    }
    start_pending(channel, send, kind, call, request);
    if (outcome == LINK_HELD) {
        wait_for_link(send);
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

/* NULL for a send that has finished, such as one that was withdrawn while its answer was on the way. */
static struct message_op *find_send(const struct channel *channel, uint64_t id, enum message_stage stage)
{
    struct operation *operation = operation_find(channel_session(channel)->owner->pool, id);
    if (operation == NULL || operation->kind->abort != sender_abort) {
        return NULL;
    }
    struct message_op *send = message_op_of(operation);
    return send->channel == channel && send->stage == stage ? send : NULL;
}

static bool follow_answer(struct message_op *send, const struct wire_frame *frame, uint64_t granted)
{
    struct failure refusal;
    if (frame->type == WIRE_DISMISS) {
        finish(send, UCOMM_OK, NULL);
    } else if (frame->type == WIRE_REFUSE) {
        wire_status_decode(frame, UCOMM_E_REFUSED, (const int[]){0}, "the peer refused the message", &refusal);
        finish(send, refusal.status, message_op_explain(send, "%s", refusal.cause));
    } else if (operation_is_overdue(&send->operation)) {
        sender_abort(&send->operation, UCOMM_E_TIMEOUT); /* now, while that does not break the connection */
    } else if (frame->type == WIRE_CTS_ZERO_COPY) {
        return zero_copy_take_cts(send, frame);
    } else if (granted <= send->transfer.size) {
        message_op_enter(send, MESSAGE_TRANSFERRING, NULL);
        transfer_start(&send->transfer, granted);
    } else {
        return false;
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
    struct message_op *send = find_send(channel, id, MESSAGE_TRANSFERRING);
    if (send == NULL || send->transfer.state != TRANSFER_MOVING) {
        return true;
    }
    if (granted < send->transfer.granted || granted > send->transfer.size) {
        return false;
    }
    send->transfer.granted = granted;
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
