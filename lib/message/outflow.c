#include "message/outflow.h"

void outflow_finish(struct message_op *send, int status, const char *cause)
{
    struct extras *extras = &send->extras;
    channel_session(send->channel)->queued_bytes -= send->operation.length;
    /* A request's outcome is its call's to report, and a caller that has closed is owed no reply. */
    unsigned lane = send->channel->lane.number;
    bool is_excused = lane == LANE_REQUESTS || (lane == LANE_REPLIES && status == UCOMM_E_CLOSED);
    channel_count_send_out(send, is_excused ? UCOMM_OK : status);
    envelope_release(extras->envelope);
    extras->envelope = NULL;
    message_op_finish(send, status, cause);
}

void outflow_succeed(struct message_op *send)
{
    session_count_message_out(channel_session(send->channel), send->operation.length);
    outflow_finish(send, UCOMM_OK, NULL);
}

static void fail(struct message_op *send)
{
    struct outcome outcome = message_op_outcome(send);
    outflow_finish(send, outcome.status, outcome.cause);
}

static void chunk_copied(struct chunk *chunk, const struct failure *failure)
{
    struct message_op *send = message_op_of(chunk->operation);
    send->staging.copies--;
    if (send->stage == MESSAGE_ABANDONED) {
        if (pipeline_leave(send)) {
            fail(send);
        }
    } else if (failure != NULL) {
        message_op_break(send, failure->status, failure->cause);
    } else {
        lane_want_write(&send->channel->lane);
    }
}

static void stage_ahead(struct channel *channel)
{
    struct pipeline *pipeline = &channel->sender.pipeline;
    struct message_op *send;
    while (!session_is_failing(channel_session(channel)) && (send = pipeline_next_to_feed(pipeline)) != NULL) {
        struct chunk *chunk = pipeline_feed(send, send->size, chunk_copied);
        if (chunk != NULL) {
            pipeline_copy(chunk, TO_HOST);
        }
    }
}

bool outflow_start(struct message_op *send, uint64_t granted)
{
    if (granted > send->size) {
        return false;
    }
    send->moved = 0;
    send->granted = granted;
    message_op_enter(send, MESSAGE_FLOWING, &send->channel->sender.flowing);
    if (send->layout.device != NULL) {
        pipeline_join(&send->channel->sender.pipeline, send);
    }
    return true;
}

static struct chunk *oldest_chunk(const struct sender *sender)
{
    const struct list *chunks = &sender->pipeline.chunks;
    return list_is_empty(chunks) ? NULL : CONTAINER_OF(chunks->next, struct chunk, node);
}

static void advance(struct message_op *send, size_t size)
{
    struct sender *sender = &send->channel->sender;
    send->moved += size;
    if (send->layout.device != NULL) {
        struct chunk *chunk = oldest_chunk(sender);
        if (send->moved == chunk->offset + chunk->length) {
            pipeline_release(chunk);
            stage_ahead(send->channel);
        }
    }
    if (send->moved == send->size) {
        outflow_succeed(send);
    }
}

static void lend(struct message_op *send, size_t size)
{
    send->channel->sender.lender = send;
    send->channel->sender.lent = size;
}

void outflow_lend_message(struct message_op *send)
{
    outflow_start(send, send->size);
    lend(send, send->size);
}

void outflow_take_back_loan(struct channel *channel)
{
    struct message_op *lender = channel->sender.lender;
    if (lender != NULL) {
        channel->sender.lender = NULL;
        advance(lender, channel->sender.lent);
    }
}

/* A byte stream has no offers: its writes go as far as the credit does. */
static void grant_from_credit(struct message_op *send)
{
    struct tx_credit *credit = &send->channel->sender.credit;
    size_t more = smaller(send->size - send->granted, credit->limit - credit->spent);
    send->granted += more;
    credit->spent += more;
}

/* Returns false if it must wait for a grant, a copy or the link. An empty message still has its one, empty, fragment.
 */
static bool next_fragment(struct message_op *send, struct wire_frame *frame)
{
    struct lane *lane = &send->channel->lane;
    size_t size = smaller(send->granted - send->moved, lane->session->link->shape.data_fragment);
    if (size == 0) {
        return send->size == 0;
    }
    if (send->layout.device != NULL) {
        const struct chunk *chunk = oldest_chunk(&send->channel->sender);
        if (chunk == NULL || chunk_is_copying(chunk)) {
            return false;
        }
        frame->payload = chunk->bytes + (send->moved - chunk->offset);
        frame->length = (uint32_t)smaller(size, chunk->offset + chunk->length - send->moved);
        return true;
    }
    struct span span = layout_span(&send->layout, send->moved);
    frame->payload = span.bytes;
    frame->length = (uint32_t)size;
    if (span.size < size) {
        uint8_t *packed = lane_scratch(lane);
        if (packed == NULL) {
            return false;
        }
        layout_gather(&send->layout, send->moved, packed, size);
        frame->payload = packed;
    }
    return true;
}

/* Returns false if the send must wait. */
static bool write_fragment(struct message_op *send)
{
    struct lane *lane = &send->channel->lane;
    struct wire_frame frame = {.type = WIRE_DATA, .word = send->send_id};
    if (lane->number == LANE_BYTES) {
        grant_from_credit(send);
    }
    if (!next_fragment(send, &frame)) {
        return false;
    }
    if (lane->number == LANE_BYTES) {
        frame.word = send->moved + frame.length == send->size;
    }
    enum link_outcome outcome = lane_send_payload(lane, frame);
    if (outcome == LINK_HELD) {
        lend(send, frame.length);
    } else if (outcome == LINK_TAKEN) {
        advance(send, frame.length);
    }
    return outcome == LINK_TAKEN;
}

void outflow_write(struct channel *channel, unsigned fragments)
{
    struct sender *sender = &channel->sender;
    if (list_is_empty(&sender->flowing)) {
        return;
    }
    stage_ahead(channel);
    /* After a failed copy, a chunk holds nothing that may be sent. */
    while (!list_is_empty(&sender->flowing) && sender->lender == NULL &&
           !session_is_failing(channel_session(channel))) {
        if (fragments-- == 0) {
            lane_want_write(&channel->lane);
            return;
        }
        if (!write_fragment(message_op_at(sender->flowing.next))) {
            return;
        }
    }
}

void outflow_end(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    sender->lender = NULL;
    list_move_all(&sender->flowing, &sender->direct);
    list_move_all(&sender->flowing, &sender->accepted_direct);
    LIST_FOR_EACH (node, &sender->flowing) {
        struct message_op *send = message_op_at(node);
        message_op_enter(send, MESSAGE_ABANDONED, NULL);
        if (pipeline_leave(send)) {
            fail(send);
        }
    }
}
