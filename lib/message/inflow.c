#include "message/inflow.h"

#include "base/copy.h"
#include "connection/direct_path.h"

#include <stdlib.h>

#define LONGEST_WORTH_CACHING (4 * MIB)

static void stage_ahead(struct channel *channel, struct pipeline *pipeline);

static void answer(struct channel *channel, enum frame_type type, uint64_t offer_id, uint64_t granted)
{
    channel->receiver.unanswered--;
    channel->connection->farewell.answered++;
    channel_note(channel, type, offer_id, granted);
}

void inflow_dismiss(struct channel *channel, uint64_t offer_id)
{
    answer(channel, FRAME_DISMISS, offer_id, 0);
}

void inflow_free_parcel(struct channel *channel, struct parcel *parcel)
{
    inflow_release_credit(channel, parcel->arrival.length);
    free(parcel);
}

/* Ends a receive that has failed, as soon as no copy is using its buffer. */
static void abandon(struct transfer *receive)
{
    struct channel *channel = receive->channel;
    bool is_staged =
        receive->place.device != NULL && receive->stage != TRANSFER_UNDECIDED && receive->stage != TRANSFER_DIRECT;
    list_remove(transfer_node(receive));
    receive->stage = TRANSFER_ABANDONED;
    if (is_staged && receive->staging.parcel != NULL) {
        inflow_free_parcel(channel, receive->staging.parcel);
        receive->staging.parcel = NULL;
    }
    if (!is_staged || pipeline_leave(receive)) {
        struct verdict verdict = transfer_verdict(receive);
        operation_finish(&receive->operation, verdict.status, verdict.cause);
    }
}

static void chunk_copied(struct chunk *chunk, const struct failure *failure)
{
    struct transfer *receive = transfer_of(chunk->operation);
    receive->copies--;
    receive->staging.landed += chunk->length;
    pipeline_release(chunk);
    if (failure != NULL) {
        transfer_break(receive, failure->status, failure->cause);
    }
    if (receive->stage == TRANSFER_ABANDONED || failure != NULL) {
        abandon(receive);
    } else if (receive->staging.landed == receive->operation.length) {
        operation_finish(&receive->operation, UCOMM_OK, NULL);
    }
    stage_ahead(receive->channel, receive->staging.pipeline);
}

static void copy_to_device(struct chunk *chunk)
{
    if (!pipeline_copy(chunk, TO_DEVICE)) {
        abandon(transfer_of(chunk->operation));
    }
}

/* A staged receive grants only what it has chunks for, so that DATA never arrives with nowhere to go. */
static void stage_ahead(struct channel *channel, struct pipeline *pipeline)
{
    struct transfer *receive;
    while ((receive = pipeline_next_to_feed(pipeline)) != NULL) {
        struct chunk *chunk = pipeline_feed(receive, chunk_copied);
        struct parcel *parcel = receive->staging.parcel;
        if (chunk == NULL) {
            abandon(receive);
        } else if (parcel != NULL) {
            memcpy(chunk->bytes, parcel->bytes, chunk->length);
            receive->staging.parcel = NULL;
            inflow_free_parcel(channel, parcel);
            copy_to_device(chunk);
        } else {
            receive->granted = chunk->offset + chunk->length;
            channel_note(channel, FRAME_GRANT, receive->offer_id, receive->granted);
        }
    }
}

OFF_HOT_PATH void inflow_land_parcel(struct transfer *receive, struct parcel *parcel)
{
    struct channel *channel = receive->channel;
    transfer_enter(receive, TRANSFER_LANDING, &channel->receiver.landing);
    pipeline_join(&channel->receiver.parcels, receive);
    receive->staging.parcel = parcel;
    stage_ahead(channel, &channel->receiver.parcels);
}

static void accept_fragments(struct transfer *receive)
{
    struct channel *channel = receive->channel;
    receive->moved = 0;
    receive->granted = receive->place.device == NULL ? receive->operation.length : 0;
    transfer_enter(receive, TRANSFER_FLOWING, &channel->receiver.flowing);
    answer(channel, FRAME_ACCEPT, receive->offer_id, receive->granted);
    if (receive->place.device != NULL) {
        pipeline_join(&channel->receiver.pipeline, receive);
        stage_ahead(channel, &channel->receiver.pipeline);
    }
}

static void finish_direct(struct transfer *receive)
{
    if (receive->moved == receive->operation.length && !receive->awaits_seal) {
        operation_finish(&receive->operation, UCOMM_OK, NULL);
        inflow_count_arrival(receive->channel);
    }
}

static void moved_directly(struct link_request *request)
{
    struct transfer *receive = CONTAINER_OF(request, struct transfer, direct.request);
    receive->moved = receive->operation.length;
    finish_direct(receive);
}

static void decide(struct transfer *receive)
{
    struct channel *channel = receive->channel;
    enum direct_answer direct = direct_path_request(channel->connection, &receive->place, receive->operation.length);
    if (direct == DIRECT_NO) {
        accept_fragments(receive);
    } else if (direct == DIRECT_YES) {
        receive->moved = 0;
        receive->awaits_seal = direct_path_needs_seal(channel->connection);
        transfer_prepare_direct(receive, moved_directly);
        transfer_enter(receive, TRANSFER_DIRECT, &channel->receiver.direct);
        answer(channel, FRAME_ACCEPT_DIRECT, receive->offer_id, 0);
    }
}

void inflow_decide(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.undecided) {
        decide(transfer_at(node));
    }
}

OFF_HOT_PATH void inflow_answer(struct transfer *receive, uint64_t offer_id, bool may_be_direct)
{
    receive->offer_id = offer_id;
    if (receive->discards) {
        inflow_dismiss(receive->channel, offer_id);
        inflow_finish_discard(receive);
    } else if (may_be_direct) {
        transfer_enter(receive, TRANSFER_UNDECIDED, &receive->channel->receiver.undecided);
        decide(receive);
    } else {
        accept_fragments(receive);
    }
}

static struct transfer *find_receive(struct list *receives, uint64_t offer_id)
{
    LIST_FOR_EACH (node, receives) {
        if (transfer_at(node)->offer_id == offer_id) {
            return transfer_at(node);
        }
    }
    return NULL;
}

/* Returns the chunk that the fragment has filled, if any, through `full`. */
static bool fill_chunk(struct transfer *receive, const struct frame *frame, struct chunk **full)
{
    LIST_FOR_EACH (node, &receive->channel->receiver.pipeline.chunks) {
        struct chunk *chunk = CONTAINER_OF(node, struct chunk, node);
        size_t end = chunk->offset + chunk->length;
        if (chunk->operation == &receive->operation && receive->moved < end) {
            if (frame->length > end - receive->moved) {
                return false;
            }
            copy_bytes(chunk->bytes + (receive->moved - chunk->offset), frame->payload, frame->length);
            *full = receive->moved + frame->length == end ? chunk : NULL;
            return true;
        }
    }
    return false;
}

bool inflow_take_data(struct channel *channel, const struct frame *frame)
{
    struct transfer *receive = find_receive(&channel->receiver.flowing, frame->word);
    if (receive == NULL || frame->length > receive->granted - receive->moved) {
        return false;
    }
    struct chunk *full = NULL;
    if (receive->place.device != NULL) {
        if (!fill_chunk(receive, frame, &full)) {
            return false;
        }
    } else if (receive->operation.length > LONGEST_WORTH_CACHING) {
        memcpy(receive->buffer + receive->moved, frame->payload, frame->length);
    } else if (frame->length > 0) {
        copy_cached(receive->buffer + receive->moved, frame->payload, frame->length);
    }
    receive->moved += frame->length;
    if (receive->moved == receive->operation.length) {
        inflow_count_arrival(channel);
        if (receive->place.device == NULL) {
            operation_finish(&receive->operation, UCOMM_OK, NULL);
        } else {
            transfer_enter(receive, TRANSFER_LANDING, &channel->receiver.landing);
        }
    }
    if (full != NULL) {
        copy_to_device(full);
    }
    return true;
}

struct direct_move *inflow_claim_move(struct channel *channel, uint64_t id, size_t length)
{
    struct transfer *receive = find_receive(&channel->receiver.direct, id);
    if (receive == NULL || receive->operation.length != length || receive->direct.request.link != NULL) {
        return NULL;
    }
    return &receive->direct;
}

bool inflow_take_seal(struct channel *channel, uint64_t id)
{
    struct transfer *receive = find_receive(&channel->receiver.direct, id);
    if (receive != NULL) {
        receive->awaits_seal = false;
        finish_direct(receive);
    }
    return receive != NULL;
}

static void mark_withdrawn(struct transfer *receive)
{
    receive->operation.status = UCOMM_E_CANCELED;
    receive->operation.cause = "the sender withdrew the message that it had matched";
}

void inflow_take_withdrawal(struct channel *channel, uint64_t id)
{
    struct receiver *receiver = &channel->receiver;
    struct transfer *receive = find_receive(&receiver->undecided, id);
    if (receive != NULL) {
        inflow_dismiss(channel, id);
    } else if ((receive = find_receive(&receiver->flowing, id)) == NULL) {
        receive = find_receive(&receiver->direct, id);
    }
    /* A discarded offer has no receive. One that UCX is filling cannot have been withdrawn, and must not be ended. */
    if (receive == NULL || (receive->stage == TRANSFER_DIRECT && receive->direct.request.link != NULL)) {
        return;
    }
    mark_withdrawn(receive);
    abandon(receive);
    stage_ahead(channel, &channel->receiver.pipeline);
}

void inflow_end(struct channel *channel, bool is_withdrawn)
{
    struct receiver *receiver = &channel->receiver;
    struct list *const lists[] = {&receiver->flowing, &receiver->direct, &receiver->undecided};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_FOR_EACH (node, lists[i]) {
            if (is_withdrawn) {
                mark_withdrawn(transfer_at(node));
            }
            abandon(transfer_at(node));
        }
    }
}
