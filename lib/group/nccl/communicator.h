/* A group's NCCL communicator, and what else needs NCCL's own header.
 *
 * The communicator is nonblocking, and is polled from the loop. NCCL never completes an operation once a rank has died,
 * so the communicator is aborted when the group fails.
 *
 * It has a stream of its own. On the user's stream, its kernel would keep the GPU's turn while it waited for the user's
 * work. And NCCL launches from another thread, for which cudaStreamPerThread is a different stream.
 */
#ifndef UCOMM_GROUP_NCCL_COMMUNICATOR_H
#define UCOMM_GROUP_NCCL_COMMUNICATOR_H

#include "ucomm/group.h"

#include <stdbool.h>

struct communicator;

/* An ncclUniqueId, as words that the ranks can sum. */
struct nccl_id {
    uint64_t words[16];
};

/* Returns NCCL's version code, or 0 if no usable NCCL is found. Safe to repeat, from any thread. */
uint32_t nccl_load(void);

/* Returns false once it has failed the group. */
bool nccl_make_id(ucomm_group *group, struct nccl_id *id);

/* For the current collective: the hashes of the lengths that this rank sends, minus those of the lengths that it
 * expects. The sum over all ranks is 0 if every sender and receiver agree. */
uint64_t nccl_count_balance(const ucomm_group *group);

/* Stores a communicator in `*home`, and wakes the runner when it has become idle. It may fail the group instead. */
void communicator_make(ucomm_group *group, const struct nccl_id *id, struct communicator **home);
bool communicator_is_idle(const struct communicator *comm);

/* Runs the current collective, and wakes the runner when its work has left the GPU, even after an abort. It may fail
 * the group. */
void communicator_launch(struct communicator *comm);
bool communicator_is_launched(const struct communicator *comm);

/* Call it once. When NCCL has let go of everything, the communicator is freed, its home is set to NULL, and the runner
 * is woken. */
void communicator_abort(struct communicator *comm);

#endif
