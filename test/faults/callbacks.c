// Each accepted call gets one callback, from the loop, and the callback may do anything to its own endpoint.
#include "support/stepped.h"

static void no_callback_runs_inside_a_call(const setup *given)
{
    pair p;
    pair_open(&p, given);
    void *source = pattern_new(given->size, 1);
    void *target = allocate(given->size);
    outcome sent;
    outcome step;
    start_send(p.near, source, given->size, NULL, &sent);
    assert_pending(&sent);
    loop_run_for(&p.loop, 5);
    start_recv(p.far, target, given->size, NULL, &step);
    assert_pending(&step);
    await(&p.loop, &step, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);

    ucomm_op_id id;
    start_recv(p.far, target, given->size, OP(.id = &id), &step);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    assert_pending(&step);
    await(&p.loop, &step, UCOMM_E_CANCELED);

    start_close(p.near, NULL, &step);
    assert_pending(&step);
    await(&p.loop, &step, UCOMM_OK);
    watch_close(p.far, &step);
    await(&p.loop, &step, UCOMM_E_CLOSED);

    // The connection is over, so the library knows how each of these ends as it takes them.
    outcome late[3];
    start_send(p.far, source, given->size, NULL, &late[0]);
    start_recv(p.far, target, given->size, NULL, &late[1]);
    start_close(p.far, NULL, &late[2]);
    for (size_t i = 0; i < COUNT(late); i++) {
        assert_pending(&late[i]);
    }
    for (size_t i = 0; i < COUNT(late); i++) {
        await(&p.loop, &late[i], i < 2 ? UCOMM_E_CLOSED : UCOMM_OK);
    }
    pair_close(&p);
    free(source);
    free(target);
}

typedef struct busy_callback {
    ucomm_worker *worker;
    ucomm_op_id victim;
    int statuses[5];
    outcome sent;
    outcome received;
    outcome closed;
    size_t nested; // Callbacks that ran before this one had returned.
} busy_callback;

static void do_everything(const ucomm_result *result, void *arg)
{
    busy_callback *busy = arg;
    busy->statuses[0] = ucomm_send(result->endpoint, "reply", 6, NULL, record, &busy->sent);
    busy->statuses[1] = ucomm_recv(result->endpoint, NULL, 0, NULL, record, &busy->received);
    busy->statuses[2] = ucomm_cancel(busy->worker, busy->victim);
    busy->statuses[3] = ucomm_endpoint_close(result->endpoint, NULL, record, &busy->closed);
    busy->statuses[4] = ucomm_endpoint_close(result->endpoint, NULL, NULL, NULL);
    busy->nested = busy->sent.calls + busy->received.calls + busy->closed.calls;
}

static void a_callback_may_send_receive_cancel_and_close(const setup *given)
{
    pair p;
    pair_open(&p, given);
    void *source = allocate(given->size);
    void *target = allocate(given->size);
    busy_callback busy = {.worker = p.loop.worker};
    outcome canceled;
    start_recv(p.far, NULL, 0, OP(.tag = 1, .id = &busy.victim), &canceled);
    assert_ok(ucomm_recv(p.far, target, given->size, NULL, do_everything, &busy));
    assert_ok(ucomm_send(p.near, source, given->size, NULL, NULL, NULL));
    await(&p.loop, &busy.closed, UCOMM_OK);
    for (size_t i = 0; i < COUNT(busy.statuses); i++) {
        assert_ok(busy.statuses[i]);
    }
    assert_int_equal(busy.nested, 0);
    assert_ended(&busy.sent, UCOMM_OK);
    assert_ended(&busy.received, UCOMM_E_CANCELED);
    assert_ended(&canceled, UCOMM_E_CANCELED);

    outcome reply;
    start_recv(p.near, target, given->size, NULL, &reply);
    await(&p.loop, &reply, UCOMM_OK);
    assert_string_equal(target, "reply");
    pair_close(&p);
    free(source);
    free(target);
}

static void scribble(const ucomm_result *result, void *buffer)
{
    memset(buffer, 0, result->length);
}

static void a_finished_send_leaves_its_buffer_free(const setup *given)
{
    enum {
        MESSAGES = 60
    };
    stepped s;
    stepped_open(&s, given);
    char *sources = allocate(MESSAGES * given->size);
    char *target = allocate(given->size);
    for (size_t i = 0; i < MESSAGES; i++) {
        char *source = sources + i * given->size;
        pattern_fill(source, given->size, i);
        assert_ok(ucomm_send(s.client.near, source, given->size, NULL, scribble, source));
    }
    loop_run_for(&s.client.loop, 5);
    for (size_t i = 0; i < MESSAGES; i++) {
        outcome received;
        start_recv(s.server.near, target, given->size, NULL, &received);
        stepped_await(&s, &received, UCOMM_OK);
        assert_pattern(target, given->size, i);
    }
    stepped_close(&s);
    free(sources);
    free(target);
}

static void the_short_paths_keep_those_rules(const setup *given)
{
    setup with_short_messages = *given;
    with_short_messages.size = 8;
    no_callback_runs_inside_a_call(&with_short_messages);
    a_callback_may_send_receive_cancel_and_close(&with_short_messages);
    a_finished_send_leaves_its_buffer_free(&with_short_messages);
}

typedef struct latecomer {
    pair *pair;
    const char *address;
    size_t refusals;
} latecomer;

static void start_more(const ucomm_result *result, void *arg)
{
    latecomer *late = arg;
    ucomm_worker *worker = late->pair->loop.worker;
    ucomm_endpoint *endpoint;
    ucomm_listener *listener;
    late->refusals += ucomm_send(result->endpoint, "", 1, NULL, start_more, late) == UCOMM_E_STATE;
    late->refusals += ucomm_recv(result->endpoint, NULL, 0, NULL, start_more, late) == UCOMM_E_STATE;
    late->refusals += ucomm_connect(worker, late->address, NULL, start_more, late, &endpoint) == UCOMM_E_STATE;
    late->refusals += ucomm_listen(worker, "127.0.0.1:0", NULL, record_arrival, NULL, &listener) == UCOMM_E_STATE;
}

static void destroying_a_worker_ends_everything_once(const setup *given)
{
    pair p;
    pair_open(&p, given);
    plain_port silent = plain_listen();
    void *source = allocate(LARGE_SIZE);
    latecomer late = {.pair = &p, .address = silent.address};
    outcome pending[7];
    start_send(p.near, source, LARGE_SIZE, NULL, &pending[0]);
    start_close(p.near, NULL, &pending[1]);
    pair_connect(&p);
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 60000), &pending[2]);
    watch_close(p.far, &pending[3]);
    assert_ok(ucomm_recv(p.near, NULL, 0, NULL, start_more, &late));
    ucomm_endpoint *connecting = start_connect(&p, silent.address, NULL, &pending[4]);
    start_send(connecting, source, 1, NULL, &pending[5]);
    start_recv(connecting, NULL, 0, NULL, &pending[6]);
    loop_run_for(&p.loop, 5);
    pair_close(&p);
    for (size_t i = 0; i < COUNT(pending); i++) {
        assert_ended(&pending[i], UCOMM_E_CANCELED);
    }
    assert_true(pending[0].order < pending[1].order);
    assert_int_equal(late.refusals, 4);
    close(silent.fd);
    free(source);
}

static void a_failure_names_the_operation_and_the_peer(const setup *given)
{
    pair p;
    pair_open(&p, given);
    void *source = allocate(LARGE_SIZE);
    outcome sent;
    outcome received;
    start_send(p.near, source, LARGE_SIZE, OP(.timeout_ms = 1), &sent);
    start_recv(p.near, NULL, 0, OP(.timeout_ms = 1), &received);
    await(&p.loop, &sent, UCOMM_E_TIMEOUT);
    await(&p.loop, &received, UCOMM_E_TIMEOUT);
    assert_contains(sent.message, "send");
    assert_contains(sent.message, ucomm_listener_address(p.listener));
    assert_contains(received.message, "receive");
    assert_contains(received.message, ucomm_listener_address(p.listener));
    assert_int_equal(sent.length, 0);
    pair_close(&p);
    free(source);
}

static void greet(ucomm_endpoint *client, void *failures)
{
    *(size_t *)failures += ucomm_send(client, NULL, 0, NULL, NULL, NULL) != UCOMM_OK;
}

// The greeting travels on the link, and the word that the endpoint is open on the slower socket.
static void a_connect_is_reported_before_the_first_message(const setup *given)
{
    pair p;
    size_t failures = 0;
    pair_prepare(&p, &(setup){.spin_us = 100000, .endpoint = given->endpoint});
    assert_ok(ucomm_listen(p.loop.worker, "127.0.0.1:0", NULL, greet, &failures, &p.listener));
    for (int i = 0; i < 24; i++) {
        outcome connected;
        outcome received;
        ucomm_endpoint *server = start_connect(&p, ucomm_listener_address(p.listener),
                                               OPTIONS(connect, .flags = i < 16 ? 0 : UCOMM_CONNECT_REUSE), &connected);
        start_recv(server, NULL, 0, NULL, &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_ended(&connected, UCOMM_OK);
        assert_true(connected.order < received.order);
    }
    assert_int_equal(failures, 0);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(no_callback_runs_inside_a_call, EACH_LINK | EACH_SIZE),
        TEST(a_callback_may_send_receive_cancel_and_close, EACH_LINK | EACH_SIZE),
        TEST(a_finished_send_leaves_its_buffer_free, EACH_LINK | EACH_SIZE),
        TEST(the_short_paths_keep_those_rules, EACH_LINK),
        TEST(destroying_a_worker_ends_everything_once, EACH_LINK | EACH_DRIVER),
        TEST(a_connect_is_reported_before_the_first_message, EACH_LINK),
        TEST(a_failure_names_the_operation_and_the_peer, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
