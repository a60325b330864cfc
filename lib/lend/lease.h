/* The borrower's side: its view of a peer's shared pool, and its leases. A view lasts until its connection has ended
 * and its last lease is released. Everything here is safe from any thread. */
#ifndef UCOMM_LEND_LEASE_H
#define UCOMM_LEND_LEASE_H

#include "base/failure.h"
#include "core/envelope.h"
#include "lend/ledger.h"

/* The descriptors that a lender passes for a pool. The order is the wire format. */
enum pool_part {
    POOL_LEDGER,
    POOL_BLOCKS,
    POOL_DOORBELL, /* see lender.h */
    POOL_PARTS
};

struct pool_view;

/* Returns NULL, having recorded why, if the pool cannot be mapped. Neither the descriptors nor the size of the blocks
 * is trusted. A view takes over the doorbell, and sets that entry to -1. */
struct pool_view *pool_view_open(int fds[POOL_PARTS], uint64_t size, struct failure *failure);

/* Takes NULL too. */
void pool_view_release(struct pool_view *view);

/* All zeros is one that holds nothing. */
struct ucomm_lease {
    struct envelope *envelope; /* its frames are from malloc, unless there is a view */
    struct pool_view *view;
    struct ticket ticket;
};

/* Takes the message out of the ledger, and returns its payload. Returns NULL if the lender has withdrawn the message,
 * or the range is not within the pool. */
void *lease_take(ucomm_lease *lease, struct pool_view *view, struct ticket ticket, uint64_t offset, size_t length);

#endif
