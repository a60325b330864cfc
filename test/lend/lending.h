// Shared pools, lent blocks and borrowed messages.
#ifndef TEST_LENDING_H
#define TEST_LENDING_H

#include "support/messages.h"

#define BLOCK (64 * KIB)

// The pool comes first: LENDING(pool), or LENDING(pool, .tag = 1).
#define LENDING(...) OP(.flags = UCOMM_SEND_LEND, .host_allocator = __VA_ARGS__)
#define BORROWING(...) OP(.flags = UCOMM_RECV_BORROW, __VA_ARGS__)

#define SHARED_MEMORY (&(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY})

// What a borrowing receive has given. The pointers are the library's own.
typedef struct borrowed {
    outcome result;
    ucomm_lease *lease;
    const ucomm_buffer *frames;
    const void *header;
    const uint8_t *data; // Of the first frame.
} borrowed;

// A ucomm_callback whose argument is a borrowed.
void record_lease(const ucomm_result *result, void *arg);

void start_borrow(ucomm_endpoint *endpoint, const ucomm_op_options *options, borrowed *into);

// Borrows the next message with the tag 0, and asserts that it is this pattern.
borrowed borrow(pair *p, ucomm_endpoint *endpoint, size_t length, uint64_t seed);

// Of the pair's context.
ucomm_allocator *pool_new(pair *p, size_t size);

// A block with a pattern.
void *block_new(ucomm_allocator *pool, size_t size, uint64_t seed);

// Lends a new block with the tag 0, and frees it.
void lend(ucomm_endpoint *endpoint, ucomm_allocator *pool, size_t size, uint64_t seed, outcome *sent);

// How many blocks of that size can be allocated now. It overwrites each, so one that is still borrowed is spoilt.
size_t count_free(ucomm_allocator *pool, size_t size);

uint64_t bytes_in_place(ucomm_endpoint *endpoint);

#define start_allocate(p, pool, size, data, options, result)                                                           \
    assert_ok(ucomm_allocate_async((p)->loop.worker, pool, size, data, options, record, fresh(result)))

#endif
