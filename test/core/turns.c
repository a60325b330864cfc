// When a turn hands back to its caller, and what it still serves while one link keeps it busy.
#include "support/support.h"
#include "support/timing.h"

#include <ev.h>
#include <sys/epoll.h>

// Messages from one end of a pair to the other. Each receive's callback starts the next.
typedef struct chain {
    ucomm_endpoint *from;
    ucomm_endpoint *to;
    size_t length;
    size_t received;
    size_t wrong;
    uint64_t number;
} chain;

static void on_link_of_chain(const ucomm_result *result, void *arg);

static void extend(chain *traffic)
{
    traffic->wrong +=
        ucomm_recv(traffic->to, &traffic->number, sizeof traffic->number, NULL, on_link_of_chain, traffic) != UCOMM_OK;
    traffic->wrong += ucomm_send(traffic->from, &traffic->received, sizeof(size_t), NULL, NULL, NULL) != UCOMM_OK;
}

static void on_link_of_chain(const ucomm_result *result, void *arg)
{
    chain *traffic = arg;
    traffic->wrong += result->status != UCOMM_OK || traffic->number != traffic->received;
    if (++traffic->received < traffic->length && traffic->wrong == 0) {
        extend(traffic);
    } else {
        loop_notice();
    }
}

// Returns the most that the count has grown by in one call.
static size_t progress_until(test_loop *loop, const size_t *count, size_t target)
{
    size_t most = 0;
    for (double deadline = now_ms() + PATIENCE_MS; *count < target;) {
        size_t before = *count;
        assert_int_equal(epoll_wait(loop->epoll, &(struct epoll_event){0}, 1, PATIENCE_MS), 1);
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(loop->worker));
        most = *count - before > most ? *count - before : most;
    }
    return most;
}

static void progress_returns_after_callbacks_and_leaves_an_event_for_the_rest(const setup *given)
{
    enum {
        MESSAGES = 500
    };
    for (size_t i = 0; i < 4; i++) {
        setup driven = *given;
        driven.driver = i % 2 == 0 ? DRIVER_EPOLL : DRIVER_EPOLL_EDGE;
        driven.spin_us = i < 2 ? UCOMM_SPIN_FOREVER : UCOMM_SPIN_NONE;
        driven.endpoint.partition_timeout_ms = UINT32_MAX; // Looking for a partition would be an event too.
        pair p;
        pair_open(&p, &driven);
        chain traffic = {p.near, p.far, .length = MESSAGES};
        extend(&traffic);
        assert_int_equal(progress_until(&p.loop, &traffic.received, MESSAGES), 1);
        assert_int_equal(traffic.wrong, 0);

        tally ended = {0};
        for (size_t message = 0; message < MESSAGES; message++) {
            assert_ok(ucomm_recv(p.far, NULL, 0, NULL, count_result, &ended));
            assert_ok(ucomm_send(p.near, NULL, 0, NULL, count_result, &ended));
        }
        progress_until(&p.loop, &ended.calls, 2 * MESSAGES);
        assert_int_equal(ended.failures, 0);
        pair_close(&p);
    }
}

static void take_long_and_send_again(const ucomm_result *result, void *calls)
{
    ++*(size_t *)calls;
    mock_clock_advance(MS(1));
    ucomm_send(result->endpoint, "", 1, NULL, take_long_and_send_again, calls);
}

static void a_slow_callback_ends_the_turn(const setup *given)
{
    setup on_libev = *given;
    on_libev.driver = DRIVER_LIBEV;
    pair p;
    pair_open(&p, &on_libev);
    loop_run_until_quiet(&p.loop);
    mock_clock_stop();
    size_t calls = 0;
    assert_ok(ucomm_send(p.near, "", 1, NULL, take_long_and_send_again, &calls));
    for (size_t turns = 1; turns <= 10; turns++) {
        ev_run(p.loop.ev, EVRUN_NOWAIT);
        assert_int_equal(calls, turns);
    }
    pair_close(&p);
}

enum {
    QUIET_PAIRS = 40 // With both ends on one worker, that is more links than may linger.
};

static void transfer_on_each(test_loop *loop, ucomm_endpoint *(*ends)[2])
{
    tally ended = {0};
    for (size_t from = 0; from < 2; from++) {
        for (size_t i = 0; i < QUIET_PAIRS; i++) {
            assert_ok(ucomm_recv(ends[i][1 - from], NULL, 0, NULL, count_result, &ended));
            assert_ok(ucomm_send(ends[i][from], NULL, 0, NULL, NULL, NULL));
        }
        await_count(loop, &ended.calls, (from + 1) * QUIET_PAIRS);
    }
    assert_int_equal(ended.failures, 0);
}

// A link that has just gone quiet lingers, and after 10 ms it is armed. The pauses catch links in both states.
static void quiet_links_are_served_beside_a_busy_one(const setup *given)
{
    setup shared = *given;
    shared.spin_us = 20;
    shared.endpoint = (ucomm_endpoint_options){.links = UCOMM_LINK_SHARED_MEMORY, .partition_timeout_ms = UINT32_MAX};
    require_fds(2000);
    pair p;
    pair_open(&p, &shared);
    chain traffic = {p.near, p.far, .length = SIZE_MAX};
    ucomm_endpoint *ends[QUIET_PAIRS][2];
    for (size_t i = 0; i < QUIET_PAIRS; i++) {
        pair_connect(&p);
        ends[i][0] = p.near;
        ends[i][1] = p.far;
    }
    extend(&traffic);
    static const double pauses_ms[] = {0, 0.1, 1, 9, 10, 11, 30, 1};
    for (size_t i = 0; i < COUNT(pauses_ms); i++) {
        loop_run_for(&p.loop, pauses_ms[i]);
        transfer_on_each(&p.loop, ends);
    }

    // Those that linger when the traffic ends must be armed, or the worker could neither sleep nor be woken.
    loop_run_for(&p.loop, 1);
    traffic.length = traffic.received + 1;
    await_count(&p.loop, &traffic.received, traffic.length);
    assert_int_equal(traffic.wrong, 0);
    loop_run_until_quiet(&p.loop);
    transfer_on_each(&p.loop, ends);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(progress_returns_after_callbacks_and_leaves_an_event_for_the_rest, EACH_LINK),
        TEST(a_slow_callback_ends_the_turn, NO_SPIN),
        TEST(quiet_links_are_served_beside_a_busy_one, EACH_DRIVER),
    };
    return RUN_TESTS(tests, argc, argv);
}
