/* Address space that a link sets aside, because UCX allocates while a link ends, and aborts if that fails. One share is
 * released if UCX runs out while it handles a lost peer, and the other before the UCP worker is destroyed. The pages
 * are never touched, so they take no memory. */
#ifndef UCOMM_UCX_RESERVE_H
#define UCOMM_UCX_RESERVE_H

#include <stdbool.h>
#include <stddef.h>

struct ucx_reserve {
    char *start;
    size_t size;
};

/* The reserve that this thread draws on if UCX's calloc fails (see patches.h), or NULL. */
extern _Thread_local struct ucx_reserve *ucx_current_reserve;

/* Returns false without memory. */
bool ucx_reserve_open(struct ucx_reserve *reserve);

/* Unmaps the first share. Returns false if that has already been done. */
bool ucx_reserve_draw(struct ucx_reserve *reserve);

/* Unmaps the rest. Harmless on a reserve that is all zeros. */
void ucx_reserve_close(struct ucx_reserve *reserve);

#endif
