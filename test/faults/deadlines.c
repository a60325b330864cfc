// Connects, sends and receives end on time, and before the payload moves they end alone.
#include "support/stepped.h"
#include "support/timing.h"

static void connect_and_fail(pair *p, const char *address, const ucomm_connect_options *options, int status,
                             uint32_t after_ms)
{
    outcome ended[4];
    ucomm_endpoint *endpoint = start_connect(p, address, options, &ended[0]);
    start_send(endpoint, "", 1, NULL, &ended[1]);
    start_recv(endpoint, NULL, 0, NULL, &ended[2]);
    watch_close(endpoint, &ended[3]);
    if (after_ms != 0) {
        assert_ends_after(&p->loop, &ended[0], status, MS(after_ms));
    }
    for (size_t i = 0; i < COUNT(ended); i++) {
        await(&p->loop, &ended[i], status);
        assert_contains(ended[i].message, address);
    }
    start_send(endpoint, "", 1, NULL, &ended[0]);
    await(&p->loop, &ended[0], status);
    start_close(endpoint, NULL, &ended[0]);
    await_count(&p->loop, &ended[0].calls, 1);
}

static void a_connect_is_refused_at_once_or_times_out_on_time(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port closed = plain_bind();
    plain_port silent = plain_listen();
    mock_clock_stop();
    connect_and_fail(&p, closed.address, NULL, UCOMM_E_REFUSED, 0);
    connect_and_fail(&p, silent.address, OPTIONS(connect, .timeout_ms = 100), UCOMM_E_TIMEOUT, 100);
    connect_and_fail(&p, closed.address, OPTIONS(connect, .timeout_ms = 100, .flags = UCOMM_CONNECT_RETRY),
                     UCOMM_E_TIMEOUT, 100);
    mock_clock_resume();
    pair_bind(&p, closed.address, NULL);
    pair_connect(&p);
    pair_close(&p);
    close(closed.fd);
    close(silent.fd);
}

static void a_connect_times_out_wherever_the_server_stalls(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    outcome connected = {.status = UCOMM_E_TIMEOUT};
    for (int turns = 0; connected.status != UCOMM_OK; turns = turns * 3 / 2 + 1) {
        assert_between(turns, 0, 1e6);
        assert_int_equal(connected.status, UCOMM_E_TIMEOUT);
        s.client.near = start_connect(&s.client, ucomm_listener_address(s.server.listener),
                                      OPTIONS(connect, .timeout_ms = 40 + (uint32_t)turns), &connected);
        for (int i = 0; i < turns && connected.calls == 0; i++) {
            stepped_turn(&s);
        }
        await_count(&s.client.loop, &connected.calls, 1);
    }
    stepped_close(&s);
}

static void a_connect_can_wait_for_a_server_that_is_starting(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port port = plain_bind();
    outcome connected;
    p.near = start_connect(&p, port.address, OPTIONS(connect, .flags = UCOMM_CONNECT_RETRY), &connected);
    loop_run_for(&p.loop, 60);
    assert_pending(&connected);
    pair_bind(&p, port.address, NULL);
    await(&p.loop, &connected, UCOMM_OK);
    await_count(&p.loop, &p.accepted.count, 1);
    assert_transfer(&p.loop, p.near, p.accepted.last, SMALL_SIZE);
    pair_close(&p);
    close(port.fd);
}

static void a_receive_times_out_alone(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome received;
    mock_clock_stop();
    mock_clock_advance(MS(30)); // The deadline counts from the call, not from when the loop last read the clock.
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 30, .tag_ignore = UINT64_MAX), &received);
    assert_ends_after(&p.loop, &received, UCOMM_E_TIMEOUT, MS(30));
    mock_clock_resume();
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    pair_close(&p);
}

// By the real clock. The worker has no connection, and so nothing else that could wake it.
static void a_sleeping_worker_is_woken_by_its_deadline(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    outcome received;
    double start = now_ms();
    start_recv(ucomm_worker_any_endpoint(p.loop.worker), NULL, 0, OP(.timeout_ms = 30), &received);
    await(&p.loop, &received, UCOMM_E_TIMEOUT);
    assert_between(received.at_ms - start, 30, PATIENCE_MS);
    pair_close(&p);
}

static void a_send_times_out_alone_and_never_arrives(const setup *given)
{
    setup without_credit = *given;
    without_credit.endpoint.unclaimed_limit = 1;
    stepped s;
    stepped_open(&s, &without_credit);
    guarded send;
    mock_clock_stop();
    guarded_send(&send, s.client.near, given->size, 30);
    assert_ends_after(&s.client.loop, &send.result, UCOMM_E_TIMEOUT, MS(30));
    mock_clock_resume();
    assert_int_equal(ucomm_endpoint_queued_bytes(s.client.near), 0);
    stepped_run_for(&s, 10);
    stepped_assert_alive(&s);
    stepped_close(&s);
    guarded_free(&send);
}

static void operations_time_out_before_the_connection_is_up(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    outcome connected;
    guarded send;
    guarded receive;
    s.client.near = start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
    guarded_send(&send, s.client.near, given->size, 10);
    guarded_recv(&receive, s.client.near, given->size, 10);
    await(&s.client.loop, &send.result, UCOMM_E_TIMEOUT);
    await(&s.client.loop, &receive.result, UCOMM_E_TIMEOUT);
    stepped_await(&s, &connected, UCOMM_OK);
    stepped_run_until(&s, &s.server.accepted.count);
    s.server.near = s.server.accepted.last;
    stepped_assert_alive(&s);
    stepped_close(&s);
    guarded_free(&send);
    guarded_free(&receive);
}

static void deadlines_fire_in_order_and_not_after_success(const setup *given)
{
    static const uint32_t timeouts[] = {250, 50, UINT32_MAX, 150, 1};
    static const size_t expected_order[] = {4, 1, 3, 0};
    pair p;
    pair_open(&p, given);
    outcome received[COUNT(timeouts)];
    outcome in_time;
    assert_ok(ucomm_send(p.near, NULL, 0, NULL, NULL, NULL));
    assert_transfer(&p.loop, p.near, p.far, 1);
    mock_clock_stop();
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 100), &in_time);
    await(&p.loop, &in_time, UCOMM_OK);
    for (size_t i = 0; i < COUNT(timeouts); i++) {
        start_recv(p.far, NULL, 0, OP(.timeout_ms = timeouts[i]), &received[i]);
    }
    uint32_t passed_ms = 0;
    for (size_t i = 0; i < COUNT(expected_order); i++) {
        size_t next = expected_order[i];
        assert_ends_after(&p.loop, &received[next], UCOMM_E_TIMEOUT, MS(timeouts[next] - passed_ms));
        passed_ms = timeouts[next];
    }
    assert_pending(&received[2]);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_connect_is_refused_at_once_or_times_out_on_time, NO_SPIN),
        TEST(a_connect_times_out_wherever_the_server_stalls, EACH_LINK),
        TEST(a_connect_can_wait_for_a_server_that_is_starting, EACH_LINK),
        TEST(a_receive_times_out_alone, EACH_LINK | NO_SPIN),
        TEST(a_sleeping_worker_is_woken_by_its_deadline, EACH_DRIVER),
        TEST(a_send_times_out_alone_and_never_arrives, EACH_LINK | EACH_SIZE),
        TEST(operations_time_out_before_the_connection_is_up, EACH_LINK | EACH_SIZE),
        TEST(deadlines_fire_in_order_and_not_after_success, NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
