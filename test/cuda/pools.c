// Pools of device and pinned memory, and hooks that give device memory. Built for the test double, and for a real GPU.
#include "kernel.h"
#include "table.h"

enum {
    SEED = 5
};

static void assert_pool_of(placement at)
{
    ucomm_allocator *pool = pool_in(at, MIB);
    void *halves[2];
    void *more;
    for (size_t i = 0; i < COUNT(halves); i++) {
        assert_ok(ucomm_allocate(pool, MIB / 2, &halves[i]));
        assert_placement(halves[i], at);
        assert_placement((char *)halves[i] + MIB / 2 - 1, at);
    }
    assert_fails(ucomm_allocate(pool, 1, &more), UCOMM_E_NO_RESOURCE, "pool & 1");
    assert_fails(ucomm_free(pool, halves[0], MIB), UCOMM_E_INVALID, "block");
    assert_ok(ucomm_free(pool, halves[0], MIB / 2));
    assert_fails(ucomm_free(pool, halves[0], MIB / 2), UCOMM_E_INVALID, "block");
    assert_status(ucomm_allocator_destroy(pool), UCOMM_E_BUSY);
    assert_ok(ucomm_free(pool, halves[1], MIB / 2));
    assert_ok(ucomm_allocator_destroy(pool));
}

static void a_pool_gives_its_size_in_memory_of_its_kind(const setup *given)
{
    (void)given;
    assert_pool_of(DEVICE);
    assert_pool_of(PINNED);
}

static void a_pool_is_on_its_own_device_whatever_the_current_one(const setup *given)
{
    (void)given;
    skip_without_gpus(2);
    assert_cuda(cudaSetDevice(0));
    assert_pool_of(SECOND_DEVICE);
}

static void a_pool_that_cannot_be_had_is_refused(const setup *given)
{
    (void)given;
    ucomm_allocator *pool;
    for (uint32_t memory = UCOMM_MEMORY_HOST; memory <= UCOMM_MEMORY_CUDA; memory++) {
        assert_fails(
            ucomm_allocator_create(OPTIONS(allocator, .memory = memory, .pool_size = MIB, .device = 999), &pool),
            UCOMM_E_INVALID, "device 999");
        assert_fails(
            ucomm_allocator_create(OPTIONS(allocator, .memory = memory, .pool_size = UINT64_C(1) << 50), &pool),
            UCOMM_E_NO_RESOURCE, "out of memory");
    }
}

typedef struct borrower {
    pthread_t thread;
    ucomm_allocator *pool;
    size_t failures;
} borrower;

static void *borrow(void *arg)
{
    borrower *self = arg;
    for (size_t size = 1; size <= 2000; size++) {
        void *block;
        self->failures += ucomm_allocate(self->pool, size, &block) != UCOMM_OK;
        self->failures += ucomm_free(self->pool, block, size) != UCOMM_OK;
    }
    return NULL;
}

static void threads_without_a_context_share_pools_while_a_kernel_runs(const setup *given)
{
    (void)given;
    ucomm_allocator *pools[] = {pool_in(DEVICE, 16 * KIB), pool_in(PINNED, 16 * KIB)};
    borrower borrowers[4];
    assert_cuda(cudaSetDevice(0));
    kernel *slow = kernel_start(cudaStreamLegacy);
    for (size_t i = 0; i < COUNT(borrowers); i++) {
        borrowers[i] = (borrower){.pool = pools[i % 2]};
        assert_int_equal(pthread_create(&borrowers[i].thread, NULL, borrow, &borrowers[i]), 0);
    }
    size_t failures = 0;
    for (size_t i = 0; i < COUNT(borrowers); i++) {
        assert_int_equal(pthread_join(borrowers[i].thread, NULL), 0);
        failures += borrowers[i].failures;
    }
    kernel_finish(slow);
    assert_int_equal(failures, 0);
    assert_ok(ucomm_allocator_destroy(pools[0]));
    assert_ok(ucomm_allocator_destroy(pools[1]));
}

// Each pool runs out at a frame in the middle, after others have been taken from both.
static void exhaustion_leaves_the_message_in_place(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = table_mixed(DEVICE);
    table_fill(&t, SEED);
    ucomm_op_options *options = OP(.host_allocator = pool_in(PINNED, MIB), .device_allocator = pool_in(DEVICE, MIB));
    ucomm_allocator *pools[] = {options->host_allocator, options->device_allocator};
    const size_t hoarded = MIB - 8 * KIB;
    outcome sent;
    delivery d;
    start_table(p.near, &t, &sent);
    for (size_t i = 0; i < 2; i++) {
        void *hoard;
        assert_ok(ucomm_allocate(pools[i], hoarded, &hoard));
        start_delivery(&d, p.far, options, SEED);
        await(&p.loop, &d.ended, UCOMM_E_NO_RESOURCE);
        assert_int_equal(d.ended.length, t.length);
        assert_pending(&sent);
        assert_ok(ucomm_free(pools[i], hoard, hoarded));
    }
    start_delivery(&d, p.far, options, SEED);
    await(&p.loop, &d.ended, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_delivered(&d, &t, PINNED, DEVICE);
    free_frames(d.frames, d.count, options);
    assert_ok(ucomm_allocator_destroy(pools[0]));
    assert_ok(ucomm_allocator_destroy(pools[1]));
    pair_close(&p);
    table_free(&t);
}

static void an_allocating_receive_waits_for_its_stream(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = TABLE({DEVICE, KIB});
    table_fill(&t, SEED);
    ucomm_op_options *options = OP(.device_allocator = pool_in(DEVICE, KIB), .stream = stream_on(0));
    kernel *slow = kernel_start(options->stream);
    outcome sent;
    delivery d;
    start_table(p.near, &t, &sent);
    start_delivery(&d, p.far, options, SEED);
    loop_run_for(&p.loop, 5);
    assert_pending(&d.ended);
    kernel_finish(slow);
    await(&p.loop, &d.ended, UCOMM_OK);
    assert_delivered(&d, &t, HOST, DEVICE);
    free_frames(d.frames, d.count, options);
    pair_close(&p);
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
    assert_cuda(cudaStreamDestroy(options->stream));
    table_free(&t);
}

static void *allocate_on_device(size_t size, void *bytes_out)
{
    void *block = NULL;
    *(size_t *)bytes_out += cudaMalloc(&block, size) == cudaSuccess ? size : 0;
    return block;
}

static void free_on_device(void *block, size_t size, void *bytes_out)
{
    *(size_t *)bytes_out -= cudaFree(block) == cudaSuccess ? size : 0;
}

static void hooks_supply_device_frames(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = TABLE({DEVICE, given->size}, {HOST, 50}, {DEVICE, 0}, {DEVICE, 1});
    table_fill(&t, SEED);
    size_t bytes_out = 0;
    ucomm_op_options *options = OP(.flags = UCOMM_RECV_STRICT);
    assert_ok(ucomm_allocator_create(OPTIONS(allocator, .memory = UCOMM_MEMORY_CUDA, .allocate = allocate_on_device,
                                             .free = free_on_device, .arg = &bytes_out),
                                     &options->device_allocator));
    outcome sent;
    delivery d;
    start_delivery(&d, p.far, options, SEED);
    assert_status(ucomm_allocator_destroy(options->device_allocator), UCOMM_E_BUSY);
    start_table(p.near, &t, &sent);
    await(&p.loop, &d.ended, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_delivered(&d, &t, HOST, DEVICE);
    assert_int_equal(bytes_out, given->size + 1);
    free_frames(d.frames, d.count, options);
    assert_int_equal(bytes_out, 0);
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
    pair_close(&p);
    table_free(&t);
}

static void an_allocator_of_the_wrong_kind_is_refused(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_allocator *pinned = pool_in(PINNED, KIB);
    ucomm_allocator *device = pool_in(DEVICE, KIB);
    outcome never = {0};
    assert_fails(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = device), record, &never),
                 UCOMM_E_INVALID, "allocator");
    assert_fails(
        ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE, .device_allocator = pinned), record, &never),
        UCOMM_E_INVALID, "allocator");
    assert_ok(ucomm_allocator_destroy(pinned));
    assert_ok(ucomm_allocator_destroy(device));
    pair_close(&p);
    assert_pending(&never);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(a_pool_gives_its_size_in_memory_of_its_kind, ONCE),
        TEST(a_pool_is_on_its_own_device_whatever_the_current_one, ONCE),
        TEST(a_pool_that_cannot_be_had_is_refused, ONCE),
        TEST(threads_without_a_context_share_pools_while_a_kernel_runs, ONCE),
        TEST(exhaustion_leaves_the_message_in_place, EACH_LINK),
        TEST(an_allocating_receive_waits_for_its_stream, ONCE),
        TEST(hooks_supply_device_frames, EACH_SIZE),
        TEST(an_allocator_of_the_wrong_kind_is_refused, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
