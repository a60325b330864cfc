#include "transfer/zero_copy.h"

#include "transfer/internal.h"

struct part {
    struct zero_copy_part on_link;
    struct zero_copy *whole;
    size_t offset;
};

struct zero_copy {
    struct transfer *transfer;
    void (*moved)(struct transfer *transfer);
    size_t size; /* of the transfer, parts included */
    struct layout rest;
    unsigned count;
    unsigned ended;
    struct part parts[];
};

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

void transfer_begin_one_sided(struct transfer *transfer)
{
    transfer_start_zero_copy(transfer);
    transfer->loans++;
}

void transfer_end_one_sided(struct transfer *transfer)
{
    transfer->loans--;
    if (transfer->state == TRANSFER_ZERO_COPY) {
        transfer_complete(transfer);
    } else {
        transfer_settle(transfer);
    }
}

struct zero_copy *zero_copy_create(struct transfer *transfer, size_t count, void (*moved)(struct transfer *transfer))
{
    struct zero_copy *self = malloc(sizeof *self + count * sizeof *self->parts);
    if (self != NULL) {
        *self = (struct zero_copy){.transfer = transfer, .moved = moved, .size = transfer->size};
        transfer_start_zero_copy(transfer);
    }
    return self;
}

void zero_copy_free(struct zero_copy *self)
{
    if (self != NULL) {
        layout_close(&self->rest);
        free(self);
    }
}

static void part_moved(struct link_request *request)
{
    const struct part *part = CONTAINER_OF(request, struct part, on_link.request);
    struct zero_copy *self = part->whole;
    struct transfer *transfer = self->transfer;
    transfer->queue->traffic->bytes_direct += part->on_link.length;
    transfer->loans--;
    if (++self->ended == self->count && transfer->state == TRANSFER_ZERO_COPY) {
        self->moved(transfer);
    } else {
        transfer_settle(transfer);
    }
}

void zero_copy_add(struct zero_copy *self, size_t offset, size_t length)
{
    struct span span = layout_span(self->transfer->layout, offset);
    ASSERT(length <= span.size);
    self->parts[self->count++] = (struct part){.on_link = {.request.succeeded = part_moved,
                                                           .buffer = span.bytes,
                                                           .length = length,
                                                           .is_on_device = span.place->device != NULL},
                                               .whole = self,
                                               .offset = offset};
    self->transfer->size -= length;
}

void zero_copy_send(struct zero_copy *self)
{
    struct lane *lane = self->transfer->queue->lane;
    self->transfer->loans = (uint16_t)self->count;
    for (unsigned i = 0; i < self->count; i++) {
        struct zero_copy_name name = {lane->session->route | lane->number, (uint16_t)i, self->transfer->id};
        link_send_zero_copy(lane_connection(lane)->links.link, &name, &self->parts[i].on_link);
    }
}

struct zero_copy_part *zero_copy_find_part(struct zero_copy *self, size_t index, size_t length)
{
    struct zero_copy_part *part = index < self->count ? &self->parts[index].on_link : NULL;
    if (part == NULL || part->length != length || part->request.link != NULL) {
        return NULL;
    }
    self->transfer->loans++;
    return part;
}

bool zero_copy_has_moved(const struct zero_copy *self)
{
    return self->ended == self->count;
}

bool zero_copy_leave_rest(struct zero_copy *self)
{
    struct layout *layout = self->transfer->layout;
    if (!layout_open(&self->rest, (size_t)layout->count + self->count)) {
        transfer_run_out_of_memory(self->transfer);
        return false;
    }
    size_t offset = 0;
    for (unsigned i = 0; i <= self->count; i++) {
        size_t end = i < self->count ? self->parts[i].offset : self->size;
        layout_add_range(&self->rest, layout, offset, end);
        offset = end + (i < self->count ? self->parts[i].on_link.length : 0);
    }
    self->transfer->layout = &self->rest;
    return true;
}
