/* The phases from which plan.c builds its algorithms. Each takes log2(size) rounds, unless its comment says
 * otherwise. */
#ifndef UCOMM_GROUP_COLLECTIVE_PHASES_H
#define UCOMM_GROUP_COLLECTIVE_PHASES_H

#include "group/collective/plan.h"

/* Dissemination, with empty messages. */
bool phase_barrier(struct plan *plan, int round, struct step *step);

/* Binomial trees, from and to the root. Broadcast and reduce move the whole work buffer; scatter and gather move the
 * blocks of each subtree. */
bool phase_broadcast(struct plan *plan, int round, struct step *step);
bool phase_scatter(struct plan *plan, int round, struct step *step);
bool phase_reduce(struct plan *plan, int round, struct step *step);
bool phase_gather(struct plan *plan, int round, struct step *step);

/* Recursive doubling on the whole vector. It takes one more round if the size is not a power of two. */
bool phase_allreduce(struct plan *plan, int round, struct step *step);

/* Bruck's allgather, and its reverse. For any size, a rank sends size - 1 blocks in all. */
bool phase_allgather(struct plan *plan, int round, struct step *step);
bool phase_reduce_scatter(struct plan *plan, int round, struct step *step);

/* Bruck's alltoall. It needs scratch for twice the input. */
bool phase_alltoall(struct plan *plan, int round, struct step *step);

/* Each block goes directly to its owner, in one round for each rank. */
bool phase_direct(struct plan *plan, int round, struct step *step);

/* These only copy, within this rank. */
bool phase_keep_partial(struct plan *plan, int round, struct step *step); /* the partial result, to the work buffer */
bool phase_place_own(struct plan *plan, int round, struct step *step);  /* the input, to its block of the work buffer */
bool phase_take_own(struct plan *plan, int round, struct step *step);   /* this rank's block, to the output */
bool phase_unpack(struct plan *plan, int round, struct step *step);     /* every block, to its place in the output */
bool phase_save_input(struct plan *plan, int round, struct step *step); /* the input, to scratch, which replaces it */

#endif
