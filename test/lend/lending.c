#include "lending.h"

void record_lease(const ucomm_result *result, void *arg)
{
    borrowed *into = arg;
    into->lease = result->lease;
    into->frames = result->frames;
    into->header = result->header;
    into->data = result->frame_count > 0 ? result->frames[0].data : NULL;
    record(result, &into->result);
}

void start_borrow(ucomm_endpoint *endpoint, const ucomm_op_options *options, borrowed *into)
{
    *into = (borrowed){0};
    assert_ok(ucomm_recv(endpoint, NULL, 0, options, record_lease, into));
}

borrowed borrow(pair *p, ucomm_endpoint *endpoint, size_t length, uint64_t seed)
{
    borrowed got;
    start_borrow(endpoint, BORROWING(), &got);
    await(&p->loop, &got.result, UCOMM_OK);
    assert_non_null(got.lease);
    assert_int_equal(got.result.length, length);
    assert_pattern(got.data, length, seed);
    return got;
}

ucomm_allocator *pool_new(pair *p, size_t size)
{
    ucomm_allocator *pool;
    assert_ok(ucomm_allocator_create_shared(ucomm_worker_context(p->loop.worker), size, &pool));
    return pool;
}

void *block_new(ucomm_allocator *pool, size_t size, uint64_t seed)
{
    void *block;
    assert_ok(ucomm_allocate(pool, size, &block));
    pattern_fill(block, size, seed);
    return block;
}

void lend(ucomm_endpoint *endpoint, ucomm_allocator *pool, size_t size, uint64_t seed, outcome *sent)
{
    void *block = block_new(pool, size, seed);
    start_send(endpoint, block, size, LENDING(pool), sent);
    assert_ok(ucomm_free(pool, block, size));
}

size_t count_free(ucomm_allocator *pool, size_t size)
{
    void *blocks[64];
    size_t count = 0;
    while (count < COUNT(blocks) && ucomm_allocate(pool, size, &blocks[count]) == UCOMM_OK) {
        memset(blocks[count++], 0, size);
    }
    for (size_t i = 0; i < count; i++) {
        assert_ok(ucomm_free(pool, blocks[i], size));
    }
    return count;
}

uint64_t bytes_in_place(ucomm_endpoint *endpoint)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_endpoint_counters(endpoint, &counters));
    return counters.bytes_direct;
}
