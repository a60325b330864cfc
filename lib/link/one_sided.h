/* Access to a peer's memory that needs no help from the peer's processor: through a mapping, on a link that has the
 * capability maps_memory, or by puts and gets, on one that has is_one_sided. UCX's emulation is never used, because it
 * checks nothing and aborts the target when an initiator dies.
 *
 * The target exposes its memory, and sends the packed key for the link. The initiator opens that as a remote key.
 *
 * Only UCX's links have those capabilities, so ucx_one_sided.c defines these functions for all of them.
 */
#ifndef UCOMM_LINK_ONE_SIDED_H
#define UCOMM_LINK_ONE_SIDED_H

#include "link/link.h"

/* Memory as registered for one family of links. */
struct link_registration {
    void *domain;
    void *handle;
    void *key; /* packed, for the peer; NULL unless the memory is registered */
    size_t key_size;
    bool was_tried;
};

/* Host memory that peers may reach directly. All zeros is memory that they may not. */
struct link_memory {
    ucomm_context *context;
    uint8_t *data;
    size_t length;
    struct link_registration shared;
    struct link_registration rdma[2]; /* links that rdmacm has set up need their own, the second */
};

/* Allocates memory that peers on this host can map, or returns NULL. link_memory_release frees it. */
void *link_memory_allocate(struct link_memory *memory, ucomm_context *context, size_t length);

/* Lets peers reach the memory. Where it cannot be registered, these calls log why, and links have no key for it. */
void link_memory_expose(struct link_memory *memory, ucomm_context *context, void *data, size_t length);
void link_memory_release(struct link_memory *memory);

/* Returns the registration that serves this link, making it on first need, or NULL if the link cannot reach it. */
const struct link_registration *link_memory_find(struct link_memory *memory, struct link *link);

/* A key of the peer's. Destroying its link closes it, if nothing has before. */
struct link_rkey;

int link_rkey_open(struct link *link, const void *packed, struct link_rkey **key, struct failure *failure);
struct link_rkey *link_rkey_share(struct link_rkey *key); /* returns the same key, which then takes one more close */
void link_rkey_close(struct link_rkey *key);

/* Finds the peer's memory in this process. It is mapped read-only until a user of the key asks to write. */
int link_rkey_map(struct link_rkey *key, uint64_t address, size_t length, bool is_writable, uint8_t **data,
                  struct failure *failure);

/* Puts, gets or a flush that complete together. It must live until they have succeeded or the link is destroyed. */
struct one_sided_batch {
    struct link *link;
    unsigned open;
    bool has_failed; /* and so has the link */

    /* Called from a poller, and not for what completes inside the call that starts it. */
    void (*ended)(struct one_sided_batch *batch);
};

void one_sided_add(struct one_sided_batch *batch, const struct link_rkey *key, bool is_put, void *buffer,
                   uint64_t address, size_t length);

/* Completes once the link's earlier puts are in the peer's memory. */
void one_sided_flush(struct one_sided_batch *batch);

static inline bool one_sided_has_succeeded(const struct one_sided_batch *batch)
{
    return batch->open == 0 && !batch->has_failed;
}

#endif
