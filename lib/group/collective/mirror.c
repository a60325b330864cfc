#include "group/collective/mirror.h"

#include "group/group.h"

#include <stdlib.h>

static ucomm_group *group_with(struct transfer *transfer)
{
    return CONTAINER_OF(transfer, ucomm_group, runner.mirror.transfer);
}

static void failed(struct transfer *transfer, const struct failure *failure)
{
    ucomm_group *group = group_with(transfer);
    group_fail(group, failure->status, group->rank, "rank %d could not stage its buffer: %s", group->rank,
               failure->cause);
}

static void done(struct transfer *transfer, bool is_complete)
{
    (void)is_complete;
    runner_wake(group_with(transfer));
}

static void exchange(struct transfer *transfer, struct chunk *chunk)
{
    struct layout *on_host = &group_with(transfer)->runner.mirror.on_host;
    if (transfer->kind->is_incoming) {
        layout_gather(on_host, chunk->offset, chunk->bytes, chunk->length);
    } else {
        layout_scatter(on_host, chunk->offset, chunk->bytes, chunk->length);
    }
}

/* The gaps between listed blocks are the user's, and are left out. Returns false without memory. */
static bool lay_out(struct layout *layout, const struct side *side, int ranks, uint8_t *data, struct device *device)
{
    const struct block whole = {0, side->extent};
    const struct block *blocks = side->blocks != NULL ? side->blocks : &whole;
    size_t count = side->blocks != NULL ? (size_t)ranks : 1;
    layout_close(layout);
    if (!layout_open(layout, count)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].length > 0) {
            layout_extend(layout, data + blocks[i].offset, blocks[i].length, (struct place){.device = device});
        }
    }
    return true;
}

static void copy_side(ucomm_group *group, const struct side *side, uint8_t *host_copy, const struct transfer_kind *kind)
{
    struct mirror *mirror = &group->runner.mirror;
    if (side->device == NULL) {
        return;
    }
    if (!lay_out(&mirror->on_device, side, group->size, side->data, side->device) ||
        !lay_out(&mirror->on_host, side, group->size, host_copy, NULL)) {
        group_run_out_of_memory(group);
    } else if (layout_size(&mirror->on_device) > 0) {
        transfer_queue_init(&mirror->queue, NULL, NULL);
        transfer_init(&mirror->transfer, kind, &mirror->queue, &mirror->on_device, layout_size(&mirror->on_device));
        transfer_start(&mirror->transfer, 0);
    }
}

OFF_HOT_PATH void mirror_load(ucomm_group *group)
{
    static const struct transfer_kind kind = {.done = done, .failed = failed, .exchange = exchange};
    struct mirror *mirror = &group->runner.mirror;
    const struct side *input = &group->runner.current->input;
    const struct side *output = &group->runner.current->output;
    size_t input_size = input->device != NULL ? input->extent : 0;
    size_t output_size = output->device != NULL ? output->extent : 0;
    mirror->memory = malloc(larger(input_size + output_size, 1));
    if (mirror->memory == NULL) {
        group_run_out_of_memory(group);
        return;
    }
    mirror->input = input_size > 0 ? mirror->memory : input->data;
    mirror->output = output_size > 0 ? mirror->memory + input_size : output->data;
    copy_side(group, input, mirror->input, &kind);
}

OFF_HOT_PATH void mirror_unload(ucomm_group *group)
{
    static const struct transfer_kind kind = {
        .is_incoming = true, .done = done, .failed = failed, .exchange = exchange};
    copy_side(group, &group->runner.current->output, group->runner.mirror.output, &kind);
}

void mirror_clear(struct mirror *mirror)
{
    ASSERT(transfer_is_idle(&mirror->transfer));
    layout_close(&mirror->on_device);
    layout_close(&mirror->on_host);
    free(mirror->memory);
    mirror->memory = NULL;
}
