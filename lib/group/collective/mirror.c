#include "group/collective/mirror.h"

#include "group/group.h"

#include <stdlib.h>

#define MEMORY_KEPT (64 * MIB)

static struct mirror_side *side_with(struct transfer *transfer)
{
    return CONTAINER_OF(transfer, struct mirror_side, transfer);
}

static void failed(struct transfer *transfer, const struct failure *failure)
{
    ucomm_group *group = side_with(transfer)->group;
    group_fail(group, failure->status, group->rank, "rank %d could not stage its buffer: %s", group->rank,
               failure->cause);
}

static void done(struct transfer *transfer, bool is_complete)
{
    (void)is_complete;
    runner_wake(side_with(transfer)->group);
}

static void exchange(struct transfer *transfer, struct chunk *chunk)
{
    struct layout *in_slot = &side_with(transfer)->in_slot;
    if (transfer->kind->is_incoming) {
        layout_gather(in_slot, chunk->offset, chunk->bytes, chunk->length);
    } else {
        layout_scatter(in_slot, chunk->offset, chunk->bytes, chunk->length);
    }
}

static const struct side *given_for(const struct mirror *mirror, const struct mirror_side *side)
{
    return side == &mirror->input ? &mirror->segments.whole->input : &mirror->segments.whole->output;
}

/* Where the plan has that segment of the side. */
static uint8_t *host_copy(const struct mirror *mirror, const struct mirror_side *side, size_t index)
{
    const struct side *given = given_for(mirror, side);
    if (side->slots != NULL) {
        return side->slots + index % MIRROR_SLOTS * side->slot_size;
    }
    if (given->extent == 0 || mirror->segments.count == 1) {
        return given->data;
    }
    return given->data + segments_slice(&mirror->segments, given, index, 0).offset;
}

/* Listed blocks keep their offsets in the slot. The gaps between them are the user's, and are left out. Returns false
 * without memory. */
static bool lay_out(const struct mirror *mirror, struct mirror_side *side, size_t index)
{
    const struct side *given = given_for(mirror, side);
    int stripes = segments_stripes(&mirror->segments, given);
    layout_close(&side->in_buffer);
    layout_close(&side->in_slot);
    if (!layout_open(&side->in_buffer, (size_t)stripes) || !layout_open(&side->in_slot, (size_t)stripes)) {
        return false;
    }
    uint8_t *slot = host_copy(mirror, side, index);
    for (int stripe = 0; stripe < stripes; stripe++) {
        struct block slice = segments_slice(&mirror->segments, given, index, stripe);
        size_t offset_in_slot = given->blocks != NULL ? slice.offset : layout_size(&side->in_slot);
        if (slice.length > 0) {
            layout_extend(&side->in_buffer, given->data + slice.offset, slice.length,
                          (struct place){.device = given->device});
            layout_extend(&side->in_slot, slot + offset_in_slot, slice.length, (struct place){0});
        }
    }
    return true;
}

static void start_copy(struct mirror *mirror, struct mirror_side *side)
{
    static const struct transfer_kind loading = {.done = done, .failed = failed, .exchange = exchange};
    static const struct transfer_kind storing = {
        .is_incoming = true, .done = done, .failed = failed, .exchange = exchange};

    size_t index = side->started++;
    if (side->slots == NULL) {
        return;
    }
    if (!lay_out(mirror, side, index)) {
        group_run_out_of_memory(side->group);
    } else if (side->in_buffer.device == NULL) {
        side->left_on_host = layout_size(&side->in_buffer);
    } else {
        transfer_queue_init(&side->queue, NULL, NULL);
        transfer_init(&side->transfer, side == &mirror->input ? &loading : &storing, &side->queue, &side->in_buffer,
                      layout_size(&side->in_buffer));
        transfer_start(&side->transfer, 0);
    }
}

static void copy_on_host(const struct mirror *mirror, struct mirror_side *side)
{
    size_t offset = layout_size(&side->in_buffer) - side->left_on_host;
    size_t size = smaller(side->left_on_host, COPY_SLICE);
    uint8_t *bytes = host_copy(mirror, side, side->started - 1) + offset;
    if (side == &mirror->input) {
        layout_gather(&side->in_buffer, offset, bytes, size);
    } else {
        layout_scatter(&side->in_buffer, offset, bytes, size);
    }
    side->left_on_host -= size;
    runner_wake(side->group);
}

/* How many segments have been copied. */
static size_t copied(const struct mirror_side *side)
{
    return side->started - (side->left_on_host > 0 || !transfer_is_idle(&side->transfer));
}

static void copy_up_to(struct mirror *mirror, struct mirror_side *side, size_t segments)
{
    while (side->started < segments && copied(side) == side->started && !group_has_failed(side->group)) {
        start_copy(mirror, side);
    }
    if (side->left_on_host > 0) {
        copy_on_host(mirror, side);
    }
}

OFF_HOT_PATH void mirror_copy(ucomm_group *group)
{
    struct mirror *mirror = &group->runner.mirror;
    copy_up_to(mirror, &mirror->input, smaller(mirror->exchanged + MIRROR_SLOTS, mirror->segments.count));
    copy_up_to(mirror, &mirror->output, mirror->exchanged);
}

/* A host buffer needs a slot only to bring a segment's slices together. */
static size_t slot_size_for(const struct segments *segments, const struct side *given)
{
    if (given->extent == 0) {
        return 0;
    }
    bool is_scattered = segments->count > 1 && segments_stripes(segments, given) > 1;
    return given->device != NULL || is_scattered ? segments_room(segments, given) : 0;
}

static void drop_memory(struct mirror *mirror)
{
    free(mirror->memory);
    mirror->memory = NULL;
    mirror->memory_size = 0;
}

/* Returns false without memory. */
static bool prepare_slots(ucomm_group *group)
{
    struct mirror *mirror = &group->runner.mirror;
    const struct collective *whole = group->runner.current;
    struct segments segments = {whole, group->size, plan_pieces(&group->runner.plan),
                                segments_count(whole, group->size)};
    size_t slots = smaller(segments.count, MIRROR_SLOTS);
    size_t input_size = slot_size_for(&segments, &whole->input);
    size_t output_size = slot_size_for(&segments, &whole->output);
    size_t size = slots * (input_size + output_size);
    if (size > mirror->memory_size) {
        drop_memory(mirror);
        mirror->memory = malloc(size);
        if (mirror->memory == NULL) {
            return false;
        }
        mirror->memory_size = size;
    }
    mirror->segments = segments;
    mirror->input =
        (struct mirror_side){.group = group, .slots = input_size > 0 ? mirror->memory : NULL, .slot_size = input_size};
    mirror->output = (struct mirror_side){.group = group,
                                          .slots = output_size > 0 ? mirror->memory + slots * input_size : NULL,
                                          .slot_size = output_size};
    return true;
}

/* Returns false if the group has failed. */
static bool keep_copying(ucomm_group *group)
{
    if (group->runner.mirror.segments.count == 0 && !prepare_slots(group)) {
        group_run_out_of_memory(group);
    } else {
        mirror_copy(group);
    }
    return !group_has_failed(group);
}

/* A rank with a device buffer knows the outcome, and loads its first segments meanwhile. */
static enum route_move take_census(ucomm_group *group)
{
    struct mirror *mirror = &group->runner.mirror;
    mirror->state = MIRROR_IN_CENSUS;
    mirror->ranks_on_devices = collective_has_device_buffer(group->runner.current);
    plan_begin_sum(&group->runner.plan, &mirror->ranks_on_devices, 1);
    return mirror->ranks_on_devices == 0 || keep_copying(group) ? ROUTE_EXCHANGE : ROUTE_WAIT;
}

static enum route_move exchange_next_segment(ucomm_group *group)
{
    struct mirror *mirror = &group->runner.mirror;
    size_t index = mirror->exchanged;
    if (index == mirror->segments.count) {
        return copied(&mirror->output) == index ? ROUTE_DONE : ROUTE_WAIT;
    }
    if (copied(&mirror->input) <= index || copied(&mirror->output) + MIRROR_SLOTS <= index) {
        return ROUTE_WAIT;
    }
    segments_describe(&mirror->segments, index, &mirror->segment);
    if (!plan_begin(&group->runner.plan, &mirror->segment, host_copy(mirror, &mirror->input, index),
                    host_copy(mirror, &mirror->output, index))) {
        group_run_out_of_memory(group);
        return ROUTE_WAIT;
    }
    mirror->state = MIRROR_EXCHANGING;
    return ROUTE_EXCHANGE;
}

OFF_HOT_PATH enum route_move mirror_next(ucomm_group *group)
{
    struct mirror *mirror = &group->runner.mirror;
    if (mirror->state == MIRROR_IDLE && collective_is_long(group->runner.current, group->size)) {
        return take_census(group);
    }
    if (mirror->state == MIRROR_IN_CENSUS && mirror->ranks_on_devices == 0) {
        mirror->state = MIRROR_IDLE;
        return ROUTE_DECLINED;
    }
    mirror->exchanged += mirror->state == MIRROR_EXCHANGING;
    mirror->state = MIRROR_WAITING;
    return keep_copying(group) ? exchange_next_segment(group) : ROUTE_WAIT;
}

void mirror_halt(struct mirror *mirror)
{
    transfer_abort(&mirror->input.transfer);
    transfer_abort(&mirror->output.transfer);
}

bool mirror_is_busy(const struct mirror *mirror)
{
    return !transfer_is_idle(&mirror->input.transfer) || !transfer_is_idle(&mirror->output.transfer);
}

static void end_side(struct mirror_side *side)
{
    layout_close(&side->in_buffer);
    layout_close(&side->in_slot);
    side->left_on_host = 0;
}

void mirror_end(struct mirror *mirror)
{
    ASSERT(!mirror_is_busy(mirror));
    end_side(&mirror->input);
    end_side(&mirror->output);
    mirror->state = MIRROR_IDLE;
    mirror->segments.count = 0;
    mirror->exchanged = 0;
    if (mirror->memory_size > MEMORY_KEPT) {
        drop_memory(mirror);
    }
}

void mirror_free(struct mirror *mirror)
{
    free(mirror->memory);
}
