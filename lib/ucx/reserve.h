/* Address space that a link sets aside, because UCX allocates as the link ends, and aborts if it cannot. It has a share
 * for when UCX finds the peer gone, and one for destroying the worker. It is never touched, so it takes no memory. */
#ifndef UCOMM_UCX_RESERVE_H
#define UCOMM_UCX_RESERVE_H

#include <stdbool.h>
#include <stddef.h>

struct ucx_reserve {
    char *start;
    size_t size;
};

/* What this thread draws on if UCX runs out: see patches.h. It may be NULL. */
extern _Thread_local struct ucx_reserve *ucx_current_reserve;

/* Returns false without memory. */
bool ucx_reserve_open(struct ucx_reserve *reserve);

/* Gives up the first share. Returns false if that has been done. */
bool ucx_reserve_draw(struct ucx_reserve *reserve);

/* Gives up the rest. Harmless on one that is all zeros. */
void ucx_reserve_close(struct ucx_reserve *reserve);

#endif
