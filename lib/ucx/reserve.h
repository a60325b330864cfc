/* Address space that a link sets aside, because UCX allocates long after set-up, and aborts or crashes if that fails.
 * One share is kept for destroying the link's UCP worker. Any thread in which UCX runs out may release the others,
 * whichever link it works for. The pages are never touched, so they take no memory unless mlockall fills them. */
#ifndef UCOMM_UCX_RESERVE_H
#define UCOMM_UCX_RESERVE_H

#include "base/list.h"

struct ucx_reserve {
    struct list node;
    char *start;
    size_t size;
};

/* Returns false without memory. */
bool ucx_reserve_open(struct ucx_reserve *reserve);

/* Unmaps a share of some reserve, for a block of `size`. Returns false if none is spare, or the block is too large. */
bool ucx_reserve_draw(size_t size);

/* Maps again what was drawn, as far as there is room. Cheap if nothing was. */
void ucx_reserve_refill_all(void);

/* Unmaps the rest. Harmless on a reserve that is all zeros. */
void ucx_reserve_close(struct ucx_reserve *reserve);

#endif
