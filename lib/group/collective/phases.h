/* The phases that plan.c makes its algorithms of. Those without a remark take one round for each doubling. */
#ifndef UCOMM_GROUP_COLLECTIVE_PHASES_H
#define UCOMM_GROUP_COLLECTIVE_PHASES_H

#include "group/collective/plan.h"

/* Empty messages. */
bool phase_meet(struct plan *plan, int round, struct step *step);

/* Binomial trees, from and to the root. They move the whole work buffer, or the blocks of each subtree. */
bool phase_spread_whole(struct plan *plan, int round, struct step *step);
bool phase_spread_blocks(struct plan *plan, int round, struct step *step);
bool phase_collect_whole(struct plan *plan, int round, struct step *step);
bool phase_collect_blocks(struct plan *plan, int round, struct step *step);

/* Recursive doubling: everyone combines the whole. A size that is no power of two takes one round more. */
bool phase_combine_pairs(struct plan *plan, int round, struct step *step);

/* Bruck's allgather, and its reverse, which leaves each rank its block combined. For any size, each sends every block
 * but one exactly once. */
bool phase_share_blocks(struct plan *plan, int round, struct step *step);
bool phase_combine_blocks(struct plan *plan, int round, struct step *step);

/* Bruck's alltoall. It needs scratch for twice the input. */
bool phase_relay_blocks(struct plan *plan, int round, struct step *step);

/* Each block goes straight to its owner, in one round for each rank. */
bool phase_deliver_blocks(struct plan *plan, int round, struct step *step);

/* These only copy. */
bool phase_keep_partial(struct plan *plan, int round, struct step *step); /* into the work buffer */
bool phase_place_own(struct plan *plan, int round, struct step *step);    /* the input, into its block of that */
bool phase_take_own(struct plan *plan, int round, struct step *step);     /* this rank's block, into the output */
bool phase_unpack(struct plan *plan, int round, struct step *step);       /* every block, into the output's */
bool phase_save_input(struct plan *plan, int round, struct step *step);   /* into scratch, to be the input from then */

#endif
