// Buffers in every kind of memory, which work on the double and on a real GPU alike.
#ifndef TEST_CUDA_BUFFER_H
#define TEST_CUDA_BUFFER_H

#include "support/support.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

// Device messages are staged in chunks, several at a time.
#define CHUNK (512 * KIB)
#define CHUNKS_IN_FLIGHT 4

#define SEVERAL_CHUNKS (2 * CHUNK + 4099)

#define assert_cuda(call) assert_string_equal(cudaGetErrorString(call), cudaGetErrorString(cudaSuccess))

#define assert_driver(call) assert_int_equal(call, CUDA_SUCCESS)

// A function of the driver, as in DRIVER(cuMemMap)(...). It is looked up when it is needed, since a program that linked
// the real driver could not start on a host without one.
#define DRIVER(name) ((__typeof__(name) *)driver_function(DRIVER_SYMBOL(name)))
#define DRIVER_SYMBOL(versioned_name) #versioned_name
any_function driver_function(const char *symbol);

typedef enum buffer_kind {
    IN_HOST,
    IN_PINNED,
    IN_DEVICE,
    IN_POOL,  // A device pool of the library's.
    IN_ASYNC, // cudaMallocAsync()
    IN_MANAGED,
    IN_VIRTUAL, // cuMemMap(), as in PyTorch's expandable segments
} buffer_kind;

typedef struct placement {
    buffer_kind kind;
    int device;
    size_t offset; // From an aligned address.
} placement;

#define HOST ((placement){.kind = IN_HOST})
#define PINNED ((placement){.kind = IN_PINNED})
#define DEVICE ((placement){.kind = IN_DEVICE})
#define SECOND_DEVICE ((placement){.kind = IN_DEVICE, .device = 1})

// `data` lies between two margins, in which a write past either end shows.
typedef struct buffer {
    placement at;
    ucomm_allocator *pool; // IN_POOL
    char *allocation;
    char *data;
    size_t size;
} buffer;

// Those that touch CUDA memory make its device the thread's current one, and wait for its legacy stream. Making and
// freeing a buffer also wait for every kernel.
buffer buffer_blank(placement at, size_t size);
buffer buffer_filled(placement at, size_t size, uint64_t seed);
void buffer_clear(const buffer *b);
void buffer_free(const buffer *b);

bool buffer_margins_are_blank(const buffer *b);

// The buffer holds the pattern, and its margins are untouched.
bool buffer_matches(const buffer *b, uint64_t seed);

// Skips the running test or, from main(), the program. With UCOMM_TEST_NEED_GPU set, no GPU at all is a failure.
void skip_without_gpus(int needed);

// A pool of pinned memory for IN_PINNED, and otherwise of device memory.
ucomm_allocator *pool_in(placement at, size_t size);

// Asks CUDA. Pools and streams make no difference to it, so IN_DEVICE stands for those too.
void check_placement(place at, const void *data, placement expected);
#define assert_placement(data, expected) check_placement(HERE, data, expected)

#endif
