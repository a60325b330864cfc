// Lending and borrowing, with each of the library's allocations failing in turn. Whatever fails, every operation ends
// once, nothing hangs, what is received is right, the pool gets its block back, and nothing leaks.
#include "lending.h"
#include "properties/failing_allocator.h"

#define ALLOCATIONS_MAX 200

typedef struct exchange {
    pair p;
    ucomm_allocator *pool;
    void *block;
    outcome allocated;
    outcome sent;
    borrowed got;
} exchange;

static bool succeeded(int status)
{
    if (status != UCOMM_OK) {
        assert_status(status, UCOMM_E_NO_RESOURCE);
    }
    return status == UCOMM_OK;
}

static bool ends_well(exchange *e, const outcome *result)
{
    await_count(&e->p.loop, &result->calls, 1);
    assert_int_not_equal(result->status, UCOMM_E_TIMEOUT);
    return result->status == UCOMM_OK;
}

// Returns whether all went well.
static bool lend_a_block(exchange *e)
{
    ucomm_worker *worker = e->p.loop.worker;
    if (!succeeded(ucomm_allocator_create_shared(ucomm_worker_context(worker), 2 * BLOCK, &e->pool)) ||
        !succeeded(ucomm_allocate_async(worker, e->pool, BLOCK, &e->block, NULL, record, &e->allocated)) ||
        !ends_well(e, &e->allocated)) {
        return false;
    }
    pattern_fill(e->block, BLOCK, 1);
    int status = ucomm_send(e->p.near, e->block, BLOCK, LENDING(e->pool, HEADER(9, 2)), record, &e->sent);
    assert_ok(ucomm_free(e->pool, e->block, BLOCK));
    if (!succeeded(status) || !succeeded(ucomm_recv(e->p.far, NULL, 0, BORROWING(), record_lease, &e->got)) ||
        !ends_well(e, &e->got.result)) {
        return false;
    }
    assert_pattern(e->got.data, BLOCK, 1);
    assert_pattern(e->got.header, 9, 2);
    return ends_well(e, &e->sent);
}

static void each_allocation_fails_once(const setup *given)
{
    size_t descriptors = count_fds();
    long successes = 0;
    for (bool has_failed = true; has_failed; successes++) {
        assert_true(successes < ALLOCATIONS_MAX);
        exchange e = {0};
        pair_open(&e.p, given);
        allocator_fail_after(successes);
        bool went_well = lend_a_block(&e);
        pair_close(&e.p);
        has_failed = allocator_has_failed();
        assert_true(went_well || has_failed);
        assert_ok(ucomm_lease_release(e.got.lease));
        assert_true(e.pool == NULL || count_free(e.pool, 2 * BLOCK) == 1);
        assert_ok(ucomm_allocator_destroy(e.pool));
    }
    assert_true(successes > 10);
    assert_int_equal(count_fds(), descriptors);
    assert_int_equal(count_shared_segments(), 0);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(each_allocation_fails_once, EACH_LINK)};
    return RUN_TESTS(tests, argc, argv);
}
