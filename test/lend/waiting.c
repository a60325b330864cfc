// ucomm_allocate_async(): waiting for room in a shared pool.
#include "lending.h"

#include <poll.h>
#include <sched.h>

static void allocations_are_served_in_order(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    ucomm_allocator *pool = pool_new(&p, 2 * BLOCK);
    const size_t sizes[] = {BLOCK, 2 * BLOCK, 1};
    void *blocks[COUNT(sizes)];
    outcome allocated[COUNT(sizes)];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        start_allocate(&p, pool, sizes[i], &blocks[i], NULL, &allocated[i]);
    }
    assert_waits(p.loop.worker, &allocated[1], "allocation & shared pool", "room & 131072 & release");
    for (size_t i = 0; i < COUNT(sizes); i++) {
        await(&p.loop, &allocated[i], UCOMM_OK);
        assert_int_equal(allocated[i].length, sizes[i]);
        loop_run_for(&p.loop, 5);
        assert_true(i + 1 == COUNT(sizes) || allocated[i + 1].calls == 0);
        assert_ok(ucomm_free(pool, blocks[i], sizes[i]));
    }
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void an_allocation_that_gives_up_lets_the_next_go(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    ucomm_allocator *pool = pool_new(&p, 2 * BLOCK);
    void *kept = block_new(pool, BLOCK, 1);
    void *blocks[3];
    outcome allocated[3];
    ucomm_op_id id;
    start_allocate(&p, pool, 2 * BLOCK, &blocks[0], OP(.id = &id), &allocated[0]);
    start_allocate(&p, pool, BLOCK, &blocks[1], NULL, &allocated[1]);
    start_allocate(&p, pool, BLOCK, &blocks[2], NULL, &allocated[2]);
    loop_run_for(&p.loop, 5);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await(&p.loop, &allocated[0], UCOMM_E_CANCELED);
    await(&p.loop, &allocated[1], UCOMM_OK);
    assert_fails(ucomm_allocator_destroy(pool), UCOMM_E_BUSY, "operations");
    pair_close(&p);
    assert_ended(&allocated[2], UCOMM_E_CANCELED);
    assert_contains(allocated[2].message, "worker was destroyed");
    assert_null(blocks[0]);
    assert_null(blocks[2]);
    assert_ok(ucomm_free(pool, blocks[1], BLOCK));
    assert_fails(ucomm_allocator_destroy(pool), UCOMM_E_BUSY, "blocks & 1");
    assert_ok(ucomm_free(pool, kept, BLOCK));
    assert_ok(ucomm_allocator_destroy(pool));
}

static void a_worker_that_waits_for_room_sleeps_and_is_the_only_one(const setup *given)
{
    pair p;
    pair other;
    pair_prepare(&p, given);
    pair_prepare(&other, given);
    ucomm_allocator *pool = pool_new(&p, BLOCK);
    void *kept = block_new(pool, BLOCK, 1);
    void *block;
    outcome allocated;
    start_allocate(&p, pool, BLOCK, &block, NULL, &allocated);
    loop_run_until_quiet(&p.loop);
    assert_int_equal(poll(&(struct pollfd){.fd = ucomm_worker_fd(p.loop.worker), .events = POLLIN}, 1, 50), 0);
    void *refused;
    assert_fails(ucomm_allocate_async(other.loop.worker, pool, 1, &refused, NULL, record, &allocated), UCOMM_E_BUSY,
                 "another worker");
    assert_ok(ucomm_free(pool, kept, BLOCK));
    await(&p.loop, &allocated, UCOMM_OK);
    assert_ok(ucomm_free(pool, block, BLOCK));
    start_allocate(&other, pool, BLOCK, &block, NULL, &allocated);
    await(&other.loop, &allocated, UCOMM_OK);
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&other);
    pair_close(&p);
}

static void *release_from_pipe(void *fd)
{
    ucomm_lease *lease;
    while (read(*(int *)fd, (void *)&lease, sizeof(ucomm_lease *)) > 0) {
        ucomm_lease_release(lease);
    }
    return NULL;
}

// With no spin the lender goes to sleep in each round, at about the time of the release.
static void no_release_from_another_thread_is_missed(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, &(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY, .spin_us = UCOMM_SPIN_NONE});
    ucomm_allocator *pool = pool_new(&p, KIB);
    int leases[2];
    pthread_t releaser;
    assert_int_equal(pipe(leases), 0);
    assert_int_equal(pthread_create(&releaser, NULL, release_from_pipe, &leases[0]), 0);
    for (uint64_t round = 0; round < 2000; round++) {
        outcome sent;
        lend(p.near, pool, KIB, round, &sent);
        borrowed got = borrow(&p, p.far, KIB, round);
        await(&p.loop, &sent, UCOMM_OK);
        assert_int_equal(write(leases[1], (void *)&got.lease, sizeof(ucomm_lease *)), sizeof(ucomm_lease *));
        void *block;
        outcome allocated;
        start_allocate(&p, pool, KIB, &block, NULL, &allocated);
        await(&p.loop, &allocated, UCOMM_OK);
        assert_ok(ucomm_free(pool, block, KIB));
    }
    close(leases[1]);
    assert_int_equal(pthread_join(releaser, NULL), 0);
    close(leases[0]);
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

typedef struct producer {
    ucomm_allocator *pool;
    size_t size;
    size_t refusals;
    int status;
} producer;

static int allocate_and_free(producer *self, ucomm_worker *worker, ucomm_waiter *waiter)
{
    void *block;
    int status = ucomm_allocate_async(worker, self->pool, self->size, &block, NULL, ucomm_waiter_callback, waiter);
    if (status == UCOMM_E_BUSY) {
        self->refusals++;
        sched_yield();
        return UCOMM_OK;
    }
    if (status == UCOMM_OK) {
        status = ucomm_wait(waiter, PATIENCE_MS, NULL);
    }
    return status == UCOMM_OK ? ucomm_free(self->pool, block, self->size) : status;
}

static void *produce(void *arg)
{
    producer *self = arg;
    ucomm_worker *worker = NULL;
    ucomm_waiter *waiter = NULL;
    self->status = ucomm_worker_create(NULL, NULL, &worker);
    if (self->status == UCOMM_OK) {
        self->status = ucomm_waiter_create(worker, &waiter);
    }
    for (int round = 0; round < 20000 && self->status == UCOMM_OK; round++) {
        self->status = allocate_and_free(self, worker, waiter);
    }
    ucomm_waiter_destroy(waiter);
    ucomm_worker_destroy(worker);
    return NULL;
}

// First there is room for both, and then only for one, so that the right to wait keeps changing hands.
static void workers_on_two_threads_share_a_pool(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    ucomm_allocator *pool = pool_new(&p, 2 * BLOCK);
    for (size_t size = BLOCK; size <= 2 * BLOCK; size += BLOCK) {
        producer producers[2];
        pthread_t threads[COUNT(producers)];
        for (size_t i = 0; i < COUNT(producers); i++) {
            producers[i] = (producer){.pool = pool, .size = size};
            assert_int_equal(pthread_create(&threads[i], NULL, produce, &producers[i]), 0);
        }
        for (size_t i = 0; i < COUNT(producers); i++) {
            assert_int_equal(pthread_join(threads[i], NULL), 0);
        }
        assert_ok(producers[0].status);
        assert_ok(producers[1].status);
        assert_true(size > BLOCK || producers[0].refusals + producers[1].refusals == 0);
    }
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

typedef struct last_use {
    ucomm_allocator *pool;
    void *block;
    int destroyed;
    outcome result;
} last_use;

static void destroy_pool(const ucomm_result *result, void *arg)
{
    last_use *use = arg;
    ucomm_free(use->pool, use->block, BLOCK);
    use->destroyed = ucomm_allocator_destroy(use->pool);
    record(result, &use->result);
}

static void a_pool_can_be_destroyed_from_its_last_callback(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, SHARED_MEMORY);
    last_use use = {.pool = pool_new(&p, BLOCK)};
    void *kept = block_new(use.pool, BLOCK, 1);
    assert_ok(ucomm_allocate_async(p.loop.worker, use.pool, BLOCK, &use.block, NULL, destroy_pool, &use));
    assert_ok(ucomm_free(use.pool, kept, BLOCK));
    await(&p.loop, &use.result, UCOMM_OK);
    assert_ok(use.destroyed);

    use = (last_use){.pool = pool_new(&p, BLOCK)};
    use.block = block_new(use.pool, BLOCK, 2);
    assert_ok(ucomm_send(p.near, use.block, BLOCK, LENDING(use.pool), destroy_pool, &use));
    borrowed got = borrow(&p, p.far, BLOCK, 2);
    await(&p.loop, &use.result, UCOMM_OK);
    assert_ok(use.destroyed);
    assert_pattern(got.data, BLOCK, 2);
    assert_ok(ucomm_lease_release(got.lease));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(allocations_are_served_in_order, EACH_DRIVER),
        TEST(an_allocation_that_gives_up_lets_the_next_go, ONCE),
        TEST(a_worker_that_waits_for_room_sleeps_and_is_the_only_one, ONCE),
        TEST(no_release_from_another_thread_is_missed, ONCE),
        TEST(workers_on_two_threads_share_a_pool, ONCE),
        TEST(a_pool_can_be_destroyed_from_its_last_callback, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
