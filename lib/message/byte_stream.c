#include "message/byte_stream.h"

#include "message/explain.h"

struct byte_stream {
    struct channel channel;
    struct list reads; /* only the first has taken any bytes, which its operation's length counts */
    struct byte_queue backlog;
    bool is_closing;
};

static void serve_reads(struct byte_stream *self);

static struct byte_stream *stream_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct byte_stream, channel.lane);
}

static void release_credit(struct byte_stream *self, size_t size)
{
    struct rx_credit *credit = &self->channel.receiver.credit;
    credit->held -= size;
    credit->owed += size;
    if (credit_is_due(credit)) {
        lane_want_write(&self->channel.lane);
    }
}

static void finish_once_copied(struct message_op *read)
{
    if (read->stage == MESSAGE_LANDING && pipeline_leave(read)) {
        message_op_finish(read, read->operation.status, read->operation.cause);
    }
}

/* A failure of its own copies comes first. */
static void end_read(struct message_op *read, int status, const char *cause)
{
    if (read->operation.status == UCOMM_OK) {
        read->operation.status = status;
        read->operation.cause = cause;
    }
    message_op_enter(read, MESSAGE_LANDING, NULL);
    finish_once_copied(read);
}

static void chunk_copied(struct chunk *chunk, const struct failure *failure)
{
    struct message_op *read = message_op_of(chunk->operation);
    read->staging.copies--;
    pipeline_release(chunk);
    if (failure != NULL) {
        message_op_break(read, failure->status, failure->cause);
        message_op_enter(read, MESSAGE_LANDING, NULL);
    }
    finish_once_copied(read);
    serve_reads(stream_of(&read->channel->lane));
}

/* Returns how many it took, which is 0 if it must wait for a chunk or has failed. */
static size_t fill(struct byte_stream *self, struct message_op *read, const uint8_t *bytes, size_t size)
{
    size_t filled = read->operation.length;
    size = smaller(size, read->size - filled);
    if (read->layout.device == NULL) {
        copy_bytes(read->layout.only.bytes + filled, bytes, size);
    } else {
        struct pipeline *pipeline = &self->channel.receiver.eager_staging;
        if (read->staging.pipeline == NULL) {
            pipeline_join(pipeline, read);
        }
        struct chunk *chunk =
            pipeline->count < CHUNKS_IN_FLIGHT ? pipeline_feed(read, filled + size, chunk_copied) : NULL;
        if (chunk == NULL) {
            return 0;
        }
        size = chunk->length;
        memcpy(chunk->bytes, bytes, size);
        if (!pipeline_copy(chunk, TO_DEVICE)) {
            return 0;
        }
    }
    read->operation.length += size;
    release_credit(self, size);
    return size;
}

/* NULL if there is none, or it waits for its CUDA stream. */
static struct message_op *first_read(struct byte_stream *self)
{
    return !list_is_empty(&self->reads) && message_op_at(self->reads.next)->extras.mark == NULL
               ? message_op_at(self->reads.next)
               : NULL;
}

static void serve_reads(struct byte_stream *self)
{
    const struct session *session = channel_session(&self->channel);
    struct byte_queue *backlog = &self->backlog;
    struct message_op *read;
    while ((read = first_read(self)) != NULL) {
        size_t filled = read->operation.length;
        bool has_enough =
            filled == read->size || (filled > 0 && backlog->size == 0 && (read->flags & UCOMM_READ_EXACT) == 0);
        if (has_enough || read->operation.status != UCOMM_OK) {
            end_read(read, UCOMM_OK, NULL);
        } else if (backlog->size > 0) {
            size_t taken = fill(self, read, byte_queue_front(backlog), backlog->size);
            if (taken == 0 && read->operation.status == UCOMM_OK) {
                return;
            }
            byte_queue_pop(backlog, taken);
        } else if (session_has_ended(session)) {
            end_read(read, session->end.status, session->end.cause);
        } else {
            break;
        }
    }
    byte_queue_trim(backlog);
}

static bool take_bytes(struct byte_stream *self, const struct wire_frame *frame)
{
    struct rx_credit *credit = &self->channel.receiver.credit;
    if (frame->length > credit->limit - credit->held - credit->owed) {
        return false;
    }
    credit->held += frame->length;
    channel_session(&self->channel)->traffic.bytes_received += frame->length;
    struct message_op *read = first_read(self);
    size_t taken = 0;
    if (self->is_closing) {
        taken = frame->length; /* a write that has begun must be let finish */
        release_credit(self, taken);
    } else if (read != NULL && read->layout.device == NULL && self->backlog.size == 0) {
        taken = fill(self, read, frame->payload, frame->length);
    }
    if (!byte_queue_push(&self->backlog, frame->payload + taken, frame->length - taken)) {
        session_run_out_of_memory(channel_session(&self->channel));
    } else if (frame->word != 0) {
        session_count_message_in(channel_session(&self->channel), 0);
    }
    serve_reads(self);
    return true;
}

static bool take_frame(struct lane *lane, const struct wire_frame *frame)
{
    if (frame->type == WIRE_DATA) {
        return take_bytes(stream_of(lane), frame);
    }
    return frame->type == WIRE_CREDIT && channel_take_frame(lane, frame);
}

static int abort_read(struct operation *operation, int status)
{
    struct message_op *read = message_op_of(operation);
    if (read->stage == MESSAGE_LANDING) {
        return UCOMM_E_NOT_FOUND;
    }
    end_read(read, status, status == UCOMM_E_TIMEOUT ? "timed out waiting for bytes" : "canceled");
    serve_reads(stream_of(&read->channel->lane));
    return UCOMM_OK;
}

void byte_stream_read(struct channel *channel, struct message_op *read, const struct operation_request *request)
{
    static const struct operation_kind read_kind = {.name = "read from", .abort = abort_read, .explain = explain_read};

    operation_start(&read->operation, &read_kind, channel_session(channel)->owner, request);
    message_op_extend(read);
    read->flags |= MESSAGE_IS_READ;
    read->channel = channel;
    read->size = layout_size(&read->layout);
    read->staging.pipeline = NULL;
    message_op_enter(read, MESSAGE_WAITING, &stream_of(&channel->lane)->reads);
    serve_reads(stream_of(&channel->lane));
}

void byte_stream_reached(void *read, const struct failure *failure)
{
    struct message_op *self = read;
    self->extras.mark = NULL;
    if (failure != NULL) {
        end_read(self, failure->status, message_op_explain(self, "%s", failure->cause));
    }
    serve_reads(stream_of(&self->channel->lane));
}

static void on_event(struct lane *lane, enum lane_event event)
{
    struct byte_stream *self = stream_of(lane);
    channel_on_event(lane, event);
    if (event == LANE_CLOSING) {
        self->is_closing = true;
        LIST_FOR_EACH (node, &self->reads) {
            end_read(message_op_at(node), UCOMM_E_CANCELED, channel_closing_cause(&self->channel));
        }
        release_credit(self, self->backlog.size);
        byte_queue_clear(&self->backlog);
    } else if (event == LANE_ENDED) {
        serve_reads(self);
    }
}

static void free_lane(struct lane *lane)
{
    byte_queue_clear(&stream_of(lane)->backlog);
    free(stream_of(lane));
}

void byte_stream_open_lane(struct session *session)
{
    static const struct lane_kind kind = {.take_frame = take_frame,
                                          .write = channel_write,
                                          .on_event = on_event,
                                          .is_lending = channel_is_lending,
                                          .free = free_lane};

    struct byte_stream *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return;
    }
    channel_init(&self->channel, &kind, session, LANE_BYTES);
    list_init(&self->reads);
}
