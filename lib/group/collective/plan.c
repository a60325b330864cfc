/* Chooses the algorithm. The messages depend only on the signature and the hosts, so all ranks choose alike. */
#include "group/collective/plan.h"

#include "group/collective/by_host.h"
#include "group/collective/phases.h"

#include <stdlib.h>

/* Up to these lengths a block is relayed through other ranks, to save messages and connections. */
#define SHORT_BLOCK_OF_TREE (4 * KIB)
#define SHORT_BLOCK_OF_ALLTOALL 256

#define SCRATCH_KEPT (16 * MIB)

_Static_assert(SHORT_VECTOR <= EAGER_BYTES, "two ranks that swap a vector in place must not wait for each other");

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

bool plan_regard_hosts(struct plan *plan, const struct hosts *hosts)
{
    if (hosts->count == 1 || hosts->count == plan->size) {
        return true;
    }
    size_t largest = larger((size_t)hosts->count, (size_t)hosts_size_of(hosts, hosts->of_rank[plan->rank]));
    size_t *offsets = malloc((largest + 1) * sizeof *offsets);
    if (offsets != NULL) {
        plan->grid = (struct grid){.hosts = hosts, .own_rank = plan->rank, .offsets = offsets};
    }
    return offsets != NULL;
}

int plan_pieces(const struct plan *plan)
{
    return plan->grid.hosts != NULL ? plan->grid.hosts->smallest * plan->grid.hosts->count : plan->size;
}

static void trim_scratch(struct scratch *scratch, size_t kept)
{
    if (scratch->size > kept) {
        free(scratch->bytes);
        *scratch = (struct scratch){0};
    }
}

void plan_free(struct plan *plan)
{
    plan_end(plan);
    free(plan->scratch.bytes);
    free(plan->averaging.widened.bytes);
    free(plan->grid.offsets);
}

void plan_end(struct plan *plan)
{
    if (plan->listed != NULL) {
        free(plan->listed);
        plan->listed = NULL;
        plan->offsets = NULL;
    }
    plan->afterwards = NULL;
    trim_scratch(&plan->scratch, SCRATCH_KEPT);
    trim_scratch(&plan->averaging.widened, SCRATCH_KEPT);
}

static bool reserve_scratch(struct scratch *scratch, size_t size)
{
    if (size > scratch->size) {
        trim_scratch(scratch, 0);
        scratch->bytes = malloc(size);
        scratch->size = scratch->bytes != NULL ? size : 0;
    }
    return size <= scratch->size;
}

bool plan_work_in(struct plan *plan, const phase *algorithm, bool has_buffer, uint8_t *buffer, size_t size)
{
    bool has_room = has_buffer || reserve_scratch(&plan->scratch, size);
    plan->phases = algorithm;
    plan->work = has_buffer ? buffer : plan->scratch.bytes;
    plan->work_size = size;
    return has_room;
}

bool plan_list_blocks(struct plan *plan, const int *order, bool *is_packed)
{
    plan->listed = malloc(((size_t)plan->size + 1) * sizeof *plan->listed);
    if (plan->listed == NULL) {
        return false;
    }
    *is_packed = true;
    plan->listed[0] = 0;
    for (int at = 0; at < plan->size; at++) {
        struct block block = block_of(plan->collective, &plan->collective->output, order != NULL ? order[at] : at);
        *is_packed &= block.length == 0 || block.offset == plan->listed[at];
        plan->listed[at + 1] = plan->listed[at] + block.length;
    }
    return true;
}

OFF_HOT_PATH static bool begin_allgatherv(struct plan *plan)
{
    bool is_packed;
    if (!plan_list_blocks(plan, NULL, &is_packed)) {
        return false;
    }
    plan->offsets = plan->listed;
    return plan_work_in(plan, is_packed ? allgather : scattered_allgather, is_packed, plan->output,
                        plan->listed[plan->size]);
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
        return reserve_scratch(&plan->scratch, 2 * extent);
    }
    bool is_in_place = plan->input == plan->output;
    plan->phases = (collective->kind == ALLTOALL ? long_alltoall : alltoallv) + (is_in_place ? 0 : 1);
    return !is_in_place || reserve_scratch(&plan->scratch, extent);
}

OFF_HOT_PATH static bool begin_rooted(struct plan *plan)
{
    const struct collective *collective = plan->collective;
    size_t length = collective->length;
    size_t all_blocks = length * (size_t)plan->size;
    bool is_root = plan->rank == collective->root;
    bool is_short = length <= SHORT_VECTOR || plan->size <= 2; /* two ranks gain nothing by dividing it */
    if (collective->kind == BROADCAST) {
        return plan_work_in(plan, is_short ? short_broadcast : long_broadcast, true,
                            is_root ? plan->input : plan->output, length);
    }
    if (collective->kind == REDUCE) {
        const phase *algorithm = is_short ? short_reduce : long_reduce;
        return plan_work_in(plan, plan->size > 1 ? algorithm : lone_reduce, is_root || plan->size == 2, plan->output,
                            length);
    }
    if (collective->kind == GATHER && length <= SHORT_BLOCK_OF_TREE) {
        return plan_work_in(plan, short_gather, is_root, plan->output, all_blocks);
    }
    if (collective->kind == SCATTER && length <= SHORT_BLOCK_OF_TREE) {
        return plan_work_in(plan, short_scatter, is_root, plan->input, all_blocks);
    }
    plan->phases = direct_with_root;
    return true;
}

static void restart(struct plan *plan)
{
    plan->round = 0;
    if (plan->grid.hosts != NULL) {
        by_host_leave_subgroup(plan);
    }
}

static bool choose_algorithm(struct plan *plan, const struct collective *collective, uint8_t *input, uint8_t *output)
{
    size_t length = collective->length;
    restart(plan);
    plan->root = collective->root;
    plan->has_all = collective->kind == BROADCAST ? collective->root : UCOMM_NO_RANK;
    plan->collective = collective;
    plan->input = input;
    plan->output = output;
    plan->partial = input;
    if (collective->reduction != 0) {
        plan->combine = combiner_for(collective->type, collective->reduction);
    }
    if (plan->grid.hosts != NULL && by_host_has_kind(collective->kind)) {
        return by_host_begin(plan);
    }
    switch (collective->kind) {
    case BARRIER:
    case GROWTH:
        plan->phases = barrier;
        return true;
    case ALLREDUCE:
        return plan_work_in(plan, length <= SHORT_VECTOR && plan->size > 1 ? short_allreduce : long_allreduce, true,
                            output, length);
    case REDUCE_SCATTER:
        return plan_work_in(plan, reduce_scatter, false, NULL, collective->input.extent);
    case ALLGATHER:
    case FORMATION:
    case SPLIT:
    case WINDOW:
        return plan_work_in(plan, allgather, true, output, collective->output.extent);
    case ALLGATHERV:
        return begin_allgatherv(plan);
    case ALLTOALL:
    case ALLTOALLV:
        return begin_alltoall(plan);
    default:
        return begin_rooted(plan);
    }
}

static void convert(struct step *step, const struct conversion *conversion, uint8_t *to, const uint8_t *from,
                    size_t length)
{
    step->copy_to = to;
    step->copy_from = from;
    step->copy_length = length;
    step->conversion = conversion;
}

static bool phase_divide(struct plan *plan, int round, struct step *step)
{
    const struct averaging *averaging = &plan->averaging;
    if (round == 0) {
        convert(step, &average_of(averaging->collective->type)->divide, averaging->output, plan->output,
                averaging->sum.output.extent);
    }
    return round == 0;
}

ALGORITHM(division, phase_divide);

/* It has the sum's phases follow. */
static bool phase_widen(struct plan *plan, int round, struct step *step)
{
    const struct averaging *averaging = &plan->averaging;
    (void)round;
    convert(step, &average_of(averaging->collective->type)->widen, averaging->widened.bytes, averaging->input,
            averaging->collective->input.extent);
    plan->phases = averaging->summing;
    plan->round = 0;
    return true;
}

ALGORITHM(widening, phase_widen);

/* A widened sum is computed in place. */
OFF_HOT_PATH static bool begin_average(struct plan *plan, const struct collective *collective, uint8_t *input,
                                       uint8_t *output)
{
    struct averaging *averaging = &plan->averaging;
    const struct average *average = average_of(collective->type);
    size_t growth = average->divide.from_width / average->divide.to_width;
    averaging->collective = collective;
    averaging->input = input;
    averaging->output = output;
    averaging->sum = (struct collective){.input.extent = collective->input.extent * growth,
                                         .output.extent = collective->output.extent * growth,
                                         .length = collective->length * growth,
                                         .root = collective->root,
                                         .kind = collective->kind,
                                         .type = (uint8_t)average->summed_type,
                                         .reduction = collective->reduction};
    plan->afterwards = division;
    if (average->widen.run == NULL) {
        return choose_algorithm(plan, &averaging->sum, input, output);
    }
    if (!reserve_scratch(&averaging->widened, averaging->sum.input.extent) ||
        !choose_algorithm(plan, &averaging->sum, averaging->widened.bytes, averaging->widened.bytes)) {
        return false;
    }
    averaging->summing = plan->phases;
    plan->phases = widening;
    return true;
}

bool plan_begin(struct plan *plan, const struct collective *collective, uint8_t *input, uint8_t *output)
{
    return collective->reduction == REDUCTION_INDEX(UCOMM_REDUCE_AVG)
               ? begin_average(plan, collective, input, output)
               : choose_algorithm(plan, collective, input, output);
}

void plan_begin_combining(struct plan *plan, void *words, size_t size, combiner combine)
{
    restart(plan);
    plan->partial = words;
    plan->combine = combine;
    plan_work_in(plan, short_allreduce, true, words, size);
    if (plan->grid.hosts != NULL) {
        by_host_begin_combining(plan);
    }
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
    while (*plan->phases != NULL) {
        if ((*plan->phases)(plan, plan->round++, step)) {
            if (plan->grid.subgroup != SUBGROUP_NONE) {
                by_host_translate(plan, step);
            }
            return true;
        }
        plan->round = 0;
        if (*++plan->phases == NULL && plan->afterwards != NULL) {
            plan->phases = plan->afterwards;
            plan->afterwards = NULL;
        }
    }
    return false;
}
