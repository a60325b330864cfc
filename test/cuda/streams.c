// Operations that name a stream, while a kernel holds it up. Built for the test double, and for a real GPU.
#include "flow.h"

#define EVERY_FLOW_TEST(name, play)                                                                                    \
    static void name(const setup *given)                                                                               \
    {                                                                                                                  \
        for_every_flow(given, play);                                                                                   \
    }

static void wait_and_finish(flow *f)
{
    flow_start(f);
    assert_transfer(&f->pair.loop, f->pair.far, f->pair.near, SMALL_SIZE);
    bool receives_claim =
        f->own == &f->parties[RECEIVER] && (f->way == BY_CLAIM || f->way == BY_HANDLER || f->way == BY_REQUEST);
    assert_waits(f->pair.loop.worker, receives_claim ? (void *)f : &f->own->ended, "", "stream");
    flow_finish(f);
}

static void assert_ends_alone(flow *f, int status)
{
    await(&f->pair.loop, &f->own->ended, status);
    assert_transfer(&f->pair.loop, f->pair.near, f->pair.far, SMALL_SIZE);
}

static void cancel(flow *f)
{
    flow_start(f);
    assert_ok(ucomm_cancel(f->pair.loop.worker, f->own->id));
    assert_ends_alone(f, UCOMM_E_CANCELED);
}

static void time_out(flow *f)
{
    f->own->options.timeout_ms = 2;
    flow_start(f);
    assert_ends_alone(f, UCOMM_E_TIMEOUT);
}

static void close_in_good_order(flow *f)
{
    outcome closed;
    flow_start(f);
    start_close(flow_own_endpoint(f), NULL, &closed);
    bool is_on_endpoint = f->way != BY_ANY || f->own == &f->parties[SENDER];
    if (f->own == &f->parties[SENDER] && f->way != BY_REQUEST) {
        loop_run_for(&f->pair.loop, 1);
        assert_pending(&closed);
        flow_finish(f);
    } else if (is_on_endpoint) {
        await(&f->pair.loop, &f->own->ended, UCOMM_E_CANCELED);
    }
    await(&f->pair.loop, &closed, UCOMM_OK);
    assert_int_equal(f->own->ended.calls, is_on_endpoint);
}

static void close_by_force(flow *f)
{
    outcome closed;
    flow_start(f);
    start_close(flow_own_endpoint(f), OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await(&f->pair.loop, &closed, UCOMM_E_CANCELED);
    if (f->way != BY_ANY || f->own == &f->parties[SENDER]) {
        assert_ended(&f->own->ended, UCOMM_E_CANCELED);
    }
}

static void destroy_the_worker(flow *f)
{
    flow_start(f);
    flow_destroy_worker(f);
    assert_ended(&f->own->ended, UCOMM_E_CANCELED);
}

EVERY_FLOW_TEST(every_call_waits_for_its_stream, wait_and_finish)
EVERY_FLOW_TEST(a_waiting_operation_can_be_canceled, cancel)
EVERY_FLOW_TEST(a_waiting_operation_times_out, time_out)
EVERY_FLOW_TEST(a_close_waits_for_the_streams_of_sends_alone, close_in_good_order)
EVERY_FLOW_TEST(a_forced_close_does_not_wait_for_the_stream, close_by_force)
EVERY_FLOW_TEST(worker_destroy_does_not_wait_for_the_stream, destroy_the_worker)

static void a_peer_that_leaves_ends_a_waiting_send(const setup *given)
{
    flow f;
    flow_open(&f, given, BY_MESSAGE, SENDER, DEVICE);
    flow_start(&f);
    assert_ok(ucomm_endpoint_close(f.pair.far, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), NULL, NULL));
    await(&f.pair.loop, &f.own->ended, UCOMM_E_CLOSED);
    flow_close(&f);
}

static void every_kind_of_memory_waits(const setup *given)
{
    for (buffer_kind kind = IN_PINNED; kind <= IN_MANAGED; kind++) {
        for (role own = SENDER; own < ROLES; own++) {
            flow f;
            flow_open(&f, given, BY_MESSAGE, own, (placement){kind, .offset = 3});
            wait_and_finish(&f);
            flow_close(&f);
        }
    }
}

static void the_default_streams_can_be_named(const setup *given)
{
    const cudaStream_t defaults[] = {cudaStreamLegacy, cudaStreamPerThread};
    for (size_t i = 0; i < 2; i++) {
        flow f;
        flow_open(&f, given, BY_MESSAGE, SENDER, DEVICE);
        f.own->options.stream = defaults[i];
        wait_and_finish(&f);
        flow_close(&f);
    }
}

// The legacy stream is the one that the library's own copies could most easily end up behind.
static void a_second_stream_and_its_transfers_keep_running(const setup *given)
{
    flow f;
    flow_open(&f, given, BY_MESSAGE, SENDER, DEVICE);
    buffer input = buffer_filled(DEVICE, SEVERAL_CHUNKS, 9);
    buffer source = buffer_blank(DEVICE, input.size);
    buffer target = buffer_blank(DEVICE, input.size);
    f.own->options.stream = cudaStreamLegacy;
    flow_start(&f);

    outcome sent;
    outcome received;
    stream_copy(f.stream, &source, &input);
    start_send(f.pair.far, source.data, source.size, OP(.stream = f.stream), &sent);
    start_recv(f.pair.near, target.data, target.size, OP(.stream = f.stream), &received);
    await(&f.pair.loop, &sent, UCOMM_OK);
    await(&f.pair.loop, &received, UCOMM_OK);
    flow_finish(&f);
    assert_true(buffer_matches(&target, 9));
    flow_close(&f);
    buffer_free(&input);
    buffer_free(&source);
    buffer_free(&target);
}

typedef struct follower {
    char sent[2];
    char received[2];
    tally ended;
} follower;

// Two more bytes for the same endpoints: the first names no stream, and the second an idle one.
static void follow(follower *later, flow *f, cudaStream_t idle)
{
    *later = (follower){.sent = {'a', 'b'}};
    for (size_t i = 0; i < 2; i++) {
        const ucomm_op_options *options = OP(.stream = i == 0 ? NULL : idle);
        assert_ok((f->way == BY_BYTES ? ucomm_write : ucomm_send)(f->pair.near, &later->sent[i], 1, options,
                                                                  count_result, &later->ended));
        assert_ok((f->way == BY_BYTES ? ucomm_read : ucomm_recv)(f->pair.far, &later->received[i], 1, options,
                                                                 count_result, &later->ended));
    }
    loop_run_for(&f->pair.loop, 2);
    assert_memory_equal(later->received, "\0", 2);
}

static void assert_followed(follower *later, flow *f)
{
    await_count(&f->pair.loop, &later->ended.calls, 4);
    assert_ok(later->ended.last_failure);
    assert_memory_equal(later->received, later->sent, 2);
}

static void later_operations_queue_behind_a_waiting_one(const setup *given)
{
    const way ways[] = {BY_MESSAGE, BY_BYTES};
    cudaStream_t idle = stream_on(0);
    for (size_t i = 0; i < COUNT(ways) * ROLES; i++) {
        flow f;
        follower later;
        flow_open(&f, given, ways[i / ROLES], (role)(i % ROLES), DEVICE);
        flow_start(&f);
        follow(&later, &f, idle);
        flow_finish(&f);
        assert_followed(&later, &f);
        flow_close(&f);
    }
    assert_cuda(cudaStreamDestroy(idle));
}

static void a_cancel_lets_the_queue_behind_it_go(const setup *given)
{
    const way ways[] = {BY_MESSAGE, BY_BYTES};
    cudaStream_t idle = stream_on(0);
    for (size_t i = 0; i < COUNT(ways); i++) {
        flow f;
        follower later;
        flow_open(&f, given, ways[i], SENDER, DEVICE);
        flow_start(&f);
        follow(&later, &f, idle);
        assert_ok(ucomm_cancel(f.pair.loop.worker, f.other->id));
        assert_ok(ucomm_cancel(f.pair.loop.worker, f.own->id));
        assert_followed(&later, &f);
        flow_close(&f);
    }
    assert_cuda(cudaStreamDestroy(idle));
}

static void a_stream_that_is_being_captured_is_refused(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome never = {0};
    cudaGraph_t graph = NULL;
    cudaStream_t stream = stream_on(0);
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_fails(ucomm_send(p.near, "x", 1, OP(.stream = stream), record, &never), UCOMM_E_INVALID, "captured");
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    assert_transfer(&p.loop, p.near, p.far, given->size);
    pair_close(&p);
    assert_pending(&never);
}

// The global mode is PyTorch's.
static void a_capture_on_another_stream_and_a_transfer_both_succeed(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer from = buffer_filled(DEVICE, SEVERAL_CHUNKS, 1);
    buffer to = buffer_blank(DEVICE, SEVERAL_CHUNKS);
    cudaStream_t idle = stream_on(0);
    cudaStream_t captured = stream_on(0);
    cudaGraph_t graph = NULL;
    outcome sent;
    outcome received;

    assert_cuda(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    assert_ok(ucomm_send(p.near, from.data, from.size, OP(.stream = idle), record, fresh(&sent)));
    assert_ok(ucomm_recv(p.far, to.data, to.size, NULL, record, fresh(&received)));
    await(&p.loop, &sent, UCOMM_OK);
    await(&p.loop, &received, UCOMM_OK);
    assert_cuda(cudaStreamEndCapture(captured, &graph));
    assert_cuda(cudaGraphDestroy(graph));
    assert_true(buffer_matches(&to, 1));

    // The thread has its own mode back, so CUDA still guards the program's captures against the program.
    void *memory = NULL;
    assert_cuda(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    assert_int_equal(cudaMalloc(&memory, 1), cudaErrorStreamCaptureUnsupported);
    assert_int_equal(cudaStreamEndCapture(captured, &graph), cudaErrorStreamCaptureInvalidated);

    assert_cuda(cudaStreamDestroy(captured));
    assert_cuda(cudaStreamDestroy(idle));
    pair_close(&p);
    buffer_free(&from);
    buffer_free(&to);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(every_call_waits_for_its_stream, EACH_LINK | EACH_SIZE),
        TEST(a_waiting_operation_can_be_canceled, ONCE),
        TEST(a_waiting_operation_times_out, ONCE),
        TEST(a_close_waits_for_the_streams_of_sends_alone, ONCE),
        TEST(a_forced_close_does_not_wait_for_the_stream, ONCE),
        TEST(worker_destroy_does_not_wait_for_the_stream, ONCE),
        TEST(a_peer_that_leaves_ends_a_waiting_send, EACH_LINK),
        TEST(every_kind_of_memory_waits, EACH_SIZE),
        TEST(the_default_streams_can_be_named, EACH_DRIVER),
        TEST(a_second_stream_and_its_transfers_keep_running, EACH_LINK),
        TEST(later_operations_queue_behind_a_waiting_one, EACH_SIZE),
        TEST(a_cancel_lets_the_queue_behind_it_go, ONCE),
        TEST(a_stream_that_is_being_captured_is_refused, ONCE),
        TEST(a_capture_on_another_stream_and_a_transfer_both_succeed, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
