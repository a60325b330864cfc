#include "message/inflow.h"
#include "message/rdma.h"
#include "transfer/zero_copy.h"

struct rdma_receive {
    struct message_op *receive;
    struct offer *offer;
    struct one_sided_batch reads;
    struct registration *last_registration; /* one of the offer's */
    size_t bytes_read;                      /* or being read */
    bool awaits_offer;
    bool is_sealed;
    bool owes_release;
};

static void report_read(const struct rdma_receive *self)
{
    uint8_t bits[OFFER_RANGES_MAX / 8] = {0};
    size_t count = offer_count(self->offer);
    for (size_t i = 0; i < count; i++) {
        bits[i / 8] |= (uint8_t)(offer_range(self->offer, i)->is_read << i % 8);
    }
    lane_queue_control(&self->receive->channel->lane, (struct wire_frame){.type = WIRE_READ,
                                                                          .length = (uint32_t)((count + 7) / 8),
                                                                          .word = self->receive->transfer.id,
                                                                          .payload = bits});
}

static void go_on(struct rdma_receive *self)
{
    struct message_op *receive = self->receive;
    struct transfer *transfer = &receive->transfer;
    if (!self->is_sealed || transfer_is_lent(transfer)) {
        return;
    }
    if (self->bytes_read == transfer->size) {
        transfer->queue->traffic->bytes_direct += transfer->size;
        inflow_confirm(receive);
        transfer_complete(transfer);
        return;
    }
    report_read(self);
    if (rdma_leave_rest(receive, self->offer)) {
        rdma_end(receive);
        inflow_ask_for_fragments(receive, WIRE_RESUME);
    }
}

static void reads_ended(struct one_sided_batch *reads)
{
    struct rdma_receive *self = CONTAINER_OF(reads, struct rdma_receive, reads);
    struct transfer *transfer = &self->receive->transfer;
    bool is_wanted = transfer->state == TRANSFER_ZERO_COPY;
    transfer_end_loan(transfer);
    if (is_wanted) {
        go_on(self);
    }
}

static bool covers(const struct registration *registration, struct span span, size_t length)
{
    return registration != NULL &&
           cuda_range_holds(registration->range.start, registration->range.end - registration->range.start,
                            (uintptr_t)span.bytes, length);
}

/* A range is read only into a single buffer of ours. Later ranges may go to the same buffer, so that is registered as
 * far as the payload goes. */
static void plan_read(struct rdma_receive *self, struct offered_range *range)
{
    struct message_op *receive = self->receive;
    struct span span = layout_span(&receive->layout, range->offset);
    if (range->key == NULL || range->length < WORTH_READING || span.size < range->length) {
        return;
    }
    ucomm_counters *traffic = receive->transfer.queue->traffic;
    if (!covers(self->last_registration, span, range->length)) {
        size_t length = smaller(span.size, receive->transfer.size - range->offset);
        range->registration = link_register(self->reads.link, span.bytes, length, span.place->device, traffic);
        self->last_registration = range->registration;
    }
    range->is_read = self->last_registration != NULL;
    if (range->is_read) {
        one_sided_add(&self->reads, (struct one_sided_block){span.bytes, self->last_registration, range->key,
                                                             range->address, range->length});
        self->bytes_read += range->length;
    } else {
        traffic->bytes_fallback += range->length;
    }
}

static void start_reading(struct rdma_receive *self)
{
    for (size_t i = 0; i < offer_count(self->offer); i++) {
        plan_read(self, offer_range(self->offer, i));
    }
    if (self->bytes_read > 0) {
        transfer_lend(&self->receive->transfer);
        one_sided_start(&self->reads);
    }
}

bool rdma_answer_rts(struct message_op *receive)
{
    const struct rendezvous_message *message = rendezvous_of(receive->matched);
    struct link *link = channel_links(receive->channel)->link;
    if ((message->message.traits & RTS_MAY_USE_RDMA) == 0 || !link->capabilities.is_one_sided) {
        return false;
    }
    struct rdma_receive *self = malloc(sizeof *self);
    if (self == NULL) {
        return false;
    }
    *self =
        (struct rdma_receive){.receive = receive, .offer = offer_create(), .awaits_offer = message->offer_size == 0};
    one_sided_init(&self->reads, link, false, reads_ended);
    receive->extras.rdma = self;
    if (self->offer == NULL ||
        !offer_read(self->offer, link, message->offer, message->offer_size, receive->transfer.size)) {
        rdma_end(receive);
        return false;
    }
    transfer_start_zero_copy(&receive->transfer);
    start_reading(self);
    if (self->bytes_read == 0 && !self->awaits_offer) {
        rdma_end(receive);
        return false;
    }
    lane_queue_control(&receive->channel->lane, (struct wire_frame){.type = WIRE_CTS_RDMA,
                                                                    .length = 1,
                                                                    .word = receive->transfer.id,
                                                                    .payload = &(uint8_t){self->awaits_offer}});
    return true;
}

bool rdma_take_offer(struct message_op *receive, const struct wire_frame *frame)
{
    struct rdma_receive *self = receive->extras.rdma;
    return self->awaits_offer && !self->is_sealed &&
           offer_read(self->offer, self->reads.link, frame->payload, frame->length, receive->transfer.size);
}

bool rdma_take_seal(struct message_op *receive)
{
    struct rdma_receive *self = receive->extras.rdma;
    if (self->is_sealed) {
        return false;
    }
    self->is_sealed = true;
    if (self->awaits_offer) {
        start_reading(self);
    }
    go_on(self);
    return true;
}

void rdma_release(struct channel *channel, uint64_t id)
{
    struct message_op *receive = unexpected_receive_for(channel, id);
    if (receive != NULL && transfer_is_lent(&receive->transfer)) {
        receive->extras.rdma->owes_release = true;
        one_sided_cut_short(&receive->extras.rdma->reads);
    } else {
        channel_queue_control(channel, WIRE_RELEASE, id);
    }
}

void rdma_end(struct message_op *receive)
{
    struct rdma_receive *self = receive->extras.rdma;
    if (self == NULL) {
        return;
    }
    if (self->owes_release) {
        channel_queue_control(receive->channel, WIRE_RELEASE, receive->transfer.id);
    }
    receive->extras.rdma = NULL;
    offer_free(self->offer);
    free(self);
}
