// Remote access of every kind, with each of the library's allocations failing in turn. Whatever fails, every operation
// ends once, nothing hangs, what is reported as done is right, and nothing leaks.
#include "failing_allocator.h"
#include "support/support.h"

#define SIZE (64 * KIB)
#define ALLOCATIONS_MAX 500

typedef struct exchange {
    pair p;
    size_t started;
    tally ended;
    tally notices;
    uint8_t source[SIZE];
    uint8_t copy[SIZE];
    uint64_t previous;
} exchange;

static bool succeeded(int status)
{
    if (status != UCOMM_OK) {
        assert_status(status, UCOMM_E_NO_RESOURCE);
        assert_contains(ucomm_last_error(), "memory");
    }
    return status == UCOMM_OK;
}

static bool started(exchange *e, int status)
{
    e->started += status == UCOMM_OK;
    return succeeded(status);
}

static bool settled(exchange *e)
{
    await_count(&e->p.loop, &e->ended.calls, e->started);
    assert_int_not_equal(e->ended.last_failure, UCOMM_E_TIMEOUT);
    return e->ended.failures == 0;
}

static bool start_accesses(exchange *e, ucomm_remote *remote, ucomm_batch *batch)
{
    const ucomm_op_options *notifying = OP(.flags = UCOMM_RMA_NOTIFY);
    return started(e, ucomm_put_batch(remote, 0, e->source, SIZE, batch, notifying, count_result, &e->ended)) &&
           succeeded(ucomm_endpoint_fence(e->p.near)) &&
           started(e, ucomm_get_batch(remote, 0, e->copy, SIZE, batch, NULL, count_result, &e->ended)) &&
           started(e,
                   ucomm_atomic(remote, SIZE, UCOMM_ATOMIC_ADD, 1, 0, &e->previous, NULL, count_result, &e->ended)) &&
           started(e, ucomm_worker_flush(e->p.loop.worker, NULL, count_result, &e->ended));
}

// Returns whether all went well.
static bool use_a_region(exchange *e, uint32_t flags)
{
    const ucomm_block blocks[] = {{0, SIZE / 2, SIZE / 4}, {SIZE / 2, 0, SIZE / 2}, {SIZE / 4, SIZE / 4 * 3, SIZE / 4}};
    const uint32_t rights = UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC;
    const ucomm_region_options *options =
        OPTIONS(region, .flags = flags, .on_notify = count_result, .arg = &e->notices);
    ucomm_region *region;
    ucomm_remote *remote;
    ucomm_batch *batch;
    uint8_t key[UCOMM_KEY_SIZE];
    if (!succeeded(ucomm_region_allocate(e->p.loop.worker, SIZE + 8, rights, options, &region)) ||
        !succeeded(ucomm_region_export(region, key)) ||
        !started(e, ucomm_remote_import(e->p.near, key, sizeof key, NULL, count_result, &e->ended, &remote)) ||
        !settled(e) || !succeeded(ucomm_batch_create(blocks, COUNT(blocks), &batch))) {
        return false;
    }
    bool has_started = start_accesses(e, remote, batch);
    assert_ok(ucomm_batch_destroy(batch));
    bool went_well = settled(e) && has_started;
    if (went_well) {
        assert_pattern(e->copy, SIZE, 1);
        assert_int_equal(e->previous, 0);
    }
    outcome revoked;
    if (succeeded(ucomm_region_revoke(region, key, NULL, record, fresh(&revoked)))) {
        await(&e->p.loop, &revoked, UCOMM_OK);
        assert_true(!went_well || e->notices.calls == 1);
        assert_ok(ucomm_region_destroy(region));
    }
    return went_well;
}

static void fail_each_allocation(uint32_t link, uint32_t flags)
{
    size_t descriptors = count_fds();
    exchange *e = allocate(sizeof *e);
    long successes = 0;
    for (bool has_failed = true; has_failed; successes++) {
        assert_true(successes < ALLOCATIONS_MAX);
        *e = (exchange){.previous = 1};
        pattern_fill(e->source, SIZE, 1);
        pair_open(&e->p, &(setup){.endpoint.links = link});
        allocator_fail_after(successes);
        bool went_well = use_a_region(e, flags);
        pair_close(&e->p);
        has_failed = allocator_has_failed();
        assert_true(went_well || has_failed);
        assert_int_equal(e->ended.calls, e->started);
    }
    assert_true(successes > 15);
    assert_int_equal(count_fds(), descriptors);
    free(e);
}

static void each_allocation_of_a_served_region_fails_once(const setup *given)
{
    (void)given;
    fail_each_allocation(UCOMM_LINK_SOCKET, 0);
}

static void each_allocation_of_a_direct_region_fails_once(const setup *given)
{
    (void)given;
    fail_each_allocation(UCOMM_LINK_SHARED_MEMORY, UCOMM_REGION_DIRECT);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(each_allocation_of_a_served_region_fails_once, ONCE),
                               TEST(each_allocation_of_a_direct_region_fails_once, ONCE)};
    return RUN_TESTS(tests, argc, argv);
}
