// With no stream named, a device buffer waits for the legacy default stream. Built for the test double, and for a real
// GPU.
#include "flow.h"

static bool holds_only(const buffer *b, unsigned char byte)
{
    unsigned char *found = allocate(b->size);
    assert_cuda(cudaMemcpy(found, b->data, b->size, cudaMemcpyDefault));
    bool is_uniform = found[0] == byte && memcmp(found, found + 1, b->size - 1) == 0;
    free(found);
    return is_uniform;
}

static void wait_by_default(flow *f)
{
    f->own->options.stream = NULL;
    flow_start(f);
    flow_finish(f);
}

static void every_call_waits_by_default(const setup *given)
{
    for_every_flow(given, wait_by_default);
}

static void go_when_ready(flow *f)
{
    buffer_free(&f->parties[SENDER].buffer);
    f->parties[SENDER].buffer = buffer_filled(f->parties[SENDER].buffer.at, f->aside.size, 9);
    f->own->options = *OP(.flags = UCOMM_BUFFER_READY);
    f->kernel = kernel_start(cudaStreamLegacy);
    flow_start_parties(f);
    await(&f->pair.loop, &f->own->ended, UCOMM_OK);
    await(&f->pair.loop, &f->other->ended, UCOMM_OK);
    kernel_finish(f->kernel);
    f->kernel = NULL;
    assert_true(buffer_matches(&f->parties[RECEIVER].buffer, 9));
}

static void no_call_waits_for_a_buffer_that_is_ready(const setup *given)
{
    for_every_flow(given, go_when_ready);
}

typedef struct scene {
    pair pair;
    buffer source;
    buffer target;
    outcome sent;
    outcome received;
} scene;

static void scene_open(scene *s, const setup *given)
{
    pair_open(&s->pair, given);
    s->source = buffer_blank(DEVICE, given->size);
    s->target = buffer_blank(HOST, given->size);
    kernel_prepare();
}

static void scene_send(scene *s)
{
    start_send(s->pair.near, s->source.data, s->source.size, NULL, &s->sent);
    start_recv(s->pair.far, s->target.data, s->target.size, NULL, &s->received);
    loop_run_for(&s->pair.loop, 5);
    assert_pending(&s->received);
}

static void scene_close(scene *s, unsigned char expected)
{
    await(&s->pair.loop, &s->sent, UCOMM_OK);
    await(&s->pair.loop, &s->received, UCOMM_OK);
    assert_true(holds_only(&s->target, expected));
    pair_close(&s->pair);
    buffer_free(&s->source);
    buffer_free(&s->target);
}

static void a_send_follows_cuda_memset(const setup *given)
{
    scene s;
    scene_open(&s, given);
    kernel *slow = kernel_start(cudaStreamLegacy);
    assert_cuda(cudaMemset(s.source.data, 7, s.source.size));
    scene_send(&s);
    kernel_finish(slow);
    scene_close(&s, 7);
}

// As cudaMemcpy() does, since the legacy stream itself waits for every blocking stream.
static void a_send_follows_a_kernel_on_a_blocking_stream(const setup *given)
{
    scene s;
    scene_open(&s, given);
    kernel *slow = kernel_start(cudaStreamPerThread);
    kernel_fill(cudaStreamPerThread, &s.source, 8);
    scene_send(&s);
    kernel_finish(slow);
    scene_close(&s, 8);
}

static void a_capture_is_not_disturbed_and_the_order_holds(const setup *given)
{
    const unsigned kinds[] = {cudaStreamDefault, cudaStreamNonBlocking};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        scene s;
        cudaStream_t captured = NULL;
        cudaGraph_t graph = NULL;
        scene_open(&s, given);
        assert_cuda(cudaStreamCreateWithFlags(&captured, kinds[i]));
        kernel *slow = kernel_start(cudaStreamLegacy);
        kernel_fill(cudaStreamLegacy, &s.source, 9);
        assert_cuda(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
        scene_send(&s);
        kernel_release(slow);
        await(&s.pair.loop, &s.received, UCOMM_OK);
        assert_cuda(cudaStreamEndCapture(captured, &graph));
        assert_cuda(cudaGraphDestroy(graph));
        assert_cuda(cudaStreamDestroy(captured));
        kernel_finish(slow);
        scene_close(&s, 9);
    }
}

static void a_list_waits_for_each_of_its_devices(const setup *given)
{
    skip_without_gpus(2);
    for (int busy = 0; busy < 2; busy++) {
        pair p;
        pair_open(&p, given);
        const buffer sources[] = {buffer_blank(DEVICE, given->size), buffer_blank(SECOND_DEVICE, given->size)};
        buffer target = buffer_blank(HOST, 2 * given->size);
        assert_cuda(cudaSetDevice(!busy));
        assert_cuda(cudaMemset(sources[!busy].data, 5, given->size));
        assert_cuda(cudaSetDevice(busy));
        kernel *slow = kernel_start(cudaStreamLegacy);
        kernel_fill(cudaStreamLegacy, &sources[busy], 5);

        const ucomm_buffer list[] = {{.data = sources[0].data, .length = given->size},
                                     {.data = sources[1].data, .length = given->size}};
        outcome received;
        ucomm_op_id id;
        assert_ok(ucomm_sendv(p.near, list, 2, OP(.id = &id), NULL, NULL));
        assert_ok(ucomm_sendv(p.near, list, 2, NULL, NULL, NULL));
        start_recv(p.far, target.data, target.size, NULL, &received);
        loop_run_for(&p.loop, 5);
        assert_ok(ucomm_cancel(p.loop.worker, id));
        loop_run_for(&p.loop, 5);
        assert_pending(&received);
        kernel_finish(slow);
        await(&p.loop, &received, UCOMM_OK);
        assert_true(holds_only(&target, 5));
        pair_close(&p);
        buffer_free(&sources[0]);
        buffer_free(&sources[1]);
        buffer_free(&target);
    }
}

static void a_put_and_a_get_wait_unless_ready(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer local = buffer_blank(DEVICE, given->size);
    buffer exposed = buffer_blank(HOST, given->size);
    ucomm_region *region;
    ucomm_remote *remote;
    uint8_t key[UCOMM_KEY_SIZE];
    outcome step;
    assert_ok(ucomm_region_register(p.loop.worker, exposed.data, exposed.size, UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE,
                                    NULL, &region));
    assert_ok(ucomm_region_export(region, key));
    assert_ok(ucomm_remote_import(p.near, key, sizeof key, NULL, NULL, NULL, &remote));
    for (unsigned char byte = 1; byte <= 2; byte++) {
        kernel *slow = kernel_start(cudaStreamLegacy);
        assert_ok(ucomm_put(remote, 0, local.data, local.size, OP(.flags = UCOMM_BUFFER_READY), record, fresh(&step)));
        await(&p.loop, &step, UCOMM_OK);
        kernel_fill(cudaStreamLegacy, &local, byte);
        assert_ok(byte == 1 ? ucomm_put(remote, 0, local.data, local.size, NULL, record, fresh(&step))
                            : ucomm_get(remote, 0, local.data, local.size, NULL, record, fresh(&step)));
        loop_run_for(&p.loop, 5);
        assert_pending(&step);
        kernel_finish(slow);
        await(&p.loop, &step, UCOMM_OK);
        assert_true(holds_only(&exposed, 1) && holds_only(&local, 1));
    }
    pair_close(&p);
    buffer_free(&local);
    buffer_free(&exposed);
}

static void host_buffers_wait_for_nothing_and_ready_excludes_a_stream(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_cuda(cudaSetDevice(0));
    kernel *slow = kernel_start(cudaStreamLegacy);
    assert_transfer(&p.loop, p.near, p.far, given->size);
    assert_fails(ucomm_send(p.near, "x", 1, OP(.flags = UCOMM_BUFFER_READY, .stream = cudaStreamLegacy), NULL, NULL),
                 UCOMM_E_INVALID, "stream & UCOMM_BUFFER_READY");
    kernel_finish(slow);
    pair_close(&p);
}

static void a_receive_is_posted_at_once_if_the_legacy_stream_is_idle(const setup *given)
{
    pair p;
    outcome probed;
    outcome received;
    outcome closed;
    pair_open(&p, given);
    buffer source = buffer_filled(DEVICE, given->size, 1);
    buffer target = buffer_blank(DEVICE, given->size);
    assert_cuda(cudaDeviceSynchronize());
    assert_ok(ucomm_send(p.near, source.data, source.size, NULL, NULL, NULL));
    assert_ok(ucomm_probe(p.far, NULL, record, fresh(&probed)));
    await(&p.loop, &probed, UCOMM_OK);
    start_recv(p.far, target.data, target.size, NULL, &received);
    assert_int_equal(ucomm_try_probe(p.far, NULL, NULL, NULL, NULL), UCOMM_E_NOT_FOUND);
    start_close(p.far, NULL, &closed);
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &closed, UCOMM_OK);
    assert_true(buffer_matches(&target, 1));
    pair_close(&p);
    buffer_free(&source);
    buffer_free(&target);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(every_call_waits_by_default, EACH_SIZE),
        TEST(no_call_waits_for_a_buffer_that_is_ready, EACH_SIZE),
        TEST(a_send_follows_cuda_memset, EACH_SIZE),
        TEST(a_send_follows_a_kernel_on_a_blocking_stream, ONCE),
        TEST(a_capture_is_not_disturbed_and_the_order_holds, EACH_SIZE),
        TEST(a_list_waits_for_each_of_its_devices, ONCE),
        TEST(a_receive_is_posted_at_once_if_the_legacy_stream_is_idle, EACH_SIZE),
        TEST(a_put_and_a_get_wait_unless_ready, ONCE),
        TEST(host_buffers_wait_for_nothing_and_ready_excludes_a_stream, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
