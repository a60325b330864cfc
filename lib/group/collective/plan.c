/* Chooses the algorithm. The messages depend only on what the signature holds, so all ranks choose alike. */
#include "group/collective/plan.h"

#include "group/collective/phases.h"

#include <stdlib.h>

/* Up to this length latency matters more than bandwidth, so a vector is sent whole. */
#define SHORT_VECTOR (16 * KIB)

/* Up to these lengths a block is relayed through other ranks, to save messages and connections. */
#define SHORT_BLOCK_OF_TREE (4 * KIB)
#define SHORT_BLOCK_OF_ALLTOALL 256

#define SCRATCH_KEPT (16 * MIB)

_Static_assert(SHORT_VECTOR <= EAGER_BYTES, "two ranks that swap a vector in place must not wait for each other");

#define ALGORITHM(name, ...) static const phase name[] = {__VA_ARGS__, NULL}

ALGORITHM(barrier, phase_barrier);
ALGORITHM(short_broadcast, phase_broadcast);
ALGORITHM(long_broadcast, phase_scatter, phase_allgather);
ALGORITHM(short_reduce, phase_reduce);
ALGORITHM(long_reduce, phase_reduce_scatter, phase_gather);
ALGORITHM(lone_reduce, phase_keep_partial);
ALGORITHM(short_allreduce, phase_allreduce);
ALGORITHM(long_allreduce, phase_reduce_scatter, phase_allgather);
ALGORITHM(reduce_scatter, phase_reduce_scatter, phase_take_own);
ALGORITHM(short_gather, phase_place_own, phase_gather);
ALGORITHM(short_scatter, phase_scatter, phase_take_own);
ALGORITHM(allgather, phase_place_own, phase_allgather);
ALGORITHM(scattered_allgather, phase_place_own, phase_allgather, phase_unpack);
ALGORITHM(short_alltoall, phase_alltoall);
ALGORITHM(long_alltoall, phase_save_input, phase_direct);

/* If only a block's sender and receiver know its length, a last barrier keeps the other ranks from succeeding when
 * those two disagree. */
ALGORITHM(alltoallv, phase_save_input, phase_direct, phase_barrier);
ALGORITHM(direct_with_root, phase_barrier, phase_direct, phase_barrier);

void plan_init(struct plan *plan, int rank, int size)
{
    *plan = (struct plan){.rank = rank, .size = size, .doublings = count_doublings(size)};
}

static void drop_scratch(struct plan *plan)
{
    free(plan->scratch);
    plan->scratch = NULL;
    plan->scratch_size = 0;
}

void plan_free(struct plan *plan)
{
    plan_end(plan);
    drop_scratch(plan);
}

void plan_end(struct plan *plan)
{
    if (plan->offsets != NULL) {
        free(plan->offsets);
        plan->offsets = NULL;
    }
    if (plan->scratch_size > SCRATCH_KEPT) {
        drop_scratch(plan);
    }
}

static bool reserve_scratch(struct plan *plan, size_t size)
{
    if (size > plan->scratch_size) {
        drop_scratch(plan);
        plan->scratch = malloc(size);
        plan->scratch_size = plan->scratch != NULL ? size : 0;
    }
    return size <= plan->scratch_size;
}

/* The work buffer is `buffer` if this rank has it, and otherwise scratch. Returns false without memory. */
static bool work_in(struct plan *plan, const phase *algorithm, bool has_buffer, uint8_t *buffer, size_t size)
{
    bool has_room = has_buffer || reserve_scratch(plan, size);
    plan->phases = algorithm;
    plan->work = has_buffer ? buffer : plan->scratch;
    plan->work_size = size;
    return has_room;
}

OFF_HOT_PATH static bool begin_allgatherv(struct plan *plan)
{
    const struct block *blocks = plan->collective->output.blocks;
    plan->offsets = malloc(((size_t)plan->size + 1) * sizeof *plan->offsets);
    if (plan->offsets == NULL) {
        return false;
    }
    bool is_packed = true;
    plan->offsets[0] = 0;
    for (int rank = 0; rank < plan->size; rank++) {
        is_packed &= blocks[rank].length == 0 || blocks[rank].offset == plan->offsets[rank];
        plan->offsets[rank + 1] = plan->offsets[rank] + blocks[rank].length;
    }
    return work_in(plan, is_packed ? allgather : scattered_allgather, is_packed, plan->output,
                   plan->offsets[plan->size]);
}

OFF_HOT_PATH static bool begin_alltoall(struct plan *plan)
{
    const struct collective *collective = plan->collective;
    size_t extent = collective->input.extent;
    if (collective->kind == ALLTOALL && collective->length == 0) {
        plan->phases = barrier;
        return true;
    }
    if (collective->kind == ALLTOALL && collective->length <= SHORT_BLOCK_OF_ALLTOALL && plan->size > 3) {
        plan->phases = short_alltoall;
        return reserve_scratch(plan, 2 * extent);
    }
    bool is_in_place = plan->input == plan->output;
    plan->phases = (collective->kind == ALLTOALL ? long_alltoall : alltoallv) + (is_in_place ? 0 : 1);
    return !is_in_place || reserve_scratch(plan, extent);
}

OFF_HOT_PATH static bool begin_rooted(struct plan *plan)
{
    const struct collective *collective = plan->collective;
    size_t length = collective->length;
    size_t all_blocks = length * (size_t)plan->size;
    bool is_root = plan->rank == collective->root;
    bool is_short = length <= SHORT_VECTOR || plan->size <= 2; /* two ranks gain nothing by dividing it */
    if (collective->kind == BROADCAST) {
        return work_in(plan, is_short ? short_broadcast : long_broadcast, true, is_root ? plan->input : plan->output,
                       length);
    }
    if (collective->kind == REDUCE) {
        const phase *algorithm = is_short ? short_reduce : long_reduce;
        return work_in(plan, plan->size > 1 ? algorithm : lone_reduce, is_root || plan->size == 2, plan->output,
                       length);
    }
    if (collective->kind == GATHER && length <= SHORT_BLOCK_OF_TREE) {
        return work_in(plan, short_gather, is_root, plan->output, all_blocks);
    }
    if (collective->kind == SCATTER && length <= SHORT_BLOCK_OF_TREE) {
        return work_in(plan, short_scatter, is_root, plan->input, all_blocks);
    }
    plan->phases = direct_with_root;
    return true;
}

bool plan_begin(struct plan *plan, const struct collective *collective, uint8_t *input, uint8_t *output)
{
    size_t length = collective->length;
    plan->round = 0;
    plan->collective = collective;
    plan->input = input;
    plan->output = output;
    plan->partial = input;
    if (collective->reduction != 0) {
        plan->combine = combiner_for(collective->type, collective->reduction);
    }
    switch (collective->kind) {
    case BARRIER:
        plan->phases = barrier;
        return true;
    case ALLREDUCE:
        return work_in(plan, length <= SHORT_VECTOR && plan->size > 1 ? short_allreduce : long_allreduce, true, output,
                       length);
    case REDUCE_SCATTER:
        return work_in(plan, reduce_scatter, false, NULL, collective->input.extent);
    case ALLGATHER:
    case FORMATION:
    case SPLIT:
    case WINDOW:
        return work_in(plan, allgather, true, output, collective->output.extent);
    case ALLGATHERV:
        return begin_allgatherv(plan);
    case ALLTOALL:
    case ALLTOALLV:
        return begin_alltoall(plan);
    default:
        return begin_rooted(plan);
    }
}

void plan_begin_combining(struct plan *plan, void *words, size_t size, combiner combine)
{
    plan->round = 0;
    plan->partial = words;
    plan->combine = combine;
    work_in(plan, short_allreduce, true, words, size);
}

void plan_begin_sum(struct plan *plan, uint64_t *words, size_t count)
{
    plan_begin_combining(plan, words, count * sizeof *words, combiner_for(UCOMM_TYPE_UINT64, UCOMM_REDUCE_SUM));
}

bool plan_next(struct plan *plan, struct step *step)
{
    /* Field by field: clearing it all would be a tenth of a short collective's time. */
    step->to = UCOMM_NO_RANK;
    step->sent.length = 0;
    step->from = UCOMM_NO_RANK;
    step->received.length = 0;
    step->operand = NULL;
    step->arrival_is_first = false;
    step->overwrites_sent = false;
    step->copy_length = 0;
    for (; *plan->phases != NULL; plan->phases++, plan->round = 0) {
        if ((*plan->phases)(plan, plan->round++, step)) {
            return true;
        }
    }
    return false;
}
