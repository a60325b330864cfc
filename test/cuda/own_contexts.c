// The library in CUDA contexts that the runtime does not keep or make current. Built for the test double, and for a
// real GPU.
#include "errand.h"
#include "kernel.h"
#include "round_trip.h"

#define SIZE SEVERAL_CHUNKS

static CUcontext current_context(void)
{
    CUcontext context = NULL;
    DRIVER(cuCtxGetCurrent)(&context);
    return context;
}

static bool has_primary_context(void)
{
    unsigned flags = 0;
    int is_active = 0;
    assert_driver(DRIVER(cuDevicePrimaryCtxGetState)(0, &flags, &is_active));
    return is_active != 0;
}

static void assert_bytes_went(const ucomm_endpoint *endpoint, const setup *given, size_t bytes)
{
    assert_int_equal(counters_of(endpoint).bytes_direct, wants_ipc(given) ? bytes : 0);
    assert_int_equal(counters_of(endpoint).bytes_staged, wants_ipc(given) ? 0 : bytes);
}

// Receives a message into device memory, and sends it back.
static void echo_on_device(pair *p)
{
    outcome step;
    buffer b = buffer_blank(DEVICE, SIZE);
    process_meet(&p->peer, &p->loop);
    do {
        start_recv(p->near, b.data, SIZE, NULL, &step);
        await_count(&p->loop, &step.calls, 1);
        if (step.status == UCOMM_OK) {
            start_send(p->near, b.data, SIZE, NULL, &step);
            await_count(&p->loop, &step.calls, 1);
        }
    } while (step.status == UCOMM_OK);
    buffer_free(&b);
}

static void open_echo(pair *p, const setup *given)
{
    choose_device_path(given);
    pair_open_remote(p, given, echo_on_device);
    process_meet(&p->peer, &p->loop);
}

static void echo(pair *p, const void *from, void *to)
{
    outcome sent;
    outcome received;
    start_send(p->near, from, SIZE, NULL, &sent);
    start_recv(p->near, to, SIZE, NULL, &received);
    await(&p->loop, &sent, UCOMM_OK);
    await(&p->loop, &received, UCOMM_OK);
}

// The runtime would keep the context for good, so the pool's block is filled and read by messages alone.
OWN_PROCESS_TEST(a_worker_outlives_the_pool_that_made_its_context)
{
    enum {
        ROUNDS = 3
    };
    pair p;
    char *bytes = allocate(SIZE);
    open_echo(&p, given);
    assert_false(has_primary_context());
    for (uint64_t round = 0; round < ROUNDS; round++) {
        void *block = NULL;
        ucomm_allocator *pool = pool_in(DEVICE, 2 * SIZE);
        assert_ok(ucomm_allocate(pool, SIZE, &block));
        pattern_fill(bytes, SIZE, round);
        echo(&p, bytes, block);
        echo(&p, block, memset(bytes, 0, SIZE));
        assert_pattern(bytes, SIZE, round);
        assert_ok(ucomm_free(pool, block, SIZE));
        assert_ok(ucomm_allocator_destroy(pool));
        assert_true(has_primary_context());
        assert_null(current_context());
    }
    assert_bytes_went(p.near, given, 2 * SIZE * ROUNDS);
    pair_close(&p);
    assert_false(has_primary_context());
    free(bytes);
}

// buffer_blank() would make the primary context current.
static buffer buffer_in_current_context(void)
{
    CUdeviceptr address = 0;
    assert_driver(DRIVER(cuMemAlloc)(&address, SIZE));
    return (buffer){.data = (char *)(uintptr_t)address, .size = SIZE}; // NOLINT(performance-no-int-to-ptr)
}

// Another context is current at the calls, so only the buffers tell whose legacy stream to wait for.
static void buffers_of_a_created_context_travel_in_its_order(const setup *given)
{
    pair p;
    outcome sent;
    outcome received;
    open_echo(&p, given);
    assert_cuda(cudaSetDevice(0));
    CUcontext primary = current_context();
    CUcontext created = context_on(0);
    buffer source = buffer_in_current_context();
    buffer target = buffer_in_current_context();
    kernel_fill_now(&source, 1);
    kernel_fill_now(&target, 2);
    kernel *slow = kernel_start(cudaStreamLegacy);
    kernel_fill(cudaStreamLegacy, &source, 3);
    assert_driver(DRIVER(cuCtxPopCurrent)(&created));

    start_send(p.near, source.data, SIZE, NULL, &sent);
    start_recv(p.near, target.data, SIZE, NULL, &received);
    take_turn(&p, NULL);
    assert_waits(p.loop.worker, &sent, "send", "stream");
    kernel_release(slow);
    await(&p.loop, &sent, UCOMM_OK);
    await(&p.loop, &received, UCOMM_OK);
    assert_bytes_went(p.near, given, 2 * SIZE);
    assert_ptr_equal(current_context(), primary);
    pair_close(&p);

    assert_driver(DRIVER(cuCtxPushCurrent)(created));
    kernel_finish(slow);
    assert_int_equal(count_filled(&target, 3), SIZE);
    assert_driver(DRIVER(cuCtxDestroy)(created));
}

// CUDA may let only one context of a device map a peer's memory. The other's messages are staged then.
static void two_contexts_of_one_device_share_an_endpoint(const setup *given)
{
    pair p;
    open_echo(&p, given);
    buffer source = buffer_filled(DEVICE, SIZE, 1);
    buffer target = buffer_blank(DEVICE, SIZE);
    CUcontext created = context_on(0);
    buffer between = buffer_in_current_context();
    assert_driver(DRIVER(cuCtxPopCurrent)(&created));
    echo(&p, source.data, between.data);
    assert_bytes_went(p.near, given, 2 * SIZE);
    echo(&p, between.data, target.data);
    assert_int_equal(counters_of(p.near).bytes_direct + counters_of(p.near).bytes_staged, 4 * SIZE);
    assert_true(buffer_matches(&target, 1));
    pair_close(&p);
    assert_driver(DRIVER(cuCtxDestroy)(created));
    buffer_free(&source);
    buffer_free(&target);
}

// What a progress thread does, and finds.
typedef struct shift {
    pair pair;
    buffer source;
    buffer target;
    ucomm_waiter *waiter;
    CUcontext at_start;
    CUcontext in_callback;
} shift;

static void end_shift(const ucomm_result *result, void *arg)
{
    shift *s = arg;
    s->in_callback = current_context();
    ucomm_waiter_callback(result, s->waiter);
}

// A call that fails here leaves the test's wait to time out.
static void start_shift(void *arg)
{
    shift *s = arg;
    s->at_start = current_context();
    if (s->at_start != NULL) {
        kernel_fill(cudaStreamPerThread, &s->source, 7);
        ucomm_send(s->pair.near, s->source.data, SIZE, OP(.stream = cudaStreamPerThread), NULL, NULL);
        ucomm_recv(s->pair.near, s->target.data, SIZE, NULL, end_shift, s);
    }
}

static void run_shift(shift *s, const setup *given, int device)
{
    choose_device_path(given);
    pair_open_bound(&s->pair, given, device, echo_on_device);
    process_meet(&s->pair.peer, &s->pair.loop);
    s->source = buffer_blank((placement){IN_DEVICE, .device = device}, SIZE);
    s->target = buffer_blank(s->source.at, SIZE);
    kernel_prepare();
    ucomm_worker *worker = s->pair.loop.worker;
    assert_ok(ucomm_waiter_create(NULL, &s->waiter));
    assert_ok(ucomm_worker_start_thread(worker));
    assert_ok(ucomm_worker_invoke(worker, start_shift, s, PATIENCE_MS));
    assert_ptr_equal(s->at_start, current_context());
    assert_ok(ucomm_wait(s->waiter, PATIENCE_MS, NULL));
    assert_ok(ucomm_worker_stop_thread(worker, PATIENCE_MS));
    assert_ptr_equal(s->in_callback, current_context());
    assert_int_equal(count_filled(&s->target, 7), SIZE);
}

static void close_shift(shift *s)
{
    pair_close(&s->pair);
    assert_ok(ucomm_waiter_destroy(s->waiter));
    buffer_free(&s->source);
    buffer_free(&s->target);
}

static void a_bound_workers_thread_launches_kernels_and_moves_their_output(const setup *given)
{
    shift s;
    run_shift(&s, given, 0);
    assert_bytes_went(s.pair.near, given, 2 * SIZE);
    close_shift(&s);
}

// The peer is on the first device, so the path depends on the GPUs' peer access.
static void a_bound_workers_thread_does_so_on_a_second_device(const setup *given)
{
    shift s;
    skip_without_gpus(2);
    run_shift(&s, given, 1);
    assert_int_equal(counters_of(s.pair.near).bytes_direct + counters_of(s.pair.near).bytes_staged, 2 * SIZE);
    close_shift(&s);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        STAGED_AND_BY_IPC(a_worker_outlives_the_pool_that_made_its_context),
        STAGED_AND_BY_IPC(buffers_of_a_created_context_travel_in_its_order),
        STAGED_AND_BY_IPC(two_contexts_of_one_device_share_an_endpoint),
        STAGED_AND_BY_IPC(a_bound_workers_thread_launches_kernels_and_moves_their_output),
        TEST(a_bound_workers_thread_does_so_on_a_second_device, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
