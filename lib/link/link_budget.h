/* What links may take of the process's and the host's limits. docs/links.md gives the figures.
 *
 * UCX's shared memory and tcp have *cheap* stand-ins that are as fast: the memfd link and the socket link. So a side
 * takes a *permit* for such a link before its hello, and says there if it has none. The two then use a cheap link, if
 * they have one in common.
 */
#ifndef UCOMM_LINK_LINK_BUDGET_H
#define UCOMM_LINK_LINK_BUDGET_H

#include "core/worker.h"

/* All zeros is none. */
struct link_permit {
    bool is_held;
    bool is_in_set_up;
};

/* Returns why there is none, or NULL. `socket` is the control socket's descriptor. */
const char *link_permit_take(struct link_permit *permit, ucomm_worker *worker, int socket);

/* The first is for when a link has come up. Both are harmless without a permit. */
void link_permit_end_set_up(struct link_permit *permit, ucomm_worker *worker);
void link_permit_return(struct link_permit *permit, ucomm_worker *worker);

/* Whether the host's System V segments leave room for a link. Safe from any thread. */
bool link_budget_has_segments(void);
#define SEGMENTS_ARE_SHORT "a quarter of the host's System V shared memory is in use"

/* Counts the descriptors of a UCP worker for RDMA. Each success needs one link_budget_close_rdma. */
int link_budget_open_rdma(const ucomm_context *context, unsigned descriptors, struct failure *failure);
void link_budget_close_rdma(unsigned descriptors);

/* `size` is that of each memfd link's mapping. */
int link_budget_check_memfd(size_t size, struct failure *failure);
void link_budget_count_memfd(int change);

#endif
