#include "message/inflow.h"

#include "base/copy.h"
#include "message/moves.h"
#include "message/pacing.h"

/* The start of a longer message would have left the caches before its end came. */
#define LONGEST_WORTH_CACHING (4 * MIB)

static void stage_ahead(struct channel *channel, struct pipeline *pipeline);

static void free_source(struct transfer *receive)
{
    if (receive->source != NULL) {
        arrival_free(receive->source);
        receive->source = NULL;
    }
}

/* Ends a receive that has failed, as soon as no copy is using its buffer. */
static void abandon(struct transfer *receive)
{
    transfer_enter(receive, TRANSFER_ABANDONED, NULL);
    free_source(receive);
    if (pipeline_leave(receive)) {
        struct verdict verdict = transfer_verdict(receive);
        transfer_finish(receive, verdict.status, verdict.cause);
    }
}

static void chunk_copied(struct chunk *chunk, const struct failure *failure)
{
    struct transfer *receive = transfer_of(chunk->operation);
    receive->staging.copies--;
    receive->staging.landed += chunk->length;
    pipeline_release(chunk);
    if (failure != NULL) {
        transfer_break(receive, failure->status, failure->cause);
    }
    if (receive->stage == TRANSFER_ABANDONED || failure != NULL) {
        abandon(receive);
    } else if (receive->staging.landed == receive->size) {
        transfer_finish(receive, UCOMM_OK, NULL);
    }
    stage_ahead(receive->channel, receive->staging.pipeline);
}

static bool copy_to_device(struct chunk *chunk)
{
    struct transfer *receive = transfer_of(chunk->operation);
    bool has_begun = pipeline_copy(chunk, TO_DEVICE);
    if (!has_begun) {
        abandon(receive);
    }
    return has_begun;
}

/* A staged receive grants only what it has chunks for, so that DATA never arrives with nowhere to go. */
static void stage_ahead(struct channel *channel, struct pipeline *pipeline)
{
    struct transfer *receive;
    while ((receive = pipeline_next_to_feed(pipeline)) != NULL) {
        struct chunk *chunk = pipeline_feed(receive, receive->size, chunk_copied);
        if (chunk == NULL) {
            abandon(receive);
        } else if (receive->source != NULL) {
            memcpy(chunk->bytes, parcel_of(receive->source)->bytes + chunk->offset, chunk->length);
            if (receive->staging.assigned == receive->size) {
                free_source(receive);
            }
            copy_to_device(chunk);
        } else {
            receive->granted = chunk->offset + chunk->length;
            channel_note(channel, FRAME_GRANT, receive->offer_id, receive->granted);
        }
    }
}

static bool is_staged(const struct transfer *receive)
{
    return receive->layout.device != NULL && receive->size > 0;
}

static void land_parcel(struct transfer *receive)
{
    struct channel *channel = receive->channel;
    if (is_staged(receive)) {
        transfer_enter(receive, TRANSFER_LANDING, NULL);
        pipeline_join(&channel->receiver.parcels, receive);
        stage_ahead(channel, &channel->receiver.parcels);
    } else {
        layout_scatter(&receive->layout, 0, parcel_of(receive->source)->bytes, receive->size);
        free_source(receive);
        transfer_finish(receive, UCOMM_OK, NULL);
    }
}

void inflow_ask_for_fragments(struct transfer *receive, enum frame_type type)
{
    struct channel *channel = receive->channel;
    receive->moved = 0;
    transfer_enter(receive, TRANSFER_FLOWING, &channel->receiver.flowing);
    receive->granted = is_staged(receive) ? 0 : pacing_first_grant(receive);
    channel_note(channel, type, receive->offer_id, receive->granted);
    if (is_staged(receive)) {
        pipeline_join(&channel->receiver.pipeline, receive);
        stage_ahead(channel, &channel->receiver.pipeline);
    }
}

static void decide(struct transfer *receive)
{
    enum direct_answer direct = moves_accept(receive);
    if (direct != DIRECT_WAIT) {
        arrival_count_answer(receive->source);
        free_source(receive);
    }
    if (direct == DIRECT_NO) {
        inflow_ask_for_fragments(receive, FRAME_ACCEPT);
    }
}

void inflow_decide(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.undecided) {
        decide(transfer_at(node));
    }
}

void inflow_start(struct transfer *receive, struct arrival *arrival)
{
    receive->source = arrival;
    receive->size = arrival->length;
    receive->staging.pipeline = NULL;
    if (arrival->is_offer) {
        receive->offer_id = offer_of(arrival)->id;
        transfer_enter(receive, TRANSFER_UNDECIDED, &receive->channel->receiver.undecided);
        decide(receive);
    } else {
        land_parcel(receive);
    }
}

/* Returns false if that has ended the receive. All that was granted has a chunk. */
static bool fill_chunks(struct transfer *receive, const uint8_t *bytes, size_t size)
{
    size_t offset = receive->moved;
    size_t end = offset + size;
    LIST_FOR_EACH (node, &receive->channel->receiver.pipeline.chunks) {
        struct chunk *chunk = CONTAINER_OF(node, struct chunk, node);
        size_t chunk_end = chunk->offset + chunk->length;
        if (chunk->operation == &receive->operation && offset < smaller(end, chunk_end)) {
            size_t part = smaller(end, chunk_end) - offset;
            memcpy(chunk->bytes + (offset - chunk->offset), bytes + (offset - receive->moved), part);
            offset += part;
            if (offset == chunk_end && !copy_to_device(chunk)) {
                return false;
            }
        }
    }
    return true;
}

static void fill_host_memory(struct transfer *receive, const uint8_t *bytes, size_t size)
{
    struct span span = layout_span(&receive->layout, receive->moved);
    if (span.size < size) {
        layout_scatter(&receive->layout, receive->moved, bytes, size);
    } else if (receive->size <= LONGEST_WORTH_CACHING) {
        copy_cached(span.bytes, bytes, size);
    } else {
        copy_streamed(span.bytes, bytes, size);
    }
}

bool inflow_take_data(struct channel *channel, const struct frame *frame)
{
    struct transfer *receive = transfer_find(&channel->receiver.flowing, frame->word);
    if (receive == NULL || frame->length > receive->granted - receive->moved) {
        return false;
    }
    if (is_staged(receive)) {
        if (!fill_chunks(receive, frame->payload, frame->length)) {
            return true;
        }
    } else if (frame->length > 0) {
        fill_host_memory(receive, frame->payload, frame->length);
    }
    receive->moved += frame->length;
    if (receive->moved == receive->size) {
        session_count_message_in(channel_session(channel), receive->operation.length);
        transfer_enter(receive, TRANSFER_LANDING, NULL);
        if (!is_staged(receive)) {
            transfer_finish(receive, UCOMM_OK, NULL);
        }
    }
    pacing_grant_more(channel);
    return true;
}

static void mark_withdrawn(struct transfer *receive)
{
    receive->operation.status = UCOMM_E_CANCELED;
    receive->operation.cause = INFLOW_WITHDRAWN;
}

void inflow_take_withdrawal(struct channel *channel, uint64_t id)
{
    struct receiver *receiver = &channel->receiver;
    struct transfer *receive = transfer_find(&receiver->undecided, id);
    if (receive != NULL) {
        arrival_count_answer(receive->source);
        channel_note(channel, FRAME_DISMISS, id, 0);
    } else if ((receive = transfer_find(&receiver->flowing, id)) == NULL) {
        receive = transfer_find(&receiver->direct, id);
    }
    /* A discarded offer has no receive. One that UCX is filling cannot have been withdrawn, and must not be ended. */
    if (receive == NULL || moves_have_begun(receive)) {
        return;
    }
    mark_withdrawn(receive);
    abandon(receive);
    stage_ahead(channel, &receiver->pipeline);
    pacing_grant_more(channel);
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
