/* Checks the arguments of a collective. Whatever fails after this file fails the whole group. */
#include "group/collective/collective.h"

#include "endpoint/arguments.h"
#include "group/collective/signature.h"
#include "group/group.h"

#include <stdlib.h>

static int check_count(size_t count)
{
    if (count > UCOMM_COUNT_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "the count or offset %zu is past UCOMM_COUNT_MAX; was it a negative number?",
                         count);
    }
    return UCOMM_OK;
}

static int check_call(const ucomm_group *group, const struct call *call, const ucomm_op_options *options)
{
    const struct traits *traits = &collective_traits[call->kind];
    TRY(options_check_memory(options->memory));
    if (call->type < UCOMM_TYPE_INT8 || call->type > TYPE_COUNT) {
        return FAIL_CALL(UCOMM_E_INVALID, "%d is not a type of element", call->type);
    }
    if (traits->reduces && (call->reduction < UCOMM_REDUCE_SUM || call->reduction > UCOMM_REDUCE_XOR)) {
        return FAIL_CALL(UCOMM_E_INVALID, "%d is not a reduction", call->reduction);
    }
    if (reduction_is_bitwise(call->reduction) && type_is_real(call->type)) {
        return FAIL_CALL(UCOMM_E_INVALID, "the reduction \"%s\" is for integers, and the type is %s",
                         reduction_name(call->reduction), type_name(call->type));
    }
    TRY(group_check_rank(group, "root", call->root));
    return check_count(call->count);
}

OFF_HOT_PATH static int read_lists(const ucomm_group *group, const size_t *counts, const size_t *offsets, size_t width,
                                   struct side *side)
{
    TRY_NOT_NULL(counts, "the list of counts");
    side->blocks = calloc((size_t)group->size, sizeof *side->blocks);
    if (side->blocks == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    for (int rank = 0; rank < group->size; rank++) {
        TRY(check_count(larger(counts[rank], offsets != NULL ? offsets[rank] : 0)));
        struct block block = {offsets != NULL ? offsets[rank] * width : side->extent, counts[rank] * width};
        side->blocks[rank] = block;
        if (block.length > 0) {
            side->extent = larger(side->extent, block.offset + block.length);
        }
    }
    return UCOMM_OK;
}

static bool is_held(const ucomm_group *group, const struct call *call, struct side_traits traits)
{
    return traits.shape != UNUSED &&
           (traits.holder == ON_ALL || (traits.holder == ON_ROOT) == (group->rank == call->root));
}

static int read_side(ucomm_group *group, const struct call *call, bool is_input, uint32_t memory,
                     struct collective *collective)
{
    struct side_traits traits = is_input ? collective_traits[call->kind].input : collective_traits[call->kind].output;
    struct side *side = is_input ? &collective->input : &collective->output;
    if (!is_held(group, call, traits)) {
        return UCOMM_OK;
    }
    side->data = is_input ? (uint8_t *)call->input : call->output;
    if (traits.shape == EACH_LISTED) {
        TRY(read_lists(group, is_input ? call->input_counts : call->output_counts,
                       is_input ? call->input_offsets : call->output_offsets, type_width(call->type), side));
    } else {
        side->extent = collective->length * (traits.shape == EACH_BLOCK ? (size_t)group->size : 1);
    }
    if (side->extent == 0) {
        return UCOMM_OK;
    }
    TRY_NOT_NULL(side->data, is_input ? "the input" : "the output");
    struct place place;
    TRY(place_of(group->worker, side->data, side->extent, memory, &place));
    side->device = place.device;
    return UCOMM_OK;
}

/* The part of a side that is this rank's own. */
static struct block own_block(const ucomm_group *group, const struct collective *collective, const struct side *side,
                              enum shape shape)
{
    return shape == ONE_BLOCK ? (struct block){0, side->extent} : block_of(collective, side, group->rank);
}

static bool is_in_place(const ucomm_group *group, const struct collective *collective)
{
    const struct traits *traits = &collective_traits[collective->kind];
    if (traits->input.shape == traits->output.shape) {
        return collective->input.data == collective->output.data;
    }
    return collective->input.data + own_block(group, collective, &collective->input, traits->input.shape).offset ==
           collective->output.data + own_block(group, collective, &collective->output, traits->output.shape).offset;
}

static int check_sides(const ucomm_group *group, const struct call *call, const struct collective *collective)
{
    const struct traits *traits = &collective_traits[call->kind];
    const struct side *input = &collective->input;
    const struct side *output = &collective->output;
    if (input->blocks != NULL || output->blocks != NULL) {
        /* Listed blocks are not checked for overlap: the input's may lie in the gaps between the output's. */
        size_t given = own_block(group, collective, input, traits->input.shape).length;
        size_t taken = own_block(group, collective, output, traits->output.shape).length;
        if (given != taken) {
            return FAIL_CALL(UCOMM_E_INVALID,
                             "this rank's counts differ: it gives itself %zu elements, and expects %zu",
                             given / type_width(call->type), taken / type_width(call->type));
        }
        return UCOMM_OK;
    }
    bool overlap = (uintptr_t)input->data < (uintptr_t)output->data + output->extent &&
                   (uintptr_t)output->data < (uintptr_t)input->data + input->extent;
    if (overlap && !is_in_place(group, collective)) {
        return FAIL_CALL(UCOMM_E_INVALID, "the input and the output overlap, but not as a %s in place needs",
                         traits->name);
    }
    return UCOMM_OK;
}

static bool suits_nccl(const ucomm_group *group, const struct side *side)
{
    return side->extent == 0 || (side->device != NULL && side->device->context == group->worker->bound_context);
}

static bool nccl_has_reduction(const struct collective *collective)
{
    return !reduction_is_bitwise(collective->reduction) && collective->type != UCOMM_TYPE_INT16 &&
           collective->type != UCOMM_TYPE_UINT16;
}

OFF_HOT_PATH static bool goes_to_nccl(const ucomm_group *group, const struct collective *collective, uint32_t memory)
{
    if (collective->reduction != 0 && !nccl_has_reduction(collective)) {
        return false;
    }
    if (!suits_nccl(group, &collective->input) || !suits_nccl(group, &collective->output)) {
        return false;
    }
    if (collective->input.extent == 0 && collective->output.extent == 0) {
        return kind_has_private_counts(collective->kind) && memory == UCOMM_MEMORY_CUDA;
    }
    bool is_alltoall = collective->kind == ALLTOALL || collective->kind == ALLTOALLV;
    return !is_alltoall || collective->input.data != collective->output.data;
}

static uint64_t count_to_agree_on(const ucomm_group *group, const struct call *call)
{
    if (call->kind != ALLGATHERV) {
        return kind_has_private_counts(call->kind) ? 0 : call->count;
    }
    uint64_t hash = 0;
    for (int rank = 0; rank < group->size; rank++) {
        hash = token_derive(hash, call->output_counts[rank], 0);
    }
    return hash >> SIGNATURE_COUNT;
}

static void stream_reached_call(void *owner, const struct failure *failure)
{
    struct collective *collective = owner;
    ucomm_group *group = group_of(&collective->operation);
    collective->mark = NULL;
    if (failure != NULL) {
        group_fail(group, failure->status, group->rank, "rank %d's stream failed: %s", group->rank, failure->cause);
    }
    runner_wake(group);
}

static int read_call(ucomm_group *group, const struct call *call, const ucomm_op_options *options,
                     struct collective *collective)
{
    collective->input = (struct side){0};
    collective->output = (struct side){0};
    collective->length = call->count * type_width(call->type);
    collective->mark = NULL;
    collective->search.node.key = 0;
    collective->root = call->root;
    collective->kind = (uint8_t)call->kind;
    collective->type = (uint8_t)call->type;
    collective->reduction = (uint8_t)call->reduction;

    TRY(read_side(group, call, true, options->memory, collective));
    TRY(read_side(group, call, false, options->memory, collective));
    TRY(check_sides(group, call, collective));
    collective->uses_nccl = group->backend.is_nccl && goes_to_nccl(group, collective, options->memory);
    collective->signature = signature_of(collective, group->runner.started, count_to_agree_on(group, call));
    struct device *first = collective->input.device != NULL ? collective->input.device : collective->output.device;
    if (options->stream != NULL || first != NULL) {
        TRY(stream_mark_for_buffer(group->worker, options, first, stream_reached_call, collective, &collective->mark));
    }
    if (collective->output.device != first) {
        TRY(stream_mark_for_buffer(group->worker, options, collective->output.device, stream_reached_call, collective,
                                   &collective->mark));
    }
    return UCOMM_OK;
}

void collective_release(struct collective *collective)
{
    if (collective->mark != NULL) {
        stream_mark_drop(collective->mark);
    }
    if (collective->input.blocks != NULL || collective->output.blocks != NULL) {
        free(collective->input.blocks);
        free(collective->output.blocks);
    }
}

HOT_PATH int collective_start(ucomm_group *group, const struct call *call, const ucomm_op_options *options,
                              ucomm_callback callback, void *arg)
{
    ASSERT(group->rank != UCOMM_NO_RANK);
    ucomm_op_options copy;
    TRY(arguments_read_options(&options, &copy, UCOMM_BUFFER_READY));
    TRY(options_check_bare(options));
    TRY(check_call(group, call, options));
    struct operation *operation = operation_reserve(group->owner.pool);
    if (operation == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    struct collective *collective = CONTAINER_OF(operation, struct collective, operation);
    int status = read_call(group, call, options, collective);
    if (status != UCOMM_OK) {
        collective_release(collective);
        operation_unreserve(group->owner.pool, operation);
        return status;
    }
    operation_start(operation, &collective_traits[call->kind].operation, &group->owner,
                    &(struct operation_request){.callback = callback, .arg = arg, .id = options->id});
    runner_submit(group, collective, options->timeout_ms);
    return UCOMM_OK;
}
