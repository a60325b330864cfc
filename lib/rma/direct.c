#include "rma/direct.h"

#include "rma/request.h"
#include "transfer/zero_copy.h"

/* Between devices a slice of the usual size would take less time to copy than to start. */
#define CUDA_IPC_SLICE_BYTES (16 * MIB)

/* Less host memory is copied in the time that it takes to register. */
#define WORTH_REGISTERING (16 * KIB)

/* A batch's buffer is registered whole, unless it is longer than this and than that many times the blocks together. */
#define SPARSE_BUFFER_MAX (64 * MIB)
#define BUFFER_PER_BLOCKS_MAX 16

/* NOLINTNEXTLINE(misc-redundant-expression): they are equal today, but only one side is the wire format */
_Static_assert(SLICE_BYTES_MAX <= BOUNCE_SIZE, "a slice must fit a bounce buffer");

static void seek_registration(struct access *access, struct link *link)
{
    size_t length = access->operation.length;
    size_t reach = access->batch != NULL ? access->batch->local_reach : length;
    size_t shortest = access->batch != NULL ? access->batch->shortest : length;
    access->has_sought_registration = true;
    if (length < RDMA_ZERO_COPY_MIN || (access->device != NULL && shortest < RDMA_ZERO_COPY_MIN)) {
        return;
    }
    bool is_sparse = reach > SPARSE_BUFFER_MAX && reach / BUFFER_PER_BLOCKS_MAX > length;
    access->registration =
        access->device == NULL && (length < WORTH_REGISTERING || is_sparse)
            ? link_find_registration(link, access->buffer, reach)
            : link_register(link, access->buffer, reach, access->device, rma_lane_traffic(access->lane));
    if (access->registration == NULL && (access->device != NULL || length >= WORTH_REGISTERING)) {
        rma_lane_traffic(access->lane)->bytes_fallback += length;
    }
}

enum direct_path direct_choose_path(struct access *access)
{
    const ucomm_remote *remote = access->remote;
    if (remote->path != DIRECT_RDMA) {
        return access->device == (remote->path == DIRECT_CUDA_IPC ? remote->device : NULL) ? remote->path : DIRECT_NONE;
    }
    if (!access->has_sought_registration) {
        seek_registration(access, access->lane->lane.session->link);
    }
    return access->device == NULL || access->registration != NULL ? DIRECT_RDMA : DIRECT_NONE;
}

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
    size_t count = access_cut(access, blocks, most_bytes, 0);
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
    struct transfer *transfer = &request->transfer;
    if (request->state == REQUEST_FLUSHING) {
        request_finish(request, REQUEST_SUCCEEDED);
        return;
    }
    if (request->bounce.bytes != NULL && request->type == WIRE_GET) {
        layout_scatter(&request->layout, 0, request->bounce.bytes, transfer->size);
    }
    link_return_bounce(one_sided->link, &request->bounce);
    if (transfer->state == TRANSFER_ZERO_COPY) {
        transfer_complete(transfer);
    }
    transfer_end_loan(transfer);
    if (request->type == WIRE_GET) {
        request_finish(request, REQUEST_SUCCEEDED);
    } else { /* its source is free, and it takes a flush to learn that it has landed */
        request->state = REQUEST_FLUSHING;
        one_sided_flush(one_sided);
        request_free_source(request);
    }
}

static void start_over_rdma(struct request *request, const ucomm_block *blocks, size_t count)
{
    const struct access *access = request->access;
    const ucomm_remote *remote = access->remote;
    struct link *link = request->lane->lane.session->link;
    bool is_put = access->type == ACCESS_PUT;
    struct bounce *bounce = &request->bounce;
    bool is_bounced = access->registration == NULL && request->transfer.size >= count * RDMA_ZERO_COPY_MIN &&
                      link_take_bounce(link, bounce);
    if (is_bounced && is_put) {
        layout_gather(&request->layout, 0, bounce->bytes, request->transfer.size);
    }
    request->state = REQUEST_ONE_SIDED;
    transfer_start_zero_copy(&request->transfer);
    transfer_lend(&request->transfer);
    one_sided_init(&request->one_sided, link, is_put, one_sided_ended);
    for (size_t i = 0, done = 0; i < count; done += blocks[i++].length) {
        one_sided_add(
            &request->one_sided,
            (struct one_sided_block){is_bounced ? bounce->bytes + done : access->buffer + blocks[i].local_offset,
                                     is_bounced ? bounce->registration : access->registration, remote->rkey,
                                     remote->address + blocks[i].remote_offset, blocks[i].length});
    }
    one_sided_start(&request->one_sided);
}

void direct_start_slice(struct access *access, enum direct_path path)
{
    ucomm_block blocks[SLICE_BLOCKS_MAX];
    size_t count = path == DIRECT_CUDA_IPC ? access_cut(access, blocks, CUDA_IPC_SLICE_BYTES, 0)
                                           : access_cut(access, blocks, SLICE_BYTES_MAX, RDMA_ZERO_COPY_MIN);
    struct request *request = request_for_slice(access, path, blocks, count, 0);
    if (request != NULL && path == DIRECT_CUDA_IPC) {
        start_on_device(request, blocks, count);
    } else if (request != NULL) {
        start_over_rdma(request, blocks, count);
    }
}
