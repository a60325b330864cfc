/* Buffers in host or CUDA memory, behind one interface. Calls return NULL, or a static text that says what failed. */
#ifndef EXAMPLES_BUFFER_H
#define EXAMPLES_BUFFER_H

#include <stddef.h>
#include <stdint.h>

typedef struct buffer {
    void *data; /* What libucomm gets. */
    void *host; /* Where the CPU works on the bytes: the same as `data` for host memory. */
    size_t size;
    uint32_t memory; /* UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA. */
} buffer;

/* Makes a buffer, ready to hand to libucomm. `device` matters only for CUDA memory. */
const char *buffer_create(buffer *self, size_t size, uint32_t memory, int device);

/* Frees it. Harmless on a zeroed buffer, and after a failed buffer_create(). */
void buffer_destroy(buffer *self);

/* Writes a pattern in which every byte differs from that of the seed before. */
const char *buffer_fill(buffer *self, uint64_t seed);

/* Checks every byte against the pattern of this seed. */
const char *buffer_check(buffer *self, uint64_t seed);

#endif
