/* UCX's registered memory, remote keys, and one-sided puts and gets. Only what needs no help from the target's
 * processor goes through here: UCX's emulation checks nothing, and aborts the target when an initiator dies. */
#ifndef UCOMM_LINK_ONE_SIDED_H
#define UCOMM_LINK_ONE_SIDED_H

#include "link/link.h"

#include <ucp/api/ucp.h>

/* All zeros is none. */
struct ucx_memory {
    ucp_context_h context;
    ucp_mem_h handle;
    uint8_t *data;
    void *key;
    size_t key_size;
};

/* Makes host memory reachable over the links of that context. If `data` is NULL, UCX allocates it. */
int ucx_memory_map(ucp_context_h context, void *data, size_t length, struct ucx_memory *memory,
                   struct failure *failure);
void ucx_memory_unmap(struct ucx_memory *memory);

/* For an RDMA link's list. Datagram transports have no put or get of their own. */
bool ucx_transports_are_one_sided(const char *transports);

/* A peer's key. It is closed with its link, at the latest. */
struct ucx_rkey;

int ucx_rkey_open(struct link *link, const void *packed, struct ucx_rkey **key, struct failure *failure);
void ucx_rkey_close(struct ucx_rkey *key);

/* Returns the same key, which then takes one more close. */
struct ucx_rkey *ucx_rkey_share(struct ucx_rkey *key);

/* Finds the peer's memory in this process. It is mapped read-only until a user of the key asks to write. */
int ucx_rkey_map(struct ucx_rkey *key, uint64_t address, size_t length, bool is_writable, uint8_t **data,
                 struct failure *failure);

/* Puts, gets or a flush that are followed together. It must live until they have succeeded or the link is destroyed. */
struct one_sided_batch {
    struct link *link;
    unsigned open;
    bool has_failed; /* and so has the link */
    void (*ended)(
        struct one_sided_batch *moves); /* from a poller, and not for what ends inside the call that starts it */
};

void one_sided_add(struct one_sided_batch *moves, const struct ucx_rkey *key, bool is_put, void *buffer,
                   uint64_t address, size_t length);
void one_sided_flush(struct one_sided_batch *moves);

static inline bool one_sided_has_succeeded(const struct one_sided_batch *moves)
{
    return moves->open == 0 && !moves->has_failed;
}

/* For ucx_link.c. */
void ucx_rkeys_close(struct list *keys);

#endif
