#include "message/sender.h"

#include "message/description.h"
#include "message/moves.h"
#include "message/outflow.h"
#include "message/waiting.h"

#include <inttypes.h>

static const char peer_has_closed[] = "the peer closed the connection";

void sender_end(struct transfer *send, int status, const char *cause)
{
    if (send->stage == TRANSFER_OFFERED) {
        channel_note(send->channel, FRAME_WITHDRAW, send->offer_id, 0);
    }
    description_take_back(send);
    lane_want_write(&send->channel->lane); /* those behind it may have been waiting for it alone */
    outflow_finish(send, status, cause);
}

static int abort_send(struct operation *operation, int status)
{
    struct transfer *send = transfer_of(operation);
    if (send->stage > TRANSFER_OFFERED) {
        return transfer_abort_under_way(send, status);
    }
    const char *lateness =
        send->extras.mark != NULL ? "timed out waiting for its CUDA stream" : "timed out before the peer accepted it";
    sender_end(send, status, status == UCOMM_E_TIMEOUT ? lateness : "canceled");
    return UCOMM_OK;
}

static const struct operation_kind send_kind = {.name = "send to", .abort = abort_send, .explain = waiting_of_send};
static const struct operation_kind request_kind = {.name = "send to", .abort = abort_send, .is_hidden = true};
static const struct operation_kind write_kind = {.name = "write to", .abort = abort_send, .explain = waiting_of_send};
static const struct operation_kind reply_kind = {.name = "reply to", .abort = abort_send, .explain = waiting_of_send};

static const struct operation_kind *kind_of_send(const struct channel *channel, const struct transfer *call)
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
    struct transfer *self = send;
    self->extras.mark = NULL;
    if (failure != NULL) {
        sender_end(self, failure->status, transfer_explain(self, "%s", failure->cause));
    } else {
        lane_want_write(&self->channel->lane);
    }
}

static bool can_go_unasked(const struct channel *channel, const struct transfer *send, size_t size_on_wire)
{
    return size_on_wire <= channel->sender.longest_unasked && send->layout.device == NULL &&
           credit_can_spend(&channel->sender.credit, size_on_wire);
}

static enum link_outcome write_unasked(struct channel *channel, struct frame frame)
{
    enum link_outcome outcome = lane_send(&channel->lane, frame);
    if (outcome != LINK_FULL) {
        credit_spend(&channel->sender.credit, frame.length);
    }
    return outcome;
}

static uint64_t wire_tag(const struct transfer *send)
{
    return send->operation.tag | send->extras.hidden_tag_bits;
}

/* Each of these returns whether the send has stopped waiting. */
static bool try_unasked(struct transfer *send, size_t prefix_size)
{
    struct frame frame = {.type = prefix_size > 0 ? FRAME_HEADED : FRAME_MESSAGE,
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
    enum link_outcome outcome = write_unasked(send->channel, frame);
    if (outcome == LINK_TAKEN) {
        outflow_succeed(send);
    } else if (outcome == LINK_HELD) {
        outflow_lend_message(send);
    }
    return outcome != LINK_FULL;
}

static bool try_offer(struct transfer *send)
{
    struct channel *channel = send->channel;
    const struct layout *layout = &send->layout;
    bool has_envelope = send->extras.envelope != NULL;
    if (channel->sender.unanswered == OFFERS_MAX || (has_envelope && !description_write(send))) {
        return false;
    }
    bool may_be_direct =
        layout->count == 1 && direct_path_suits(lane_connection(&channel->lane), &layout->only.place, send->size);
    uint8_t offer[OFFER_SIZE];
    store_le(offer + OFFER_AT_ID, 8, send->offer_id);
    store_le(offer + OFFER_AT_LENGTH, 8, send->size);
    offer[OFFER_AT_TRAITS] =
        (uint8_t)((may_be_direct ? OFFER_MAY_BE_DIRECT : 0) | (layout->device != NULL ? OFFER_IS_ON_DEVICE : 0) |
                  (has_envelope ? OFFER_HAS_ENVELOPE : 0));
    struct frame frame = {.type = FRAME_OFFER, .length = sizeof offer, .word = wire_tag(send), .payload = offer};
    if (lane_send(&channel->lane, frame) == LINK_FULL) {
        return false;
    }
    if (has_envelope) {
        description_commit(send);
    }
    channel->sender.unanswered++;
    transfer_enter(send, TRANSFER_OFFERED, &channel->sender.offered);
    return true;
}

/* One at a time, so that a write stays free to be canceled for as long as it can. */
static bool try_writing_bytes(struct transfer *send)
{
    struct channel *channel = send->channel;
    const struct credit_purse *credit = &channel->sender.credit;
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
static const char *excess(struct transfer *send, bool is_framed)
{
    const struct hello *theirs = &lane_connection(&send->channel->lane)->theirs;
    if (send->size > theirs->max_length) {
        return transfer_explain(send, "it has %zu bytes, and the peer's max_length is %" PRIu64, send->size,
                                theirs->max_length);
    }
    if (is_framed && send->layout.count > theirs->max_frames) {
        return transfer_explain(send, "it has %u frames, and the peer's max_frames is %u", send->layout.count,
                                theirs->max_frames);
    }
    return NULL;
}

static bool try_send(struct transfer *send)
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
    bool is_unasked =
        !is_framed && channel->sender.describing != send && can_go_unasked(channel, send, prefix_size + send->size);
    return is_unasked ? try_unasked(send, prefix_size) : try_offer(send);
}

static bool is_clear_to_send(const struct channel *channel)
{
    return lane_is_clear(&channel->lane) && !channel_session(channel)->farewell.has_notice &&
           list_is_empty(&channel->sender.waiting);
}

OFF_HOT_PATH static void start_pending(struct channel *channel, struct transfer *send, struct transfer *call,
                                       const struct operation_request *request)
{
    struct session *session = channel_session(channel);
    operation_start(&send->operation, kind_of_send(channel, call), session->owner, request);
    transfer_extend(send)->partner = call;
    if (call != NULL) {
        transfer_extend(call)->partner = send;
    }
    send->channel = channel;
    send->stage = TRANSFER_WAITING;
    send->offer_id = send->operation.id;
    send->size = request->length;
    send->staging.pipeline = NULL;
    session->queued_bytes += request->length;
    session->farewell.sends_pending++;
}

OFF_HOT_PATH static void go_or_wait(struct transfer *send, bool may_try)
{
    const struct session *session = channel_session(send->channel);
    if (session_is_doomed(session)) {
        outflow_finish(send, session->end.status, session->end.cause);
    } else if (session->farewell.has_notice) {
        outflow_finish(send, UCOMM_E_CLOSED, peer_has_closed);
    } else if (!may_try || !try_send(send)) {
        list_append(&send->channel->sender.waiting, transfer_node(send));
    }
}

void sender_start(struct channel *channel, struct transfer *send, struct transfer *call,
                  const struct operation_request *request)
{
    bool is_clear = is_clear_to_send(channel);
    if (!is_clear || transfer_is_extended(send) || !can_go_unasked(channel, send, request->length)) {
        start_pending(channel, send, call, request);
        go_or_wait(send, is_clear);
        return;
    }
    /* The message leaves before any bookkeeping, which then overlaps with its journey. */
    enum link_outcome outcome = write_unasked(channel, (struct frame){.type = FRAME_MESSAGE,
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
    while (!list_is_empty(waiting) && lane_is_clear(&channel->lane) && try_send(transfer_at(waiting->next))) {
    }
}

/* NULL for an offer that was withdrawn while its answer was on the way. */
static struct transfer *find_send(const struct channel *channel, uint64_t id, enum transfer_stage stage)
{
    struct operation *operation = operation_find(channel_session(channel)->owner->pool, id);
    if (operation == NULL || operation->kind->abort != abort_send) {
        return NULL;
    }
    struct transfer *send = transfer_of(operation);
    return send->channel == channel && send->stage == stage ? send : NULL;
}

static bool follow_answer(struct transfer *send, const struct frame *frame, uint64_t granted)
{
    struct failure refusal;
    if (frame->type == FRAME_DISMISS) {
        outflow_finish(send, UCOMM_OK, NULL);
    } else if (frame->type == FRAME_REFUSE) {
        verdict_decode(frame, UCOMM_E_REFUSED, (const int[]){0}, "the peer refused the message", &refusal);
        outflow_finish(send, refusal.status, transfer_explain(send, "%s", refusal.cause));
    } else if (operation_is_overdue(&send->operation)) {
        abort_send(&send->operation, UCOMM_E_TIMEOUT); /* once started, it would break the connection */
    } else {
        return frame->type == FRAME_ACCEPT ? outflow_start(send, granted) : moves_take_acceptance(send, frame);
    }
    return true;
}

bool sender_take_answer(struct channel *channel, const struct frame *frame, uint64_t granted)
{
    struct session *session = channel_session(channel);
    if (channel->sender.unanswered == 0) {
        return false;
    }
    channel->sender.unanswered--;
    session->farewell.answers++;
    lane_want_write(&channel->lane);
    struct transfer *send = find_send(channel, frame->word, TRANSFER_OFFERED);
    bool is_possible = send == NULL || follow_answer(send, frame, granted);
    if (session->farewell.has_notice) {
        session_tell_lanes(session, LANE_PEER_CLOSING);
    }
    return is_possible;
}

bool sender_take_grant(struct channel *channel, uint64_t id, uint64_t granted)
{
    struct transfer *send = find_send(channel, id, TRANSFER_FLOWING);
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
        sender_end(transfer_at(node), status, cause);
    }
}

void sender_end_unaccepted(struct channel *channel, int status, const char *cause)
{
    end_all(&channel->sender.offered, status, cause);
    end_all(&channel->sender.waiting, status, cause);
}

void sender_peer_closing(struct channel *channel)
{
    const struct farewell *farewell = &channel_session(channel)->farewell;
    if (farewell->answers >= farewell->peer_answered) {
        end_all(&channel->sender.offered, UCOMM_E_CLOSED, peer_has_closed);
    }
    end_all(&channel->sender.waiting, UCOMM_E_CLOSED, peer_has_closed);
}
