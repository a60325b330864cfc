/* Hands collectives on device buffers to NCCL, which is loaded at run time.
 *
 * backend.c decides whether a group uses NCCL. rounds.c has the ranks agree on each collective, and on when to launch
 * it. communicator.h makes the only calls into NCCL.
 */
#ifndef UCOMM_GROUP_NCCL_NCCL_H
#define UCOMM_GROUP_NCCL_NCCL_H

#include "group/nccl/communicator.h"
#include "group/nccl/gpu_turn.h"
#include "group/route.h"

/* Whether the group's device buffers go to NCCL. Every rank decides this in the same way, from the rank infos. */
struct backend {
    bool is_nccl;
    char reason[96]; /* why not */
};

/* Writes the first RANK_INFO_NCCL_SIZE bytes of this rank's info. */
void backend_fill_info(const ucomm_group *group, uint8_t *info);

/* The directory must be complete. Returns false without memory. */
bool backend_choose(ucomm_group *group);

/* What the ranks combine before each collective, in this host's byte order: the highest ticket, and sums of the rest.
 */
struct nccl_check {
    uint64_t ticket;
    uint64_t refusals;   /* ranks whose GPU has another claim; in a later round, that could not take its turn */
    uint64_t balance;    /* see nccl_count_balance */
    uint64_t misaligned; /* ranks with a buffer on which NCCL would fault */
};

/* A group's state on this route. It starts as zeros. */
struct nccl_rounds {
    enum {
        NCCL_IDLE,
        NCCL_CHECKING,
        NCCL_SHARING_ID,
        NCCL_MAKING,
        NCCL_QUEUED,
        NCCL_READYING,
        NCCL_TAKING,
        NCCL_LAUNCHED,
        NCCL_CLOSING
    } state;
    struct nccl_check check;
    struct nccl_id id; /* a sum, to which every rank but 0 adds zeros */
    struct gpu_claim claim;
    struct communicator *communicator; /* from the first collective until it has been aborted */
};

/* For the runner's current collective. It may fail the group. */
enum route_move nccl_next(ucomm_group *group);

/* The group has failed. The runner is woken when either of the next two stops being true. */
void nccl_halt(struct nccl_rounds *rounds);

/* Whether NCCL may use the current collective's buffers. */
bool nccl_is_running(const struct nccl_rounds *rounds);

/* Once halted: whether the group must not be freed yet. */
bool nccl_is_halting(const struct nccl_rounds *rounds);

/* For a collective that NCCL is not running, however it has ended. */
void nccl_end(struct nccl_rounds *rounds);

static inline bool nccl_awaits_library(const struct nccl_rounds *rounds)
{
    return rounds->state == NCCL_MAKING || nccl_is_running(rounds);
}

static inline bool nccl_awaits_turn(const struct nccl_rounds *rounds)
{
    return rounds->state == NCCL_QUEUED;
}

#endif
