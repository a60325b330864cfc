/* The queue of a link's puts and gets. UCX is given only a limited *load* at a time, so that a small message never
 * waits behind a long transfer, the link keeps to its share of the worker's queues, and a queue pair is never too full
 * to be closed. UCX completes a short put before the adapter has, so puts count until a flush. So do segments. */
#include "base/float_mode.h"
#include "link/rdma_link.h"
#include "ucx/support.h"

#define SLICE (512 * KIB)

static struct one_sided_batch *batch_at(struct list *node)
{
    return CONTAINER_OF(node, struct one_sided_batch, node);
}

/* UCX may spread anything over 8 KiB over two rails. */
static unsigned load_of(const struct rdma_link *self, size_t length)
{
    if (length < RDMA_ZERO_COPY_MIN) {
        return rdma_sizes_of(self)->load_of_copying;
    }
    if (length <= 8 * KIB) {
        return 1;
    }
    return length <= 64 * KIB ? 2 : 8;
}

static void end_if_done(struct rdma_transfers *transfers, struct one_sided_batch *batch)
{
    if (batch->blocks.size == 0) {
        list_move(batch->open == 0 ? &transfers->ended : &transfers->issued, &batch->node);
    }
}

static void conclude(struct rdma_link *self, struct rdma_slot *slot, ucs_status_t status)
{
    struct rdma_transfers *transfers = &self->transfers;
    transfers->busy_slots &= ~(UINT32_C(1) << (slot - transfers->slots));
    if (status != UCS_OK) {
        ucx_clear_errors();
        ucx_link_fail(&self->link, status, "reach the peer's memory");
        return;
    }
    if (slot->batch->is_put) {
        transfers->unflushed_load += slot->load;
    } else {
        transfers->load -= slot->load;
    }
    slot->batch->open--;
    end_if_done(transfers, slot->batch);
}

static void access_ended(void *handle, ucs_status_t status, void *arg)
{
    struct rdma_slot *slot = arg;
    struct rdma_link *self = rdma_link_of(slot->batch->link);
    ucp_request_free(handle);
    conclude(self, slot, status);
    rdma_link_touch(self);
}

static ucs_status_ptr_t hand_to_ucx(struct rdma_link *self, const struct one_sided_block *block, struct rdma_slot *slot)
{
    const struct registration *registration = block->registration;
    bool is_on_device = registration != NULL && registration->range.allocation != 0;
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                                                  UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                  .cb.send = access_ended,
                                  .user_data = slot,
                                  .memory_type = is_on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    ASSERT(block->length >= RDMA_ZERO_COPY_MIN ? registration != NULL : !is_on_device);
    if (registration != NULL) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        params.memh = registration->handle;
    }
    return slot->batch->is_put
               ? ucp_put_nbx(self->endpoint, block->buffer, block->length, block->address, block->key->handle, &params)
               : ucp_get_nbx(self->endpoint, block->buffer, block->length, block->address, block->key->handle, &params);
}

/* No slice of registered memory is so short that UCX would copy it. */
static struct one_sided_block cut_slice(struct one_sided_batch *batch)
{
    struct one_sided_block *block = (struct one_sided_block *)(void *)byte_queue_front(&batch->blocks);
    struct one_sided_block slice = *block;
    if (block->registration == NULL) {
        slice.length = smaller(block->length, RDMA_ZERO_COPY_MIN - 1);
    } else if (block->length >= SLICE + RDMA_ZERO_COPY_MIN) {
        slice.length = SLICE;
    }
    block->buffer += slice.length;
    block->address += slice.length;
    block->length -= slice.length;
    if (block->length == 0) {
        byte_queue_pop(&batch->blocks, sizeof *block);
        byte_queue_trim(&batch->blocks);
    }
    return slice;
}

static void issue_slice(struct rdma_link *self, struct one_sided_batch *batch)
{
    struct rdma_transfers *transfers = &self->transfers;
    struct one_sided_block slice = cut_slice(batch);
    int index = __builtin_ctz(~transfers->busy_slots);
    struct rdma_slot *slot = &transfers->slots[index];
    *slot = (struct rdma_slot){batch, load_of(self, slice.length)};
    transfers->busy_slots |= UINT32_C(1) << index;
    transfers->load += slot->load;
    batch->open++;
    list_move(batch->blocks.size > 0 ? &transfers->waiting : &transfers->issued, &batch->node);
    self->worker->poller.bytes += slice.length;
    ucs_status_ptr_t result = hand_to_ucx(self, &slice, slot);
    if (!UCS_PTR_IS_PTR(result)) {
        conclude(self, slot, UCS_PTR_STATUS(result));
    }
}

static void flushed(struct link_request *flush)
{
    struct rdma_link *self = rdma_link_of(flush->link);
    self->transfers.load -= self->transfers.load_in_flush;
    self->sender.unflushed -= self->transfers.segments_in_flush;
    list_move_all(&self->transfers.ended, &self->transfers.flushing);
    rdma_link_touch(self);
}

static bool is_flush_due(const struct rdma_link *self)
{
    const struct rdma_transfers *transfers = &self->transfers;
    return transfers->flush.handle == NULL && (!list_is_empty(&transfers->next_flush) ||
                                               transfers->unflushed_load >= rdma_sizes_of(self)->one_sided_load / 2 ||
                                               self->sender.unflushed >= rdma_sizes_of(self)->send_buffers / 2);
}

static void start_flush(struct rdma_link *self)
{
    struct rdma_transfers *transfers = &self->transfers;
    list_move_all(&transfers->flushing, &transfers->next_flush);
    transfers->load_in_flush = transfers->unflushed_load;
    transfers->unflushed_load = 0;
    transfers->segments_in_flush = self->sender.unflushed;
    ucp_request_param_t params = ucx_request_prepare(&transfers->flush, &self->link);
    ucx_request_follow(&transfers->flush, ucp_ep_flush_nbx(self->endpoint, &params));
}

static bool can_issue(const struct rdma_link *self)
{
    return !list_is_empty(&self->transfers.waiting) && self->transfers.load < rdma_sizes_of(self)->one_sided_load;
}

/* Returns whether it has issued anything. */
static bool issue(struct rdma_link *self)
{
    if (self->link.is_muted || (!can_issue(self) && !is_flush_due(self))) {
        return false;
    }
    struct float_mode program = float_mode_enter();
    while (can_issue(self) && !self->link.is_muted) {
        issue_slice(self, batch_at(self->transfers.waiting.next));
    }
    if (is_flush_due(self) && !self->link.is_muted) {
        start_flush(self);
    }
    float_mode_leave(program);
    rdma_link_touch(self);
    return true;
}

bool rdma_transfers_advance(struct rdma_link *self)
{
    struct list ended;
    list_init(&ended);
    bool has_worked = issue(self);
    list_move_all(&ended, &self->transfers.ended);
    while (!list_is_empty(&ended)) {
        struct one_sided_batch *batch = batch_at(ended.next);
        list_remove(&batch->node);
        batch->is_under_way = false;
        batch->ended(batch);
        has_worked = true;
    }
    return has_worked;
}

void one_sided_init(struct one_sided_batch *batch, struct link *link, bool is_put,
                    void (*ended)(struct one_sided_batch *batch))
{
    ASSERT(link->capabilities.is_rdma);
    *batch = (struct one_sided_batch){.link = link, .is_put = is_put, .ended = ended};
    list_init(&batch->node);
}

void one_sided_add(struct one_sided_batch *batch, struct one_sided_block block)
{
    ASSERT(!batch->is_under_way && block.length > 0);
    if (!byte_queue_push(&batch->blocks, &block, sizeof block)) {
        link_run_out_of_memory(batch->link);
    }
}

void one_sided_start(struct one_sided_batch *batch)
{
    struct rdma_link *self = rdma_link_of(batch->link);
    ASSERT(!batch->is_under_way && batch->link->capabilities.is_one_sided);
    batch->is_under_way = true;
    list_append(&self->transfers.waiting, &batch->node);
    if (!batch->link->is_muted) {
        end_if_done(&self->transfers, batch);
        issue(self);
        rdma_link_touch(self);
    }
}

void one_sided_flush(struct one_sided_batch *batch)
{
    struct rdma_link *self = rdma_link_of(batch->link);
    ASSERT(!batch->is_under_way && batch->blocks.size == 0);
    batch->is_under_way = true;
    list_append(&self->transfers.next_flush, &batch->node);
    rdma_link_touch(self);
}

void one_sided_cut_short(struct one_sided_batch *batch)
{
    if (batch->is_under_way && batch->blocks.size > 0 && !batch->link->is_muted) {
        byte_queue_clear(&batch->blocks);
        end_if_done(&rdma_link_of(batch->link)->transfers, batch);
        rdma_link_touch(rdma_link_of(batch->link));
    }
}

void rdma_transfers_init(struct rdma_link *self)
{
    struct rdma_transfers *transfers = &self->transfers;
    ASSERT(rdma_sizes_of(self)->one_sided_load <= ONE_SIDED_LOAD_MAX);
    transfers->flush.succeeded = flushed;
    list_init(&transfers->waiting);
    list_init(&transfers->issued);
    list_init(&transfers->ended);
    list_init(&transfers->next_flush);
    list_init(&transfers->flushing);
}

void rdma_transfers_drop(struct rdma_link *self)
{
    struct rdma_transfers *transfers = &self->transfers;
    struct list *const queues[] = {&transfers->waiting, &transfers->issued, &transfers->ended, &transfers->next_flush,
                                   &transfers->flushing};
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        LIST_FOR_EACH (node, queues[i]) {
            byte_queue_clear(&batch_at(node)->blocks);
            list_remove(node);
        }
    }
}
