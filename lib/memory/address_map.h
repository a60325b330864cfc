/* Which of another process's addresses are mapped here. The driver refuses a handle while a mapping of the same
 * addresses is open. Such a mapping is of memory that has been freed, and the newer one *displaces* it. */
#ifndef UCOMM_MEMORY_ADDRESS_MAP_H
#define UCOMM_MEMORY_ADDRESS_MAP_H

#include "cuda/driver.h"

/* All zeros is empty. */
struct address_map {
    void *root;              /* a tsearch tree of those that have not been displaced */
    size_t displaced;        /* and not yet removed */
    struct cuda_export span; /* covers those */
};

/* Displaces and returns one member that overlaps the allocation, or returns NULL. */
struct cuda_export *address_map_displace(struct address_map *map, const struct cuda_export *allocation);

/* Whether a displaced member may overlap the allocation. */
bool address_map_may_clash(const struct address_map *map, const struct cuda_export *allocation);

/* All that overlap it must have been displaced. It must stay in place. Returns false without memory. */
bool address_map_add(struct address_map *map, const struct cuda_export *member);
void address_map_remove(struct address_map *map, const struct cuda_export *member);

#endif
