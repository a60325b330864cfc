// Lists and frames that mix host and device memory. Built for the test double, and for a real GPU.
#include "table.h"

enum {
    SEED = 5
};

static void echo_and_free(pair *p, table source, table target)
{
    assert_table_echo(p, &source, &target);
    table_free(&source);
    table_free(&target);
}

static void mixed_frames_pass_between_processes(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, table_echo_peer);
    for (buffer_kind kind = IN_DEVICE; kind <= IN_MANAGED; kind++) {
        echo_and_free(&p, table_mixed((placement){kind, .offset = 1}), table_mixed((placement){kind, .offset = 6}));
    }
    echo_and_free(&p, TABLE({DEVICE, 0}, {DEVICE, 0}), TABLE({DEVICE, 0}, {HOST, 0}));
    echo_and_free(&p, TABLE({DEVICE, 5 * MIB}), TABLE({DEVICE, 5 * MIB}));
    pair_close(&p);
}

static void one_message_spans_two_devices(const setup *given)
{
    skip_without_gpus(2);
    pair p;
    pair_open_remote(&p, given, table_echo_peer);
    echo_and_free(&p,
                  TABLE({DEVICE, 9}, {SECOND_DEVICE, 9}, {HOST, 9}, {SECOND_DEVICE, CHUNK + 1}, {DEVICE, CHUNK},
                        {SECOND_DEVICE, 1}),
                  TABLE({SECOND_DEVICE, 9}, {DEVICE, 9}, {SECOND_DEVICE, 9}, {DEVICE, CHUNK + 1},
                        {SECOND_DEVICE, CHUNK}, {DEVICE, 1}));
    pair_close(&p);
}

// Neither side's cuts fall on the other's, nor on those of fragments and chunks.
static void gather_and_scatter_cut_across_kinds(const setup *given)
{
    pair p;
    pair_open(&p, given);
    const size_t unit = given->size;
    table lists[] = {
        TABLE({DEVICE, unit}, {HOST, 3}, {DEVICE, 0}, {DEVICE, 2 * unit - 3}, {PINNED, unit}),
        TABLE({HOST, unit / 2}, {DEVICE, unit}, {{.kind = IN_MANAGED}, 1}, {HOST, unit - 1},
              {DEVICE, 2 * unit - unit / 2}),
        TABLE({HOST, 4 * unit}),
        TABLE({DEVICE, 4 * unit}),
    };
    for (size_t i = 0; i < COUNT(lists) * COUNT(lists); i++) {
        const table *source = &lists[i / COUNT(lists)];
        const table *target = &lists[i % COUNT(lists)];
        if (source != target) {
            outcome sent;
            outcome received;
            table_fill(source, i);
            assert_ok(ucomm_sendv(p.near, source->buffers, source->count, NULL, record, fresh(&sent)));
            assert_ok(ucomm_recvv(p.far, target->buffers, target->count, NULL, record, fresh(&received)));
            await(&p.loop, &received, UCOMM_OK);
            await(&p.loop, &sent, UCOMM_OK);
            assert_true(table_holds(target, i));
        }
    }
    pair_close(&p);
    for (size_t i = 0; i < COUNT(lists); i++) {
        table_free(&lists[i]);
    }
}

// A mixed table that is on its way from `near`.
typedef struct offer {
    pair pair;
    table table;
    outcome sent;
} offer;

static void offer_open(offer *o, const setup *given)
{
    pair_open(&o->pair, given);
    o->table = table_mixed(DEVICE);
    table_fill(&o->table, SEED);
    start_table(o->pair.near, &o->table, &o->sent);
}

static void offer_close(offer *o)
{
    await(&o->pair.loop, &o->sent, UCOMM_OK);
    pair_close(&o->pair);
    table_free(&o->table);
}

static void assert_lands_in(offer *o, ucomm_op_options *options, placement host, placement device)
{
    delivery d;
    start_delivery(&d, o->pair.far, options, SEED);
    await(&o->pair.loop, &d.ended, UCOMM_OK);
    assert_delivered(&d, &o->table, host, device);
    free_frames(d.frames, d.count, options);
}

static void a_claim_shows_each_kind_and_can_be_spilled_to_the_host(const setup *given)
{
    offer o;
    offer_open(&o, given);
    delivery seen = {0};
    assert_ok(ucomm_probe(o.pair.far, OP(.flags = UCOMM_RECV_CLAIM), record_delivery, &seen));
    await(&o.pair.loop, &seen.ended, UCOMM_OK);
    assert_int_equal(seen.count, o.table.count);
    for (size_t i = 0; i < seen.count; i++) {
        bool is_on_device = o.table.owners[i].at.kind == IN_DEVICE;
        assert_int_equal(seen.frames[i].length, o.table.buffers[i].length);
        assert_true(seen.frames[i].length == 0 ||
                    seen.frames[i].memory == (is_on_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST));
    }
    outcome received;
    table spilled = table_like(&o.table, HOST);
    assert_ok(ucomm_claim_recv(seen.ended.claim, spilled.buffers, spilled.count, NULL, record, fresh(&received)));
    await(&o.pair.loop, &received, UCOMM_OK);
    assert_true(table_holds(&spilled, SEED));
    offer_close(&o);
    table_free(&spilled);
}

static void allocated_frames_land_as_sent_or_all_in_the_stated_kind(const setup *given)
{
    ucomm_op_options *options = OP(.host_allocator = pool_in(PINNED, MIB), .device_allocator = pool_in(DEVICE, MIB));
    for (options->memory = UCOMM_MEMORY_AUTO; options->memory <= UCOMM_MEMORY_CUDA; options->memory++) {
        offer o;
        offer_open(&o, given);
        assert_lands_in(&o, options, options->memory == UCOMM_MEMORY_CUDA ? DEVICE : PINNED,
                        options->memory == UCOMM_MEMORY_HOST ? PINNED : DEVICE);
        offer_close(&o);
    }
    assert_ok(ucomm_allocator_destroy(options->host_allocator));
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
}

static void without_a_device_allocator_frames_land_on_the_host_unless_strict(const setup *given)
{
    offer o;
    offer_open(&o, given);
    delivery refused;
    start_delivery(&refused, o.pair.far, OP(.flags = UCOMM_RECV_STRICT), SEED);
    await(&o.pair.loop, &refused.ended, UCOMM_E_UNSUPPORTED);
    assert_contains(refused.ended.message, "allocator");
    assert_pending(&o.sent);
    assert_lands_in(&o, OP(.tag = 0), HOST, HOST);
    offer_close(&o);
}

static void a_plain_device_message_is_allocated_as_one_device_frame(const setup *given)
{
    offer o = {.table = TABLE({DEVICE, given->size})};
    pair_open(&o.pair, given);
    table_fill(&o.table, SEED);
    ucomm_op_options *options = OP(.device_allocator = pool_in(DEVICE, MIB), .flags = UCOMM_RECV_STRICT);
    start_send(o.pair.near, o.table.buffers->data, given->size, NULL, &o.sent);
    assert_lands_in(&o, options, HOST, DEVICE);
    offer_close(&o);
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
}

// Every other frame is on the device, and none touches its neighbour.
static void thousands_of_small_frames_alternate_between_kinds(const setup *given)
{
    const size_t count = 4000;
    const size_t stride = 200;
    table backing = TABLE({DEVICE, count * stride}, {HOST, count * stride});
    ucomm_buffer *frames = allocate(2 * count * sizeof *frames);
    ucomm_buffer *targets = frames + count;
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        frames[i] = (ucomm_buffer){.data = backing.owners[i % 2].data + i * stride, .length = i % 97};
        targets[i] = (ucomm_buffer){.data = backing.owners[i / 2 % 2].data + i * stride + stride / 2, .length = i % 97};
        length += frames[i].length;
    }
    char *pattern = pattern_new(length, SEED);
    for (size_t i = 0, start = 0; i < count; start += frames[i++].length) {
        assert_cuda(cudaMemcpy(frames[i].data, pattern + start, frames[i].length, cudaMemcpyDefault));
    }
    assert_cuda(cudaDeviceSynchronize());

    pair p;
    outcome received;
    pair_open(&p, given);
    assert_ok(ucomm_sendv(p.near, frames, count, OP(.flags = UCOMM_SEND_FRAMES), NULL, NULL));
    assert_ok(ucomm_recvv(p.far, targets, count, NULL, record, fresh(&received)));
    await(&p.loop, &received, UCOMM_OK);
    assert_true(frames_hold(targets, count, SEED));
    pair_close(&p);
    table_free(&backing);
    free(pattern);
    free(frames);
}

static void a_frame_that_is_wrongly_stated_as_cuda_is_refused(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = TABLE({DEVICE, 8}, {HOST, 8});
    t.buffers[0].memory = t.buffers[1].memory = UCOMM_MEMORY_CUDA;
    assert_fails(ucomm_sendv(p.near, t.buffers, t.count, NULL, NULL, NULL), UCOMM_E_INVALID, "CUDA memory");
    assert_fails(ucomm_recvv(p.far, t.buffers, t.count, NULL, NULL, NULL), UCOMM_E_INVALID, "CUDA memory");
    assert_transfer(&p.loop, p.near, p.far, given->size);
    pair_close(&p);
    table_free(&t);
}

int main(int argc, char **argv)
{
    process_run_if_child();
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(mixed_frames_pass_between_processes, EACH_LINK),
        TEST(one_message_spans_two_devices, EACH_LINK),
        TEST(gather_and_scatter_cut_across_kinds, EACH_LINK | EACH_SIZE),
        TEST(a_claim_shows_each_kind_and_can_be_spilled_to_the_host, EACH_LINK),
        TEST(allocated_frames_land_as_sent_or_all_in_the_stated_kind, EACH_LINK),
        TEST(without_a_device_allocator_frames_land_on_the_host_unless_strict, EACH_LINK),
        TEST(a_plain_device_message_is_allocated_as_one_device_frame, EACH_SIZE),
        TEST(thousands_of_small_frames_alternate_between_kinds, EACH_LINK),
        TEST(a_frame_that_is_wrongly_stated_as_cuda_is_refused, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
