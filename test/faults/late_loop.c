// A program that computes instead of running its loop loses no message and no connection by it.
#include "support/stepped.h"
#include "support/timing.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define LAST_WORDS 20

static void run_alone(pair *p)
{
    loop_run_for(&p->loop, 20);
}

static void sending_to_a_peer_that_has_gone_loses_none_of_its_messages(const setup *given)
{
    static char bytes[40 * KIB];
    stepped s;
    stepped_open(&s, given);
    tally sent = {0};
    assert_ok(ucomm_send(s.server.near, bytes, 1, OP(.tag = 1), NULL, NULL));
    for (size_t i = 0; i < LAST_WORDS; i++) {
        assert_ok(ucomm_send(s.client.near, bytes, 100 * i, NULL, count_result, &sent));
    }
    await_count(&s.client.loop, &sent.calls, LAST_WORDS);
    pair_close(&s.client);

    for (size_t size = 1; size <= sizeof bytes; size *= 2) {
        assert_ok(ucomm_send(s.server.near, bytes, size, NULL, NULL, NULL));
        assert_ok(ucomm_send(s.server.near, bytes, size, NULL, NULL, NULL));
    }
    outcome received;
    for (size_t i = 0; i < LAST_WORDS; i++) {
        start_recv(s.server.near, bytes, sizeof bytes, NULL, &received);
        await(&s.server.loop, &received, UCOMM_OK);
        assert_int_equal(received.length, 100 * i);
    }
    pair_close(&s.server);
}

static void an_overdue_receive_does_not_accept_a_message(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded late;
    guarded send;
    guarded receive;
    guarded_recv(&late, s.server.near, BULK_SIZE, 5);
    guarded_send(&send, s.client.near, BULK_SIZE, 0);
    run_alone(&s.client);
    stepped_await(&s, &late.result, UCOMM_E_TIMEOUT);
    guarded_recv(&receive, s.server.near, BULK_SIZE, 0);
    stepped_await(&s, &receive.result, UCOMM_OK);
    stepped_await(&s, &send.result, UCOMM_OK);
    stepped_close(&s);
    guarded_free(&late);
    guarded_free(&send);
    guarded_free(&receive);
}

static void messages_that_came_in_time_beat_their_deadlines(const setup *given)
{
    enum {
        MESSAGES = 8
    };
    stepped s;
    stepped_open(&s, given);
    stepped_run_for(&s, 5);
    tally received = {0};
    for (int i = 0; i < MESSAGES; i++) {
        assert_ok(ucomm_recv(s.server.near, NULL, 0, OP(.timeout_ms = 100), count_result, &received));
        assert_ok(ucomm_send(s.client.near, NULL, 0, NULL, NULL, NULL));
        assert_ok(ucomm_worker_progress(s.client.loop.worker)); // So that each is a packet of its own.
    }
    run_alone(&s.client);
    mock_clock_advance(MS(150));
    await_count(&s.server.loop, &received.calls, MESSAGES);
    assert_int_equal(received.failures, 0);
    stepped_close(&s);
}

static void send_a_few_and_stop(void *side)
{
    pair *p = side;
    for (int i = 0; i < 4; i++) {
        assert_ok(ucomm_send(p->near, NULL, 0, NULL, NULL, NULL));
    }
    ucomm_worker_stop(p->loop.worker);
}

static void what_a_callback_sends_leaves_before_the_loop_returns(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    tally received = {0};
    for (int i = 0; i < 4; i++) {
        assert_ok(ucomm_recv(s.server.near, NULL, 0, NULL, count_result, &received));
    }
    assert_ok(ucomm_worker_post(s.client.loop.worker, send_a_few_and_stop, &s.client));
    assert_ok(ucomm_worker_run(s.client.loop.worker));
    await_count(&s.server.loop, &received.calls, 4);
    stepped_close(&s);
}

static void an_overdue_send_does_not_start_moving(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    stepped_run_for(&s, 5);
    guarded send;
    guarded receive;
    guarded_send(&send, s.client.near, BULK_SIZE, 5);
    guarded_recv(&receive, s.server.near, BULK_SIZE, 0);
    run_alone(&s.server);
    stepped_await(&s, &send.result, UCOMM_E_TIMEOUT);
    stepped_await(&s, &receive.result, UCOMM_E_CANCELED);
    stepped_assert_alive(&s);
    stepped_close(&s);
    guarded_free(&send);
    guarded_free(&receive);
}

static void a_connect_waits_for_the_first_run(const setup *given)
{
    stepped s;
    pair_prepare(&s.client, given);
    pair_prepare(&s.server, given);
    pair_bind(&s.server, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = 500));
    outcome connected;
    start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
    mock_clock_stop();
    run_clock_for(LOOPS(&s.server.loop), MS(600));
    mock_clock_resume();
    stepped_await(&s, &connected, UCOMM_OK);
    stepped_close(&s);
}

// Like a port mapper, it sends no keepalive probes, and stops reading while it cannot write.
static _Noreturn void relay(int listener, uint16_t port)
{
    static char bytes[64 * KIB];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct pollfd ends[] = {{accept(listener, NULL, NULL), POLLIN, 0}, {plain_connect(port), POLLIN, 0}};
    while (poll(ends, 2, PATIENCE_MS) > 0) {
        size_t from = ends[0].revents != 0 ? 0 : 1;
        ssize_t count = read(ends[from].fd, bytes, sizeof bytes);
        if (count <= 0 || send(ends[1 - from].fd, bytes, (size_t)count, MSG_NOSIGNAL) != count) {
            break;
        }
    }
    _exit(0);
}

static void a_peer_behind_a_full_relay_is_not_taken_for_cut_off(const setup *given)
{
    setup quick = *given;
    quick.endpoint = (ucomm_endpoint_options){.links = UCOMM_LINK_SOCKET, .partition_timeout_ms = 3000};
    stepped s;
    stepped_listen(&s, &quick);
    plain_port entrance = plain_listen();
    uint16_t port = ucomm_listener_port(s.server.listener);
    process relaying = {.pid = fork(), .channel = entrance.fd};
    assert_true(relaying.pid >= 0);
    if (relaying.pid == 0) {
        relay(entrance.fd, port);
    }
    outcome connected;
    s.client.near = start_connect(&s.client, entrance.address, NULL, &connected);
    stepped_await(&s, &connected, UCOMM_OK);
    stepped_run_until(&s, &s.server.accepted.count);
    guarded send;
    guarded receive;
    guarded_send(&send, s.client.near, BULK_SIZE, 0);
    guarded_recv(&receive, s.server.accepted.last, BULK_SIZE, 0);
    stepped_run_until_moving(&s, &receive);

    // By then the kernel's probes of the full socket are further apart than the timeout.
    loop_run_for(&s.client.loop, 7000);
    assert_pending(&send.result);
    stepped_await(&s, &receive.result, UCOMM_OK);
    stepped_await(&s, &send.result, UCOMM_OK);
    process_kill(&relaying);
    stepped_close(&s);
    guarded_free(&send);
    guarded_free(&receive);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(sending_to_a_peer_that_has_gone_loses_none_of_its_messages, EACH_LINK),
        TEST(an_overdue_receive_does_not_accept_a_message, EACH_LINK),
        TEST(messages_that_came_in_time_beat_their_deadlines, EACH_LINK),
        TEST(what_a_callback_sends_leaves_before_the_loop_returns, EACH_LINK),
        TEST(an_overdue_send_does_not_start_moving, EACH_LINK),
        TEST(a_connect_waits_for_the_first_run, ONCE),
        TEST(a_peer_behind_a_full_relay_is_not_taken_for_cut_off, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
