// An orderly close delivers what was sent, ends by its deadline, and may be repeated or crossed.
#include "support/stepped.h"
#include "support/timing.h"

#define LAST_WORDS 40

static void send_and_close(pair *p)
{
    size_t size = p->setup.size;
    char *sources = allocate(LAST_WORDS * size);
    tally sent = {0};
    outcome closed;
    for (size_t i = 0; i < LAST_WORDS; i++) {
        pattern_fill(sources + i * size, size, i);
        assert_ok(ucomm_send(p->near, sources + i * size, size, NULL, count_result, &sent));
    }
    start_close(p->near, NULL, &closed);
    await(&p->loop, &closed, UCOMM_OK);
    assert_int_equal(sent.calls, LAST_WORDS);
    assert_ok(sent.last_failure);
    free(sources);
}

static void receive_last_words(pair *p, ucomm_endpoint *endpoint)
{
    void *target = allocate(p->setup.size);
    outcome received;
    for (size_t i = 0; i < LAST_WORDS; i++) {
        start_recv(endpoint, target, p->setup.size, NULL, &received);
        await(&p->loop, &received, UCOMM_OK);
        assert_pattern(target, p->setup.size, i);
    }
    start_recv(endpoint, target, p->setup.size, NULL, &received);
    await(&p->loop, &received, UCOMM_E_CLOSED);
    free(target);
}

static void a_close_delivers_what_was_sent(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, send_and_close);
    receive_last_words(&p, p.near);
    pair_close(&p);
}

static void a_close_does_not_wait_for_the_peers_user(const setup *given)
{
    pair p;
    pair_open(&p, given);
    send_and_close(&p);
    receive_last_words(&p, p.far);
    pair_close(&p);
}

static void a_close_before_the_connection_is_up_still_delivers(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome connected;
    p.near = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
    send_and_close(&p);
    assert_ended(&connected, UCOMM_OK);
    await_count(&p.loop, &p.accepted.count, 1);
    receive_last_words(&p, p.accepted.last);
    pair_close(&p);
}

static void a_close_cancels_a_connect_that_no_send_waits_for(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port silent = plain_listen();
    outcome connected;
    outcome closed;
    start_close(start_connect(&p, silent.address, NULL, &connected), NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    assert_ended(&connected, UCOMM_E_CANCELED);
    pair_close(&p);
    close(silent.fd);
}

static void a_close_ends_what_waits_on_both_sides(const setup *given)
{
    pair p;
    pair_open(&p, given);
    guarded unaccepted;
    outcome received[2];
    outcome over[2];
    outcome closed;
    guarded_send(&unaccepted, p.far, LARGE_SIZE, 0);
    start_recv(p.near, NULL, 0, OP(.tag = 1), &received[0]);
    start_recv(p.far, NULL, 0, OP(.tag = 1), &received[1]);
    watch_close(p.near, &over[0]);
    watch_close(p.far, &over[1]);
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    assert_ended(&received[0], UCOMM_E_CANCELED);
    assert_ended(&over[0], UCOMM_E_CLOSED);
    assert_true(over[0].order < closed.order);
    await(&p.loop, &unaccepted.result, UCOMM_E_CLOSED);
    await(&p.loop, &received[1], UCOMM_E_CLOSED);
    await(&p.loop, &over[1], UCOMM_E_CLOSED);
    assert_status(ucomm_endpoint_on_close(p.far, record, &over[1]), UCOMM_E_STATE);
    start_close(p.far, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    pair_close(&p);
    guarded_free(&unaccepted);
}

static void crossed_closes_do_not_wait_for_each_other(const setup *given)
{
    log_book_open(UCOMM_LOG_WARNING);
    pair p;
    pair_open(&p, given);
    ucomm_endpoint *ends[] = {p.near, p.far};
    guarded sends[2];
    outcome over[2];
    outcome closed[2];
    for (size_t i = 0; i < 2; i++) {
        guarded_send(&sends[i], ends[i], given->size, 0);
        watch_close(ends[i], &over[i]);
        start_close(ends[i], NULL, &closed[i]);
    }
    for (size_t i = 0; i < 2; i++) {
        await(&p.loop, &closed[i], UCOMM_OK);
        assert_ended(&over[i], UCOMM_E_CLOSED);
        assert_ended(&sends[i].result, given->size == SMALL_SIZE ? UCOMM_OK : UCOMM_E_CLOSED);
        guarded_free(&sends[i]);
    }
    pair_close(&p);
    assert_int_equal(log_book_count(UCOMM_LOG_ERROR, "") + log_book_count(UCOMM_LOG_WARNING, ""), 0);
    log_book_close();
}

typedef struct last_look {
    size_t refusals;
    int second_close;
    outcome closed;
} last_look;

static void use_closing_endpoint(ucomm_endpoint *endpoint, last_look *look)
{
    look->refusals += ucomm_send(endpoint, "", 1, NULL, record, &look->closed) == UCOMM_E_STATE;
    look->refusals += ucomm_recv(endpoint, NULL, 0, NULL, record, &look->closed) == UCOMM_E_STATE;
    look->refusals += ucomm_endpoint_on_close(endpoint, record, &look->closed) == UCOMM_E_STATE;
    look->refusals += ucomm_endpoint_close(endpoint, NULL, record, &look->closed) == UCOMM_E_STATE;
    look->second_close |= ucomm_endpoint_close(endpoint, NULL, NULL, NULL);
}

static void use_closed_endpoint(const ucomm_result *result, void *arg)
{
    last_look *look = ucomm_endpoint_user_data(result->endpoint);
    use_closing_endpoint(result->endpoint, look);
    record(result, arg);
}

static void a_handle_lives_until_its_close_callback_returns(const setup *given)
{
    pair p;
    pair_open(&p, given);
    last_look look = {0};
    assert_ok(ucomm_endpoint_set_user_data(p.near, &look));
    assert_ok(ucomm_endpoint_close(p.near, NULL, use_closed_endpoint, &look.closed));
    use_closing_endpoint(p.near, &look);
    await(&p.loop, &look.closed, UCOMM_OK);
    assert_int_equal(look.refusals, 2 * 4);
    assert_ok(look.second_close);
    pair_close(&p);
}

static void a_close_ends_on_time_when_the_peer_is_stopped(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, idle_peer);
    process_stop(&p.peer);
    void *source = allocate(given->size);
    size_t count = given->size == SMALL_SIZE ? 30000 : 64 * MIB / given->size; // Past the credit, either way.
    tally sent = {0};
    for (size_t i = 0; i < count; i++) {
        assert_ok(ucomm_send(p.near, source, given->size, NULL, count_result, &sent));
    }
    outcome closed;
    mock_clock_stop();
    start_close(p.near, OPTIONS(close, .timeout_ms = 150), &closed);
    assert_int_equal(run_clock_until(LOOPS(&p.loop), &closed.calls, MS(1000)), MS(150));
    assert_ended(&closed, UCOMM_E_TIMEOUT);
    assert_int_equal(sent.calls, count);
    assert_status(sent.last_failure, UCOMM_E_CANCELED);
    process_resume(&p.peer);
    pair_close(&p);
    free(source);
}

// The send has succeeded, but only the peer's library can say that the message is there.
static void a_close_does_not_succeed_without_the_peer(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    outcome step;
    start_send(s.client.near, "", 1, NULL, &step);
    await(&s.client.loop, &step, UCOMM_OK);
    start_close(s.client.near, OPTIONS(close, .timeout_ms = 30), &step);
    await(&s.client.loop, &step, UCOMM_E_TIMEOUT);
    stepped_close(&s);
}

static void a_forced_close_waits_for_nothing(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded send;
    outcome closed;
    outcome over;
    guarded_send(&send, s.client.near, LARGE_SIZE, 0);
    start_close(s.client.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await(&s.client.loop, &closed, UCOMM_E_CANCELED);
    assert_ended(&send.result, UCOMM_E_CANCELED);
    watch_close(s.server.near, &over);
    await(&s.server.loop, &over, UCOMM_E_PEER_LOST);
    stepped_close(&s);
    guarded_free(&send);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_close_delivers_what_was_sent, EACH_LINK | EACH_SIZE),
        TEST(a_close_does_not_wait_for_the_peers_user, EACH_LINK),
        TEST(a_close_before_the_connection_is_up_still_delivers, EACH_LINK),
        TEST(a_close_cancels_a_connect_that_no_send_waits_for, ONCE),
        TEST(a_close_ends_what_waits_on_both_sides, EACH_LINK),
        TEST(crossed_closes_do_not_wait_for_each_other, EACH_LINK | EACH_SIZE),
        TEST(a_handle_lives_until_its_close_callback_returns, EACH_LINK),
        TEST(a_close_ends_on_time_when_the_peer_is_stopped, EACH_LINK | EACH_SIZE | NO_SPIN),
        TEST(a_close_does_not_succeed_without_the_peer, EACH_LINK),
        TEST(a_forced_close_waits_for_nothing, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
