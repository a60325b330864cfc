#include "group/collective/phases.h"

static int ahead(const struct plan *plan, int distance)
{
    return wrap_rank(plan->rank + distance, plan->size);
}

/* This rank's number, counted from the root. */
static int relative_rank(const struct plan *plan)
{
    return ahead(plan, -plan->root);
}

static int least(int first, int second)
{
    return first < second ? first : second;
}

/* Where a block of the work buffer starts, for an index up to the size. */
static size_t offset_of(const struct plan *plan, int index)
{
    if (plan->offsets != NULL) {
        return plan->offsets[index];
    }
    return even_offset(plan->work_size, type_width(plan->collective->type), index, plan->size);
}

/* `count` blocks, starting with that of the rank `distance` ahead. `buffer` is laid out as the work buffer is. */
static struct stretch blocks(const struct plan *plan, uint8_t *buffer, int distance, int count)
{
    int first = ahead(plan, distance);
    int end = first + count;
    size_t start = offset_of(plan, first);
    size_t stop = end <= plan->size ? offset_of(plan, end) : plan->work_size + offset_of(plan, end - plan->size);
    return (struct stretch){buffer, plan->work_size, start < plan->work_size ? start : 0, stop - start};
}

static struct stretch whole(uint8_t *buffer, size_t size)
{
    return (struct stretch){buffer, size, 0, size};
}

/* Sends to the rank `distance` ahead, and receives from the one as far behind. */
static void pass_on(const struct plan *plan, int distance, struct step *step)
{
    step->to = ahead(plan, distance);
    step->from = ahead(plan, -distance);
}

static void combine_whole(struct plan *plan, struct step *step)
{
    step->received = whole(plan->work, plan->work_size);
    step->operand = plan->partial;
    plan->partial = plan->work;
}

bool phase_barrier(struct plan *plan, int round, struct step *step)
{
    if (round >= plan->doublings) {
        return false;
    }
    pass_on(plan, -(1 << round), step);
    return true;
}

static bool down_the_tree(struct plan *plan, int round, struct step *step, bool is_whole)
{
    if (round >= plan->doublings) {
        return false;
    }
    int distance = 1 << (plan->doublings - 1 - round);
    int relative = relative_rank(plan);
    pass_on(plan, distance, step);
    if (relative % (2 * distance) == 0 && relative + distance < plan->size) {
        step->sent = is_whole ? whole(plan->work, plan->work_size)
                              : blocks(plan, plan->work, distance, least(distance, plan->size - relative - distance));
    } else if (relative % (2 * distance) == distance) {
        step->received = is_whole ? whole(plan->work, plan->work_size)
                                  : blocks(plan, plan->work, 0, least(distance, plan->size - relative));
    }
    return true;
}

bool phase_broadcast(struct plan *plan, int round, struct step *step)
{
    return down_the_tree(plan, round, step, true);
}

bool phase_scatter(struct plan *plan, int round, struct step *step)
{
    return down_the_tree(plan, round, step, false);
}

static bool up_the_tree(struct plan *plan, int round, struct step *step, bool is_whole)
{
    if (!phase_barrier(plan, round, step)) {
        return false;
    }
    int distance = 1 << round;
    int relative = relative_rank(plan);
    bool has_child = relative % (2 * distance) == 0 && relative + distance < plan->size;
    if (has_child && is_whole) {
        combine_whole(plan, step);
    } else if (has_child) {
        step->received = blocks(plan, plan->work, distance, least(distance, plan->size - relative - distance));
    } else if (relative % (2 * distance) == distance) {
        step->sent = is_whole ? whole(plan->partial, plan->work_size)
                              : blocks(plan, plan->work, 0, least(distance, plan->size - relative));
    }
    return true;
}

bool phase_reduce(struct plan *plan, int round, struct step *step)
{
    return up_the_tree(plan, round, step, true);
}

bool phase_gather(struct plan *plan, int round, struct step *step)
{
    return up_the_tree(plan, round, step, false);
}

/* Each rank beyond the largest power of two sends its input to a partner before the doubling, and gets the result from
 * that partner afterwards. */
static void fold_surplus(struct plan *plan, int paired, bool is_before, struct step *step)
{
    bool is_surplus = plan->rank >= paired;
    int partner = plan->rank ^ paired;
    if (partner >= plan->size) {
        return;
    }
    if (is_surplus == is_before) {
        step->to = partner;
        step->sent = whole(plan->partial, plan->work_size);
    } else {
        step->from = partner;
        combine_whole(plan, step);
        step->operand = is_before ? step->operand : NULL;
    }
}

bool phase_allreduce(struct plan *plan, int round, struct step *step)
{
    bool has_surplus = plan->size != 1 << plan->doublings;
    int pairings = plan->doublings - has_surplus;
    int pairing = round - has_surplus;
    if (pairing >= pairings + has_surplus) {
        return false;
    }
    if (pairing < 0 || pairing == pairings) {
        fold_surplus(plan, 1 << pairings, pairing < 0, step);
    } else if (plan->rank < 1 << pairings) {
        step->to = plan->rank ^ (1 << pairing);
        step->from = step->to;
        step->sent = whole(plan->partial, plan->work_size);
        step->overwrites_sent = plan->partial == plan->work;
        step->arrival_is_first = step->from < plan->rank; /* so that both get the same bits */
        combine_whole(plan, step);
    }
    return true;
}

bool phase_allgather(struct plan *plan, int round, struct step *step)
{
    if (!phase_barrier(plan, round, step)) {
        return false;
    }
    int distance = 1 << round;
    int count = least(distance, plan->size - distance);
    if (step->to != plan->has_all) {
        step->sent = blocks(plan, plan->work, 0, count);
    }
    if (plan->rank != plan->has_all) {
        step->received = blocks(plan, plan->work, distance, count);
    }
    return true;
}

/* The first exchange combines from the partial result into the work buffer. The blocks that it does not touch are
 * copied first, in two rounds because they may wrap round. */
bool phase_reduce_scatter(struct plan *plan, int round, struct step *step)
{
    const int copy_rounds = 2;
    int farthest = plan->doublings > 0 ? 1 << (plan->doublings - 1) : 1;
    if (round < copy_rounds) {
        struct stretch idle = blocks(plan, plan->work, plan->size - farthest, 2 * farthest - plan->size);
        size_t before_end = smaller(idle.length, plan->work_size - idle.offset);
        struct block piece = {idle.offset, before_end};
        if (round > 0) {
            piece = (struct block){0, idle.length - before_end};
        }
        step_copy(step, block_start(plan->work, piece), block_start(plan->partial, piece), piece.length);
        return true;
    }
    if (round - copy_rounds >= plan->doublings) {
        return false;
    }
    int distance = farthest >> (round - copy_rounds);
    int count = least(distance, plan->size - distance);
    pass_on(plan, distance, step);
    step->sent = blocks(plan, plan->partial, distance, count);
    step->received = blocks(plan, plan->work, 0, count);
    step->operand = plan->partial;
    plan->partial = plan->work;
    return true;
}

/* Packs or unpacks the blocks whose index has `bit` set. Returns their total length. */
static size_t repack(const struct plan *plan, int bit, uint8_t *packed, bool packs)
{
    size_t length = plan->collective->length;
    size_t used = 0;
    for (int index = bit; index < plan->size; index = (index + 1) | bit, used += length) {
        uint8_t *block = plan->scratch.bytes + (size_t)index * length;
        memcpy(packs ? packed + used : block, packs ? block : packed + used, length);
    }
    return used;
}

/* Scratch holds the blocks, indexed by the distance to their owners. Each round moves them by one bit of that
 * distance. */
bool phase_alltoall(struct plan *plan, int round, struct step *step)
{
    size_t length = plan->collective->length;
    size_t total = plan->collective->input.extent;
    uint8_t *outgoing = plan->scratch.bytes + total;
    uint8_t *incoming = outgoing + total / 2;
    if (round == 0) {
        size_t own = (size_t)plan->rank * length;
        memcpy(plan->scratch.bytes, plan->input + own, total - own);
        memcpy(plan->scratch.bytes + total - own, plan->input, own);
    } else {
        repack(plan, 1 << (round - 1), incoming, false);
    }
    if (round == plan->doublings) {
        for (int index = 0; index < plan->size; index++) {
            memcpy(plan->output + (size_t)ahead(plan, -index) * length, plan->scratch.bytes + (size_t)index * length,
                   length);
        }
        return false;
    }
    pass_on(plan, 1 << round, step);
    step->sent = whole(outgoing, repack(plan, 1 << round, outgoing, true));
    step->received = whole(incoming, step->sent.length);
    return true;
}

static struct stretch block_for(const struct plan *plan, bool is_input, int rank)
{
    const struct collective *collective = plan->collective;
    const struct traits *traits = &collective_traits[collective->kind];
    struct block block = {0, collective->length};
    if ((is_input ? traits->input : traits->output).shape != ONE_BLOCK) {
        block = block_of(collective, is_input ? &collective->input : &collective->output, rank);
    }
    return whole(block_start(is_input ? plan->input : plan->output, block), block.length);
}

bool phase_direct(struct plan *plan, int round, struct step *step)
{
    const struct traits *traits = &collective_traits[plan->collective->kind];
    int root = plan->collective->root;
    int to = UCOMM_NO_RANK;
    int from = UCOMM_NO_RANK;
    if (traits_have_root(traits) && plan->rank != root) {
        *(traits->output.holder == ON_ROOT ? &to : &from) = root;
        if (round > 0) {
            return false;
        }
    } else if (round >= plan->size) {
        return false;
    } else if (round == 0) {
        struct stretch own = block_for(plan, true, plan->rank);
        step_copy(step, block_for(plan, false, plan->rank).buffer, own.buffer, own.length);
    } else {
        to = traits->output.holder == ON_ALL ? ahead(plan, round) : to;
        from = traits->input.holder == ON_ALL ? ahead(plan, -round) : from;
    }
    if (to != UCOMM_NO_RANK) {
        step->to = to;
        step->sent = block_for(plan, true, to);
    }
    if (from != UCOMM_NO_RANK) {
        step->from = from;
        step->received = block_for(plan, false, from);
    }
    return true;
}

bool phase_keep_partial(struct plan *plan, int round, struct step *step)
{
    if (round > 0 || plan->partial == plan->work) {
        return false;
    }
    step_copy(step, plan->work, plan->partial, plan->work_size);
    return true;
}

static uint8_t *work_block(const struct plan *plan, int rank)
{
    size_t offset = offset_of(plan, rank);
    return offset < plan->work_size ? plan->work + offset : NULL;
}

bool phase_place_own(struct plan *plan, int round, struct step *step)
{
    if (round == 0) {
        step_copy(step, work_block(plan, plan->rank), plan->input, plan->collective->length);
    }
    return round == 0;
}

bool phase_take_own(struct plan *plan, int round, struct step *step)
{
    if (round == 0) {
        step_copy(step, plan->output, work_block(plan, plan->rank), plan->collective->length);
    }
    return round == 0;
}

bool phase_unpack(struct plan *plan, int round, struct step *step)
{
    if (round >= plan->size) {
        return false;
    }
    struct block block = plan->collective->output.blocks[round];
    step_copy(step, block_start(plan->output, block), work_block(plan, round), block.length);
    return true;
}

bool phase_save_input(struct plan *plan, int round, struct step *step)
{
    if (round == 0) {
        step_copy(step, plan->scratch.bytes, plan->input, plan->collective->input.extent);
        plan->input = plan->scratch.bytes;
    }
    return round == 0;
}
