/* The borrower's side: its view of a peer's shared pool, and its leases. A view lasts until its connection has ended
 * and its last lease is released. Everything here is safe from any thread. */
#ifndef UCOMM_LEND_LEASE_H
#define UCOMM_LEND_LEASE_H

#include "core/envelope.h"
#include "lend/doorbell.h"
#include "lend/ledger.h"
#include "link/exposure.h"

/* What a lender says of its pool. None of it is trusted. */
struct pool_description {
    uint64_t id;
    uint64_t address; /* of the ledger, at the lender */
    uint64_t size;    /* of the blocks */
    const uint8_t *doorbell_name;
    struct packed_key key;
};

struct pool_view;

/* Returns NULL, having recorded why, if the pool cannot be mapped. Only on the link's thread. */
struct pool_view *pool_view_open(struct link *link, const struct pool_description *pool, struct failure *failure);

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
