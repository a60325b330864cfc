#include "message/receiver.h"

#include "message/calls.h"
#include "message/inbox.h"
#include "message/inflow.h"
#include "message/lookahead.h"
#include "message/placement.h"
#include "message/waiting.h"

#define ONLY_LOOKS (TRANSFER_PEEKS | UCOMM_RECV_CLAIM)

const struct operation_kind receive_kind = {
    .name = "receive from", .abort = receiver_abort, .explain = waiting_of_receive};
const struct operation_kind probe_kind = {.name = "probe of", .abort = receiver_abort, .explain = waiting_of_receive};

void receive_queue_init(struct receive_queue *queue)
{
    match_queue_init(&queue->posted);
    list_init(&queue->held);
}

/* Tells the receive, which is in no queue, what it has matched. */
static void note_match(struct transfer *receive, struct channel *channel, uint64_t tag, size_t length)
{
    if (receive->channel == NULL) {
        receive->channel = channel;
        operation_change_owner(&receive->operation, channel_session(channel)->owner);
        inbox_end_turn(channel);
    }
    receive->operation.tag = tag & channel->receiver.shown_tag_bits;
    receive->operation.length = length;
}

/* Each of these ends the receive or gives it the message, and returns whether that has left its queue. */
static bool look_at(struct transfer *probe, struct arrival *arrival)
{
    struct extras *extras = transfer_extend(probe);
    extras->envelope = envelope_hold(arrival_envelope(arrival));
    if (extras->envelope == NULL) {
        transfer_finish(probe, UCOMM_E_NO_RESOURCE, "out of memory");
        return false;
    }
    if ((probe->flags & UCOMM_RECV_CLAIM) != 0) {
        arrival_set_aside(arrival);
        extras->claim = arrival;
    }
    transfer_finish(probe, UCOMM_OK, NULL);
    return extras->claim != NULL;
}

static bool drop(struct transfer *receive, struct arrival *arrival, int status, const char *cause)
{
    transfer_extend(receive)->claim = NULL;
    arrival_drop(arrival, NULL);
    transfer_finish(receive, status, cause);
    return true;
}

static bool lack_room(struct transfer *receive, struct arrival *arrival, int status, const char *cause)
{
    receive->flags |= TRANSFER_LEFT_MESSAGE;
    if (status == UCOMM_E_TOO_SMALL && (receive->flags & UCOMM_RECV_DROP_TOO_LONG) != 0) {
        calls_confirm_claim(arrival);
        return drop(receive, arrival, status, "the buffer is too small, so the message was dropped");
    }
    transfer_finish(receive, status, cause);
    return false;
}

static bool take(struct transfer *receive, struct arrival *arrival)
{
    struct failure failure;
    struct extras *extras = transfer_extend(receive);
    if ((receive->flags & UCOMM_RECV_ALLOCATE) == 0) {
        bool is_worth_showing =
            arrival->envelope != NULL && (arrival->envelope->is_framed || arrival->envelope->header_length > 0);
        extras->envelope = is_worth_showing ? envelope_hold(arrival->envelope) : NULL;
    } else if (placement_allocate(receive, arrival, &failure) != UCOMM_OK) {
        return lack_room(receive, arrival, failure.status, transfer_explain(receive, "%s", failure.cause));
    }
    extras->claim = NULL;
    calls_confirm_claim(arrival);
    arrival_detach(arrival);
    inflow_start(receive, arrival);
    return true;
}

OFF_HOT_PATH static bool meet(struct transfer *receive, struct arrival *arrival)
{
    const struct session *session = channel_session(arrival->channel);
    note_match(receive, arrival->channel, arrival->entry.tag, arrival->length);
    if ((receive->flags & ONLY_LOOKS) != 0) {
        return look_at(receive, arrival);
    }
    if (arrival->is_withdrawn) {
        return drop(receive, arrival, UCOMM_E_CANCELED, INFLOW_WITHDRAWN);
    }
    if (arrival->is_offer && session->state == SESSION_ENDED) {
        return drop(receive, arrival, session->end.status, session->end.cause);
    }
    if ((receive->flags & UCOMM_RECV_DISCARD) != 0) {
        calls_confirm_claim(arrival);
        return drop(receive, arrival, UCOMM_OK, NULL);
    }
    if (arrival->length > receive->operation.capacity) {
        return lack_room(receive, arrival, UCOMM_E_TOO_SMALL, "the buffer is too small");
    }
    return take(receive, arrival);
}

static struct transfer *find_receive(struct channel *channel, uint64_t tag)
{
    struct match_entry *entry = match_find(&channel->receiver.receives.posted, tag, 0);
    if (entry == NULL && channel->receiver.inbox != NULL) {
        entry = match_find(&channel->receiver.inbox->receives.posted, tag, 0);
    }
    return entry != NULL ? CONTAINER_OF(entry, struct transfer, entry) : NULL;
}

static bool is_plain_and_fits(const struct transfer *receive, size_t length)
{
    return !transfer_is_extended(receive) && receive->layout.device == NULL && length <= receive->operation.capacity;
}

bool receiver_take_at_once(struct channel *channel, const struct frame *frame)
{
    struct transfer *receive = find_receive(channel, frame->word);
    if (receive == NULL || !is_plain_and_fits(receive, frame->length) ||
        !credit_hold(&channel->receiver.credit, frame->length)) {
        return false;
    }
    match_remove(&receive->queue->posted, &receive->entry);
    copy_bytes(receive->layout.only.bytes, frame->payload, frame->length);
    note_match(receive, channel, frame->word, frame->length);
    operation_finish(&receive->operation, UCOMM_OK, NULL);
    arrival_release_credit(channel, frame->length);
    session_count_message_in(channel_session(channel), frame->length);
    return true;
}

bool receiver_find_taker(struct arrival *arrival)
{
    struct transfer *receive;
    while ((receive = find_receive(arrival->channel, arrival->entry.tag)) != NULL) {
        /* Once it had accepted an offer, its timeout would break the connection. */
        if (arrival->is_offer && operation_is_overdue(&receive->operation)) {
            receiver_end(receive, UCOMM_E_TIMEOUT, "timed out with no message to match");
            continue;
        }
        match_remove(&receive->queue->posted, &receive->entry);
        if (meet(receive, arrival)) {
            return true;
        }
    }
    return false;
}

static struct arrival *find_message(struct transfer *receive)
{
    if (transfer_is_extended(receive) && receive->extras.claim != NULL) {
        return receive->extras.claim;
    }
    return receive->channel != NULL ? arrival_find(receive->channel, receive->entry.tag, receive->entry.ignore)
                                    : inbox_find(CONTAINER_OF(receive->queue, struct inbox, receives),
                                                 receive->entry.tag, receive->entry.ignore);
}

OFF_HOT_PATH static void take_plain_parcel(struct transfer *receive, struct arrival *arrival)
{
    note_match(receive, arrival->channel, arrival->entry.tag, arrival->length);
    copy_bytes(receive->layout.only.bytes, parcel_of(arrival)->bytes, arrival->length);
    operation_finish(&receive->operation, UCOMM_OK, NULL);
    arrival_drop(arrival, NULL);
}

/* Why no message will come any more, or NULL. */
static const struct failure *end_of_source(const struct transfer *receive)
{
    if (receive->channel == NULL) {
        return CONTAINER_OF(receive->queue, struct inbox, receives)->end;
    }
    const struct session *session = channel_session(receive->channel);
    return session->state == SESSION_ENDED ? &session->end : NULL;
}

static void post(struct transfer *receive)
{
    receive->stage = TRANSFER_WAITING;
    struct arrival *arrival = find_message(receive);
    const struct failure *end = arrival == NULL ? end_of_source(receive) : NULL;
    if (end != NULL) {
        transfer_finish(receive, end->status, end->cause);
    } else if (arrival == NULL) {
        match_add(&receive->queue->posted, &receive->entry);
    } else if (!arrival->is_offer && arrival->envelope == NULL && is_plain_and_fits(receive, arrival->length)) {
        take_plain_parcel(receive, arrival);
    } else {
        meet(receive, arrival);
    }
}

static bool waits_for_stream(const struct transfer *receive)
{
    return transfer_is_extended(receive) && receive->extras.mark != NULL;
}

void receiver_start_now(struct receive_queue *queue, struct transfer *receive)
{
    receive->queue = queue;
    if (waits_for_stream(receive) || !list_is_empty(&queue->held)) {
        transfer_enter(receive, TRANSFER_HELD, &queue->held);
    } else {
        post(receive);
    }
}

void receiver_start(struct channel *channel, struct transfer *receive)
{
    receive->channel = channel;
    if (!lookahead_takes(channel, receive)) {
        receiver_start_now(&channel->receiver.receives, receive);
    }
}

OFF_HOT_PATH void receiver_start_on_any(struct inbox *inbox, struct transfer *receive)
{
    receive->channel = NULL;
    receiver_start_now(&inbox->receives, receive);
}

static void post_those_released(struct receive_queue *queue)
{
    while (!list_is_empty(&queue->held) && !waits_for_stream(transfer_at(queue->held.next))) {
        struct transfer *receive = transfer_at(queue->held.next);
        list_remove(transfer_node(receive));
        post(receive);
    }
}

void receiver_end(struct transfer *receive, int status, const char *cause)
{
    struct receive_queue *queue = receive->queue;
    if (receive->stage == TRANSFER_WAITING) {
        match_remove(&queue->posted, &receive->entry);
    }
    transfer_finish(receive, status, cause);
    post_those_released(queue);
}

void receiver_stream_reached(void *receive, const struct failure *failure)
{
    struct transfer *self = receive;
    self->extras.mark = NULL;
    if (failure != NULL) {
        receiver_end(self, failure->status, transfer_explain(self, "%s", failure->cause));
    } else {
        post_those_released(self->queue);
    }
}

int receiver_abort(struct operation *operation, int status)
{
    struct transfer *receive = transfer_of(operation);
    if (receive->stage == TRANSFER_BATCHED) {
        lookahead_post(receive->channel);
        if (operation->kind == NULL) {
            return UCOMM_E_NOT_FOUND;
        }
    }
    struct transfer *request = transfer_is_extended(receive) ? receive->extras.partner : NULL;
    if (request != NULL && request->stage > TRANSFER_OFFERED) {
        return transfer_abort_under_way(request, status);
    }
    if (receive->stage > TRANSFER_WAITING) {
        return transfer_abort_under_way(receive, status);
    }
    const char *lateness = "timed out with no message to match";
    if (receive->stage == TRANSFER_HELD) {
        lateness = "timed out waiting for a CUDA stream";
    } else if (receive->channel != NULL && receive->channel->lane.number == LANE_REPLIES) {
        lateness = "timed out waiting for the peer's handler";
    }
    receiver_end(receive, status, status == UCOMM_E_TIMEOUT ? lateness : "canceled");
    return UCOMM_OK;
}

void receiver_end_posted(struct receive_queue *queue, uint32_t spared, int status, const char *cause)
{
    LIST_FOR_EACH (node, &queue->posted.entries) {
        struct transfer *receive = CONTAINER_OF(node, struct transfer, entry.node);
        if ((receive->flags & spared) == 0) {
            match_remove(&queue->posted, &receive->entry);
            transfer_finish(receive, status, cause);
        }
    }
}

void receiver_cancel_all(struct receive_queue *queue, const char *cause)
{
    receiver_end_posted(queue, TRANSFER_AWAITS_VERDICT, UCOMM_E_CANCELED, cause);
    LIST_FOR_EACH (node, &queue->held) {
        transfer_finish(transfer_at(node), UCOMM_E_CANCELED, cause);
    }
}
