#include "transfer/zero_copy.h"

#include "transfer/internal.h"

void transfer_start_zero_copy(struct transfer *transfer)
{
    transfer_enter(transfer, TRANSFER_ZERO_COPY);
    list_append(&transfer->queue->zero_copy, &transfer->node);
}

struct mapped_copies {
    struct copy_set set;
    struct transfer *transfer;
};

static void copied_between_devices(struct copy_set *set, const struct failure *failure)
{
    struct mapped_copies *mapped = CONTAINER_OF(set, struct mapped_copies, set);
    struct transfer *transfer = mapped->transfer;
    free(mapped);
    transfer->copies--;
    if (failure != NULL) {
        transfer_fail(transfer, failure);
    } else if (transfer->state == TRANSFER_ZERO_COPY) {
        transfer->kind->copied(transfer);
    } else {
        transfer_settle(transfer);
    }
}

bool transfer_copy_between_devices(struct transfer *transfer, struct device *device, const struct device_copy *copies,
                                   size_t count)
{
    struct mapped_copies *mapped = malloc(sizeof *mapped);
    if (mapped == NULL || !copy_queue_start(&device->copies[BETWEEN_DEVICES], &mapped->set, copies, count, false)) {
        free(mapped);
        transfer_run_out_of_memory(transfer);
        return false;
    }
    mapped->set.done = copied_between_devices;
    mapped->transfer = transfer;
    transfer->copies++;
    return true;
}

void transfer_lend(struct transfer *transfer)
{
    ASSERT(transfer->state == TRANSFER_ZERO_COPY);
    transfer->loans++;
}

void transfer_end_loan(struct transfer *transfer)
{
    transfer->loans--;
    transfer_settle(transfer);
}
