// Buffers in every kind of memory, through the CUDA runtime alone, so that they work on the double and on a real GPU.
#ifndef TEST_CUDA_BUFFER_H
#define TEST_CUDA_BUFFER_H

#include "support/support.h"

#include <cuda_runtime_api.h>

// Device messages are staged in chunks, several at a time.
#define CHUNK (512 * KIB)
#define CHUNKS_IN_FLIGHT 4

#define assert_cuda(call) assert_string_equal(cudaGetErrorString(call), cudaGetErrorString(cudaSuccess))

typedef enum buffer_kind {
    IN_HOST,
    IN_PINNED,
    IN_DEVICE,
    IN_POOL, // cudaMallocAsync()
    IN_MANAGED,
} buffer_kind;

typedef struct placement {
    buffer_kind kind;
    int device;
    size_t offset; // From an aligned address.
} placement;

#define HOST ((placement){.kind = IN_HOST})
#define DEVICE ((placement){.kind = IN_DEVICE})

// `data` lies between two margins, in which a write past either end shows.
typedef struct buffer {
    placement at;
    char *allocation;
    char *data;
    size_t size;
} buffer;

// Those that touch CUDA memory make its device the thread's current one.
buffer buffer_blank(placement at, size_t size);
buffer buffer_filled(placement at, size_t size, uint64_t seed);
void buffer_clear(const buffer *b);
void buffer_free(const buffer *b);

// The buffer holds the pattern, and its margins are untouched.
bool buffer_matches(const buffer *b, uint64_t seed);

#endif
