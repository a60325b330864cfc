// A worker shares its loop: it sleeps when idle, spins as told, and leaves room for the program's own events.
#include "support/support.h"

#include <ev.h>
#include <poll.h>

static bool becomes_readable(const test_loop *loop, int limit_ms)
{
    return poll(&(struct pollfd){.fd = ucomm_worker_fd(loop->worker), .events = POLLIN}, 1, limit_ms) == 1;
}

static void an_idle_workers_descriptor_stays_quiet(const setup *given)
{
    setup unwatched = *given;
    unwatched.endpoint.partition_timeout_ms = UINT32_MAX; // Looking for a partition wakes it 8 times per timeout.
    pair p;
    pair_open_remote(&p, &unwatched, echo_peer);
    outcome waiting;
    start_recv(p.near, NULL, 0, OP(.tag = 1, .timeout_ms = 60000), &waiting);
    assert_echo(&p.loop, p.near, LARGE_SIZE);
    process_stop(&p.peer);
    loop_run_for(&p.loop, 30);
    assert_false(becomes_readable(&p.loop, 300));
    process_resume(&p.peer);
    assert_echo(&p.loop, p.near, SMALL_SIZE);
    pair_close(&p);
}

static double cpu_while_idle(const setup *given, int32_t spin_us, double idle_ms)
{
    setup spinning = *given;
    spinning.spin_us = spin_us;
    pair p;
    pair_open(&p, &spinning);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    double before = cpu_ms();
    loop_run_for(&p.loop, idle_ms);
    double used = cpu_ms() - before;
    assert_transfer(&p.loop, p.far, p.near, SMALL_SIZE);
    pair_close(&p);
    return used;
}

static void an_idle_worker_uses_no_processor(const setup *given)
{
    assert_between(cpu_while_idle(given, 0, 150), 0, 5);
}

static void a_worker_that_never_spins_still_works(const setup *given)
{
    assert_between(cpu_while_idle(given, UCOMM_SPIN_NONE, 100), 0, 5);
}

// A spinning worker has work, so its descriptor shows the spin whatever share of a processor it gets.
static void the_spin_lasts_as_long_as_it_is_set_to(const setup *given)
{
    setup spinning = *given;
    spinning.spin_us = 100000;
    pair p;
    pair_open(&p, &spinning);
    double start = now_ms();
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    while (becomes_readable(&p.loop, 0) && now_ms() < start + PATIENCE_MS) {
        assert_ok(ucomm_worker_progress(p.loop.worker));
    }
    assert_between(now_ms() - start, 100, 1000);
    pair_close(&p);
}

static void a_worker_that_spins_forever_never_sleeps(const setup *given)
{
    setup spinning = *given;
    spinning.spin_us = UCOMM_SPIN_FOREVER;
    pair p;
    pair_open(&p, &spinning);
    outcome received;
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 30), &received);
    await(&p.loop, &received, UCOMM_E_TIMEOUT);
    assert_true(given->driver != DRIVER_EPOLL || becomes_readable(&p.loop, 0));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

// Traffic that never runs dry, because each callback starts the next operation.
typedef struct load {
    size_t size;
    char *source;
    char *target;
    size_t received;
    double end_ms; // A loop that the load starves gets its turn again then, too late.
} load;

static void keep_sending(const ucomm_result *result, void *arg)
{
    load *traffic = arg;
    if (result->status == UCOMM_OK && now_ms() < traffic->end_ms) {
        ucomm_send(result->endpoint, traffic->source, traffic->size, NULL, keep_sending, traffic);
    }
}

static void keep_receiving(const ucomm_result *result, void *arg)
{
    load *traffic = arg;
    if (result->status == UCOMM_OK) {
        traffic->received++;
        ucomm_recv(result->endpoint, traffic->target, traffic->size, NULL, keep_receiving, traffic);
    }
}

static void count_tick(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)events;
    ++*(size_t *)timer->data;
}

static void timers_fire_under_load(const setup *given)
{
    pair p;
    pair_open(&p, given);
    load traffic = {given->size, allocate(given->size), allocate(given->size), .end_ms = now_ms() + 5000};
    for (int i = 0; i < 8; i++) {
        assert_ok(ucomm_send(p.near, traffic.source, traffic.size, NULL, keep_sending, &traffic));
    }
    assert_ok(ucomm_recv(p.far, traffic.target, traffic.size, NULL, keep_receiving, &traffic));
    if (p.loop.ev) {
        size_t ticks = 0;
        ev_timer timer = {.data = &ticks};
        ev_timer_init(&timer, count_tick, 0.001, 0.001);
        ev_set_priority(&timer, EV_MINPRI);
        ev_timer_start(p.loop.ev, &timer);
        await_count(&p.loop, &ticks, 20);
        ev_timer_stop(p.loop.ev, &timer);
    }
    outcome deadline;
    start_recv(p.near, NULL, 0, OP(.timeout_ms = 20), &deadline);
    await(&p.loop, &deadline, UCOMM_E_TIMEOUT);
    loop_run_for(&p.loop, 10);
    assert_true(now_ms() < traffic.end_ms);
    assert_true(traffic.received > 0);
    pair_close(&p);
    free(traffic.source);
    free(traffic.target);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(an_idle_workers_descriptor_stays_quiet, EACH_LINK),
        TEST(an_idle_worker_uses_no_processor, EACH_LINK | EACH_DRIVER),
        TEST(a_worker_that_never_spins_still_works, EACH_LINK),
        TEST(the_spin_lasts_as_long_as_it_is_set_to, EACH_LINK),
        TEST(a_worker_that_spins_forever_never_sleeps, EACH_LINK | EACH_DRIVER),
        TEST(timers_fire_under_load, EACH_LINK | EACH_SIZE | EACH_DRIVER),
    };
    return RUN_TESTS(tests, argc, argv);
}
