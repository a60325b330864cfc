// What waiting for a stream costs, and how it ends when the stream faults, seen through the test double.
#include "flow.h"
#include "midway.h"

#include <cuda.h>

static void fault_behind_the_kernel(flow *f)
{
    cuda_double_fail_copy(0, CUDA_DOUBLE_FAULT);
    flow_start(f);
    assert_int_equal(kernel_end(f->kernel), cudaErrorIllegalAddress);
    f->kernel = NULL;
    await(&f->pair.loop, &f->own->ended, UCOMM_E_DEVICE);
    assert_contains(f->own->ended.message, "illegal memory access");
    assert_fails(ucomm_send(f->pair.near, "x", 1, OP(.stream = f->stream), NULL, NULL), UCOMM_E_DEVICE, "illegal");
    assert_transfer(&f->pair.loop, f->pair.near, f->pair.far, SMALL_SIZE);
    cuda_double_behave();
}

static void a_fault_ends_the_waiting_operation_alone(const setup *given)
{
    assert_cuda(cudaSetDevice(0));
    cuda_double_counts before = cuda_double_count();
    for_every_flow(given, fault_behind_the_kernel);
    assert_nothing_leaked(before);
}

// Polling without a pause would take the whole time, or half of it on a core that is shared.
static void a_long_kernel_costs_little_and_nothing_afterwards(const setup *given)
{
    const double watched_ms = 100;
    flow f;
    flow_open(&f, given, BY_MESSAGE, SENDER, DEVICE);
    flow_start(&f);
    double cpu_before = cpu_ms();
    loop_run_for(&f.pair.loop, watched_ms);
    assert_between(cpu_ms() - cpu_before, 0, watched_ms / 4);
    flow_finish(&f);

    size_t queries = cuda_double_count().event_queries;
    loop_run_for(&f.pair.loop, 5);
    assert_int_equal(cuda_double_count().event_queries, queries);
    flow_close(&f);
}

static void a_wait_ends_whatever_the_spin(const setup *given)
{
    const int32_t spins[] = {UCOMM_SPIN_NONE, UCOMM_SPIN_FOREVER};
    for (size_t i = 0; i < COUNT(spins); i++) {
        setup spinning = *given;
        spinning.spin_us = spins[i];
        flow f;
        flow_open(&f, &spinning, BY_MESSAGE, RECEIVER, DEVICE);
        flow_start(&f);
        flow_finish(&f);
        flow_close(&f);
    }
}

enum {
    MANY = 10000
};

static void send_many_behind_a_kernel(pair *p, cudaStream_t stream)
{
    static size_t sent[MANY];
    static size_t received[MANY];
    tally ended = {0};
    kernel *slow = kernel_start(stream);
    for (size_t i = 0; i < MANY; i++) {
        sent[i] = i + 1;
        received[i] = 0;
        assert_ok(ucomm_send(p->near, &sent[i], sizeof *sent, OP(.stream = stream), count_result, &ended));
        assert_ok(ucomm_recv(p->far, &received[i], sizeof *received, NULL, count_result, &ended));
    }
    size_t queries = cuda_double_count().event_queries;
    loop_run_for(&p->loop, 20);
    assert_between(cuda_double_count().event_queries - queries, 1, MANY / 2.0);
    assert_int_equal(ended.calls, 0);
    kernel_finish(slow);
    await_count(&p->loop, &ended.calls, (size_t)2 * MANY);
    assert_ok(ended.last_failure);
    assert_memory_equal(received, sent, sizeof sent);
}

static void only_the_oldest_of_many_waits_is_polled_and_events_are_reused(const setup *given)
{
    cudaStream_t stream = stream_on(0);
    cuda_double_counts before = cuda_double_count();
    pair p;
    pair_open(&p, given);
    send_many_behind_a_kernel(&p, stream);
    size_t events = cuda_double_count().events;
    send_many_behind_a_kernel(&p, stream);
    assert_int_equal(cuda_double_count().events, events);
    pair_close(&p);
    assert_nothing_leaked(before);
    assert_cuda(cudaStreamDestroy(stream));
}

static void a_worker_that_is_destroyed_during_a_kernel_leaves_nothing(const setup *given)
{
    assert_cuda(cudaSetDevice(0));
    cuda_double_counts before = cuda_double_count();
    flow f;
    flow_open(&f, given, BY_FRAMES, SENDER, DEVICE);
    flow_start(&f);
    flow_destroy_worker(&f);
    flow_close(&f);
    assert_nothing_leaked(before);
}

static void a_stream_may_be_on_another_device_than_the_buffer_and_the_thread(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer input = buffer_filled(SECOND_DEVICE, given->size, 1);
    buffer source = buffer_blank(DEVICE, given->size);
    buffer target = buffer_blank(HOST, given->size);
    cudaStream_t stream = stream_on(1);
    kernel *slow = kernel_start(stream);
    stream_copy(stream, &source, &input);
    assert_cuda(cudaSetDevice(0));

    outcome received;
    assert_ok(ucomm_send(p.near, source.data, source.size, OP(.stream = stream), NULL, NULL));
    start_recv(p.far, target.data, target.size, NULL, &received);
    loop_run_for(&p.loop, 2);
    kernel_finish(slow);
    await(&p.loop, &received, UCOMM_OK);
    assert_true(buffer_matches(&target, 1));
    pair_close(&p);
    assert_cuda(cudaStreamDestroy(stream));
    buffer_free(&input);
    buffer_free(&source);
    buffer_free(&target);
}

static void without_a_current_context_a_default_stream_is_that_of_the_buffer(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer source = buffer_filled(SECOND_DEVICE, given->size, 1);
    kernel *slow = kernel_start(cudaStreamLegacy);
    assert_int_equal(cuCtxPopCurrent(NULL), CUDA_SUCCESS);

    outcome sent;
    const ucomm_op_options *options = OP(.stream = cudaStreamLegacy);
    assert_fails(ucomm_send(p.near, "x", 1, options, NULL, NULL), UCOMM_E_INVALID, "context");
    start_send(p.near, source.data, source.size, options, &sent);
    assert_ok(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), NULL, NULL));
    loop_run_for(&p.loop, 5);
    assert_pending(&sent);
    assert_cuda(cudaSetDevice(1));
    kernel_finish(slow);
    await(&p.loop, &sent, UCOMM_OK);
    pair_close(&p);
    buffer_free(&source);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_fault_ends_the_waiting_operation_alone, ONCE),
        TEST(a_long_kernel_costs_little_and_nothing_afterwards, EACH_DRIVER),
        TEST(a_wait_ends_whatever_the_spin, ONCE),
        TEST(only_the_oldest_of_many_waits_is_polled_and_events_are_reused, ONCE),
        TEST(a_worker_that_is_destroyed_during_a_kernel_leaves_nothing, ONCE),
        TEST(a_stream_may_be_on_another_device_than_the_buffer_and_the_thread, ONCE),
        TEST(without_a_current_context_a_default_stream_is_that_of_the_buffer, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
