// Which CUDA contexts a bound worker and a pool make, use and warn of, seen through the test double.
#include "errand.h"
#include "kernel.h"
#include "midway.h"
#include "round_trip.h"

#include <cuda.h>

#define BOUND_TO(index) OPTIONS(worker, .flags = UCOMM_WORKER_BIND_DEVICE, .device = (index))

// Stores -1 if the thread has no context.
static void find_current_device(void *device)
{
    if (cuCtxGetDevice(device) != CUDA_SUCCESS) {
        *(CUdevice *)device = -1;
    }
}

static CUdevice current_device(void)
{
    CUdevice device;
    find_current_device(&device);
    return device;
}

OWN_PROCESS_TEST(a_bound_worker_holds_one_context_for_its_life)
{
    ucomm_worker *workers[2];
    log_book_open(UCOMM_LOG_WARNING);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(ucomm_worker_create(NULL, BOUND_TO(1), &workers[i]));
    }
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "context"), 0);
    assert_int_equal(current_device(), -1);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(cuda_double_count().contexts, 1);
        assert_ok(ucomm_worker_destroy(workers[i]));
    }
    assert_int_equal(cuda_double_count().contexts, 0);
    log_book_close();
}

OWN_PROCESS_TEST(binding_warns_of_a_context_on_another_device)
{
    const char *const warning = "device 1 & context & device 0";
    log_book_open(UCOMM_LOG_WARNING);
    assert_cuda(cudaSetDevice(0));
    for (int device = 0; device < 2; device++) {
        ucomm_worker *worker;
        assert_ok(ucomm_worker_create(NULL, BOUND_TO(device), &worker));
        assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "context"), device);
        assert_int_equal(current_device(), 0);
        assert_ok(ucomm_worker_destroy(worker));
    }
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, warning), 1);
    log_book_close();
}

OWN_PROCESS_TEST(binding_to_a_missing_device_makes_no_context)
{
    ucomm_worker *worker;
    assert_fails(ucomm_worker_create(NULL, BOUND_TO(2), &worker), UCOMM_E_INVALID, "device 2");
    assert_fails(ucomm_worker_create(NULL, BOUND_TO(-1), &worker), UCOMM_E_INVALID, "device");
    assert_int_equal(cuda_double_count().contexts, 0);
}

OWN_PROCESS_TEST(a_pool_holds_one_context_for_its_life)
{
    for (buffer_kind kind = IN_PINNED; kind <= IN_DEVICE; kind++) {
        ucomm_allocator *pool = pool_in((placement){kind, .device = 1}, MIB);
        assert_int_equal(cuda_double_count().contexts, 1);
        assert_int_equal(cuda_double_count().pinned_bytes, kind == IN_PINNED ? MIB : 0);
        assert_int_equal(current_device(), -1);
        assert_ok(ucomm_allocator_destroy(pool));
        assert_nothing_leaked((cuda_double_counts){0});
    }
    ucomm_allocator *pool;
    assert_status(ucomm_allocator_create(OPTIONS(allocator, .pool_size = UINT64_C(1) << 50), &pool),
                  UCOMM_E_NO_RESOURCE);
    assert_nothing_leaked((cuda_double_counts){0});
}

static void move_within_a_pool(pair *p)
{
    ucomm_allocator *pool = pool_in(DEVICE, MIB);
    void *block = NULL;
    outcome received;
    assert_ok(ucomm_allocate(pool, 2 * KIB, &block));
    assert_ok(ucomm_send(p->near, block, KIB, NULL, NULL, NULL));
    start_recv(p->far, (char *)block + KIB, KIB, NULL, &received);
    await(&p->loop, &received, UCOMM_OK);
    assert_ok(ucomm_free(pool, block, 2 * KIB));
    assert_ok(ucomm_allocator_destroy(pool));
}

// The pool's reference is the only other one, and the last release would destroy the worker's streams and pinned
// memory.
OWN_PROCESS_TEST(a_worker_holds_the_context_of_a_pool_that_is_destroyed)
{
    pair p;
    pair_open(&p, &(setup){0});
    for (size_t i = 0; i < 3; i++) {
        move_within_a_pool(&p);
        assert_int_equal(cuda_double_count().context_references, 1);
    }
    pair_close(&p);
    assert_nothing_leaked((cuda_double_counts){0});
}

typedef struct job {
    round_trip trip;
    ucomm_waiter *waiter;
} job;

static void start_job(void *arg)
{
    job *e = arg;
    round_trip *trip = &e->trip;
    const ucomm_op_options *options = OP(.tag = TAG_PAYLOAD, .stream = cudaStreamLegacy);
    ucomm_send(trip->pair->near, trip->source.data, trip->source.size, options, record, &trip->sent);
    ucomm_recv(trip->pair->near, trip->target.data, trip->target.size, options, ucomm_waiter_callback, e->waiter);
}

static void the_progress_thread_of_a_bound_worker_has_its_context(const setup *given)
{
    pair p;
    job e;
    CUdevice device = -1;
    pair_open_bound(&p, given, 1, round_trip_peer);
    round_trip_prepare(&e.trip, &p, SECOND_DEVICE, DEVICE, SEVERAL_CHUNKS);
    assert_ok(ucomm_waiter_create(NULL, &e.waiter));
    assert_ok(ucomm_worker_start_thread(p.loop.worker));
    assert_ok(ucomm_worker_invoke(p.loop.worker, find_current_device, &device, PATIENCE_MS));
    assert_ok(ucomm_worker_invoke(p.loop.worker, start_job, &e, PATIENCE_MS));
    const ucomm_result *result = NULL;
    assert_ok(ucomm_wait(e.waiter, PATIENCE_MS, &result));
    assert_ok(ucomm_worker_stop_thread(p.loop.worker, PATIENCE_MS));
    record(result, &e.trip.received);
    await(&p.loop, &e.trip.sent, UCOMM_OK);
    assert_int_equal(device, 1);
    round_trip_verify(&e.trip);
    assert_ok(ucomm_waiter_destroy(e.waiter));
    pair_close(&p);
}

// With host memory and no current context, only the binding tells whose default stream is meant.
static void a_bound_worker_supplies_the_default_stream(const setup *given)
{
    pair p;
    outcome sent;
    pair_open_bound(&p, given, 1, idle_peer);
    assert_cuda(cudaSetDevice(1));
    kernel *slow = kernel_start(cudaStreamLegacy);
    assert_int_equal(cuCtxPopCurrent(NULL), CUDA_SUCCESS);
    start_send(p.near, "x", 1, OP(.stream = cudaStreamLegacy), &sent);
    loop_run_for(&p.loop, 5);
    assert_pending(&sent);
    assert_int_equal(current_device(), -1);
    assert_cuda(cudaSetDevice(1));
    kernel_finish(slow);
    await(&p.loop, &sent, UCOMM_OK);
    pair_close(&p);
}

static void a_buffer_that_a_faulted_driver_cannot_place_is_not_taken_for_host_memory(const setup *given)
{
    pair p;
    outcome sent;
    pair_open(&p, given);
    buffer source = buffer_blank(DEVICE, SMALL_SIZE);
    cuda_double_fail_lookups(CUDA_ERROR_LAUNCH_FAILED);
    assert_fails(ucomm_send(p.near, source.data, source.size, NULL, NULL, NULL), UCOMM_E_DEVICE,
                 "faulted & UCOMM_MEMORY_HOST");
    start_send(p.near, "x", 1, OP(.memory = UCOMM_MEMORY_HOST), &sent);
    await(&p.loop, &sent, UCOMM_OK);
    cuda_double_fail_lookups(CUDA_SUCCESS);
    pair_close(&p);
    buffer_free(&source);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_bound_worker_holds_one_context_for_its_life, ONCE),
        TEST(binding_warns_of_a_context_on_another_device, ONCE),
        TEST(binding_to_a_missing_device_makes_no_context, ONCE),
        TEST(a_pool_holds_one_context_for_its_life, ONCE),
        TEST(a_worker_holds_the_context_of_a_pool_that_is_destroyed, ONCE),
        TEST(the_progress_thread_of_a_bound_worker_has_its_context, EACH_LINK),
        TEST(a_bound_worker_supplies_the_default_stream, ONCE),
        TEST(a_buffer_that_a_faulted_driver_cannot_place_is_not_taken_for_host_memory, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
