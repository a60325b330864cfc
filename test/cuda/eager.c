// Small device messages, which go eagerly. Built for the test double, and for a real GPU.
#include "table.h"

enum {
    ID = 4,
    SEED = 6,
    BURST = 3000,
    SIZE = 200
};

static void a_send_needs_no_receive_and_its_kind_is_known(const setup *given)
{
    pair p;
    pair_open(&p, given);
    const size_t sizes[] = {1, ucomm_endpoint_eager_limit(p.near) - 4};
    ucomm_op_options *options = OP(.device_allocator = pool_in(DEVICE, MIB));
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        bool has_header = i >= COUNT(sizes);
        table t = TABLE({DEVICE, sizes[i % COUNT(sizes)] - (i == 3)});
        outcome sent;
        delivery d;
        table_fill(&t, SEED);
        assert_ok(
            ucomm_sendv(p.near, t.buffers, 1, OP(.header = "h", .header_length = has_header), record, fresh(&sent)));
        await(&p.loop, &sent, UCOMM_OK);
        buffer_clear(t.owners);
        start_delivery(&d, p.far, options, SEED);
        await(&p.loop, &d.ended, UCOMM_OK);
        assert_delivered(&d, &t, HOST, DEVICE);
        free_frames(d.frames, d.count, options);
        table_free(&t);
    }
    pair_close(&p);
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
}

static void each_frame_keeps_its_kind_for_a_handler(const setup *given)
{
    pair p;
    pair_open(&p, given);
    const table tables[] = {TABLE({DEVICE, 100}), TABLE({HOST, 3}, {DEVICE, 100}, {HOST, 50}, {DEVICE, 1})};
    ucomm_op_options *options = OP(.device_allocator = pool_in(DEVICE, MIB));
    for (size_t i = 0; i < COUNT(tables); i++) {
        delivery d = {.seed = SEED};
        table_fill(&tables[i], SEED);
        assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, options, record_delivery, &d));
        assert_ok(ucomm_send_to_handler(p.near, ID, tables[i].buffers, tables[i].count,
                                        OP(.flags = i > 0 ? UCOMM_SEND_FRAMES : 0), NULL, NULL));
        await(&p.loop, &d.ended, UCOMM_OK);
        assert_true(d.is_intact);
        for (size_t frame = 0; frame < d.count; frame++) {
            bool is_on_device = tables[i].owners[frame].at.kind == IN_DEVICE;
            assert_int_equal(d.frames[frame].memory, is_on_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST);
        }
        assert_int_equal(d.count, tables[i].count);
    }
    pair_close(&p);
    table_free(&tables[0]);
    table_free(&tables[1]);
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
}

// Every third is from host memory. With little credit, most are announced, and are then pushed or fetched.
static void a_burst_arrives_in_order_whatever_the_credit(const setup *given)
{
    const uint64_t limits[] = {0, 4 * KIB, 1};
    buffer on_device = buffer_filled(DEVICE, (size_t)BURST * SIZE, SEED);
    buffer on_host = buffer_filled(HOST, on_device.size, SEED);
    buffer target = buffer_blank(DEVICE, on_device.size);
    for (size_t round = 0; round < COUNT(limits); round++) {
        setup limited = *given;
        limited.endpoint.unclaimed_limit = limits[round];
        pair p;
        tally ended = {0};
        pair_open(&p, &limited);
        for (size_t i = 0; i < BURST; i++) {
            assert_ok(ucomm_send(p.near, (i % 3 == 0 ? on_host : on_device).data + i * SIZE, SIZE, NULL, count_result,
                                 &ended));
        }
        for (size_t i = 0; i < BURST; i++) {
            assert_ok(ucomm_recv(p.far, target.data + i * SIZE, SIZE, NULL, count_result, &ended));
            if (i % 500 == 0) {
                loop_run_for(&p.loop, 2);
            }
        }
        await_count(&p.loop, &ended.calls, (size_t)2 * BURST);
        assert_ok(ended.last_failure);
        assert_true(buffer_matches(&target, SEED));
        pair_close(&p);
        buffer_clear(&target);
    }
    buffer_free(&on_device);
    buffer_free(&on_host);
    buffer_free(&target);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(a_send_needs_no_receive_and_its_kind_is_known, EACH_LINK),
        TEST(each_frame_keeps_its_kind_for_a_handler, ONCE),
        TEST(a_burst_arrives_in_order_whatever_the_credit, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
