/* A mapping of a peer's memory that is the caller's own: it outlives the link, and munmap ends it. The memory must be
 * from the peer's link_memory_allocate, and the link must have the capability maps_memory. */
#ifndef UCOMM_LINK_SHARED_MAPPING_H
#define UCOMM_LINK_SHARED_MAPPING_H

#include "link/exposure.h"

/* Maps the first `length` bytes, read-only. The key, the address and the length are the peer's word, and are checked.
 */
int shared_mapping_open(struct link *link, struct packed_key key, uint64_t address, size_t length, void **data,
                        struct failure *failure);

/* The same for what link_rkey_map has mapped. The new mapping has the old one's protection. */
int shared_mapping_duplicate(void *mapped, size_t length, void **data, struct failure *failure);

#endif
