#include "group/collective/by_host.h"

#include "group/collective/phases.h"

static int own_host(const struct grid *grid)
{
    return grid->hosts->of_rank[grid->own_rank];
}

static int own_host_size(const struct grid *grid)
{
    return hosts_size_of(grid->hosts, own_host(grid));
}

/* This rank's number on its host, after the rotation. */
static int own_place(const struct grid *grid)
{
    int size = own_host_size(grid);
    return wrap_rank(hosts_local_rank(grid->hosts, grid->own_rank) - grid->rotation % size, size);
}

static int rank_in_group(const struct grid *grid, int rank)
{
    int host = grid->subgroup == SUBGROUP_COLUMN ? rank : own_host(grid);
    int place = own_place(grid) % grid->columns;
    if (grid->subgroup != SUBGROUP_COLUMN) {
        place = grid->subgroup == SUBGROUP_ROW ? rank : place + rank * grid->columns;
    }
    return grid->hosts->ranks[grid->hosts->starts[host] + (place + grid->rotation) % hosts_size_of(grid->hosts, host)];
}

void by_host_translate(const struct plan *plan, struct step *step)
{
    step->to = step->to != UCOMM_NO_RANK ? rank_in_group(&plan->grid, step->to) : UCOMM_NO_RANK;
    step->from = step->from != UCOMM_NO_RANK ? rank_in_group(&plan->grid, step->from) : UCOMM_NO_RANK;
}

static void take_rank(struct plan *plan, enum subgroup subgroup, int rank, int size)
{
    plan->grid.subgroup = subgroup;
    plan->rank = rank;
    plan->size = size;
    plan->doublings = count_doublings(size);
    plan->root = subgroup == SUBGROUP_COLUMN && size > 1 ? plan->grid.root_host : 0;
    plan->has_all = UCOMM_NO_RANK;
    plan->offsets = NULL;
}

void by_host_leave_subgroup(struct plan *plan)
{
    take_rank(plan, SUBGROUP_NONE, plan->grid.own_rank, plan->grid.hosts->starts[plan->grid.hosts->count]);
}

static struct block nothing(void)
{
    return (struct block){0, 0};
}

static struct block everything(const struct plan *plan)
{
    return (struct block){0, plan->grid.work_size};
}

/* Has the next phases run in the subgroup, on that part of the work buffer. A rank that is not in it is left alone,
 * with nothing to do. Returns false, which ends the phase that has called it. */
static bool enter(struct plan *plan, enum subgroup subgroup, struct block part)
{
    struct grid *grid = &plan->grid;
    int place = own_place(grid);
    int column = place % grid->columns;
    if (subgroup == SUBGROUP_FOLD) {
        take_rank(plan, subgroup, place / grid->columns, (own_host_size(grid) - column - 1) / grid->columns + 1);
    } else if (place >= grid->columns) {
        take_rank(plan, subgroup, 0, 1);
    } else if (subgroup == SUBGROUP_ROW) {
        take_rank(plan, subgroup, place, grid->columns);
    } else {
        take_rank(plan, subgroup, own_host(grid), grid->hosts->count);
    }
    if (plan->work_size > 0 && plan->partial == plan->work) {
        grid->partial = grid->work;
    }
    part = plan->size > 1 ? part : nothing();
    plan->work = block_start(grid->work, part);
    plan->partial = block_start(grid->partial, part);
    plan->work_size = part.length;
    return false;
}

/* A vector is cut into a piece for each rank of the grid, as segments.c expects. A column has consecutive pieces. */
static size_t column_start(const struct plan *plan, int column)
{
    const struct grid *grid = &plan->grid;
    return even_offset(grid->work_size, type_width(plan->collective->type), column * grid->hosts->count,
                       grid->columns * grid->hosts->count);
}

/* Where the block of the rank at that position starts, in a work buffer that is ordered by host. */
static size_t block_offset(const struct plan *plan, int position)
{
    return plan->listed != NULL ? plan->listed[position] : (size_t)position * plan->collective->length;
}

static struct block blocks_at(const struct plan *plan, int position, int count)
{
    size_t start = block_offset(plan, position);
    return (struct block){start, block_offset(plan, position + count) - start};
}

/* Each of these is a phase without steps, which chooses who runs the next ones, and on what. */
#define SUBGROUP(name)                                                                                                 \
    static bool name(struct plan *plan, int round UNUSED_PARAMETER, struct step *step UNUSED_PARAMETER)
#define UNUSED_PARAMETER __attribute__((unused))

SUBGROUP(in_fold)
{
    return enter(plan, SUBGROUP_FOLD, everything(plan));
}

SUBGROUP(in_row)
{
    enter(plan, SUBGROUP_ROW, everything(plan));
    for (int column = 0; column <= plan->size && plan->size > 1; column++) {
        plan->grid.offsets[column] = column_start(plan, column);
        plan->offsets = plan->grid.offsets;
    }
    return false;
}

/* The other rows have no data at this point, but must still wait for one another. */
SUBGROUP(in_root_s_row)
{
    return own_host(&plan->grid) == plan->grid.root_host ? in_row(plan, round, step)
                                                         : enter(plan, SUBGROUP_ROW, nothing());
}

SUBGROUP(in_column)
{
    int column = own_place(&plan->grid) % plan->grid.columns;
    if (plan->grid.columns == 1) {
        return enter(plan, SUBGROUP_COLUMN, everything(plan));
    }
    size_t start = column_start(plan, column);
    return enter(plan, SUBGROUP_COLUMN, (struct block){start, column_start(plan, column + 1) - start});
}

/* The allgather that follows need not send to a root that has everything, and must not write to its buffer. */
SUBGROUP(sparing_root)
{
    bool has_root = plan->grid.subgroup != SUBGROUP_ROW || own_host(&plan->grid) == plan->grid.root_host;
    plan->has_all = has_root ? plan->root : UCOMM_NO_RANK;
    return false;
}

/* The last three are for blocks, and so for one column, whose folds are whole hosts. */
SUBGROUP(in_fold_with_own_blocks)
{
    int first = plan->grid.hosts->starts[own_host(&plan->grid)];
    struct block part = blocks_at(plan, first, own_host_size(&plan->grid));
    enter(plan, SUBGROUP_FOLD, part);
    for (int rank = 0; rank <= plan->size && plan->size > 1; rank++) {
        plan->grid.offsets[rank] = block_offset(plan, first + rank) - part.offset;
        plan->offsets = plan->grid.offsets;
    }
    return false;
}

/* No block is cut, so its elements are combined in the same order with and without segments. */
SUBGROUP(in_fold_with_whole_blocks)
{
    const struct hosts *hosts = plan->grid.hosts;
    enter(plan, SUBGROUP_FOLD, everything(plan));
    for (int rank = 0; rank <= plan->size && plan->size > 1; rank++) {
        plan->grid.offsets[rank] = block_offset(plan, (int)((int64_t)hosts->starts[hosts->count] * rank / plan->size));
        plan->offsets = plan->grid.offsets;
    }
    return false;
}

SUBGROUP(in_column_with_hosts_blocks)
{
    enter(plan, SUBGROUP_COLUMN, everything(plan));
    for (int host = 0; host <= plan->size && plan->size > 1; host++) {
        plan->grid.offsets[host] = block_offset(plan, plan->grid.hosts->starts[host]);
        plan->offsets = plan->grid.offsets;
    }
    return false;
}

static uint8_t *own_work_block(const struct plan *plan)
{
    return block_start(plan->grid.work, blocks_at(plan, plan->grid.hosts->positions[plan->grid.own_rank], 1));
}

static bool place_own(struct plan *plan, int round, struct step *step)
{
    step_copy(step, own_work_block(plan), plan->input, round == 0 ? plan->collective->length : 0);
    return round == 0;
}

static bool take_own(struct plan *plan, int round, struct step *step)
{
    step_copy(step, plan->output, own_work_block(plan), round == 0 ? plan->collective->length : 0);
    return round == 0;
}

/* Copies the input's blocks into the order of the hosts, unless they have it. */
static bool pack(struct plan *plan, int round, struct step *step)
{
    const struct hosts *hosts = plan->grid.hosts;
    if (hosts->is_in_order || round >= hosts->starts[hosts->count]) {
        return false;
    }
    struct block block = block_of(plan->collective, &plan->collective->input, hosts->ranks[round]);
    step_copy(step, block_start(plan->grid.work, blocks_at(plan, round, 1)), block_start(plan->input, block),
              block.length);
    plan->partial = plan->work;
    return true;
}

static bool unpack(struct plan *plan, int round, struct step *step)
{
    const struct hosts *hosts = plan->grid.hosts;
    if (plan->grid.work == plan->output || round >= hosts->starts[hosts->count]) {
        return false;
    }
    struct block block = block_of(plan->collective, &plan->collective->output, hosts->ranks[round]);
    step_copy(step, block_start(plan->output, block), block_start(plan->grid.work, blocks_at(plan, round, 1)),
              block.length);
    return true;
}

ALGORITHM(barrier, in_fold, phase_barrier, in_column, phase_barrier, in_fold, phase_barrier);
ALGORITHM(short_allreduce, in_fold, phase_reduce, in_column, phase_allreduce, in_fold, phase_broadcast);
ALGORITHM(long_allreduce, in_fold, phase_reduce, in_row, phase_reduce_scatter, in_column, phase_reduce_scatter,
          phase_allgather, in_row, phase_allgather, in_fold, phase_broadcast);

/* These send a column's part whole, which suits a short vector, or two hosts. */
ALGORITHM(tree_broadcast, in_fold, phase_barrier, in_root_s_row, phase_scatter, in_column, phase_broadcast, in_row,
          sparing_root, phase_allgather, in_fold, phase_broadcast);
ALGORITHM(tree_reduce, in_fold, phase_reduce, in_row, phase_reduce_scatter, in_column, phase_reduce, in_root_s_row,
          phase_gather, in_fold, phase_barrier);

ALGORITHM(long_broadcast, in_fold, phase_barrier, in_root_s_row, phase_scatter, in_column, sparing_root, phase_scatter,
          phase_allgather, in_row, sparing_root, phase_allgather, in_fold, phase_broadcast);
ALGORITHM(long_reduce, in_fold, phase_reduce, in_row, phase_reduce_scatter, in_column, phase_reduce_scatter,
          phase_gather, in_root_s_row, phase_gather, in_fold, phase_barrier);

ALGORITHM(short_allgather, place_own, in_fold_with_own_blocks, phase_gather, in_column_with_hosts_blocks,
          phase_allgather, in_fold, phase_broadcast, unpack);
ALGORITHM(long_allgather, place_own, in_fold_with_own_blocks, phase_gather, in_column_with_hosts_blocks,
          phase_allgather, in_fold, sparing_root, phase_scatter, phase_allgather, unpack);
ALGORITHM(short_reduce_scatter, pack, in_fold, phase_reduce, in_column_with_hosts_blocks, phase_reduce_scatter,
          in_fold_with_own_blocks, phase_scatter, take_own);
ALGORITHM(long_reduce_scatter, pack, in_fold_with_whole_blocks, phase_reduce_scatter, phase_gather,
          in_column_with_hosts_blocks, phase_reduce_scatter, in_fold_with_own_blocks, phase_scatter, take_own);

bool by_host_has_kind(enum collective_kind kind)
{
    return kind != GATHER && kind != GATHERV && kind != SCATTER && kind != SCATTERV && kind != ALLTOALL &&
           kind != ALLTOALLV;
}

static void lay_out_grid(struct plan *plan, int columns, int root)
{
    struct grid *grid = &plan->grid;
    grid->columns = columns;
    grid->root_host = grid->hosts->of_rank[root];
    grid->rotation = hosts_local_rank(grid->hosts, root);
    grid->work = plan->work;
    grid->work_size = plan->work_size;
    grid->partial = plan->partial;
}

static bool begin_vector(struct plan *plan, bool is_long)
{
    const struct collective *collective = plan->collective;
    bool is_root = plan->rank == collective->root;
    bool is_tree = !is_long || plan->grid.hosts->count == 2;
    if (collective->kind == BROADCAST) {
        return plan_work_in(plan, is_tree ? tree_broadcast : long_broadcast, true, is_root ? plan->input : plan->output,
                            collective->length);
    }
    if (collective->kind == REDUCE) {
        return plan_work_in(plan, is_tree ? tree_reduce : long_reduce, is_root, plan->output, collective->length);
    }
    return plan_work_in(plan, is_long ? long_allreduce : short_allreduce, true, plan->output, collective->length);
}

static bool begin_allgather(struct plan *plan)
{
    const struct hosts *hosts = plan->grid.hosts;
    bool is_packed = hosts->is_in_order;
    if (plan->collective->kind == ALLGATHERV && !plan_list_blocks(plan, hosts->ranks, &is_packed)) {
        return false;
    }
    size_t size = block_offset(plan, plan->size);
    return plan_work_in(plan, size > SHORT_VECTOR ? long_allgather : short_allgather, is_packed, plan->output, size);
}

bool by_host_begin(struct plan *plan)
{
    const struct collective *collective = plan->collective;
    enum collective_kind kind = collective->kind;
    bool is_vector = kind == BROADCAST || kind == REDUCE || kind == ALLREDUCE;
    bool is_long = (is_vector ? collective->length : collective->input.extent) > SHORT_VECTOR;
    bool has_room;
    if (is_vector) {
        has_room = begin_vector(plan, is_long);
    } else if (kind == REDUCE_SCATTER) {
        has_room = plan_work_in(plan, is_long ? long_reduce_scatter : short_reduce_scatter, false, NULL,
                                collective->input.extent);
    } else {
        has_room =
            kind == BARRIER || kind == GROWTH ? plan_work_in(plan, barrier, true, NULL, 0) : begin_allgather(plan);
    }
    plan->partial = collective->reduction != 0 ? plan->partial : plan->work;
    lay_out_grid(plan, is_vector && is_long ? plan->grid.hosts->smallest : 1, collective->root);
    return has_room;
}

void by_host_begin_combining(struct plan *plan)
{
    plan->phases = short_allreduce;
    lay_out_grid(plan, 1, 0);
}
