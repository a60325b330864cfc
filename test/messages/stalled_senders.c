// A sender that stalls or dies cannot hold a receive from any endpoint.
#include "star.h"

#define BOUND MS(200)
#define POOL 16

static void *blank(size_t size)
{
    return scratch_allocate(size);
}

static void send_pattern(star *s, size_t client, size_t size, uint64_t seed, outcome *sent)
{
    start_send(s->clients[client].near, scratch_pattern(size, seed), size, NULL, sent);
    star_run_client(s, client);
}

static void a_pool_that_one_sender_has_taken_serves_another(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    outcome sent[POOL + 1];
    outcome received[POOL + 1];
    void *targets[POOL + 1];
    for (size_t i = 0; i < POOL; i++) {
        send_pattern(&s, 0, MIB, i, &sent[i]);
        start_recv(s.any, targets[i] = blank(MIB), MIB, NULL, &received[i]);
    }
    star_run_for(&s, NO_CLIENT, MS(10));
    send_pattern(&s, 1, given->size, 99, &sent[POOL]);
    assert_between(star_run_until(&s, CLIENT(1), &received[POOL - 1].calls), 0, BOUND);
    assert_ended(&received[POOL - 1], UCOMM_OK);
    assert_ptr_equal(received[POOL - 1].endpoint, s.accepted[1]);
    assert_pattern(targets[POOL - 1], given->size, 99);

    // Only the newest has given way, so the first sender's messages still come in order.
    start_recv(s.any, targets[POOL] = blank(MIB), MIB, NULL, &received[POOL]);
    for (size_t i = 0; i < POOL; i++) {
        size_t receive = i < POOL - 1 ? i : POOL;
        star_await(&s, ALL_CLIENTS, &received[receive], UCOMM_OK);
        star_await(&s, ALL_CLIENTS, &sent[i], UCOMM_OK);
        assert_pattern(targets[receive], MIB, i);
    }
    star_close(&s);
}

static void a_sender_that_stalls_midway_gives_way_and_then_starts_again(const setup *given)
{
    for (uint32_t flags = 0; flags <= UCOMM_RECV_ALLOCATE; flags += UCOMM_RECV_ALLOCATE) {
        star s;
        star_open(&s, given, "auto");
        outcome sent[2];
        outcome received;
        uint8_t *target = flags == 0 ? blank(BULK_SIZE) : NULL;
        send_pattern(&s, 0, BULK_SIZE, 1, &sent[0]);
        assert_ok(ucomm_recv(s.any, target, BULK_SIZE, OP(.flags = flags, .tag_ignore = 7), INTO(&received)));
        star_run_for(&s, NO_CLIENT, MS(5));
        star_run_client(&s, 0);
        star_run_for(&s, NO_CLIENT, MS(5));
        assert_waits(s.server.loop.worker, &received, "receive", "payload");
        start_send(s.clients[1].near, scratch_pattern(SMALL_SIZE, 2), SMALL_SIZE, OP(.tag = 5), &sent[1]);
        assert_between(star_run_until(&s, CLIENT(1), &received.calls), 0, BOUND);
        assert_ended(&received, UCOMM_OK);
        assert_true(received.tag == 5 && received.length == SMALL_SIZE);
        assert_pattern(flags == 0 ? target : received.payload, SMALL_SIZE, 2);
        free_blocks(&received, NULL);

        start_recv(s.any, target = blank(BULK_SIZE), BULK_SIZE, NULL, &received);
        star_await(&s, ALL_CLIENTS, &received, UCOMM_OK);
        star_await(&s, ALL_CLIENTS, &sent[0], UCOMM_OK);
        assert_pattern(target, BULK_SIZE, 1);
        star_close(&s);
    }
}

static void several_stalled_senders_cost_no_more_than_one(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    const size_t last = STAR_CLIENTS - 1;
    outcome sent[STAR_CLIENTS];
    outcome received;
    for (size_t i = 0; i <= last; i++) {
        send_pattern(&s, i, i < last ? LARGE_SIZE : given->size, i, &sent[i]);
        star_run_for(&s, NO_CLIENT, MS(1));
    }
    start_recv(s.any, blank(LARGE_SIZE), LARGE_SIZE, NULL, &received);
    assert_between(star_run_until(&s, CLIENT(last), &received.calls), 0, BOUND);
    assert_ptr_equal(received.endpoint, s.accepted[last]);
    star_close(&s);
}

// There are more receives to look at, and more senders to ask for a sign of life, than one turn deals with.
static void hundreds_of_stalled_senders_give_way_and_lose_nothing(const setup *given)
{
    enum {
        STALLED = 700,
        RECEIVES = 300,
        LONG = 64 * KIB + 1
    };
    star s;
    star_open(&s, given, "auto");
    ucomm_endpoint *near[STALLED];
    ucomm_endpoint *far[STALLED];
    star_connect_many(&s, 0, near, far, STALLED);
    void *bytes = blank(LONG);
    tally sent = {0};
    for (size_t i = 0; i < STALLED; i++) {
        assert_ok(ucomm_send(near[i], bytes, LONG, NULL, count_result, &sent));
    }
    star_run_for(&s, CLIENT(0), MS(5));
    assert_int_equal(star_counters(&s).unclaimed_messages, STALLED);

    void *target = blank(LONG);
    tally received = {0};
    for (size_t i = 0; i < RECEIVES; i++) {
        assert_ok(ucomm_recv(s.any, target, LONG, NULL, count_result, &received));
    }
    for (size_t i = 0; i < RECEIVES; i++) {
        assert_ok(ucomm_send(s.clients[1].near, "x", 1, NULL, NULL, NULL));
    }
    star_run_for(&s, CLIENT(1), BOUND);
    assert_int_equal(received.calls, RECEIVES);
    assert_status(ucomm_try_probe(s.any, NULL, NULL, NULL, NULL), UCOMM_E_NOT_FOUND);

    // Half of the receives wait for the senders to resume, and the others find their messages afterwards.
    for (size_t half = 1; half <= 2; half++) {
        for (size_t i = 0; i < STALLED / 2; i++) {
            assert_ok(ucomm_recv(s.any, target, LONG, NULL, count_result, &received));
        }
        for (size_t i = 0; i < PATIENCE_MS && sent.calls < half * STALLED / 2; i++) {
            star_run_for(&s, ALL_CLIENTS, MS(1));
        }
        assert_int_equal(received.calls, RECEIVES + half * STALLED / 2);
    }
    assert_int_equal(sent.failures + received.failures, 0);
    star_close(&s);
}

static void no_later_message_passes_one_that_has_given_way(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    outcome sent[4];
    outcome received;
    void *target = blank(LARGE_SIZE);
    send_pattern(&s, 0, LARGE_SIZE, 1, &sent[0]);
    start_recv(s.any, target, LARGE_SIZE, NULL, &received);
    star_run_for(&s, NO_CLIENT, MS(5));
    send_pattern(&s, 1, SMALL_SIZE, 2, &sent[1]);
    star_await(&s, CLIENT(1), &received, UCOMM_OK);

    // A send leaves without the loop, so the client has still shown no life.
    outcome other_tag;
    start_recv(s.any, target, LARGE_SIZE, NULL, &received);
    start_recv(s.any, blank(8), 8, OP(.tag = 1), &other_tag);
    start_send(s.clients[0].near, "later", 6, NULL, &sent[2]);
    star_run_for(&s, NO_CLIENT, BOUND);
    assert_pending(&received);
    start_send(s.clients[0].near, "other", 6, OP(.tag = 1), &sent[3]);
    star_await(&s, ALL_CLIENTS, &other_tag, UCOMM_OK);
    star_await(&s, ALL_CLIENTS, &received, UCOMM_OK);
    assert_pattern(target, LARGE_SIZE, 1);
    start_recv(s.any, target, LARGE_SIZE, NULL, &received);
    star_await(&s, ALL_CLIENTS, &received, UCOMM_OK);
    assert_string_equal(target, "later");
    star_close(&s);
}

static void a_stall_that_harms_nobody_costs_nothing(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    outcome sent[2];
    outcome received;
    send_pattern(&s, 0, LARGE_SIZE, 1, &sent[0]);
    start_recv(s.any, blank(LARGE_SIZE), LARGE_SIZE, NULL, &received);
    start_send(s.clients[1].near, "other", 6, OP(.tag = 1), &sent[1]);
    star_run_for(&s, CLIENT(1), 2 * BOUND);
    assert_waits(s.server.loop.worker, &received, "receive", "payload");
    assert_true(mock_clock_next_alarm() > mock_clock_now() + BOUND);
    star_await(&s, ALL_CLIENTS, &received, UCOMM_OK);
    star_close(&s);
}

// The first stall has the library looking already, so the second begins just before a look.
static void a_sender_has_its_whole_time_whenever_it_begins(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    outcome sent[4];
    outcome received[2];
    for (size_t tag = 0; tag < 2; tag++) {
        start_recv(s.any, blank(LARGE_SIZE), LARGE_SIZE, OP(.tag = tag), &received[tag]);
        start_send(s.clients[tag].near, blank(LARGE_SIZE), LARGE_SIZE, OP(.tag = tag), &sent[tag]);
        star_run_client(&s, tag);
        star_run_for(&s, NO_CLIENT, MS(1));
        start_send(s.clients[2].near, "other", 6, OP(.tag = tag), &sent[2 + tag]);
        star_run_for(&s, CLIENT(2), MS(22));
    }
    assert_between(MS(23) + star_run_until(&s, CLIENT(2), &received[1].calls), MS(100), BOUND);
    star_close(&s);
}

// It runs its loop less often than the server's patience lasts, while another always has a message waiting.
static void a_sender_that_is_only_slow_gets_through(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    outcome sent;
    outcome received = {.calls = 1};
    send_pattern(&s, 0, LARGE_SIZE, 1, &sent);
    for (size_t step = 1; received.endpoint != s.accepted[0]; step++) {
        assert_between(step, 1, 100);
        assert_ok(ucomm_send(s.clients[1].near, NULL, 0, NULL, NULL, NULL));
        if (received.calls > 0) {
            start_recv(s.any, blank(LARGE_SIZE), LARGE_SIZE, NULL, &received);
        }
        star_run_for(&s, CLIENT(1), MS(25));
        if (step % 6 == 0) {
            star_run_client(&s, 0);
        }
    }
    assert_ended(&received, UCOMM_OK);
    star_close(&s);
}

static void a_dead_peers_announcements_fail_no_receive(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    outcome sent[5];
    outcome received;
    outcome lost;
    void *target = blank(LARGE_SIZE);
    watch_close(s.accepted[0], &lost);
    for (size_t i = 0; i < 4; i++) {
        send_pattern(&s, 0, i == 2 ? SMALL_SIZE : LARGE_SIZE, i, &sent[i]);
    }
    start_recv(s.any, target, LARGE_SIZE, NULL, &received); // It matches one before the death.
    star_run_for(&s, NO_CLIENT, MS(5));
    pair_close(&s.clients[0]);
    pair_prepare(&s.clients[0], given);
    star_await(&s, NO_CLIENT, &lost, UCOMM_E_PEER_LOST);
    star_await(&s, NO_CLIENT, &received, UCOMM_OK);
    assert_pattern(target, SMALL_SIZE, 2);

    assert_status(ucomm_try_probe(s.any, NULL, NULL, NULL, NULL), UCOMM_E_NOT_FOUND);
    start_recv(s.any, target, LARGE_SIZE, NULL, &received);
    send_pattern(&s, 1, LARGE_SIZE, 9, &sent[4]);
    star_await(&s, ALL_CLIENTS, &received, UCOMM_OK);
    assert_pattern(target, LARGE_SIZE, 9);
    star_close(&s);
}

static void a_message_is_offered_once_the_announcement_before_it_has_gone(const setup *given)
{
    star s;
    star_open(&s, given, "auto");
    outcome sent[2];
    outcome received;
    send_pattern(&s, 0, MIB, 0, &sent[0]);
    send_pattern(&s, 0, SMALL_SIZE, 1, &sent[1]);
    start_recv(s.any, blank(MIB), MIB, OP(.timeout_ms = 10), &received);
    star_await(&s, NO_CLIENT, &received, UCOMM_E_TIMEOUT);
    start_recv(s.any, blank(MIB), MIB, NULL, &received);
    assert_ok(ucomm_recv(s.accepted[0], NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), NULL, NULL));
    star_await(&s, NO_CLIENT, &received, UCOMM_OK);
    assert_int_equal(received.length, SMALL_SIZE);
    star_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_pool_that_one_sender_has_taken_serves_another, EACH_LINK | EACH_SIZE | NO_SPIN),
        TEST(a_sender_that_stalls_midway_gives_way_and_then_starts_again, EACH_LINK | NO_SPIN),
        TEST(several_stalled_senders_cost_no_more_than_one, EACH_SIZE | NO_SPIN),
        TEST(hundreds_of_stalled_senders_give_way_and_lose_nothing, NO_SPIN),
        TEST(no_later_message_passes_one_that_has_given_way, EACH_LINK | NO_SPIN),
        TEST(a_stall_that_harms_nobody_costs_nothing, NO_SPIN),
        TEST(a_sender_has_its_whole_time_whenever_it_begins, NO_SPIN),
        TEST(a_sender_that_is_only_slow_gets_through, NO_SPIN),
        TEST(a_message_is_offered_once_the_announcement_before_it_has_gone, NO_SPIN),
        TEST(a_dead_peers_announcements_fail_no_receive, EACH_LINK | NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
