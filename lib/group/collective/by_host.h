/* The algorithms for a group that has several hosts, and several ranks on some host. Each is a series of the ordinary
 * phases, run by *subgroups* on parts of the work buffer.
 *
 * The first ranks of each host form a grid, with a *row* for each host and a *column* across all hosts. Only the
 * columns use the network. A long vector is divided between as many columns as the smallest host has ranks; anything
 * else takes one column. A rank beyond the grid belongs to the *fold* of one of its host's ranks in the grid.
 *
 *     host 0:   0  1 | 2  3  4      the rows are {0, 1} and {5, 6}, and the columns {0, 5} and {1, 6}
 *     host 1:   5  6 |              the folds are {0, 2, 4} and {1, 3}
 *
 * Each host's ranks are rotated so that the root, if there is one, is in the first column.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_BY_HOST_H
#define UCOMM_GROUP_COLLECTIVE_BY_HOST_H

#include "group/collective/plan.h"

/* Whether the kind has such an algorithm. The others move each block to one rank, so a host has nothing to combine. */
bool by_host_has_kind(enum collective_kind kind);

/* These continue plan_begin and plan_begin_combining. The first returns false without memory. */
bool by_host_begin(struct plan *plan);
void by_host_begin_combining(struct plan *plan);

/* Makes the plan's rank and size those of the group again. */
void by_host_leave_subgroup(struct plan *plan);

/* Turns the subgroup's ranks in a step into the group's. */
void by_host_translate(const struct plan *plan, struct step *step);

#endif
