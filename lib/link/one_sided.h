/* Access to a peer's memory that needs no help from the peer's processor: through a mapping, on a link that has the
 * capability maps_memory, or by puts and gets, on one that has is_one_sided. UCX's emulation is never used, because it
 * checks nothing and aborts the target when an initiator dies.
 *
 * The target exposes its memory, and sends the packed key for the link. The initiator opens that as a remote key.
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

/* A key of the peer's. Destroying its link closes it, if nothing has before. */
struct link_rkey {
    const struct one_sided_backend *backend;
    size_t users;
};

/* Puts, gets or a flush that complete together. It must live until they have succeeded or the link is destroyed. */
struct one_sided_batch {
    struct link *link;
    unsigned open;
    bool has_failed; /* and so has the link */

    /* Called from a poller, and not for what completes inside the call that starts it. */
    void (*ended)(struct one_sided_batch *batch);
};

/* See the functions below. */
struct one_sided_backend {
    const struct link_registration *(*find)(struct link *link, struct link_memory *memory);
    int (*open_key)(struct link *link, const void *packed, struct link_rkey **key, struct failure *failure);
    void (*close_key)(struct link_rkey *key);
    int (*map)(struct link_rkey *key, uint64_t address, size_t length, bool is_writable, uint8_t **data,
               struct failure *failure);
    void (*add)(struct one_sided_batch *batch, const struct link_rkey *key, bool is_put, void *buffer, uint64_t address,
                size_t length);
    void (*flush)(struct one_sided_batch *batch);
};

/* Returns the registration that serves this link, making it on first need, or NULL if the link cannot reach it. */
static inline const struct link_registration *link_memory_find(struct link_memory *memory, struct link *link)
{
    bool may_reach = memory->context != NULL && (link->capabilities.maps_memory || link->capabilities.is_one_sided);
    return may_reach ? link->backend->one_sided->find(link, memory) : NULL;
}

static inline int link_rkey_open(struct link *link, const void *packed, struct link_rkey **key, struct failure *failure)
{
    return link->backend->one_sided->open_key(link, packed, key, failure);
}

/* Returns the same key, which then takes one more close. */
static inline struct link_rkey *link_rkey_share(struct link_rkey *key)
{
    key->users++;
    return key;
}

static inline void link_rkey_close(struct link_rkey *key)
{
    if (--key->users == 0) {
        key->backend->close_key(key);
    }
}

/* Finds the peer's memory in this process. It is mapped read-only until a user of the key asks to write. */
static inline int link_rkey_map(struct link_rkey *key, uint64_t address, size_t length, bool is_writable,
                                uint8_t **data, struct failure *failure)
{
    return key->backend->map(key, address, length, is_writable, data, failure);
}

static inline void one_sided_add(struct one_sided_batch *batch, const struct link_rkey *key, bool is_put, void *buffer,
                                 uint64_t address, size_t length)
{
    ASSERT(batch->link->capabilities.is_one_sided);
    key->backend->add(batch, key, is_put, buffer, address, length);
}

/* Completes once the link's earlier puts are in the peer's memory. */
static inline void one_sided_flush(struct one_sided_batch *batch)
{
    batch->link->backend->one_sided->flush(batch);
}

static inline bool one_sided_has_succeeded(const struct one_sided_batch *batch)
{
    return batch->open == 0 && !batch->has_failed;
}

#endif
