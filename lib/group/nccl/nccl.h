/* The only calls into NCCL, which is loaded at run time.
 *
 * A group's first collective on NCCL makes its communicator, which is nonblocking and is polled from the loop. NCCL
 * never completes an operation once a rank has died, so the communicator is aborted when the group fails.
 *
 * A communicator has a stream of its own. On the user's stream, the ranks could launch two groups' work in opposite
 * orders. And NCCL launches from another thread, for which cudaStreamPerThread is a different stream.
 */
#ifndef UCOMM_GROUP_NCCL_NCCL_H
#define UCOMM_GROUP_NCCL_NCCL_H

#include "group/collective/route.h"
#include "ucomm/group.h"

#include <stdbool.h>

struct nccl_comm;

/* Whether the group's device buffers go to NCCL. Every rank decides this in the same way, from the rank infos. */
struct backend {
    bool is_nccl;
    char reason[96]; /* why not */
};

/* Writes all of this rank's info except the address. */
void backend_fill_info(ucomm_worker *worker, uint32_t flags, uint8_t *info);

/* The directory must be complete. Returns false without memory. */
bool backend_choose(ucomm_group *group);

/* Returns NCCL's version code, or 0 if no usable NCCL is found. Safe to repeat, from any thread. */
uint32_t nccl_load(void);

/* For the runner's current collective. It may fail the group. */
enum route_move nccl_next(ucomm_group *group);

void nccl_halt(ucomm_group *group);

/* These accept NULL. A communicator may be freed once it has been halted and is not busy. */
bool nccl_is_busy(const struct nccl_comm *comm);
void nccl_free(struct nccl_comm *comm);

#endif
