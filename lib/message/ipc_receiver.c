#include "message/inflow.h"
#include "message/ipc.h"
#include "transfer/zero_copy.h"

/* A long payload is copied in slices, so that other copies get their turn. A second slice keeps the device busy. */
#define SLICE_BYTES (32 * MIB)
#define SLICES_IN_FLIGHT 2

/* One of the sender's buffers, which lands wholly on the receive's device. */
struct extent {
    size_t offset;
    size_t length;
    uint64_t address;
    struct mapping *mapping;
    uint16_t index;
    bool holds_mapping; /* for itself and the others of its frame */
    bool is_refused;
};

struct ipc_receive {
    struct message_op *receive;
    enum {
        IPC_AWAITING_EXTENTS,
        IPC_AWAITING_MAPPINGS,
        IPC_COPYING,
        IPC_AWAITING_SEAL
    } stage;
    struct byte_queue extents; /* an array of struct extent */
    size_t least_index;        /* that the next extent may have, */
    size_t least_offset;       /* and its offset */
    size_t next;               /* the extent to wait for or to copy, */
    size_t within;             /* and how far into it */
    struct mapping_waiter waiter;
};

static size_t count_of(const struct ipc_receive *self)
{
    return self->extents.size / sizeof(struct extent);
}

static struct extent *extent_at(const struct ipc_receive *self, size_t position)
{
    return (struct extent *)(void *)self->extents.memory + position;
}

bool ipc_accept(struct message_op *receive)
{
    if ((receive->matched->traits & RTS_MAY_USE_IPC) == 0 || receive->layout.device == NULL ||
        link_set_why_no_ipc(channel_links(receive->channel)) != NULL) {
        return false;
    }
    struct ipc_receive *self = malloc(sizeof *self);
    if (self == NULL) {
        return false;
    }
    *self = (struct ipc_receive){.receive = receive};
    list_init(&self->waiter.node);
    receive->extras.ipc = self;
    transfer_start_zero_copy(&receive->transfer);
    channel_queue_control(receive->channel, WIRE_CTS_IPC, receive->transfer.id);
    return true;
}

void ipc_end(struct message_op *receive)
{
    struct ipc_receive *self = receive->extras.ipc;
    if (self == NULL) {
        return;
    }
    receive->extras.ipc = NULL;
    list_remove(&self->waiter.node);
    for (size_t i = 0; i < count_of(self); i++) {
        mapping_release(extent_at(self, i)->holds_mapping ? extent_at(self, i)->mapping : NULL, true);
    }
    byte_queue_clear(&self->extents);
    free(self);
}

static void report_copied(struct ipc_receive *self)
{
    struct message_op *receive = self->receive;
    uint8_t bytes[COPIED_SIZE_MAX];
    size_t size = COPIED_AT_BITS + (self->least_index + 7) / 8;
    size_t copied = 0;
    memset(bytes, 0, size);
    for (size_t i = 0; i < count_of(self); i++) {
        const struct extent *extent = extent_at(self, i);
        if (extent->is_refused) {
            bytes[0] = 1;
        } else {
            bytes[COPIED_AT_BITS + extent->index / 8] |= (uint8_t)(1U << extent->index % 8);
            copied += extent->length;
        }
    }
    self->stage = IPC_AWAITING_SEAL;
    receive->transfer.size -= copied;
    receive->transfer.queue->traffic->bytes_direct += copied;
    lane_queue_control(&receive->channel->lane, (struct wire_frame){.type = WIRE_COPIED,
                                                                    .length = (uint32_t)size,
                                                                    .word = receive->transfer.id,
                                                                    .payload = bytes});
}

/* Returns how many copies. */
static size_t cut_slice(struct ipc_receive *self, struct device_copy *copies)
{
    size_t count = 0;
    for (size_t room = SLICE_BYTES; room > 0 && count < COPIES_PER_BATCH && self->next < count_of(self);) {
        const struct extent *extent = extent_at(self, self->next);
        if (!extent->is_refused) {
            struct span span = layout_span(&self->receive->layout, extent->offset + self->within);
            size_t size = smaller(smaller(span.size, extent->length - self->within), room);
            copies[count++] = (struct device_copy){
                span.bytes, mapping_translate(extent->mapping, extent->address + self->within), size};
            self->within += size;
            room -= size;
        }
        if (extent->is_refused || self->within == extent->length) {
            self->next++;
            self->within = 0;
        }
    }
    return count;
}

void ipc_copy_more(struct transfer *transfer)
{
    struct message_op *receive = message_op_with(transfer);
    struct device_copy copies[COPIES_PER_BATCH];
    size_t count;
    receive->channel->receiver.fragments_taken++;
    while (transfer->copies < SLICES_IN_FLIGHT && (count = cut_slice(receive->extras.ipc, copies)) > 0) {
        if (!transfer_copy_between_devices(transfer, receive->layout.device, copies, count)) {
            return;
        }
    }
    if (!transfer_is_copying(transfer)) {
        report_copied(receive->extras.ipc);
    }
}

static void copy_when_mapped(struct mapping_waiter *waiter)
{
    struct ipc_receive *self = CONTAINER_OF(waiter, struct ipc_receive, waiter);
    for (; self->next < count_of(self); self->next++) {
        if (mapping_await(extent_at(self, self->next)->mapping, waiter)) {
            return;
        }
    }
    const char *any_refusal = NULL;
    bool has_any_open = false;
    for (size_t i = 0; i < count_of(self); i++) {
        const char *refusal = mapping_refusal(extent_at(self, i)->mapping);
        extent_at(self, i)->is_refused = refusal != NULL;
        self->receive->transfer.queue->traffic->bytes_fallback += refusal != NULL ? extent_at(self, i)->length : 0;
        any_refusal = refusal != NULL ? refusal : any_refusal;
        has_any_open |= refusal == NULL;
    }
    link_set_note_ipc(channel_links(self->receive->channel), has_any_open, any_refusal);
    self->stage = IPC_COPYING;
    self->next = 0;
    ipc_copy_more(&self->receive->transfer);
}

static bool lands_on_device(struct layout *layout, const struct extent *extent)
{
    for (size_t done = 0; done < extent->length;) {
        struct span span = layout_span(layout, extent->offset + done);
        if (span.place->device != layout->device) {
            return false;
        }
        done += span.size;
    }
    return true;
}

/* An extent that is left out for lack of memory is staged. */
static bool take_allocation(struct ipc_receive *self, const struct wire_frame *frame)
{
    struct message_op *receive = self->receive;
    const struct cuda_export exported = export_read(frame->payload + EXTENTS_AT_EXPORT);
    struct mapping *mapping = NULL;
    for (const uint8_t *at = frame->payload + EXTENTS_AT_FIRST; at < frame->payload + frame->length;
         at += EXTENT_SIZE) {
        struct extent extent = {.index = (uint16_t)load_le(at + EXTENT_AT_INDEX, 2),
                                .offset = load_le(at + EXTENT_AT_OFFSET, 8),
                                .length = load_le(at + EXTENT_AT_LENGTH, 8),
                                .address = load_le(at + EXTENT_AT_ADDRESS, 8),
                                .holds_mapping = mapping == NULL};
        if (extent.index < self->least_index || extent.index >= IPC_BUFFERS_MAX || extent.length == 0 ||
            extent.offset < self->least_offset ||
            !cuda_range_holds(0, receive->transfer.size, extent.offset, extent.length) ||
            !cuda_range_holds(exported.start, exported.size, extent.address, extent.length)) {
            return false;
        }
        self->least_index = (size_t)extent.index + 1;
        self->least_offset = extent.offset + extent.length;
        if (!lands_on_device(&receive->layout, &extent) || byte_queue_reserve(&self->extents, sizeof extent) == NULL) {
            continue;
        }
        mapping = mapping != NULL ? mapping
                                  : link_set_map(channel_links(receive->channel), receive->layout.device, &exported);
        if (mapping != NULL) {
            extent.mapping = mapping;
            *extent_at(self, count_of(self)) = extent;
            self->extents.size += sizeof extent;
        }
    }
    return true;
}

bool ipc_take_extents(struct message_op *receive, const struct wire_frame *frame)
{
    struct ipc_receive *self = receive->extras.ipc;
    bool has_allocation = frame->length > EXTENTS_AT_FIRST && (frame->length - EXTENTS_AT_FIRST) % EXTENT_SIZE == 0;
    if (self->stage != IPC_AWAITING_EXTENTS ||
        (has_allocation ? !take_allocation(self, frame) : frame->length != EXTENTS_AT_EXPORT)) {
        return false;
    }
    if (frame->payload[0] != 0) {
        self->stage = IPC_AWAITING_MAPPINGS;
        self->waiter.settled = copy_when_mapped;
        copy_when_mapped(&self->waiter);
    }
    return true;
}

/* Returns false once it has failed the transfer. */
static bool leave_rest(struct ipc_receive *self)
{
    struct message_op *receive = self->receive;
    struct layout *rest = message_op_open_rest(receive, receive->layout.count + count_of(self));
    size_t offset = 0;
    if (rest == NULL) {
        return false;
    }
    for (size_t i = 0; i < count_of(self); i++) {
        const struct extent *extent = extent_at(self, i);
        if (!extent->is_refused) {
            layout_add_range(rest, &receive->layout, offset, extent->offset);
            offset = extent->offset + extent->length;
        }
    }
    layout_add_range(rest, &receive->layout, offset, receive->operation.length);
    return true;
}

bool ipc_take_seal(struct message_op *receive)
{
    if (receive->extras.ipc->stage != IPC_AWAITING_SEAL) {
        return false;
    }
    if (receive->transfer.size == 0) {
        inflow_confirm(receive);
        transfer_complete(&receive->transfer);
    } else if (leave_rest(receive->extras.ipc)) {
        ipc_end(receive);
        inflow_ask_for_fragments(receive, WIRE_RESUME);
    }
    return true;
}

const char *ipc_awaited_by(const struct message_op *receive)
{
    static const char *const awaited[] = {[IPC_AWAITING_EXTENTS] = "the peer to send its CUDA IPC handles",
                                          [IPC_AWAITING_MAPPINGS] = "CUDA to open an IPC handle",
                                          [IPC_COPYING] = "a copy by CUDA IPC",
                                          [IPC_AWAITING_SEAL] = "the peer to confirm a copy by CUDA IPC"};
    return awaited[receive->extras.ipc->stage];
}
