// A second process that sends device buffers as it is asked to, and keeps them allocated.
#ifndef TEST_CUDA_SUPPLIER_H
#define TEST_CUDA_SUPPLIER_H

#include "buffer.h"

#define SUPPLIER_SLOTS 64

// If the slot's buffer has another seed, it is freed, and a new one is allocated.
typedef struct wish {
    size_t slot;
    size_t size;
    uint64_t seed;
} wish;

void supplier_peer(pair *p);

// Receives the slot's buffer into `target`, and makes no CUDA call of its own. Returns whether it came by
// CUDA IPC, and asserts that it was staged otherwise.
bool receive_supply(pair *p, size_t slot, uint64_t seed, const buffer *target);

// The same, and it checks the bytes and the path.
#define assert_supplied(p, slot, seed, target, is_direct)                                                              \
    do {                                                                                                               \
        assert_int_equal(receive_supply(p, slot, seed, target), is_direct);                                            \
        assert_true(buffer_matches(target, seed));                                                                     \
    } while (0)

#endif
