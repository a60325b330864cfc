// Ping-pong with pauses on both sides of the spin. Nothing else wakes either loop, so one missed wake-up stalls it.
#include "support/support.h"

#include <semaphore.h>

#define ROUND_TRIPS 8400 // Over the twelve links and drivers, some 100,000.
#define SPIN_US 5

typedef struct rally {
    pair *pair;
    uint64_t random;
    uint64_t ping;
    uint64_t pong;
    size_t returned;
    size_t wrong;
    sem_t wanted; // Asks the other thread to post a serve.
} rally;

static void on_pong(const ucomm_result *result, void *arg);

static void serve(void *arg)
{
    rally *game = arg;
    for (double end = now_ms() + (double)(random_next(&game->random) % (4 * SPIN_US)) / 1000; now_ms() < end;) {
    }
    game->ping = game->returned;
    game->wrong += ucomm_recv(game->pair->near, &game->pong, sizeof game->pong, NULL, on_pong, game) != UCOMM_OK;
    game->wrong += ucomm_send(game->pair->near, &game->ping, sizeof game->ping, NULL, NULL, NULL) != UCOMM_OK;
}

static void serve_on_timer(const ucomm_result *result, void *arg)
{
    if (result->status == UCOMM_E_TIMEOUT) {
        serve(arg);
    }
}

static void on_pong(const ucomm_result *result, void *arg)
{
    rally *game = arg;
    game->wrong += result->status != UCOMM_OK || game->pong != game->returned;
    uint64_t choice = random_next(&game->random) % 200;
    if (++game->returned == ROUND_TRIPS || game->wrong > 0) {
        loop_notice();
    } else if (choice == 0) {
        ucomm_recv(result->endpoint, NULL, 0, OP(.tag = 1, .timeout_ms = 1), serve_on_timer, game);
    } else if (choice < 30) {
        sem_post(&game->wanted);
    } else {
        serve(game);
    }
}

static void *serve_when_wanted(void *arg)
{
    rally *game = arg;
    while (sem_wait(&game->wanted) == 0 && game->returned < ROUND_TRIPS) {
        ucomm_worker_post(game->pair->loop.worker, serve, game);
    }
    return NULL;
}

static void no_wake_up_is_missed(const setup *given)
{
    setup brief_spin = *given;
    brief_spin.spin_us = SPIN_US;
    brief_spin.endpoint.partition_timeout_ms = UINT32_MAX; // Looking for a partition would wake the loops.
    pair p;
    pair_open_remote(&p, &brief_spin, echo_peer);
    rally game = {.pair = &p, .random = given->endpoint.links * 10 + given->driver};
    pthread_t thread;
    sem_init(&game.wanted, 0, 0);
    assert_int_equal(pthread_create(&thread, NULL, serve_when_wanted, &game), 0);
    serve(&game);
    await_count(&p.loop, &game.returned, ROUND_TRIPS);
    assert_int_equal(game.wrong, 0);
    sem_post(&game.wanted);
    pthread_join(thread, NULL);
    pair_close(&p);
}

static setup never_spinning(const setup *given)
{
    setup sleepy = *given;
    sleepy.spin_us = UCOMM_SPIN_NONE;
    sleepy.endpoint.partition_timeout_ms = UINT32_MAX;
    return sleepy;
}

// The long messages fill the link, so that their sender sleeps for room.
static void none_is_missed_without_a_spin(const setup *given)
{
    setup sleepy = never_spinning(given);
    pair p;
    pair_open_remote(&p, &sleepy, echo_peer);
    for (size_t i = 0; i < 3000; i++) {
        assert_echo(&p.loop, p.near, i % 300 == 0 ? 5 * MIB : i % 200);
    }
    pair_close(&p);
}

typedef struct backlog {
    ucomm_worker *worker;
    bool is_over;
} backlog;

static void post_again(void *arg)
{
    const backlog *work = arg;
    if (!work->is_over) {
        ucomm_worker_post(work->worker, post_again, arg);
    }
}

// Each step of the set-up waits behind the posts, for so long that the link is armed in between.
static void a_link_that_came_up_on_a_busy_worker_wakes_it(const setup *given)
{
    setup sleepy = never_spinning(given);
    pair p;
    pair_listen(&p, &sleepy);
    backlog work = {p.loop.worker, false};
    for (size_t i = 0; i < 1000; i++) {
        post_again(&work);
    }
    ucomm_endpoint *ends[8][2];
    for (size_t i = 0; i < COUNT(ends); i++) {
        pair_connect(&p);
        ends[i][i % 2] = p.near;
        ends[i][1 - i % 2] = p.far;
    }
    work.is_over = true;
    loop_run_until_quiet(&p.loop);
    for (size_t i = 0; i < COUNT(ends); i++) {
        assert_transfer(&p.loop, ends[i][0], ends[i][1], SMALL_SIZE);
    }
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(no_wake_up_is_missed, EACH_LINK | EACH_DRIVER),
        TEST(none_is_missed_without_a_spin, EACH_LINK),
        TEST(a_link_that_came_up_on_a_busy_worker_wakes_it, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
