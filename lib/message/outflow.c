#include "message/outflow.h"

#include "connection/direct_path.h"

static void fail(struct transfer *send)
{
    struct verdict verdict = transfer_verdict(send);
    outflow_finish(send, verdict.status, verdict.cause);
}

static void chunk_copied(struct chunk *chunk, const struct failure *failure)
{
    struct transfer *send = transfer_of(chunk->operation);
    send->copies--;
    if (send->stage == TRANSFER_ABANDONED) {
        if (pipeline_leave(send)) {
            fail(send);
        }
    } else if (failure != NULL) {
        transfer_break(send, failure->status, failure->cause);
    } else {
        channel_want_write(send->channel);
    }
}

static void stage_ahead(struct channel *channel)
{
    struct pipeline *pipeline = &channel->sender.pipeline;
    struct transfer *send;
    while (!connection_is_doomed(channel->connection) && (send = pipeline_next_to_feed(pipeline)) != NULL) {
        struct chunk *chunk = pipeline_feed(send, chunk_copied);
        if (chunk != NULL) {
            pipeline_copy(chunk, TO_HOST);
        }
    }
}

static void enter_flow(struct transfer *send, size_t granted)
{
    send->moved = 0;
    send->granted = granted;
    transfer_enter(send, TRANSFER_FLOWING, &send->channel->sender.flowing);
}

bool outflow_start(struct transfer *send, uint64_t granted)
{
    if (granted > send->operation.length) {
        return false;
    }
    enter_flow(send, granted);
    if (send->place.device != NULL) {
        pipeline_join(&send->channel->sender.pipeline, send);
    }
    return true;
}

static void moved_directly(struct link_request *request)
{
    struct transfer *send = CONTAINER_OF(request, struct transfer, direct.request);
    if (direct_path_needs_seal(send->channel->connection)) {
        channel_note(send->channel, FRAME_SEAL, send->offer_id, 0);
    }
    outflow_succeed(send);
}

bool outflow_start_direct(struct transfer *send)
{
    struct connection *connection = send->channel->connection;
    if (direct_path_link(connection) == NULL || !direct_path_suits(connection, &send->place, send->operation.length)) {
        return false;
    }
    transfer_prepare_direct(send, moved_directly);
    transfer_enter(send, TRANSFER_DIRECT, &send->channel->sender.accepted_direct);
    return true;
}

/* Not as the answer arrives, since that is inside a callback of UCX's. */
static void hand_to_ucx(struct channel *channel)
{
    while (!list_is_empty(&channel->sender.accepted_direct)) {
        struct transfer *send = transfer_at(channel->sender.accepted_direct.next);
        list_move(&channel->sender.direct, transfer_node(send));
        ucx_link_send_direct(direct_path_link(channel->connection), &send->direct);
    }
}

static struct chunk *oldest_chunk(const struct sender *sender)
{
    const struct list *chunks = &sender->pipeline.chunks;
    return list_is_empty(chunks) ? NULL : CONTAINER_OF(chunks->next, struct chunk, node);
}

static void advance(struct transfer *send, size_t size)
{
    struct sender *sender = &send->channel->sender;
    send->moved += size;
    if (send->place.device != NULL) {
        struct chunk *chunk = oldest_chunk(sender);
        if (send->moved == chunk->offset + chunk->length) {
            pipeline_release(chunk);
            stage_ahead(send->channel);
        }
    }
    if (send->moved == send->operation.length) {
        outflow_succeed(send);
    }
}

static void lend(struct transfer *send, size_t size)
{
    send->channel->sender.lender = send;
    send->channel->sender.lent = size;
}

void outflow_lend_message(struct transfer *send)
{
    enter_flow(send, send->operation.length);
    lend(send, send->operation.length);
}

void outflow_take_back_loan(struct channel *channel)
{
    struct transfer *lender = channel->sender.lender;
    if (lender != NULL) {
        channel->sender.lender = NULL;
        advance(lender, channel->sender.lent);
    }
}

/* Returns false if it must wait for a grant or a copy. An empty message still has its one, empty, fragment. */
static bool next_fragment(const struct transfer *send, size_t limit, struct frame *frame)
{
    size_t end = send->granted;
    *frame = (struct frame){.type = FRAME_DATA, .word = send->offer_id};
    if (send->place.device != NULL) {
        const struct chunk *chunk = oldest_chunk(&send->channel->sender);
        if (chunk == NULL || chunk_is_copying(chunk)) {
            return false;
        }
        frame->payload = chunk->bytes + (send->moved - chunk->offset);
        end = smaller(end, chunk->offset + chunk->length);
    } else if (send->buffer != NULL) {
        frame->payload = send->buffer + send->moved;
    }
    frame->length = (uint32_t)smaller(end - send->moved, limit);
    return frame->length > 0 || send->operation.length == 0;
}

void outflow_write(struct channel *channel, unsigned fragments)
{
    struct sender *sender = &channel->sender;
    struct link *link = channel->connection->link;
    hand_to_ucx(channel);
    if (list_is_empty(&sender->flowing)) {
        return;
    }
    stage_ahead(channel);
    /* After a failed copy, a chunk holds nothing that may be sent. */
    while (!list_is_empty(&sender->flowing) && sender->lender == NULL && !connection_is_doomed(channel->connection)) {
        struct transfer *send = transfer_at(sender->flowing.next);
        struct frame frame;
        if (!next_fragment(send, link->shape.fragment, &frame)) {
            return;
        }
        if (fragments-- == 0) {
            link_want_write(link);
            return;
        }
        enum link_outcome outcome = link_send(link, &frame);
        if (outcome == LINK_FULL) {
            return;
        }
        if (outcome == LINK_HELD) {
            lend(send, frame.length);
        } else {
            advance(send, frame.length);
        }
    }
}

void outflow_end(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    sender->lender = NULL;
    list_move_all(&sender->direct, &sender->accepted_direct);
    LIST_FOR_EACH (node, &sender->direct) {
        fail(transfer_at(node));
    }
    LIST_FOR_EACH (node, &sender->flowing) {
        struct transfer *send = transfer_at(node);
        list_remove(node);
        send->stage = TRANSFER_ABANDONED;
        if (send->place.device == NULL || pipeline_leave(send)) {
            fail(send);
        }
    }
}
