#include "message/inflow.h"

#include "base/copy.h"
#include "message/pacing.h"
#include "message/zero_copy.h"

/* The start of a longer message would have left the caches before its end came. */
#define LONGEST_WORTH_CACHING (4 * MIB)

static void stage_ahead(struct channel *channel, struct pipeline *pipeline);

static void free_source(struct message_op *receive)
{
    if (receive->source != NULL) {
        unexpected_free(receive->source);
        receive->source = NULL;
    }
}

/* Ends a receive that has failed, as soon as no copy is using its buffer. */
static void abandon(struct message_op *receive)
{
    message_op_enter(receive, MESSAGE_ABANDONED, NULL);
    free_source(receive);
    if (pipeline_leave(receive)) {
        struct outcome outcome = message_op_outcome(receive);
        message_op_finish(receive, outcome.status, outcome.cause);
    }
}

static void chunk_copied(struct chunk *chunk, const struct failure *failure)
{
    struct message_op *receive = message_op_of(chunk->operation);
    receive->staging.copies--;
    receive->staging.landed += chunk->length;
    pipeline_release(chunk);
    if (failure != NULL) {
        message_op_break(receive, failure->status, failure->cause);
    }
    if (receive->stage == MESSAGE_ABANDONED || failure != NULL) {
        abandon(receive);
    } else if (receive->staging.landed == receive->size) {
        message_op_finish(receive, UCOMM_OK, NULL);
    }
    stage_ahead(receive->channel, receive->staging.pipeline);
}

static bool copy_to_device(struct chunk *chunk)
{
    struct message_op *receive = message_op_of(chunk->operation);
    bool has_begun = pipeline_copy(chunk, TO_DEVICE);
    if (!has_begun) {
        abandon(receive);
    }
    return has_begun;
}

/* A staged receive grants only what it has chunks for, so that DATA never arrives with nowhere to go. */
static void stage_ahead(struct channel *channel, struct pipeline *pipeline)
{
    struct message_op *receive;
    while ((receive = pipeline_next_to_feed(pipeline)) != NULL) {
        struct chunk *chunk = pipeline_feed(receive, receive->size, chunk_copied);
        if (chunk == NULL) {
            abandon(receive);
        } else if (receive->source != NULL) {
            memcpy(chunk->bytes, eager_of(receive->source)->bytes + chunk->offset, chunk->length);
            if (receive->staging.assigned == receive->size) {
                free_source(receive);
            }
            copy_to_device(chunk);
        } else {
            receive->granted = chunk->offset + chunk->length;
            channel_queue_control(channel, WIRE_GRANT, receive->send_id, receive->granted);
        }
    }
}

static bool is_staged(const struct message_op *receive)
{
    return receive->layout.device != NULL && receive->size > 0;
}

static void land_eager(struct message_op *receive)
{
    struct channel *channel = receive->channel;
    if (is_staged(receive)) {
        message_op_enter(receive, MESSAGE_LANDING, NULL);
        pipeline_join(&channel->receiver.eager_staging, receive);
        stage_ahead(channel, &channel->receiver.eager_staging);
    } else {
        layout_scatter(&receive->layout, 0, eager_of(receive->source)->bytes, receive->size);
        free_source(receive);
        message_op_finish(receive, UCOMM_OK, NULL);
    }
}

void inflow_ask_for_fragments(struct message_op *receive, enum wire_type type)
{
    struct channel *channel = receive->channel;
    receive->moved = 0;
    message_op_enter(receive, MESSAGE_FLOWING, &channel->receiver.flowing);
    receive->granted = is_staged(receive) ? 0 : pacing_first_grant(receive);
    channel_queue_control(channel, type, receive->send_id, receive->granted);
    if (is_staged(receive)) {
        pipeline_join(&channel->receiver.pipeline, receive);
        stage_ahead(channel, &channel->receiver.pipeline);
    }
}

static void decide(struct message_op *receive)
{
    enum zero_copy_answer direct = zero_copy_accept(receive);
    if (direct != ZERO_COPY_WAIT) {
        unexpected_count_answer(receive->source);
        free_source(receive);
    }
    if (direct == ZERO_COPY_NO) {
        inflow_ask_for_fragments(receive, WIRE_CTS);
    }
}

void inflow_decide(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.undecided) {
        decide(message_op_at(node));
    }
}

void inflow_start(struct message_op *receive, struct unexpected_message *message)
{
    receive->source = message;
    receive->size = message->length;
    receive->staging.pipeline = NULL;
    if (message->is_rendezvous) {
        receive->send_id = rendezvous_of(message)->id;
        message_op_enter(receive, MESSAGE_UNDECIDED, &receive->channel->receiver.undecided);
        decide(receive);
    } else {
        land_eager(receive);
    }
}

/* Returns false if that has ended the receive. All that was granted has a chunk. */
static bool fill_chunks(struct message_op *receive, const uint8_t *bytes, size_t size)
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

static void fill_host_memory(struct message_op *receive, const uint8_t *bytes, size_t size)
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

bool inflow_take_data(struct channel *channel, const struct wire_frame *frame)
{
    struct message_op *receive = message_op_find(&channel->receiver.flowing, frame->word);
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
        message_op_enter(receive, MESSAGE_LANDING, NULL);
        if (!is_staged(receive)) {
            message_op_finish(receive, UCOMM_OK, NULL);
        }
    }
    pacing_grant_more(channel);
    return true;
}

static void mark_withdrawn(struct message_op *receive)
{
    receive->operation.status = UCOMM_E_CANCELED;
    receive->operation.cause = INFLOW_WITHDRAWN;
}

void inflow_take_withdrawal(struct channel *channel, uint64_t id)
{
    struct receiver *receiver = &channel->receiver;
    struct message_op *receive = message_op_find(&receiver->undecided, id);
    if (receive != NULL) {
        unexpected_count_answer(receive->source);
        channel_queue_control(channel, WIRE_DISMISS, id, 0);
    } else if ((receive = message_op_find(&receiver->flowing, id)) == NULL) {
        receive = message_op_find(&receiver->direct, id);
    }
    /* A discarded offer has no receive. One that UCX is filling cannot have been withdrawn, and must not be ended. */
    if (receive == NULL || zero_copy_have_begun(receive)) {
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
                mark_withdrawn(message_op_at(node));
            }
            abandon(message_op_at(node));
        }
    }
}
