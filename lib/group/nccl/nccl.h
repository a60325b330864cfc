/* The only calls into NCCL, which is loaded at run time.
 *
 * A group's *team* is its communicator, made by its first collective that goes to NCCL. It is nonblocking, and is
 * polled from the loop. NCCL never ends an operation whose rank has died, so when the group fails the team is aborted.
 *
 * A team has a stream of its own. On the user's, the ranks could launch two groups' work in opposite orders, and NCCL
 * launches from another thread, to which cudaStreamPerThread is another stream.
 */
#ifndef UCOMM_GROUP_NCCL_NCCL_H
#define UCOMM_GROUP_NCCL_NCCL_H

#include "group/group.h"

/* Returns its version code, or 0 if there is none that can be used. Safe to repeat, from any thread. */
uint32_t nccl_load(void);

/* These are for the current collective, and may fail the group. The first begins the runner's plan, and the second
 * follows when that is done. The runner is woken when the team is no longer busy. */
void nccl_plan_signature_check(ucomm_group *group);
void nccl_launch(ucomm_group *group);

void nccl_halt(ucomm_group *group);

/* These take NULL. A team is freed once it has been halted and is not busy. */
bool nccl_is_busy(const struct nccl_team *team);
void nccl_free(struct nccl_team *team);

#endif
