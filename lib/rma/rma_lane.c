#include "rma/rma_lane.h"

#include "rma/attachment.h"
#include "rma/pointer.h"
#include "rma/served.h"
#include "rma/target.h"

#include <stdlib.h>

/* NOLINTNEXTLINE(misc-redundant-expression): they are equal today, but only one side is the wire format */
_Static_assert(SLICE_BYTES_MAX <= CHUNK_SIZE && SLICE_BLOCKS_MAX <= DEVICE_PIECES_PER_CHUNK,
               "a slice must fit a chunk");

void rma_label_fragment(const struct transfer *transfer, struct wire_frame *fragment)
{
    if (fragment->length <= transfer->queue->lane->session->link->shape.fragment / 2) {
        fragment->type = WIRE_SHORT_DATA;
    }
}

static bool take_frame(struct lane *lane, const struct wire_frame *frame)
{
    struct rma_lane *self = rma_lane_of(lane);
    switch (frame->type) {
    case WIRE_DATA:
    case WIRE_SHORT_DATA:
        return frame->word == FLOW_TO_TARGET ? target_take_data(self, frame) : served_take_data(self, frame);
    case WIRE_CUT:
        return target_take_cut(self);
    case WIRE_ANSWER:
        return served_take_answer(self, frame);
    case WIRE_RECALL:
        remotes_recall(self, frame->word);
        return true;
    case WIRE_DETACH:
        return attachment_take_detach(self, frame->word);
    default:
        return target_take_request(self, frame);
    }
}

static struct iovec find_room(struct lane *lane, const struct wire_frame *frame)
{
    struct rma_lane *self = rma_lane_of(lane);
    return frame->word == FLOW_TO_TARGET ? target_find_room(self) : served_find_room(self);
}

static void write_halves(struct lane *lane)
{
    struct rma_lane *self = rma_lane_of(lane);
    self->target_writes_first = !self->target_writes_first;
    if (self->target_writes_first) {
        target_write(self);
    }
    served_write(self);
    if (!self->target_writes_first) {
        target_write(self);
    }
}

static void on_event(struct lane *lane, enum lane_event event)
{
    struct rma_lane *self = rma_lane_of(lane);
    if (event == LANE_OPENED) {
        initiator_wake(self);
    } else if (event == LANE_CLOSING) {
        remote_pointers_sever(self);
    } else if (event == LANE_PEER_CLOSING) {
        remote_pointers_sever(self);
        initiator_on_peer_closing(self);
    } else if (event == LANE_ENDED) {
        initiator_end(self);
        target_end(self);
    }
}

static bool is_lending(const struct lane *lane)
{
    const struct rma_lane *self = rma_lane_of(lane);
    return requests_are_one_sided(self) || !list_is_empty(&self->target.attachments);
}

static void free_lane(struct lane *lane)
{
    struct rma_lane *self = rma_lane_of(lane);
    initiator_free(self);
    target_free(self);
    list_remove(&self->node);
    free(self);
}

void rma_open_lane(struct session *session)
{
    static const struct lane_kind kind = {.take_frame = take_frame,
                                          .find_room = find_room,
                                          .write = write_halves,
                                          .on_event = on_event,
                                          .is_lending = is_lending,
                                          .free = free_lane};

    struct registry *registry = registry_of(session->worker);
    struct rma_lane *self = registry != NULL ? calloc(1, sizeof *self) : NULL;
    if (self == NULL) {
        return;
    }
    lane_init(&self->lane, &kind, session, LANE_RMA);
    self->registry = registry;
    list_append(&registry->lanes, &self->node);
    initiator_init(self);
    target_init(self);
}
