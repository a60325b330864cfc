#include "message/sender.h"

#include "connection/direct_path.h"
#include "message/outflow.h"

static const char peer_has_closed[] = "the peer closed the connection";

static void end_unaccepted(struct transfer *send, int status, const char *cause)
{
    if (send->stage == TRANSFER_OFFERED && !connection_is_doomed(send->channel->connection)) {
        channel_note(send->channel, FRAME_WITHDRAW, send->offer_id, 0);
    }
    outflow_finish(send, status, cause);
}

static int abort_send(struct operation *operation, int status)
{
    struct transfer *send = transfer_of(operation);
    if (send->stage > TRANSFER_OFFERED) {
        return transfer_abort_under_way(send, status);
    }
    /* It may have been what held up a small message behind it. */
    channel_want_write(send->channel);
    end_unaccepted(send, status, status == UCOMM_E_TIMEOUT ? "timed out before the peer accepted it" : "canceled");
    return UCOMM_OK;
}

static const struct operation_kind send_kind = {"send to", abort_send};

static bool can_go_unasked(const struct channel *channel, const struct link *link, const struct transfer *send,
                           size_t length)
{
    return length <= link->shape.fragment && send->place.device == NULL &&
           credit_can_spend(&channel->sender.credit, length);
}

static enum link_outcome write_message(struct channel *channel, const struct transfer *send, size_t length,
                                       uint64_t tag)
{
    enum link_outcome outcome =
        link_send(channel->connection->link, &(struct frame){FRAME_MESSAGE, (uint32_t)length, tag, send->buffer});
    if (outcome != LINK_FULL) {
        credit_spend(&channel->sender.credit, length);
    }
    return outcome;
}

static bool try_offer(struct channel *channel, struct link *link, struct transfer *send)
{
    if (channel->sender.unanswered == OFFERS_MAX) {
        return false;
    }
    uint8_t offer[OFFER_SIZE];
    send->offer_id = send->operation.id;
    store_le(offer + OFFER_AT_ID, 8, send->offer_id);
    store_le(offer + OFFER_AT_LENGTH, 8, send->operation.length);
    offer[OFFER_AT_MAY_BE_DIRECT] = direct_path_suits(channel->connection, &send->place, send->operation.length);
    if (link_send(link, &(struct frame){FRAME_OFFER, sizeof offer, send->operation.tag, offer}) == LINK_FULL) {
        return false;
    }
    channel->sender.unanswered++;
    transfer_enter(send, TRANSFER_OFFERED, &channel->sender.offered);
    return true;
}

static bool try_send(struct channel *channel, struct link *link, struct transfer *send)
{
    if (!can_go_unasked(channel, link, send, send->operation.length)) {
        return try_offer(channel, link, send);
    }
    enum link_outcome outcome = write_message(channel, send, send->operation.length, send->operation.tag);
    if (outcome == LINK_TAKEN) {
        outflow_succeed(send);
    } else if (outcome == LINK_HELD) {
        outflow_lend_message(send);
    }
    return outcome != LINK_FULL;
}

static bool is_clear_to_send(const struct channel *channel)
{
    const struct connection *connection = channel->connection;
    return connection->link != NULL && !connection_is_doomed(connection) && !connection->farewell.has_notice &&
           list_is_empty(&channel->sender.waiting) && channel->notes.size == 0;
}

OFF_HOT_PATH static void start_pending(struct channel *channel, struct transfer *send, enum link_outcome so_far,
                                       const struct operation_request *request)
{
    struct connection *connection = channel->connection;
    operation_start(&send->operation, &send_kind, channel->owner, request);
    send->channel = channel;
    send->stage = TRANSFER_WAITING;
    channel->sender.queued_bytes += request->length;
    connection->farewell.sends_pending++;

    if (so_far == LINK_HELD) {
        outflow_lend_message(send);
    } else if (connection_is_doomed(connection)) {
        outflow_finish(send, connection->end.status, connection->end.cause);
    } else if (connection->farewell.has_notice) {
        outflow_finish(send, UCOMM_E_CLOSED, peer_has_closed);
    } else if (!is_clear_to_send(channel) || !try_send(channel, connection->link, send)) {
        list_append(&channel->sender.waiting, transfer_node(send));
    }
}

void sender_start(struct channel *channel, struct transfer *send, const struct operation_request *request)
{
    /* The message leaves before any bookkeeping, which then overlaps with its journey. */
    enum link_outcome outcome = LINK_FULL;
    if (is_clear_to_send(channel) && can_go_unasked(channel, channel->connection->link, send, request->length)) {
        outcome = write_message(channel, send, request->length, request->tag);
    }
    if (outcome == LINK_TAKEN) {
        channel->connection->farewell.sent++;
        operation_succeed_at_once(&send->operation, channel->owner, request);
    } else {
        start_pending(channel, send, outcome, request);
    }
}

void sender_write(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->sender.waiting) {
        if (!try_send(channel, channel->connection->link, transfer_at(node))) {
            return;
        }
    }
}

/* NULL for an offer that was withdrawn while its answer was on the way. */
static struct transfer *find_send(const struct channel *channel, uint64_t id, enum transfer_stage stage)
{
    struct operation *operation = operation_find(channel->owner->pool, id);
    if (operation == NULL || operation->kind != &send_kind) {
        return NULL;
    }
    struct transfer *send = transfer_of(operation);
    return send->channel == channel && send->stage == stage ? send : NULL;
}

static bool follow_answer(struct transfer *send, enum frame_type type, uint64_t granted)
{
    if (type == FRAME_DISMISS) {
        outflow_finish(send, UCOMM_OK, NULL);
        return true;
    }
    if (operation_is_overdue(&send->operation)) {
        abort_send(&send->operation, UCOMM_E_TIMEOUT); /* once started, it would break the connection */
        return true;
    }
    return type == FRAME_ACCEPT ? outflow_start(send, granted) : outflow_start_direct(send);
}

bool sender_take_answer(struct channel *channel, enum frame_type type, uint64_t id, uint64_t granted)
{
    if (channel->sender.unanswered == 0) {
        return false;
    }
    channel->sender.unanswered--;
    channel->sender.answers++;
    channel_want_write(channel);
    struct transfer *send = find_send(channel, id, TRANSFER_OFFERED);
    bool is_possible = send == NULL || follow_answer(send, type, granted);
    if (channel->connection->farewell.has_notice) {
        sender_peer_closing(channel);
    }
    return is_possible;
}

bool sender_take_grant(struct channel *channel, uint64_t id, uint64_t granted)
{
    struct transfer *send = find_send(channel, id, TRANSFER_FLOWING);
    if (send == NULL) {
        return true;
    }
    if (granted < send->granted || granted > send->operation.length) {
        return false;
    }
    send->granted = granted;
    channel_want_write(channel);
    return true;
}

static void end_all(struct list *sends, int status, const char *cause)
{
    LIST_FOR_EACH (node, sends) {
        end_unaccepted(transfer_at(node), status, cause);
    }
}

void sender_end_unaccepted(struct channel *channel, int status, const char *cause)
{
    end_all(&channel->sender.offered, status, cause);
    end_all(&channel->sender.waiting, status, cause);
}

void sender_peer_closing(struct channel *channel)
{
    if (channel->sender.answers >= channel->connection->farewell.peer_answered) {
        end_all(&channel->sender.offered, UCOMM_E_CLOSED, peer_has_closed);
    }
    end_all(&channel->sender.waiting, UCOMM_E_CLOSED, peer_has_closed);
}
