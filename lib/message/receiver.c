#include "message/receiver.h"

#include "message/inflow.h"

#include <stdlib.h>

struct offer {
    struct arrival arrival;
    struct list node;
    uint64_t id;
    bool may_be_direct;
};

OFF_HOT_PATH static int abort_receive(struct operation *operation, int status)
{
    struct transfer *receive = transfer_of(operation);
    if (receive->stage != TRANSFER_WAITING) {
        return transfer_abort_under_way(receive, status);
    }
    match_remove(&receive->channel->receiver.receives, &receive->entry);
    operation_finish(operation, status, status == UCOMM_E_TIMEOUT ? "timed out with no message to match" : "canceled");
    return UCOMM_OK;
}

static const struct operation_kind receive_kind = {"receive from", abort_receive};

/* Tells the receive what it has matched. If the message must stay queued, ends the receive and returns false. */
static bool try_on(struct transfer *receive, uint64_t tag, size_t length)
{
    receive->operation.tag = tag;
    receive->operation.length = length;
    if (length > receive->operation.capacity && !receive->discards) {
        receive->operation.status = UCOMM_E_TOO_SMALL;
        receive->discards = receive->drops_too_long;
        if (!receive->discards) {
            operation_finish(&receive->operation, UCOMM_E_TOO_SMALL, "the buffer is too small");
            return false;
        }
    }
    if (length == 0 || receive->discards) {
        receive->place.device = NULL;
    }
    return true;
}

/* Takes the first posted receive that matches and has room. Those before it that lack room are ended, and so is one
 * that is too late for an offer, whose timeout would otherwise break the connection. */
static struct transfer *take_receive(struct channel *channel, uint64_t tag, size_t length, bool is_offer)
{
    struct match_entry *entry;
    while ((entry = match_find(&channel->receiver.receives, tag, 0)) != NULL) {
        struct transfer *receive = CONTAINER_OF(entry, struct transfer, entry);
        if (is_offer && operation_is_overdue(&receive->operation)) {
            abort_receive(&receive->operation, UCOMM_E_TIMEOUT);
            continue;
        }
        match_remove(&channel->receiver.receives, entry);
        if (try_on(receive, tag, length)) {
            return receive;
        }
    }
    return NULL;
}

static void deliver_to_host(struct transfer *receive, const uint8_t *bytes)
{
    if (receive->discards) {
        inflow_finish_discard(receive);
    } else {
        copy_bytes(receive->buffer, bytes, receive->operation.length);
        operation_finish(&receive->operation, UCOMM_OK, NULL);
    }
}

static void forget_offer(struct channel *channel, struct offer *offer)
{
    match_remove(&channel->receiver.messages, &offer->arrival.entry);
    list_remove(&offer->node);
    free(offer);
}

static void claim(struct transfer *receive, struct arrival *arrival)
{
    if (arrival->is_offer) {
        struct offer *offer = CONTAINER_OF(arrival, struct offer, arrival);
        inflow_answer(receive, offer->id, offer->may_be_direct);
        forget_offer(receive->channel, offer);
        return;
    }
    struct parcel *parcel = CONTAINER_OF(arrival, struct parcel, arrival);
    match_remove(&receive->channel->receiver.messages, &arrival->entry);
    if (receive->place.device != NULL) {
        inflow_land_parcel(receive, parcel);
    } else {
        deliver_to_host(receive, parcel->bytes);
        inflow_free_parcel(receive->channel, parcel);
    }
}

void receiver_start(struct channel *channel, struct transfer *receive, size_t capacity,
                    const struct operation_request *request)
{
    const struct connection *connection = channel->connection;
    operation_start(&receive->operation, &receive_kind, channel->owner, request);
    receive->operation.capacity = capacity;
    receive->channel = channel;
    receive->stage = TRANSFER_WAITING;

    struct match_entry *entry = match_find(&channel->receiver.messages, receive->entry.tag, receive->entry.ignore);
    struct arrival *arrival = entry != NULL ? CONTAINER_OF(entry, struct arrival, entry) : NULL;
    if (connection->state == CONNECTION_ENDED && (arrival == NULL || arrival->is_offer)) {
        if (arrival != NULL) {
            receive->operation.tag = entry->tag;
            forget_offer(channel, CONTAINER_OF(arrival, struct offer, arrival));
        }
        operation_finish(&receive->operation, connection->end.status, connection->end.cause);
    } else if (arrival == NULL) {
        match_add(&channel->receiver.receives, &receive->entry);
    } else if (try_on(receive, entry->tag, arrival->length)) {
        claim(receive, arrival);
    }
}

static void run_out_of_memory(struct channel *channel)
{
    connection_break(channel->connection, UCOMM_E_NO_RESOURCE, "out of memory for an incoming message");
}

bool receiver_take_message(struct channel *channel, const struct frame *frame)
{
    struct connection *connection = channel->connection;
    if (!credit_hold(&channel->receiver.credit, frame->length)) {
        return false;
    }
    struct transfer *receive = take_receive(channel, frame->word, frame->length, false);
    if (receive != NULL && receive->place.device == NULL) {
        deliver_to_host(receive, frame->payload);
        inflow_release_credit(channel, frame->length);
        inflow_count_arrival(channel);
        return true;
    }
    struct parcel *parcel = malloc(sizeof *parcel + frame->length);
    if (parcel == NULL) {
        run_out_of_memory(channel);
        if (receive != NULL) {
            operation_finish(&receive->operation, connection->end.status, connection->end.cause);
        }
        return true;
    }
    parcel->arrival = (struct arrival){.entry.tag = frame->word, .length = frame->length};
    copy_bytes(parcel->bytes, frame->payload, frame->length);
    inflow_count_arrival(channel);
    if (receive != NULL) {
        inflow_land_parcel(receive, parcel);
    } else {
        match_add(&channel->receiver.messages, &parcel->arrival.entry);
    }
    return true;
}

bool receiver_take_offer(struct channel *channel, const struct frame *frame)
{
    struct receiver *receiver = &channel->receiver;
    if (receiver->unanswered == OFFERS_MAX) {
        return false;
    }
    receiver->unanswered++;
    struct offer read = {
        .arrival = {.entry.tag = frame->word, .length = load_le(frame->payload + OFFER_AT_LENGTH, 8), .is_offer = true},
        .id = load_le(frame->payload + OFFER_AT_ID, 8),
        .may_be_direct = frame->payload[OFFER_AT_MAY_BE_DIRECT] != 0};
    struct transfer *receive = take_receive(channel, frame->word, read.arrival.length, true);
    if (receive != NULL) {
        inflow_answer(receive, read.id, read.may_be_direct);
        return true;
    }
    struct offer *offer = malloc(sizeof *offer);
    if (offer == NULL) {
        run_out_of_memory(channel);
        return true;
    }
    *offer = read;
    list_append(&receiver->offers, &offer->node);
    match_add(&receiver->messages, &offer->arrival.entry);
    return true;
}

void receiver_take_withdrawal(struct channel *channel, uint64_t id)
{
    LIST_FOR_EACH (node, &channel->receiver.offers) {
        struct offer *offer = CONTAINER_OF(node, struct offer, node);
        if (offer->id == id) {
            forget_offer(channel, offer);
            inflow_dismiss(channel, id);
            return;
        }
    }
    inflow_take_withdrawal(channel, id);
}

void receiver_end_unmatched(struct channel *channel, int status, const char *cause)
{
    LIST_FOR_EACH (node, &channel->receiver.receives.entries) {
        struct transfer *receive = CONTAINER_OF(node, struct transfer, entry.node);
        match_remove(&channel->receiver.receives, &receive->entry);
        operation_finish(&receive->operation, status, cause);
    }
}

void receiver_drop_offers(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.offers) {
        forget_offer(channel, CONTAINER_OF(node, struct offer, node));
    }
}

void receiver_drop_messages(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.messages.entries) {
        struct arrival *arrival = CONTAINER_OF(node, struct arrival, entry.node);
        match_remove(&channel->receiver.messages, &arrival->entry);
        free(arrival); /* both kinds start with it */
    }
}
