/* The exchanges on the host, or *rounds*, that go before and after a collective on NCCL.
 *
 * The *check* comes first, since NCCL would hang or give wrong data if the ranks' calls differed. A barrier comes last,
 * since a rank that has finished may free what NCCL still needs for the others.
 *
 * NCCL's kernel spins until every rank's kernel runs, and a GPU need not run two at once. So two groups deadlock if
 * their ranks launch them in different orders. A rank therefore launches only while it holds its GPU's turn
 * (gpu_turn.h), and knows that every other rank holds its own:
 *
 * After the check every rank has made the call, and queues with the ticket that the check has chosen. When the turn is
 * free for a rank, it enters a barrier, holding nothing. After that all try to take their turns, without waiting, and
 * count the refusals. With none, they launch. With any, they give the turns back and wait again. If the check finds no
 * claim on any of the GPUs, it serves as the first barrier. A group's first collective makes the communicator before it
 * queues, since that may wait for any work on the GPU.
 *
 * No cycle of waits can form. A holder waits only for a round in which no rank waits, or for a kernel that all its
 * ranks are launching. All GPUs order their queues alike, so the first of all queued collectives waits only for
 * holders. Nor can one starve: while it is queued, its GPUs propose only higher tickets.
 */
#include "group/group.h"

static void combine_checks(void *result, const void *first, const void *second, size_t size)
{
    size_t ticket = smaller(size, offsetof(struct nccl_check, refusals));
    combiner_for(UCOMM_TYPE_UINT64, UCOMM_REDUCE_MAX)(result, first, second, ticket);
    combiner_for(UCOMM_TYPE_UINT64, UCOMM_REDUCE_SUM)((uint8_t *)result + ticket, (const uint8_t *)first + ticket,
                                                      (const uint8_t *)second + ticket, size - ticket);
}

/* NCCL's reductions load and store whole elements, and a misaligned access faults the user's context. Its other
 * collectives move bytes. */
static bool is_misaligned(const struct collective *collective)
{
    uintptr_t addresses = (uintptr_t)collective->input.data | (uintptr_t)collective->output.data;
    return collective_traits[collective->kind].reduces && addresses % type_width(collective->type) != 0;
}

static enum route_move begin_check(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    struct nccl_check *check = &rounds->check;
    const struct collective *collective = group->runner.current;
    check->ticket = gpu_turn_propose_ticket();
    check->refusals = gpu_turn_is_claimed(group);
    check->balance = kind_has_private_counts(collective->kind) ? nccl_count_balance(group) : 0;
    check->misaligned = is_misaligned(collective);
    plan_begin_combining(&group->runner.plan, check, sizeof *check, combine_checks);
    rounds->state = NCCL_CHECKING;
    return ROUTE_EXCHANGE;
}

static enum route_move launch(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    rounds->state = NCCL_LAUNCHED;
    communicator_launch(rounds->communicator);
    return ROUTE_WAIT;
}

static enum route_move await_turn(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    if (!gpu_turn_is_free_for(&rounds->claim)) {
        return ROUTE_WAIT;
    }
    rounds->state = NCCL_READYING;
    plan_begin_sum(&group->runner.plan, NULL, 0);
    return ROUTE_EXCHANGE;
}

static enum route_move try_to_take_turns(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    rounds->state = NCCL_TAKING;
    rounds->check.refusals = !gpu_turn_take(&rounds->claim);
    plan_begin_sum(&group->runner.plan, &rounds->check.refusals, 1);
    return ROUTE_EXCHANGE;
}

/* `is_clear`: every rank is known to queue at once, and found no other claim on its GPU. */
static enum route_move queue(ucomm_group *group, bool is_clear)
{
    struct nccl_rounds *rounds = &group->nccl;
    rounds->state = NCCL_QUEUED;
    gpu_turn_queue(&rounds->claim, group, rounds->check.ticket);
    return is_clear ? try_to_take_turns(group) : await_turn(group);
}

/* No sooner, since NCCL keeps a thread and a socket for an id until it is used. */
static enum route_move share_id(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    if (group->rank == 0 && !nccl_make_id(group, &rounds->id)) {
        return ROUTE_WAIT;
    }
    rounds->state = NCCL_SHARING_ID;
    plan_begin_sum(&group->runner.plan, rounds->id.words, COUNT_OF(rounds->id.words));
    return ROUTE_EXCHANGE;
}

static enum route_move make_communicator(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    rounds->state = NCCL_MAKING;
    communicator_make(group, &rounds->id, &rounds->communicator);
    return ROUTE_WAIT;
}

static enum route_move end_check(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    if (rounds->check.balance != 0) {
        group_fail(group, UCOMM_E_INVALID, UCOMM_NO_RANK,
                   "the ranks' counts differ: what one has for another is not what that one expects");
        return ROUTE_WAIT;
    }
    if (rounds->check.misaligned != 0) {
        nccl_end(rounds);
        return ROUTE_DECLINED;
    }
    return rounds->communicator == NULL ? share_id(group) : queue(group, rounds->check.refusals == 0);
}

static enum route_move begin_closing(ucomm_group *group)
{
    struct nccl_rounds *rounds = &group->nccl;
    gpu_turn_release(&rounds->claim);
    rounds->state = NCCL_CLOSING;
    plan_begin_sum(&group->runner.plan, NULL, 0);
    return ROUTE_EXCHANGE;
}

OFF_HOT_PATH enum route_move nccl_next(ucomm_group *group)
{
    const struct nccl_rounds *rounds = &group->nccl;
    switch (rounds->state) {
    case NCCL_IDLE:
        return begin_check(group);
    case NCCL_CHECKING:
        return end_check(group);
    case NCCL_SHARING_ID:
        return make_communicator(group);
    case NCCL_MAKING:
        return communicator_is_idle(rounds->communicator) ? queue(group, false) : ROUTE_WAIT;
    case NCCL_QUEUED:
        return await_turn(group);
    case NCCL_READYING:
        return try_to_take_turns(group);
    case NCCL_TAKING:
        return rounds->check.refusals == 0 ? launch(group) : queue(group, false);
    case NCCL_LAUNCHED:
        return nccl_is_running(rounds) ? ROUTE_WAIT : begin_closing(group);
    default:
        return ROUTE_DONE;
    }
}

/* A collective that has been launched keeps the turn until the abort has taken its kernel off the GPU. */
void nccl_halt(struct nccl_rounds *rounds)
{
    if (!nccl_is_running(rounds)) {
        nccl_end(rounds);
    }
    if (rounds->communicator != NULL) {
        communicator_abort(rounds->communicator);
    }
}

bool nccl_is_running(const struct nccl_rounds *rounds)
{
    return rounds->communicator != NULL && communicator_is_launched(rounds->communicator);
}

bool nccl_is_halting(const struct nccl_rounds *rounds)
{
    return rounds->communicator != NULL || gpu_turn_is_waking(&rounds->claim);
}

void nccl_end(struct nccl_rounds *rounds)
{
    ASSERT(!nccl_is_running(rounds));
    gpu_turn_release(&rounds->claim);
    rounds->state = NCCL_IDLE;
}
