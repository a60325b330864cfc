/* Memory that peers reach by puts and gets, with no help from our processor, on a link that has the capability
 * is_one_sided. The target exposes its memory, and sends the packed key for the link. The initiator opens that as a
 * remote key. */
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

    struct byte_queue registrations; /* a pointer for each RDMA domain that has needed one */
};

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

#endif
