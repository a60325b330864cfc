#include "group/collective/mirror.h"

#include "group/group.h"
#include "memory/chunk.h"

#include <stdlib.h>

static void fail(ucomm_group *group, const struct failure *failure)
{
    group_fail(group, failure->status, group->rank, "rank %d could not stage its buffer: %s", group->rank,
               failure->cause);
}

/* The gaps between listed blocks are the user's, and are passed over. */
static bool find_more(const ucomm_group *group, struct mirror *mirror)
{
    while (mirror->rest.length == 0 && mirror->side->blocks != NULL && mirror->next_block < group->size) {
        mirror->rest = mirror->side->blocks[mirror->next_block++];
    }
    return mirror->rest.length > 0;
}

static void copied(struct chunk *chunk, const struct failure *failure);

static int start_copy(ucomm_group *group, struct failure *failure)
{
    struct mirror *mirror = &group->runner.mirror;
    struct chunk *chunk = NULL;
    int status =
        chunk_take(&mirror->layout, mirror->rest.offset, mirror->rest.offset + mirror->rest.length, &chunk, failure);
    if (status != UCOMM_OK) {
        return status;
    }
    chunk->operation = &group->runner.current->operation;
    chunk->copied = copied;
    if (mirror->direction == TO_DEVICE) {
        memcpy(chunk->bytes, mirror->output + chunk->offset, chunk->length);
    }
    status = chunk_copy(chunk, mirror->direction, &mirror->layout, failure);
    if (status != UCOMM_OK) {
        chunk_give_back(chunk);
        return status;
    }
    mirror->rest.offset += chunk->length;
    mirror->rest.length -= chunk->length;
    mirror->copies++;
    return UCOMM_OK;
}

static void start_copies(ucomm_group *group)
{
    struct mirror *mirror = &group->runner.mirror;
    while (!group_has_failed(group) && mirror->copies < CHUNKS_IN_FLIGHT && find_more(group, mirror)) {
        struct failure failure;
        if (start_copy(group, &failure) != UCOMM_OK) {
            fail(group, &failure);
        }
    }
}

static void copied(struct chunk *chunk, const struct failure *failure)
{
    ucomm_group *group = group_of(chunk->operation);
    struct mirror *mirror = &group->runner.mirror;
    if (failure != NULL) {
        fail(group, failure);
    } else if (mirror->direction == TO_HOST) {
        memcpy(mirror->input + chunk->offset, chunk->bytes, chunk->length);
    }
    chunk_give_back(chunk);
    mirror->copies--;
    start_copies(group);
    if (mirror->copies == 0) {
        runner_wake(group);
    }
}

static void copy_side(ucomm_group *group, const struct side *side, enum copy_direction direction)
{
    struct mirror *mirror = &group->runner.mirror;
    if (side->device != NULL) {
        mirror->side = side;
        mirror->direction = direction;
        mirror->next_block = 0;
        mirror->rest = (struct block){0, side->blocks == NULL ? side->extent : 0};
        layout_init_one(&mirror->layout, side->data, side->extent, (struct place){.device = side->device});
        start_copies(group);
    }
}

OFF_HOT_PATH void mirror_load(ucomm_group *group)
{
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
    copy_side(group, input, TO_HOST);
}

OFF_HOT_PATH void mirror_unload(ucomm_group *group)
{
    copy_side(group, &group->runner.current->output, TO_DEVICE);
}

void mirror_clear(struct mirror *mirror)
{
    free(mirror->memory);
    mirror->memory = NULL;
}
