/* The host memory of a shared pool or a direct region. It is a memfd where it can be, and is otherwise private. */
#ifndef UCOMM_MEMORY_SHARED_MEMORY_H
#define UCOMM_MEMORY_SHARED_MEMORY_H

#include "core/context.h"

/* All zeros is none. */
struct shared_memory {
    uint8_t *data;
    size_t size;
    bool is_shared;
    int fd; /* to pass to peers, if it is shared */
};

/* Makes a memfd of zeros, and commits its memory. The name shows in /proc. Returns false if the settings forbid that,
 * or, having logged why, if it cannot be had. */
bool shared_memory_create(struct shared_memory *memory, const ucomm_context *context, const char *name, size_t size,
                          bool may_peers_write);

/* Makes private zeros instead. Returns false, and sets errno, if it cannot. */
bool shared_memory_create_private(struct shared_memory *memory, size_t size, bool is_committed);

/* Peers keep what they have mapped. */
void shared_memory_free(struct shared_memory *memory);

#endif
