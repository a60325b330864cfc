#include "message/host_copy.h"

#include "message/sender.h"

static struct host_copy *copy_with(struct transfer *transfer)
{
    return CONTAINER_OF(transfer, struct host_copy, transfer);
}

static void empty_chunk(struct transfer *transfer, struct chunk *chunk)
{
    memcpy(copy_with(transfer)->bytes + chunk->offset, chunk->bytes, chunk->length);
}

static void failed(struct transfer *transfer, const struct failure *failure)
{
    message_op_transfer_failed(&copy_with(transfer)->send->transfer, failure);
}

static void done(struct transfer *transfer, bool is_complete)
{
    struct message_op *send = copy_with(transfer)->send;
    if (send->stage == MESSAGE_SETTLED) {
        sender_settle(send, send->operation.status, send->operation.cause);
    } else if (is_complete) {
        lane_want_write(&send->channel->lane);
    } else {
        struct outcome outcome = message_op_outcome(send);
        sender_end(send, outcome.status, outcome.cause);
    }
}

void host_copy_start(struct message_op *send)
{
    static const struct transfer_kind kind = {.done = done, .failed = failed, .exchange = empty_chunk};
    struct host_copy *copy = malloc(sizeof *copy + send->operation.length);
    if (copy == NULL) {
        sender_end(send, UCOMM_E_NO_RESOURCE, "out of memory");
        return;
    }
    copy->send = send;
    send->extras.host_copy = copy;
    transfer_init(&copy->transfer, &kind, &send->channel->local_transfers, &send->layout, send->operation.length);
    transfer_set_class(&copy->transfer, TURN_IN_ORDER);
    transfer_start(&copy->transfer, 0);
}
