/* The states of a transfer. */
#include "transfer/internal.h"

void transfer_enter(struct transfer *transfer, enum transfer_state state)
{
    static const unsigned successors[] = {[TRANSFER_IDLE] = 1 << TRANSFER_MOVING | 1 << TRANSFER_ZERO_COPY,
                                          [TRANSFER_ZERO_COPY] =
                                              1 << TRANSFER_MOVING | 1 << TRANSFER_DRAINING | 1 << TRANSFER_ABORTING,
                                          [TRANSFER_MOVING] = 1 << TRANSFER_DRAINING | 1 << TRANSFER_ABORTING,
                                          [TRANSFER_DRAINING] = 1 << TRANSFER_IDLE | 1 << TRANSFER_ABORTING,
                                          [TRANSFER_ABORTING] = 1 << TRANSFER_IDLE};
    ASSERT((successors[transfer->state] & 1U << state) != 0);
    transfer->state = state;
}

void transfer_start(struct transfer *transfer, size_t granted)
{
    struct transfer_queue *queue = transfer->queue;
    ASSERT(granted <= transfer->size && transfer->loans == 0);
    transfer_enter(transfer, TRANSFER_MOVING);
    transfer->granted = granted;
    list_move(&queue->moving, &transfer->node);
    if (transfer_is_staged(transfer)) {
        transfer->granted = transfer->kind->is_incoming ? transfer->staged : granted;
        list_append(&queue->unstaged, &transfer->unstaged_node);
        staging_feed(queue);
    }
}

void transfer_settle(struct transfer *transfer)
{
    if (!transfer_awaits_only_copies(transfer)) {
        return;
    }
    list_remove(&transfer->node);
    if (transfer->copies == 0) {
        bool is_complete = transfer->state == TRANSFER_DRAINING;
        transfer_enter(transfer, TRANSFER_IDLE);
        transfer->kind->done(transfer, is_complete);
    }
}

void transfer_complete(struct transfer *transfer)
{
    transfer_enter(transfer, TRANSFER_DRAINING);
    transfer_settle(transfer);
}

void transfer_advance(struct transfer *transfer, size_t size)
{
    transfer->moved += size;
    if (transfer->state == TRANSFER_MOVING && transfer->moved == transfer->size) {
        transfer_complete(transfer);
    }
}

static void stop(struct transfer *transfer)
{
    if (transfer->state == TRANSFER_ABORTING) {
        return;
    }
    transfer_enter(transfer, TRANSFER_ABORTING);
    staging_stop(transfer);
    if (transfer_has_lent_chunk(transfer)) {
        transfer->queue->lender = NULL;
        transfer->loans--;
    }
}

OFF_HOT_PATH static void abort_busy(struct transfer *transfer)
{
    struct transfer_queue *queue = transfer->queue;
    stop(transfer);
    transfer_settle(transfer);
    staging_feed(queue);
}

void transfer_abort(struct transfer *transfer)
{
    if (!transfer_is_idle(transfer)) {
        abort_busy(transfer);
    }
}

OFF_HOT_PATH void transfer_fail(struct transfer *transfer, const struct failure *failure)
{
    stop(transfer);
    transfer->copies++; /* holds `done` back, in case the owner aborts the transfer too */
    transfer->kind->failed(transfer, failure);
    transfer->copies--;
    transfer_settle(transfer);
}

void transfer_queue_end(struct transfer_queue *queue)
{
    if (queue->lane->loan == &queue->loan) {
        if (queue->lender != NULL) {
            stop(queue->lender); /* its fragment may never have left */
        }
        lane_return_loan(queue->lane);
    }
    list_move_all(&queue->moving, &queue->zero_copy);
    while (!list_is_empty(&queue->moving)) {
        struct transfer *transfer = transfer_at(queue->moving.next);
        transfer->loans = 0;
        transfer_abort(transfer);
    }
}

bool transfer_queue_is_lending(const struct transfer_queue *queue)
{
    /* A peer that is still there may start its part of an incoming zero-copy transfer at any time. */
    LIST_FOR_EACH (node, &queue->zero_copy) {
        const struct transfer *transfer = transfer_at(node);
        if (transfer->loans > 0 || (transfer->kind->is_incoming && !session_peer_has_ended(queue->lane->session))) {
            return true;
        }
    }
    return queue->lane->loan == &queue->loan;
}

struct transfer *transfer_find(const struct list *transfers, uint64_t id)
{
    LIST_FOR_EACH (node, transfers) {
        if (transfer_at(node)->id == id) {
            return transfer_at(node);
        }
    }
    return NULL;
}

void transfer_queue_init(struct transfer_queue *queue, struct lane *lane, ucomm_counters *traffic)
{
    *queue = (struct transfer_queue){.lane = lane, .traffic = traffic};
    list_init(&queue->moving);
    list_init(&queue->zero_copy);
    list_init(&queue->unstaged);
    list_init(&queue->chunks);
}
