// The list of pending operations.
#include "group/party.h"
#include "support/stepped.h"
#include "support/timing.h"

#define PAUSE_MS 30

static ucomm_pending *list_of(const pair *p)
{
    ucomm_pending *list;
    assert_ok(ucomm_worker_pending(p->loop.worker, &list));
    return list;
}

static void ages_count_from_the_call_even_while_the_loop_stands_still(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_null(list_of(&p));
    mock_clock_stop();
    mock_clock_advance(MS(PAUSE_MS));
    outcome first;
    outcome second;
    ucomm_op_id id;
    start_recv(p.near, NULL, 0, OP(.tag = 5, .id = &id), &first);
    mock_clock_advance(MS(PAUSE_MS));
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 60000), &second);
    mock_clock_advance(MS(1));
    ucomm_pending *list = list_of(&p);

    assert_true(list->id == id && list->endpoint == p.near && list->arg == &first && list->tag == 5);
    assert_contains(list->description, ucomm_endpoint_peer_address(p.near));
    assert_between(list->age_us, (PAUSE_MS + 1) * 1000 - 1, (PAUSE_MS + 1) * 1000);
    assert_int_equal(list->remaining_us, -1);
    assert_between(list->next->age_us, 999, 1000);
    assert_int_equal(list->next->remaining_us, 59999000);
    assert_null(list->next->next);

    assert_ok(ucomm_cancel(p.loop.worker, list->id));
    pair_close(&p);
    assert_contains(list->next->waits_for, "tag 0");
    ucomm_pending_free(list);
}

#define CROWD 200

static void post_a_crowd(const ucomm_result *result, void *received)
{
    for (uint64_t tag = 1; tag <= CROWD; tag++) {
        ucomm_recv(result->endpoint, NULL, 0, OP(.tag = tag), count_result, received);
    }
    count_result(result, received);
}

static void those_begun_in_a_callback_are_young_and_in_order(const setup *given)
{
    pair p;
    pair_open(&p, given);
    tally received = {0};
    assert_ok(ucomm_recv(p.far, NULL, 0, NULL, post_a_crowd, &received));
    loop_run_for(&p.loop, PAUSE_MS);
    double start_ms = now_ms();
    assert_ok(ucomm_send(p.near, NULL, 0, NULL, NULL, NULL));
    await_count(&p.loop, &received.calls, 1);
    ucomm_pending *list = list_of(&p);
    uint64_t count = 0;
    for (const ucomm_pending *each = list; each != NULL; each = each->next) {
        assert_int_equal(each->tag, ++count);
        assert_between(each->age_us, 0, 1000 * (now_ms() - start_ms) + 1);
    }
    assert_int_equal(count, CROWD);
    ucomm_pending_free(list);
    pair_close(&p);
}

static void a_connect_tells_its_step(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port silent = plain_listen();
    plain_port closed = plain_bind();
    outcome results[3];
    ucomm_endpoint *endpoint = start_connect(&p, silent.address, NULL, fresh(&results[0]));
    start_send(endpoint, NULL, 0, NULL, &results[1]);
    start_connect(&p, closed.address, OPTIONS(connect, .flags = UCOMM_CONNECT_RETRY), fresh(&results[2]));
    for (int turn = 0; turn < 5; turn++) {
        loop_run_for(&p.loop, 2);
    }
    assert_waits(p.loop.worker, &results[0], silent.address, "listener");
    assert_waits(p.loop.worker, &results[1], "send", "connection");
    assert_waits(p.loop.worker, &results[2], "connect", "refused");
    pair_close(&p);
    close(silent.fd);
    close(closed.fd);
}

static void tags_that_miss_each_other_show_on_both_sides(const setup *given)
{
    pair p;
    pair_open(&p, given);
    char *bytes = allocate(LARGE_SIZE);
    outcome results[6];
    start_send(p.near, bytes, LARGE_SIZE, OP(.tag = 0x2b), &results[0]);
    start_recv(p.far, NULL, 0, OP(.tag = 0x2a), &results[1]);
    assert_transfer(&p.loop, p.near, p.far, 1);
    assert_ok(ucomm_probe(p.near, OP(.tag = 0x100, .tag_ignore = 0xff), record, fresh(&results[2])));
    start_recv(ucomm_worker_any_endpoint(p.loop.worker), NULL, 0, OP(.tag = 3), &results[3]);
    watch_close(p.far, &results[4]);
    assert_waits(p.loop.worker, &results[0], "send", "receive & 0x2b");
    assert_waits(p.loop.worker, &results[1], "receive", "0x2a & 0x2b");
    assert_waits(p.loop.worker, &results[2], "probe", "0x100 & 0xff");
    assert_waits(p.loop.worker, &results[3], "receive & any", "0x3");
    assert_waits(p.loop.worker, &results[4], "connection", "close & callback");
    start_close(p.near, NULL, &results[5]);
    assert_waits(p.loop.worker, &results[5], "close", "sends & 1");
    pair_close(&p);
    free(bytes);
}

static void a_stalled_payload_tells_how_far_it_got(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded send;
    guarded receive;
    guarded_send(&send, s.client.near, BULK_SIZE, 0);
    guarded_recv(&receive, s.server.near, BULK_SIZE, 0);
    stepped_run_until_moving(&s, &receive);
    assert_waits(s.client.loop.worker, &send, "send", "peer & payload & 50331648");
    assert_waits(s.server.loop.worker, &receive, "receive", "peer & payload & 50331648");
    stepped_close(&s);
    guarded_free(&send);
    guarded_free(&receive);
}

static void a_peer_that_does_not_run_holds_up_sends_and_a_close(const setup *given)
{
    static char bytes[12 * KIB];
    stepped s;
    stepped_open(&s, given);
    outcome results[80]; // More than a ring has slots.
    for (size_t i = 0; i < COUNT(results); i++) {
        start_send(s.client.near, bytes, sizeof bytes, NULL, &results[i]);
    }
    loop_run_for(&s.client.loop, 2);
    ucomm_pending *list = list_of(&s.client);
    assert_contains(list->waits_for, "link");
    assert_int_equal(list->length, sizeof bytes);
    assert_contains(list->next->waits_for, "earlier");
    ucomm_pending_free(list);

    outcome closed;
    start_close(s.server.near, NULL, &closed);
    loop_run_for(&s.server.loop, 2);
    assert_waits(s.server.loop.worker, &closed, "close", "peer");
    stepped_close(&s);
}

static void a_call_is_listed_once_at_each_stage(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    char *bytes = allocate(LARGE_SIZE);
    outcome handled = {0};
    outcome called;
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, 7, NULL, record, &handled));
    assert_ok(ucomm_call(s.client.near, 7, &(ucomm_buffer){.data = bytes, .length = LARGE_SIZE}, 1, NULL, 0, NULL,
                         record, fresh(&called)));
    loop_run_for(&s.client.loop, 1);
    ucomm_pending *list = list_of(&s.client);
    assert_contains(list->waits_for, "accept");
    assert_null(list->next);
    ucomm_pending_free(list);
    stepped_await(&s, &handled, UCOMM_OK);
    stepped_assert_alive(&s);
    stepped_run_for(&s, 5);
    assert_waits(s.client.loop.worker, &called, "call", "handler 7 & reply");
    stepped_close(&s);
    free(bytes);
}

static void the_byte_stream_tells_who_must_move(const setup *given)
{
    setup small = *given;
    small.endpoint.unclaimed_limit = 64 * KIB;
    pair p;
    pair_open(&p, &small);
    char *bytes = allocate(LARGE_SIZE);
    char word[8];
    outcome written;
    outcome read;
    assert_ok(ucomm_write(p.near, bytes, LARGE_SIZE, NULL, record, fresh(&written)));
    assert_ok(ucomm_write(p.far, "abc", 3, NULL, NULL, NULL));
    assert_ok(ucomm_read(p.near, word, sizeof word, OP(.flags = UCOMM_READ_EXACT), record, fresh(&read)));
    for (int i = 0; i < 2; i++) {
        assert_transfer(&p.loop, p.far, p.near, LARGE_SIZE);
    }
    assert_waits(p.loop.worker, &written, "write", "read & 65536");
    assert_waits(p.loop.worker, &read, "read", "write & 3 & 8");
    pair_close(&p);
    free(bytes);
}

static void bad_arguments_are_named(const setup *given)
{
    (void)given;
    ucomm_pending *list;
    assert_fails(ucomm_worker_pending(NULL, &list), UCOMM_E_INVALID, "worker & NULL");
    assert_fails(ucomm_worker_pending(NULL, NULL), UCOMM_E_INVALID, "list & NULL");
    ucomm_pending_free(list);
}

static void a_connect_shows_its_deadline(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port silent = plain_listen();
    outcome connected[2];
    double start_ms = now_ms();
    start_connect(&p, silent.address, OPTIONS(connect, .timeout_ms = 10000), &connected[0]);
    start_connect(&p, silent.address, OPTIONS(connect, .timeout_ms = UCOMM_TIMEOUT_NONE - 1), &connected[1]);
    ucomm_pending *list = list_of(&p);
    double elapsed_us = 1000 * (now_ms() - start_ms) + 1;
    assert_between(list->remaining_us, 10e6 - elapsed_us, 10e6);
    assert_between(list->next->remaining_us, 1e3 * (UCOMM_TIMEOUT_NONE - 1) - elapsed_us, 1e3 * UCOMM_TIMEOUT_NONE);
    ucomm_pending_free(list);
    pair_close(&p);
    close(silent.fd);
}

static void what_is_given_no_timeout_has_no_deadline(const setup *given)
{
    setup patient = *given;
    patient.endpoint.partition_timeout_ms = UCOMM_TIMEOUT_NONE;
    patient.endpoint.heartbeat_timeout_ms = UCOMM_TIMEOUT_NONE;
    patient.endpoint.link_timeout_ms = UCOMM_TIMEOUT_NONE;
    pair p;
    pair_prepare(&p, &patient);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = UCOMM_TIMEOUT_NONE));
    pair_connect(&p);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    plain_port silent = plain_listen();
    outcome ended[6];
    ucomm_endpoint *unanswered =
        start_connect(&p, silent.address, OPTIONS(connect, .timeout_ms = UCOMM_TIMEOUT_NONE), &ended[0]);
    start_send(unanswered, "", 1, OP(.timeout_ms = UCOMM_TIMEOUT_NONE), &ended[1]);
    start_close(unanswered, OPTIONS(close, .timeout_ms = UCOMM_TIMEOUT_NONE), &ended[2]);
    start_recv(p.far, NULL, 0, OP(.timeout_ms = UCOMM_TIMEOUT_NONE), &ended[3]);
    const ucomm_group_options *endless = OPTIONS(group, .address = "127.0.0.1:0", .timeout_ms = UCOMM_TIMEOUT_NONE);
    char id[UCOMM_GROUP_ID_MAX];
    ucomm_group *group;
    assert_ok(ucomm_group_id_create(p.loop.worker, endless, record, fresh(&ended[4]), id, sizeof id));
    assert_ok(ucomm_group_join(p.loop.worker, id, 0, 2, endless, record, fresh(&ended[5]), &group));
    loop_run_for(&p.loop, 30);

    ucomm_pending *list = list_of(&p);
    size_t count = 0;
    for (const ucomm_pending *each = list; each != NULL; each = each->next, count++) {
        assert_int_equal(each->remaining_us, -1);
    }
    assert_int_equal(count, COUNT(ended));
    ucomm_pending_free(list);
    pair_close(&p);
    close(silent.fd);
}

static size_t count_with_arg(ucomm_worker *worker, const void *arg)
{
    ucomm_pending *list;
    size_t count = 0;
    assert_ok(ucomm_worker_pending(worker, &list));
    for (const ucomm_pending *each = list; each != NULL; each = each->next) {
        if (each->arg != NULL && each->arg != arg) {
            fail_at(HERE, "\"%s\" has an argument that is not the program's", each->description);
        }
        count += each->arg == arg;
    }
    ucomm_pending_free(list);
    return count;
}

static void ignore(const ucomm_result *result, void *arg)
{
    (void)result;
    (void)arg;
}

static void a_request_that_is_landing_has_its_handler_s_argument(const setup *given)
{
    static char request[8 * MIB];
    int mine = 0;
    stepped s;
    stepped_open(&s, given);
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, 1, NULL, ignore, &mine));
    assert_ok(ucomm_call(s.client.near, 1, &(ucomm_buffer){.data = request, .length = sizeof request}, 1, NULL, 0, NULL,
                         NULL, NULL));
    for (double deadline = now_ms() + PATIENCE_MS; count_with_arg(s.server.loop.worker, &mine) == 0;) {
        assert_true(now_ms() < deadline);
        stepped_turn(&s);
    }
    stepped_close(&s);
}

// The library builds each of these from operations of its own.
static void no_argument_is_the_library_s(const setup *given)
{
    party p;
    int mine = 0;
    party_prepare(&p, given, 2);
    ucomm_group *groups[2] = {0};
    EACH_RANK (&p, rank) {
        assert_ok(ucomm_group_join(p.loop.worker, p.id, rank, 2, GROUP_OPTIONS(), ignore, &mine, &groups[rank]));
    }
    await(&p.loop, &p.met, UCOMM_OK);
    for (double deadline = now_ms() + PATIENCE_MS; count_with_arg(p.loop.worker, &mine) > 0;) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(p.loop.worker));
    }
    ucomm_group *half;
    ucomm_window *window;
    assert_ok(ucomm_group_split(groups[0], 0, 0, NULL, ignore, &mine, &half));
    assert_ok(ucomm_window_create(groups[0], NULL, NULL, ignore, &mine, &window));
    assert_between(count_with_arg(p.loop.worker, &mine), 2, 4);
    assert_ok(ucomm_group_destroy(groups[1], NULL, ignore, &mine));
    for (int turn = 0; turn < 20; turn++) {
        count_with_arg(p.loop.worker, &mine);
        assert_ok(ucomm_worker_progress(p.loop.worker));
    }
    party_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(ages_count_from_the_call_even_while_the_loop_stands_still, NO_SPIN),
        TEST(those_begun_in_a_callback_are_young_and_in_order, EACH_DRIVER),
        TEST(a_connect_tells_its_step, ONCE),
        TEST(tags_that_miss_each_other_show_on_both_sides, ONCE),
        TEST(a_stalled_payload_tells_how_far_it_got, EACH_LINK),
        TEST(a_peer_that_does_not_run_holds_up_sends_and_a_close, ONCE),
        TEST(a_call_is_listed_once_at_each_stage, ONCE),
        TEST(the_byte_stream_tells_who_must_move, ONCE),
        TEST(bad_arguments_are_named, ONCE),
        TEST(a_connect_shows_its_deadline, ONCE),
        TEST(what_is_given_no_timeout_has_no_deadline, EACH_LINK),
        TEST(a_request_that_is_landing_has_its_handler_s_argument, ONCE),
        TEST(no_argument_is_the_library_s, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
