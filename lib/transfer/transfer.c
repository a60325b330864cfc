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
    ASSERT(granted <= transfer->size && transfer->loans == 0);
    transfer_enter(transfer, TRANSFER_MOVING);
    list_move(&transfer->queue->moving, &transfer->node);
    transfer_grant(transfer, transfer->kind->is_incoming && transfer_is_staged(transfer) ? transfer->staged : granted);
}

void transfer_grant(struct transfer *transfer, size_t granted)
{
    if (transfer->state != TRANSFER_MOVING) {
        return;
    }
    transfer->granted = granted;
    if (!transfer->kind->is_incoming && transfer->kind->exchange == NULL) {
        fragments_update_turn(transfer);
    }
    if (transfer_is_staged(transfer)) {
        staging_ask(transfer);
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
    turns_remove(&transfer->queue->turns, &transfer->turn);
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
    turns_remove(&transfer->queue->turns, &transfer->turn);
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

void transfer_run_out_of_memory(struct transfer *transfer)
{
    transfer_fail(transfer, &(struct failure){UCOMM_E_NO_RESOURCE, "out of memory"});
}

void transfer_queue_end(struct transfer_queue *queue)
{
    list_move_all(&queue->moving, &queue->zero_copy);
    while (!list_is_empty(&queue->moving)) {
        struct transfer *transfer = transfer_at(queue->moving.next);
        transfer->loans = 0;
        transfer_abort(transfer);
    }
}

bool transfer_queue_is_lending(const struct transfer_queue *queue)
{
    LIST_FOR_EACH (node, &queue->zero_copy) {
        if (transfer_is_lent(transfer_at(node))) {
            return true;
        }
    }
    return false;
}

void transfer_queue_init(struct transfer_queue *queue, struct lane *lane, ucomm_counters *traffic)
{
    *queue = (struct transfer_queue){.lane = lane, .traffic = traffic};
    list_init(&queue->moving);
    list_init(&queue->zero_copy);
    list_init(&queue->turns);
    list_init(&queue->staging_turns);
    list_init(&queue->chunks);
}
