#include "rma/direct.h"

#include "rma/request.h"
#include "transfer/zero_copy.h"

/* Between devices a slice of the usual size would take less time to copy than to start. */
#define CUDA_IPC_SLICE_BYTES (16 * MIB)

static struct device_copy copy_of(const struct access *access, ucomm_block block)
{
    uint8_t *local = access->buffer + block.local_offset;
    uint8_t *mapped = access->remote->data + block.remote_offset;
    return access->type == ACCESS_PUT ? (struct device_copy){mapped, local, block.length}
                                      : (struct device_copy){local, mapped, block.length};
}

size_t direct_copy_slice(struct access *access, size_t most_bytes)
{
    ucomm_block blocks[SLICE_BLOCKS_MAX];
    size_t before = access->issued;
    size_t count = access_cut(access, blocks, most_bytes);
    for (size_t i = 0; i < count; i++) {
        struct device_copy copy = copy_of(access, blocks[i]);
        direct_copy(copy.to, copy.from, copy.size);
    }
    size_t copied = access->issued - before;
    access->moved += copied;
    initiator_count_moved(access->lane, access->type == ACCESS_PUT, DIRECT_MAPPED, copied);
    return copied;
}

static void start_on_device(struct request *request, const ucomm_block *blocks, size_t count)
{
    struct device_copy copies[SLICE_BLOCKS_MAX];
    for (size_t i = 0; i < count; i++) {
        copies[i] = copy_of(request->access, blocks[i]);
    }
    request->state = REQUEST_SUCCEEDED; /* unless a copy fails */
    transfer_start_zero_copy(&request->transfer);
    if (transfer_copy_between_devices(&request->transfer, request->remote->device, copies, count)) {
        transfer_complete(&request->transfer);
    }
}

static void one_sided_ended(struct one_sided_batch *one_sided)
{
    struct request *request = CONTAINER_OF(one_sided, struct request, one_sided);
    if (transfer_is_lent(&request->transfer) && one_sided_has_succeeded(one_sided)) {
        transfer_end_one_sided(&request->transfer);
    }
    initiator_wake(request->lane);
}

static void start_over_rdma(struct request *request, const ucomm_block *blocks, size_t count)
{
    const struct access *access = request->access;
    const ucomm_remote *remote = access->remote;
    request->state = REQUEST_ONE_SIDED;
    transfer_begin_one_sided(&request->transfer);
    request->one_sided = (struct one_sided_batch){.link = request->lane->lane.session->link, .ended = one_sided_ended};
    request->one_sided.open = 1; /* so that it cannot end before the last block is in it */
    for (size_t i = 0; i < count; i++) {
        one_sided_add(&request->one_sided, remote->rkey, access->type == ACCESS_PUT,
                      access->buffer + blocks[i].local_offset, remote->address + blocks[i].remote_offset,
                      blocks[i].length);
    }
    request->one_sided.open--;
    one_sided_ended(&request->one_sided); /* they may all have ended already */
}

void direct_start_slice(struct access *access, enum direct_path path)
{
    ucomm_block blocks[SLICE_BLOCKS_MAX];
    size_t count = access_cut(access, blocks, path == DIRECT_CUDA_IPC ? CUDA_IPC_SLICE_BYTES : SLICE_BYTES_MAX);
    struct request *request = request_for_slice(access, path, blocks, count, 0);
    if (request != NULL && path == DIRECT_CUDA_IPC) {
        start_on_device(request, blocks, count);
    } else if (request != NULL) {
        start_over_rdma(request, blocks, count);
    }
}

void direct_advance(struct rma_lane *lane)
{
    if (lane->initiator.direct_requests == 0) {
        return;
    }
    LIST_FOR_EACH (node, &lane->initiator.issued) {
        struct request *request = request_at(node);
        if (request->path != DIRECT_RDMA) {
            continue;
        }
        /* A put ends when its source is free, and it takes a flush to learn that it has landed. */
        if (request->type == WIRE_PUT && request->state == REQUEST_ONE_SIDED && transfer_is_idle(&request->transfer)) {
            request->state = REQUEST_FLUSHING;
            one_sided_flush(&request->one_sided);
            request_free_source(request);
        }
        if (one_sided_has_succeeded(&request->one_sided)) {
            request_finish(request, REQUEST_SUCCEEDED);
        }
    }
}
