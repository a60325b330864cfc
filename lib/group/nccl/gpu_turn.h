/* Each GPU has one *turn* in this process, for all its workers and threads. Only the group that holds the turn may have
 * NCCL work on that GPU. rounds.c says how the ranks of a group get their turns together.
 *
 * Call these on the thread of the claim's group. None of them waits.
 */
#ifndef UCOMM_GROUP_NCCL_GPU_TURN_H
#define UCOMM_GROUP_NCCL_GPU_TURN_H

#include "core/engine.h"
#include "ucomm/group.h"

/* One group's claim to its GPU's turn. The lock in gpu_turn.c guards it. */
struct gpu_claim {
    struct list node;
    enum gpu_claim_state {
        CLAIM_NONE,
        CLAIM_QUEUED, /* in the order of the tickets, and then of the groups' tokens */
        CLAIM_HOLDING
    } state;
    uint64_t gpu;
    uint64_t ticket;
    ucomm_group *group;
    struct task wake;
    bool is_wake_posted;
};

/* Higher than any ticket that has been queued in this process. */
uint64_t gpu_turn_propose_ticket(void);

/* Whether the group's GPU has any claim now. */
bool gpu_turn_is_claimed(const ucomm_group *group);

/* Queues the claim, which gives up the turn if it has it. The runner is woken when gpu_turn_is_free_for holds. */
void gpu_turn_queue(struct gpu_claim *claim, ucomm_group *group, uint64_t ticket);

/* Whether nobody holds the turn, and the claim is first in the queue. If so, the second takes the turn. */
bool gpu_turn_is_free_for(const struct gpu_claim *claim);
bool gpu_turn_take(struct gpu_claim *claim);

/* Ends the claim, if there is one. */
void gpu_turn_release(struct gpu_claim *claim);

/* Whether a wake-up is on its way from another claim. It wakes the runner, and until then the claim must stay. */
bool gpu_turn_is_waking(const struct gpu_claim *claim);

#endif
