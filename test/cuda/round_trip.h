// An echo in which the test chooses the memory on both sides, and both sides check every byte.
#ifndef TEST_CUDA_ROUND_TRIP_H
#define TEST_CUDA_ROUND_TRIP_H

#include "buffer.h"

enum {
    TAG_PLAN = 1,
    TAG_PAYLOAD
};

// As pair_open_remote(), with this process's worker bound to a device, and on its own loop.
void pair_open_bound(pair *p, const setup *given, int device, void (*body)(pair *p));

// The body of the second process.
void round_trip_peer(pair *p);

typedef struct round_trip {
    pair *pair;
    buffer source;
    buffer target;
    uint64_t seed;
    uint32_t stated_memory; // For this side's operations.
    outcome sent;
    outcome received;
} round_trip;

// Makes the buffers on both sides.
void round_trip_prepare(round_trip *trip, pair *p, placement here, placement there, size_t size);

// Makes no CUDA call of its own. It takes a round_trip, in the shape of a thread's function.
void *round_trip_run(void *trip);

// Asserts success, and frees the buffers.
void round_trip_verify(round_trip *trip);

// All three steps.
void assert_round_trip(pair *p, placement here, placement there, size_t size);

#endif
