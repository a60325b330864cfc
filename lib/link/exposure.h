/* Memory that peers reach with no help from our processor: through a mapping, on a link that has the capability
 * maps_memory, or by puts and gets, on one that has is_one_sided. The target exposes its memory, and sends the packed
 * key for the link. The initiator opens that as a remote key. */
#ifndef UCOMM_LINK_EXPOSURE_H
#define UCOMM_LINK_EXPOSURE_H

#include "link/remote_key.h"

struct packed_key {
    const void *bytes; /* NULL if there is none */
    size_t size;
};

/* All zeros is memory that peers may not reach. */
struct link_memory {
    ucomm_context *context;
    uint8_t *data;
    size_t length;
    cuda_context *cuda; /* NULL for host memory */

    struct ucp_context *mapped_in; /* these three are set if UCX has allocated the memory */
    struct ucp_mem *mapping;
    struct packed_key mapping_key;

    struct byte_queue registrations; /* a pointer for each RDMA domain that has needed one */
};

/* Allocates memory that peers on this host can map, or returns NULL. link_memory_release frees it. */
void *link_memory_allocate(struct link_memory *memory, ucomm_context *context, size_t length);

/* The same for a link, which suspends the program's state and sets `length` first. The pages are left untouched. */
int link_memory_allocate_in(struct ucp_context *context, struct link_memory *memory, struct failure *failure);

/* Registers the memory for RDMA. Where that fails, it logs why, and links have no key for it. */
void link_memory_expose(struct link_memory *memory, ucomm_context *context, void *data, size_t length,
                        cuda_context *cuda);
void link_memory_release(struct link_memory *memory);

static inline bool link_memory_is_registered(const struct link_memory *memory)
{
    return memory->registrations.size > 0;
}

/* The key by which this link's peer can reach the memory. */
struct packed_key link_memory_find_key(struct link_memory *memory, struct link *link);

/* Finds the peer's memory in this process. It is mapped read-only until a user of the key asks to write. */
int link_rkey_map(struct link_rkey *key, uint64_t address, size_t length, bool is_writable, uint8_t **data,
                  struct failure *failure);

#endif
