// Ping-pong with pauses on both sides of the spin, for the ways to drive a worker that faults/wake_ups.c lacks. Nothing
// else wakes either side, so one missed wake-up stalls it.
#include "threads.h"

#define ROUND_TRIPS 2000
#define SPIN_US 5

typedef struct rally {
    pair pair;
    ucomm_waiter *waiter;
    uint64_t ping;
    uint64_t pong;
} rally;

static void serve(void *arg)
{
    rally *game = arg;
    assert_ok(ucomm_recv(game->pair.near, &game->pong, sizeof game->pong, NULL, ucomm_waiter_callback, game->waiter));
    assert_ok(ucomm_send(game->pair.near, &game->ping, sizeof game->ping, NULL, NULL, NULL));
}

static void pause_briefly(uint64_t *random)
{
    for (double end = now_ms() + (double)(random_next(random) % (4 * SPIN_US)) / 1000; now_ms() < end;) {
    }
}

static void play(const setup *given, bool has_thread)
{
    setup brief_spin = *given;
    brief_spin.spin_us = SPIN_US;
    brief_spin.endpoint.partition_timeout_ms = UINT32_MAX; // Looking for a partition would wake the loops.
    rally game;
    pair_open_remote(&game.pair, &brief_spin, echo_peer);
    ucomm_worker *worker = game.pair.loop.worker;
    game.waiter = waiter_for(worker);
    assert_ok(ucomm_listener_close(game.pair.listener));
    if (has_thread) {
        assert_ok(ucomm_worker_start_thread(worker));
    }
    uint64_t random = given->endpoint.links;
    for (game.ping = 1; game.ping <= ROUND_TRIPS; game.ping++) {
        pause_briefly(&random);
        double start = now_ms();
        if (!has_thread) {
            serve(&game);
        } else if (random_next(&random) % 4 == 0) {
            assert_invoked(worker, serve, &game);
        } else {
            assert_ok(ucomm_worker_post(worker, serve, &game));
        }
        assert_waited(game.waiter, UCOMM_OK);
        assert_between(now_ms() - start, 0, PATIENCE_MS - 1); // A sleeper's timeout would find the result too.
        assert_int_equal(game.pong, game.ping);
    }
    pair_close(&game.pair);
    assert_ok(ucomm_waiter_destroy(game.waiter));
}

static void a_wait_that_runs_the_worker_misses_no_wake_up(const setup *given)
{
    play(given, false);
}

static void a_progress_thread_and_its_sleeper_miss_no_wake_up(const setup *given)
{
    play(given, true);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_wait_that_runs_the_worker_misses_no_wake_up, EACH_LINK),
        TEST(a_progress_thread_and_its_sleeper_miss_no_wake_up, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
