#include "trial.h"

#define MARGIN 64
#define BLANK 0xa5
#define GAP 3

static const char *const names[] = {"barrier",  "allreduce", "reduce_scatter", "allgather", "allgatherv",
                                    "alltoall", "alltoallv", "broadcast",      "reduce",    "gather",
                                    "gatherv",  "scatter",   "scatterv"};

trial_spec trial_random_spec(uint64_t *state, int size, size_t max_bytes)
{
    trial_spec spec = {.kind = (trial_kind)(random_next(state) % TRIAL_KINDS)};
    spec.type = UCOMM_TYPE_INT8 + (int)(random_next(state) % UCOMM_TYPE_BFLOAT16);
    spec.reduction = UCOMM_REDUCE_SUM + (int)(random_next(state) % (is_real(spec.type) ? 5 : 8));
    spec.root = (int)(random_next(state) % (uint64_t)size);
    spec.count = random_next(state) % (max_bytes / width_of(spec.type));
    spec.count >>= random_next(state) % 12;
    spec.seed = random_next(state);
    spec.is_in_place = random_next(state) % 3 == 0;
    spec.has_gaps = random_next(state) % 2 == 0;
    return spec;
}

static bool is_listed(trial_kind kind)
{
    return kind == ALLGATHERV || kind == ALLTOALLV || kind == GATHERV || kind == SCATTERV;
}

static bool is_gathering(trial_kind kind)
{
    return kind == ALLGATHER || kind == ALLGATHERV || kind == GATHER || kind == GATHERV;
}

static bool is_dividing(trial_kind kind)
{
    return kind == REDUCE_SCATTER || kind == SCATTER || kind == SCATTERV;
}

static bool is_alltoall(trial_kind kind)
{
    return kind == ALLTOALL || kind == ALLTOALLV;
}

// How many elements go from one rank to another. It is symmetric, so that an alltoallv can be in place.
static size_t count_between(const trial_spec *spec, int from, int to)
{
    uint64_t state = spec->seed + (uint64_t)(is_gathering(spec->kind) ? from : from + to);
    uint64_t choice = random_next(&state) % 5;
    if (!is_listed(spec->kind) || spec->count == 0) {
        return spec->count;
    }
    size_t skew = spec->kind == ALLTOALLV && !spec->is_in_place ? (size_t)from : 0;
    return choice == 4 ? 0 : spec->count + choice + skew;
}

// Where, in a rank's input, the elements for another begin. Any numbers do that tell the blocks apart.
static size_t first_for(const trial_spec *spec, int to)
{
    return is_dividing(spec->kind) || is_alltoall(spec->kind) ? (size_t)to * (spec->count + 1) : 0;
}

static void lay_out(const trial *t, trial_side *side, bool is_input, bool has_each_block)
{
    const trial_spec *spec = &t->spec;
    bool has_gaps = spec->has_gaps && is_listed(spec->kind) && has_each_block;
    size_t end = 0;
    for (int i = 0; i < (has_each_block ? t->size : 1); i++) {
        int slot = has_gaps ? t->size - 1 - i : i;
        int other = has_each_block ? slot : spec->root;
        side->counts[slot] = is_input ? count_between(spec, t->rank, other) : count_between(spec, other, t->rank);
        side->offsets[slot] = end + (has_gaps ? GAP : 0);
        end = side->offsets[slot] + side->counts[slot];
    }
    side->size = end * width_of(spec->type);
    side->wanted = allocate(side->size + MARGIN);
    memset(side->wanted, BLANK, side->size + MARGIN);
}

static uint8_t *block_in(const trial *t, const trial_side *side, uint8_t *buffer, int slot)
{
    return buffer + side->offsets[slot] * width_of(t->spec.type);
}

// Gives the side a buffer that holds what `wanted` does now.
static void make_buffer(trial_side *side, const trial_memory *memory)
{
    size_t size = side->size + MARGIN;
    side->memory = memory;
    side->buffer = memory ? memory->copy_in(side->wanted, size) : memcpy(allocate(size), side->wanted, size);
    side->given = side->buffer;
}

static void write_input(const trial *t, uint8_t *to, int slot, size_t count)
{
    reference_input(to, t->spec.type, t->spec.seed, t->rank, first_for(&t->spec, slot), count);
}

static void write_output(const trial *t, uint8_t *to, int slot, size_t count)
{
    const trial_spec *spec = &t->spec;
    if (spec->kind == ALLREDUCE || spec->kind == REDUCE || spec->kind == REDUCE_SCATTER) {
        reference_reduction(to, spec->type, spec->reduction, spec->seed, t->size, first_for(spec, t->rank), count);
    } else {
        int from = is_gathering(spec->kind) || is_alltoall(spec->kind) ? slot : spec->root;
        reference_input(to, spec->type, spec->seed, from, first_for(spec, t->rank), count);
    }
}

trial *trial_prepare(ucomm_group *group, const trial_spec *spec)
{
    trial *t = allocate(sizeof *t);
    *t = (trial){.spec = *spec, .group = group, .rank = ucomm_group_rank(group), .size = ucomm_group_size(group)};
    trial_kind kind = spec->kind;
    bool is_root = t->rank == spec->root;
    bool has_input = kind != BARRIER && (is_root || (kind != BROADCAST && kind != SCATTER && kind != SCATTERV));
    bool has_output = kind != BARRIER && (is_root || (kind != REDUCE && kind != GATHER && kind != GATHERV));
    int input_blocks = is_dividing(kind) || is_alltoall(kind) ? t->size : 1;
    int output_blocks = is_gathering(kind) || is_alltoall(kind) ? t->size : 1;
    bool shares = has_input && has_output && (spec->is_in_place || kind == BROADCAST);
    bool is_input_inside = shares && !is_dividing(kind); // Otherwise the output lies inside the input.

    if (has_output) {
        lay_out(t, &t->output, false, is_gathering(kind) || is_alltoall(kind));
    }
    if (has_input) {
        lay_out(t, &t->input, true, is_dividing(kind) || is_alltoall(kind));
        uint8_t *home = t->input.wanted;
        if (is_input_inside) {
            home = is_gathering(kind) ? block_in(t, &t->output, t->output.wanted, t->rank) : t->output.wanted;
        }
        for (int slot = 0; slot < input_blocks; slot++) {
            write_input(t, block_in(t, &t->input, home, slot), slot, t->input.counts[slot]);
        }
    }
    if (has_input && !is_input_inside) {
        make_buffer(&t->input, spec->input_memory);
    }
    uint8_t *result = t->output.wanted;
    if (shares && !is_input_inside) {
        t->output.given = block_in(t, &t->input, t->input.buffer, t->rank);
        result = block_in(t, &t->input, t->input.wanted, t->rank);
    } else if (has_output) {
        make_buffer(&t->output, spec->output_memory);
    }
    if (is_input_inside) {
        t->input.given = is_gathering(kind) ? block_in(t, &t->output, t->output.buffer, t->rank) : t->output.buffer;
    }
    for (int slot = 0; has_output && slot < output_blocks; slot++) {
        write_output(t, block_in(t, &t->output, result, slot), slot, t->output.counts[slot]);
    }
    return t;
}

static int call(trial *t, const ucomm_op_options *options)
{
    const trial_spec *s = &t->spec;
    const trial_side *in = &t->input;
    const trial_side *out = &t->output;
    const size_t *in_counts = in->wanted ? in->counts : NULL;
    const size_t *out_counts = out->wanted ? out->counts : NULL;
    const size_t *in_offsets = s->has_gaps ? in->offsets : NULL;
    const size_t *out_offsets = s->has_gaps ? out->offsets : NULL;
    ucomm_group *group = t->group;
    outcome *end = fresh(&t->end);
    switch (s->kind) {
    case ALLREDUCE:
        return ucomm_allreduce(group, in->given, out->given, s->count, s->type, s->reduction, options, record, end);
    case REDUCE_SCATTER:
        return ucomm_reduce_scatter(group, in->given, out->given, s->count, s->type, s->reduction, options, record,
                                    end);
    case ALLGATHER:
        return ucomm_allgather(group, in->given, out->given, s->count, s->type, options, record, end);
    case ALLGATHERV:
        return ucomm_allgatherv(group, in->given, out->given, out_counts, out_offsets, s->type, options, record, end);
    case ALLTOALL:
        return ucomm_alltoall(group, in->given, out->given, s->count, s->type, options, record, end);
    case ALLTOALLV:
        return ucomm_alltoallv(group, in->given, in_counts, in_offsets, out->given, out_counts, out_offsets, s->type,
                               options, record, end);
    case BROADCAST:
        return ucomm_broadcast(group, out->given, s->count, s->type, s->root, options, record, end);
    case REDUCE:
        return ucomm_reduce(group, in->given, out->given, s->count, s->type, s->reduction, s->root, options, record,
                            end);
    case GATHER:
        return ucomm_gather(group, in->given, out->given, s->count, s->type, s->root, options, record, end);
    case GATHERV:
        return ucomm_gatherv(group, in->given, in->counts[0], out->given, out_counts, out_offsets, s->type, s->root,
                             options, record, end);
    case SCATTER:
        return ucomm_scatter(group, in->given, out->given, s->count, s->type, s->root, options, record, end);
    case SCATTERV:
        return ucomm_scatterv(group, in->given, in_counts, in_offsets, out->given, out->counts[0], s->type, s->root,
                              options, record, end);
    default:
        return ucomm_barrier(group, options, record, end);
    }
}

void trial_start(trial *t, const ucomm_op_options *options)
{
    assert_ok(call(t, options));
}

static void check_side(const trial *t, const trial_side *side, const char *name)
{
    if (!side->buffer) {
        return;
    }
    size_t size = side->size + MARGIN;
    uint8_t *bytes = side->memory ? allocate(size) : side->buffer;
    if (side->memory) {
        side->memory->copy_out(bytes, side->buffer, size);
    }
    if (memcmp(bytes, side->wanted, size) != 0) {
        const trial_spec *s = &t->spec;
        fail_at(HERE, "rank %d of %d: wrong %s after %s (count %zu, type %d, reduction %d, root %d%s%s)", t->rank,
                t->size, name, names[s->kind], s->count, s->type, s->reduction, s->root,
                s->is_in_place ? ", in place" : "", s->has_gaps ? ", with gaps" : "");
    }
    if (side->memory) {
        free(bytes);
    }
}

static void free_side(trial_side *side)
{
    (side->memory ? side->memory->free : free)(side->buffer);
    free(side->wanted);
}

void trial_free(trial *t)
{
    free_side(&t->input);
    free_side(&t->output);
    free(t);
}

void trial_check(trial *t)
{
    assert_ended(&t->end, UCOMM_OK);
    check_side(t, &t->input, "input");
    check_side(t, &t->output, "output");
    trial_free(t);
}

void trial_run(member *self, const trial_spec *spec)
{
    trial *t = trial_prepare(self->group, spec);
    trial_start(t, NULL);
    await_count(&self->loop, &t->end.calls, 1);
    trial_check(t);
}
