/* The layout of a key that UCX has packed: a 64-bit map of memory domains, a byte for the kind of memory, and then each
 * domain's key behind a byte for its size. It is the same in all versions, though later ones add bytes at the end. */
#ifndef UCOMM_UCX_PACKED_KEY_H
#define UCOMM_UCX_PACKED_KEY_H

#include "base/bytes.h"

#include <ucs/memory/memory_type.h>

/* How many adapters the key is good for, or 0 if it is malformed. CUDA's own domain takes any memory, and has an empty
 * key. */
static inline unsigned packed_key_count_adapters(const uint8_t *key, size_t size)
{
    size_t at = sizeof(uint64_t);
    if (size <= at || key[at++] > UCS_MEMORY_TYPE_CUDA) {
        return 0;
    }
    unsigned adapters = 0;
    for (int domains = __builtin_popcountll(load_le(key, 8)); domains > 0; domains--) {
        if (at >= size || key[at] >= size - at) {
            return 0;
        }
        adapters += key[at] > 0;
        at += 1 + (size_t)key[at];
    }
    return adapters;
}

#endif
