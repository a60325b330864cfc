/* Buffers in host or CUDA memory, behind one interface. Calls return NULL, or a static text that says what failed. */
#ifndef EXAMPLES_BUFFER_H
#define EXAMPLES_BUFFER_H

#include <ucomm.h>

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

/* Fills it with a pattern. Consecutive seeds differ in every byte. */
const char *buffer_fill(buffer *self, uint64_t seed);

/* Brings `host` up to date. */
const char *buffer_download(buffer *self);

/* Checks every byte against the pattern of this seed. */
const char *buffer_check(buffer *self, uint64_t seed);

/* Checks only these pieces of the buffer. */
const char *buffer_check_pieces(buffer *self, const ucomm_buffer *pieces, size_t count, uint64_t seed);

/* Checks a copy of a whole buffer, in memory that libucomm chose. */
const char *buffer_check_frame(const ucomm_buffer *frame, uint64_t seed);

/* Returns at least 1. If there is no device, buffer_use_device() reports that. */
int buffer_count_devices(void);

/* Makes a CUDA device this thread's current one. */
const char *buffer_use_device(int device);

/* cudaMalloc() and cudaFree(), in the form of an allocator's hooks. */
void *buffer_device_allocate(size_t size, void *unused);
void buffer_device_free(void *data, size_t size, void *unused);

#endif
