// The counters of endpoints and workers.
#include "support/support.h"

static ucomm_counters worker_counters(const pair *p)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_worker_counters(p->loop.worker, &counters));
    return counters;
}

static void assert_went(const ucomm_endpoint *from, const ucomm_endpoint *to, size_t messages, size_t bytes)
{
    assert_int_equal(counters_of(from).messages_sent, messages);
    assert_int_equal(counters_of(from).bytes_sent, bytes);
    assert_int_equal(counters_of(to).messages_received, messages);
    assert_int_equal(counters_of(to).bytes_received, bytes);
}

static void reply_with_three_bytes(const ucomm_result *request, void *arg)
{
    static char bytes[3];
    ucomm_reply(ucomm_endpoint_worker(request->endpoint), request->call, &(ucomm_buffer){.data = bytes, .length = 3}, 1,
                NULL, NULL, arg);
}

static void each_kind_of_message_counts_once_on_each_side(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t size = given->size;
    char *out = allocate(size);
    char *in = allocate(size);
    outcome sent;
    outcome received;
    assert_transfer(&p.loop, p.near, p.far, size);
    assert_went(p.near, p.far, 1, size);

    start_send(p.near, out, size, OP(.header = "head", .header_length = 4), &sent);
    start_recv(p.far, in, size, NULL, &received);
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_went(p.near, p.far, 2, 2 * size);

    assert_ok(ucomm_write(p.near, out, size, NULL, NULL, NULL));
    assert_ok(ucomm_read(p.far, in, size, OP(.flags = UCOMM_READ_EXACT), record, fresh(&received)));
    await(&p.loop, &received, UCOMM_OK);
    assert_went(p.near, p.far, 3, 3 * size);
    assert_went(p.far, p.near, 0, 0);

    assert_ok(ucomm_worker_set_handler(p.loop.worker, 1, NULL, reply_with_three_bytes, NULL));
    assert_ok(ucomm_call(p.near, 1, &(ucomm_buffer){.data = out, .length = size}, 1, in, size, NULL, record,
                         fresh(&received)));
    await(&p.loop, &received, UCOMM_OK);
    assert_went(p.near, p.far, 4, 4 * size);
    assert_went(p.far, p.near, 1, 3);

    ucomm_counters all = worker_counters(&p);
    assert_int_equal(all.messages_sent, 5);
    assert_int_equal(all.bytes_received, 4 * size + 3);
    assert_int_equal(all.bytes_staged + all.bytes_direct + all.operations_failed + all.unclaimed_messages, 0);
    pair_close(&p);
    free(out);
    free(in);
}

static void what_waits_shows_on_both_sides(const setup *given)
{
    pair p;
    pair_open(&p, given);
    char *bytes = allocate(LARGE_SIZE);
    ucomm_op_id large;
    outcome result;
    assert_ok(ucomm_send(p.near, bytes, LARGE_SIZE, OP(.id = &large), NULL, NULL));
    assert_ok(ucomm_send(p.near, bytes, 10, OP(.tag = 1), NULL, NULL));
    assert_ok(ucomm_probe(p.far, OP(.tag = 1), record, fresh(&result)));
    await(&p.loop, &result, UCOMM_OK);
    assert_went(p.near, p.far, 1, 10);
    assert_int_equal(counters_of(p.near).queued_bytes, LARGE_SIZE);
    assert_int_equal(counters_of(p.far).unclaimed_messages, 2);
    assert_int_equal(worker_counters(&p).unclaimed_bytes, LARGE_SIZE + 10);

    assert_ok(ucomm_cancel(p.loop.worker, large));
    assert_transfer(&p.loop, p.near, p.far, 1);
    assert_int_equal(worker_counters(&p).queued_bytes, 0);
    assert_int_equal(counters_of(p.far).unclaimed_bytes, 10);
    pair_close(&p);
    free(bytes);
}

static void a_worker_remembers_the_mishaps_and_traffic_of_closed_endpoints(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome result;
    outcome watched;
    assert_transfer(&p.loop, p.near, p.far, 10);
    start_recv(p.near, NULL, 0, OP(.timeout_ms = 1), &result);
    await(&p.loop, &result, UCOMM_E_TIMEOUT);
    start_recv(ucomm_worker_any_endpoint(p.loop.worker), NULL, 0, OP(.timeout_ms = 1), &result);
    await(&p.loop, &result, UCOMM_E_TIMEOUT);
    assert_ok(ucomm_call(p.near, 9, NULL, 0, NULL, 0, NULL, record, fresh(&result)));
    await(&p.loop, &result, UCOMM_E_NOT_FOUND);
    assert_int_equal(counters_of(p.near).operations_timed_out, 1);
    assert_int_equal(counters_of(p.near).operations_failed, 1);
    assert_int_equal(counters_of(p.far).operations_failed, 0);
    assert_int_equal(worker_counters(&p).endpoints, 2);

    assert_ok(ucomm_recv(p.near, NULL, 0, NULL, record, fresh(&(outcome){0})));
    watch_close(p.far, &watched);
    start_close(p.near, NULL, &result);
    await(&p.loop, &result, UCOMM_OK);
    await(&p.loop, &watched, UCOMM_E_CLOSED);
    loop_run_for(&p.loop, 1);
    ucomm_counters all = worker_counters(&p);
    assert_int_equal(all.endpoints, 1);
    assert_int_equal(all.bytes_sent, 10);
    assert_int_equal(all.operations_timed_out, 2);
    assert_int_equal(all.operations_canceled, 1);
    assert_int_equal(all.operations_failed, 1);
    assert_int_equal(all.connections_lost, 0);
    pair_close(&p);
}

static void a_lost_peer_is_counted(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, idle_peer);
    outcome result;
    start_recv(p.near, NULL, 0, NULL, &result);
    process_kill(&p.peer);
    await(&p.loop, &result, UCOMM_E_PEER_LOST);
    assert_int_equal(counters_of(p.near).connections_lost, 1);
    assert_int_equal(worker_counters(&p).operations_failed, 1);
    pair_close(&p);
}

static void an_older_or_newer_struct_is_filled_as_far_as_it_goes(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_transfer(&p.loop, p.near, p.far, 10);
    struct {
        ucomm_counters known;
        uint64_t unknown;
    } newer = {.known.struct_size = sizeof newer, .unknown = 7};
    assert_ok(ucomm_endpoint_counters(p.near, &newer.known));
    assert_true(newer.known.struct_size == sizeof newer && newer.known.bytes_sent == 10 && newer.unknown == 0);

    ucomm_counters older = {.struct_size = offsetof(ucomm_counters, bytes_sent), .bytes_sent = 7};
    assert_ok(ucomm_endpoint_counters(p.near, &older));
    assert_true(older.messages_sent == 1 && older.bytes_sent == 7);

    assert_fails(ucomm_endpoint_counters(p.near, &(ucomm_counters){0}), UCOMM_E_INVALID, "struct_size & 0");
    assert_fails(ucomm_endpoint_counters(p.near, &(ucomm_counters){.struct_size = 12}), UCOMM_E_INVALID,
                 "struct_size & 12");
    assert_fails(ucomm_worker_counters(p.loop.worker, NULL), UCOMM_E_INVALID, "counters & NULL");
    assert_fails(ucomm_worker_counters(NULL, &older), UCOMM_E_INVALID, "worker & NULL");
    assert_int_equal(counters_of(ucomm_worker_any_endpoint(p.loop.worker)).messages_received, 0);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(each_kind_of_message_counts_once_on_each_side, EACH_LINK | EACH_SIZE),
        TEST(what_waits_shows_on_both_sides, ONCE),
        TEST(a_worker_remembers_the_mishaps_and_traffic_of_closed_endpoints, ONCE),
        TEST(a_lost_peer_is_counted, ONCE),
        TEST(an_older_or_newer_struct_is_filled_as_far_as_it_goes, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
