// The settings that concern a GPU, on the test double of the driver.
#include "cuda/round_trip.h"
#include "cuda_double.h"
#include "support/settings.h"

#include <cuda.h>

static int support_with(const ucomm_context_options *options, const char **reason)
{
    ucomm_context *context;
    assert_ok(ucomm_context_create(options, &context));
    int support = ucomm_context_cuda_support(context, reason);
    assert_ok(ucomm_context_destroy(context));
    return support;
}

static void no_other_switch_makes_a_cuda_context(const setup *given)
{
    pair p;
    pair_open_with(&p, given, WITH({"nvlink", "true"}, {"cuda-copy", "true"}, {"device", "1"}));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    assert_int_equal(cuda_double_count().contexts, 0);
    assert_true(ucomm_context_cuda_support(p.context, NULL) & UCOMM_CUDA_SUPPORT_STAGED);
    assert_null(ucomm_context_pool(p.context));
    pair_close(&p);
}

static void note_device(void *device)
{
    if (cuCtxGetDevice(device) != CUDA_SUCCESS) {
        *(int *)device = -1;
    }
}

static int device_of_progress_thread(ucomm_context *context, const ucomm_worker_options *options)
{
    ucomm_worker *worker;
    int device = -1;
    assert_ok(ucomm_worker_create(context, options, &worker));
    assert_ok(ucomm_worker_start_thread(worker));
    assert_ok(ucomm_worker_invoke(worker, note_device, &device, PATIENCE_MS));
    assert_ok(ucomm_worker_destroy(worker));
    return device;
}

static void create_cuda_context_makes_one_and_binds_the_workers(const setup *given)
{
    (void)given;
    ucomm_context *context;
    assert_ok(ucomm_context_create(WITH({"create-cuda-context", "true"}, {"device", "1"}), &context));
    assert_int_equal(cuda_double_count().contexts, 1);
    assert_ok(ucomm_context_destroy(context));
    assert_int_equal(cuda_double_count().contexts, 0);

    assert_ok(ucomm_context_create(WITH({"create-cuda-context", "true"}, {"device", "1"}), &context));
    assert_int_equal(device_of_progress_thread(context, NULL), 1);
    assert_int_equal(device_of_progress_thread(context, OPTIONS(worker, .flags = UCOMM_WORKER_BIND_DEVICE)), 0);
    assert_ok(ucomm_context_destroy(context));

    assert_fails(ucomm_context_create(WITH({"create-cuda-context", "true"}, {"device", "2"}), &context),
                 UCOMM_E_INVALID, "create-cuda-context");
}

static void nearest_takes_the_adapters_of_the_device(const setup *given)
{
#ifdef MACHINES
    setenv("HWLOC_XMLFILE", MACHINES "with-double.xml", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    pair p;
    pair_open_with(&p, given, WITH({"net-devices", "nearest"}, {"device", "0"}, {"tls", "tcp"}));
    assert_setting(settings_of(&p), "NET_DEVICES", "lo", "switches");
    assert_string_equal(ucomm_context_transports(p.context), "tcp/lo");
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_TCP);
    pair_close(&p);

    ucomm_context *context;
    assert_fails(ucomm_context_create(WITH({"net-devices", "nearest"}, {"device", "2"}), &context), UCOMM_E_NOT_FOUND,
                 "net-devices=nearest");
#else
    (void)given;
    ucomm_context *context;
    assert_fails(ucomm_context_create(WITH({"net-devices", "nearest"}, {"device", "0"}), &context), UCOMM_E_UNSUPPORTED,
                 "hwloc");
#endif
}

typedef struct landing {
    outcome result;
    void *block;
} landing;

static void note_block(const ucomm_result *result, void *arg)
{
    landing *landed = arg;
    landed->block = result->frame_count > 0 ? result->frames[0].data : NULL;
    record(result, &landed->result);
}

static void pool_size_reserves_a_pool_for_receives(const setup *given)
{
    pair p;
    outcome sent;
    landing received = {0};
    void *block;
    pair_open_with(&p, given, WITH({"pool-size", "1 MiB"}, {"device", "1"}));
    ucomm_allocator *pool = ucomm_context_pool(p.context);
    assert_fails(ucomm_allocate(pool, MIB + 1, &block), UCOMM_E_NO_RESOURCE, "pool & 1048577");

    buffer source = buffer_filled(DEVICE, MIB, 1);
    start_send(p.near, source.data, source.size, NULL, &sent);
    assert_ok(
        ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE, .device_allocator = pool), note_block, &received));
    await(&p.loop, &received.result, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_placement(received.block, SECOND_DEVICE);

    loop_close(&p.loop);
    assert_fails(ucomm_context_destroy(p.context), UCOMM_E_BUSY, "blocks");
    assert_ok(ucomm_free(pool, received.block, MIB));
    assert_ok(ucomm_context_destroy(p.context));
    buffer_free(&source);
}

// The peer has the defaults.
static void the_switches_and_strict_buffers_decide_on_cuda_ipc(const setup *given)
{
    const struct {
        const ucomm_context_options *options;
        const char *objection;
    } rows[] = {
        {WITH({"nvlink", "true"}), NULL},
        {WITH({"infiniband", "true"}, {"nvlink", "true"}), NULL},
        {WITH({"tcp", "true"}), "cuda_ipc"},
        {WITH({"infiniband", "true"}), "cuda_ipc"},
        {WITH({"infiniband", "true"}, {"rdmacm", "true"}, {"cuda-copy", "true"}), "cuda_ipc"},
        {WITH({"nvlink", "false"}), "cuda_ipc"},
        {WITH({"strict-buffers", "true"}, {"tls", "all"}), "strict-buffers"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *reason;
        bool is_direct = rows[i].objection == NULL;
        assert_int_equal((support_with(rows[i].options, &reason) & UCOMM_CUDA_SUPPORT_IPC) != 0, is_direct);
        if (!is_direct) {
            assert_contains(reason, rows[i].objection);
        }
        pair p;
        pair_listen_with(&p, given, rows[i].options);
        pair_connect_remote(&p, round_trip_peer);
        cuda_double_counts before = cuda_double_count();
        assert_round_trip(&p, DEVICE, DEVICE, LARGE_SIZE);
        assert_int_equal(cuda_double_count().direct_bytes - before.direct_bytes, is_direct ? LARGE_SIZE : 0);
        assert_int_equal(cuda_double_count().staged_bytes - before.staged_bytes, is_direct ? 0 : 2 * LARGE_SIZE);
        pair_close(&p);
    }
}

int main(int argc, char **argv)
{
    // The runtime keeps the contexts that it makes, so the tests that count them come first.
    const test_case tests[] = {
        TEST(no_other_switch_makes_a_cuda_context, ONCE),
        TEST(create_cuda_context_makes_one_and_binds_the_workers, ONCE),
        TEST(nearest_takes_the_adapters_of_the_device, NEEDS_TCP),
        TEST(pool_size_reserves_a_pool_for_receives, ONCE),
        TEST(the_switches_and_strict_buffers_decide_on_cuda_ipc, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
