// Device payloads for handlers, calls and the byte stream. Built for the test double, and for a real GPU.
#include "table.h"

enum {
    ID = 7,
    SEED = 5
};

static void send_to_handler(pair *p, const table *t, int expected)
{
    outcome sent;
    table_fill(t, SEED);
    assert_ok(
        ucomm_send_to_handler(p->near, ID, t->buffers, t->count, OP(.flags = UCOMM_SEND_FRAMES), record, fresh(&sent)));
    await(&p->loop, &sent, expected);
}

static void set_handler(pair *p, const ucomm_op_options *options, delivery *d)
{
    *d = (delivery){.seed = SEED};
    assert_ok(ucomm_worker_set_handler(p->loop.worker, ID, options, record_delivery, d));
}

// The pool holds one message, so the second finds room only if the first was freed.
static void a_handler_borrows_device_frames_from_its_pool(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = TABLE({DEVICE, given->size}, {PINNED, 10}, {DEVICE, 0});
    ucomm_op_options *options =
        OP(.host_allocator = pool_in(PINNED, KIB), .device_allocator = pool_in(DEVICE, given->size + 255));
    delivery d;
    for (int round = 0; round < 2; round++) {
        set_handler(&p, options, &d);
        send_to_handler(&p, &t, UCOMM_OK);
        assert_delivered(&d, &t, PINNED, DEVICE);
    }
    assert_status(ucomm_allocator_destroy(options->device_allocator), UCOMM_E_BUSY);
    pair_close(&p);
    assert_ok(ucomm_allocator_destroy(options->host_allocator));
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
    table_free(&t);
}

static void a_handler_that_keeps_its_frames_exhausts_its_pool(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = table_mixed(DEVICE);
    ucomm_op_options *options = OP(.device_allocator = pool_in(DEVICE, MIB), .flags = UCOMM_RECV_ALLOCATE);
    delivery d;
    set_handler(&p, options, &d);
    send_to_handler(&p, &t, UCOMM_OK);
    send_to_handler(&p, &t, UCOMM_E_NO_RESOURCE);
    assert_delivered(&d, &t, HOST, DEVICE);
    assert_true(frames_hold(d.frames, d.count, SEED));
    free_frames(d.frames, d.count, options);
    pair_close(&p);
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
    table_free(&t);
}

static void a_handler_without_a_device_allocator_gets_host_memory_unless_strict(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = TABLE({DEVICE, given->size});
    delivery d;
    set_handler(&p, OP(.flags = UCOMM_RECV_STRICT), &d);
    send_to_handler(&p, &t, UCOMM_E_UNSUPPORTED);
    assert_pending(&d.ended);

    ucomm_op_options *options = OP(.flags = UCOMM_RECV_ALLOCATE);
    set_handler(&p, options, &d);
    send_to_handler(&p, &t, UCOMM_OK);
    assert_delivered(&d, &t, HOST, HOST);
    free_frames(d.frames, d.count, options);
    pair_close(&p);
    table_free(&t);
}

typedef struct order_book {
    size_t count;
    size_t out_of_order;
} order_book;

static void check_order(const ucomm_result *result, void *arg)
{
    order_book *book = arg;
    book->out_of_order += !frames_hold(result->frames, result->frame_count, book->count++);
}

// A small host message needs no copy, and could overtake the device message before it.
static void handlers_run_in_order_across_kinds(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table sent[] = {TABLE({DEVICE, SEVERAL_CHUNKS}), TABLE({HOST, 8}), TABLE({DEVICE, 8}), TABLE({HOST, 8})};
    ucomm_op_options *options = OP(.device_allocator = pool_in(DEVICE, 2 * MIB), .memory = UCOMM_MEMORY_CUDA);
    order_book book = {0};
    tally ended = {0};
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, options, check_order, &book));
    for (size_t i = 0; i < COUNT(sent); i++) {
        table_fill(&sent[i], i);
        assert_ok(ucomm_send_to_handler(p.near, ID, sent[i].buffers, 1, NULL, count_result, &ended));
    }
    await_count(&p.loop, &ended.calls, COUNT(sent));
    assert_ok(ended.last_failure);
    assert_int_equal(book.count, COUNT(sent));
    assert_int_equal(book.out_of_order, 0);
    pair_close(&p);
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
    for (size_t i = 0; i < COUNT(sent); i++) {
        table_free(&sent[i]);
    }
}

static void a_call_and_its_reply_carry_device_frames(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table t = table_mixed(DEVICE);
    table_fill(&t, SEED);
    ucomm_allocator *pool = pool_in(DEVICE, 2 * MIB);
    ucomm_op_options *keeping = OP(.device_allocator = pool, .flags = UCOMM_RECV_ALLOCATE);
    delivery request;
    delivery reply = {.seed = SEED};
    set_handler(&p, keeping, &request);
    assert_ok(ucomm_call(p.near, ID, t.buffers, t.count, NULL, 0,
                         OP(.device_allocator = pool, .flags = UCOMM_SEND_FRAMES | UCOMM_RECV_ALLOCATE),
                         record_delivery, &reply));
    await(&p.loop, &request.ended, UCOMM_OK);

    outcome replied;
    assert_ok(ucomm_reply(p.loop.worker, request.ended.call, request.frames, request.count,
                          OP(.flags = UCOMM_SEND_FRAMES), record, fresh(&replied)));
    await(&p.loop, &replied, UCOMM_OK);
    await(&p.loop, &reply.ended, UCOMM_OK);
    assert_delivered(&reply, &t, HOST, DEVICE);
    free_frames(request.frames, request.count, keeping);
    free_frames(reply.frames, reply.count, keeping);
    pair_close(&p);
    assert_ok(ucomm_allocator_destroy(pool));
    table_free(&t);
}

static void write_columns(pair *p, const table *t, tally *ended)
{
    table_fill(t, SEED);
    for (size_t i = 0; i < t->count; i++) {
        assert_ok(ucomm_write(p->near, t->buffers[i].data, t->buffers[i].length, NULL, count_result, ended));
    }
}

static void exact_reads_cut_across_writes_of_every_kind(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table source = TABLE({DEVICE, 5}, {HOST, 40 * KIB}, {DEVICE, 6 * CHUNK}, {PINNED, 1}, {{.kind = IN_ASYNC}, 100});
    table target =
        TABLE({HOST, 2}, {DEVICE, 5 * CHUNK + 1}, {{.kind = IN_MANAGED}, 3}, {HOST, 40 * KIB}, {DEVICE, CHUNK + 100});
    tally ended = {0};
    write_columns(&p, &source, &ended);
    for (size_t i = 0; i < target.count; i++) {
        assert_ok(ucomm_read(p.far, target.buffers[i].data, target.buffers[i].length, OP(.flags = UCOMM_READ_EXACT),
                             count_result, &ended));
    }
    await_count(&p.loop, &ended.calls, source.count + target.count);
    assert_ok(ended.last_failure);
    assert_true(table_holds(&target, SEED));
    pair_close(&p);
    table_free(&source);
    table_free(&target);
}

static void a_device_read_takes_what_is_there_even_if_it_ends_short(const setup *given)
{
    pair p;
    pair_open(&p, given);
    table source = TABLE({DEVICE, 100}, {HOST, given->size});
    table target = TABLE({DEVICE, source.length + 1});
    char *data = target.owners->data;
    tally written = {0};
    outcome some;
    outcome rest;
    write_columns(&p, &source, &written);
    assert_ok(ucomm_endpoint_close(p.near, NULL, NULL, NULL));
    assert_ok(ucomm_read(p.far, data, 150, NULL, record, fresh(&some)));
    await(&p.loop, &some, UCOMM_OK);
    assert_between(some.length, 1, 150);
    assert_ok(ucomm_read(p.far, data + some.length, target.length - some.length, OP(.flags = UCOMM_READ_EXACT), record,
                         fresh(&rest)));
    await(&p.loop, &rest, UCOMM_E_CLOSED);
    assert_int_equal(some.length + rest.length, source.length);
    assert_true(frames_hold(&(ucomm_buffer){.data = data, .length = source.length}, 1, SEED));
    pair_close(&p);
    table_free(&source);
    table_free(&target);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(a_handler_borrows_device_frames_from_its_pool, EACH_LINK | EACH_SIZE),
        TEST(a_handler_that_keeps_its_frames_exhausts_its_pool, EACH_LINK),
        TEST(a_handler_without_a_device_allocator_gets_host_memory_unless_strict, EACH_SIZE),
        TEST(handlers_run_in_order_across_kinds, EACH_LINK),
        TEST(a_call_and_its_reply_carry_device_frames, EACH_LINK),
        TEST(exact_reads_cut_across_writes_of_every_kind, EACH_LINK),
        TEST(a_device_read_takes_what_is_there_even_if_it_ends_short, EACH_LINK | EACH_SIZE),
    };
    return RUN_TESTS(tests, argc, argv);
}
