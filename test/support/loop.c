#include "loop.h"

#include "resources.h"

#include <ev.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static _Thread_local ucomm_worker *running_own_loop;

static void *stop_on_each_expiry(void *arg)
{
    test_loop *loop = arg;
    uint64_t expiries;
    while (read(loop->timer, &expiries, sizeof expiries) > 0) {
        // The thread is canceled to end it, which must not happen inside the library.
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        ucomm_worker_stop(loop->worker);
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    }
    return NULL;
}

void loop_open(test_loop *loop, loop_driver driver, ucomm_context *context, int32_t spin_us)
{
    loop_open_with(loop, driver, context, OPTIONS(worker, .spin_us = spin_us));
}

void loop_open_with(test_loop *loop, loop_driver driver, ucomm_context *context, const ucomm_worker_options *options)
{
    *loop = (test_loop){.driver = driver, .ev = driver == DRIVER_LIBEV ? ev_loop_new(EVFLAG_AUTO) : NULL};
    ucomm_worker_options with_loop = *options;
    with_loop.loop = loop->ev;
    assert_ok(ucomm_worker_create(context, &with_loop, &loop->worker));
    if (driver == DRIVER_OWN) {
        loop->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        assert_true(loop->timer >= 0);
        assert_int_equal(pthread_create(&loop->watchdog, NULL, stop_on_each_expiry, loop), 0);
    } else if (driver != DRIVER_LIBEV) {
        struct epoll_event event = {.events = driver == DRIVER_EPOLL_EDGE ? EPOLLIN | EPOLLET : EPOLLIN};
        loop->epoll = epoll_create1(EPOLL_CLOEXEC);
        assert_int_equal(epoll_ctl(loop->epoll, EPOLL_CTL_ADD, ucomm_worker_fd(loop->worker), &event), 0);
    }
}

void loop_close(test_loop *loop)
{
    if (loop->driver == DRIVER_OWN) {
        pthread_cancel(loop->watchdog);
        pthread_join(loop->watchdog, NULL);
        close(loop->timer);
    } else if (loop->driver != DRIVER_LIBEV) {
        close(loop->epoll);
    }
    assert_ok(ucomm_worker_destroy(loop->worker));
    if (loop->ev) {
        ev_loop_destroy(loop->ev);
    }
}

static void turn_own_loop(test_loop *loop, double limit_ms)
{
    int64_t ns = (int64_t)(limit_ms * 1e6) + 1;
    struct itimerspec expiry = {.it_value = {.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000}};
    timerfd_settime(loop->timer, 0, &expiry, NULL);
    running_own_loop = loop->worker;
    int status = ucomm_worker_run(loop->worker);
    running_own_loop = NULL;
    timerfd_settime(loop->timer, 0, &(struct itimerspec){0}, NULL);
    assert_ok(status);
}

static void only_wake(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)timer, (void)events;
}

static void turn_libev(test_loop *loop, double limit_ms)
{
    ev_timer limit;
    ev_now_update(loop->ev);
    ev_timer_init(&limit, only_wake, limit_ms / 1000, 0);
    ev_timer_start(loop->ev, &limit);
    ev_run(loop->ev, EVRUN_ONCE);
    ev_timer_stop(loop->ev, &limit);
}

static void turn_epoll(test_loop *loop, double limit_ms)
{
    struct epoll_event event;
    if (epoll_wait(loop->epoll, &event, 1, (int)limit_ms + 1) == 1) {
        assert_ok(ucomm_worker_progress(loop->worker));
    }
}

bool loop_run_until(test_loop *loop, const size_t *count, size_t target, double limit_ms)
{
    double deadline = now_ms() + limit_ms;
    while (*count < target && limit_ms > 0) {
        if (loop->driver == DRIVER_OWN) {
            turn_own_loop(loop, limit_ms);
        } else if (loop->driver == DRIVER_LIBEV) {
            turn_libev(loop, limit_ms);
        } else {
            turn_epoll(loop, limit_ms);
        }
        limit_ms = deadline - now_ms();
    }
    return limit_ms > 0;
}

void loop_run_for(test_loop *loop, double duration_ms)
{
    const size_t never = 0;
    loop_run_until(loop, &never, 1, duration_ms);
}

// The thread wakes the worker before it ends, so the last look cannot miss it.
bool loop_has_work(const test_loop *loop)
{
    struct pollfd work = {.fd = ucomm_worker_fd(loop->worker), .events = POLLIN};
    for (double deadline = now_ms() + PATIENCE_MS; poll(&work, 1, 0) == 0 && is_making_link(); poll(&work, 1, 1)) {
        assert_true(now_ms() < deadline);
    }
    return poll(&work, 1, 0) != 0;
}

void loop_run_until_quiet(test_loop *loop)
{
    for (double deadline = now_ms() + PATIENCE_MS; loop_has_work(loop);) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(loop->worker));
    }
}

void loop_notice(void)
{
    if (running_own_loop) {
        ucomm_worker_stop(running_own_loop);
    }
}

static void print_pending(const test_loop *loop)
{
    ucomm_pending *list = NULL;
    ucomm_worker_pending(loop->worker, &list);
    for (const ucomm_pending *each = list; each != NULL; each = each->next) {
        fprintf(stderr, "process %d: the %s waits for %s\n", getpid(), each->description, each->waits_for);
    }
    ucomm_pending_free(list);
}

void check_count(place at, test_loop *loop, const size_t *count, size_t target)
{
    if (!loop_run_until(loop, count, target, PATIENCE_MS)) {
        print_pending(loop);
        fail_at(at, "waited %d ms for %zu callbacks, and had %zu", PATIENCE_MS, target, *count);
    }
    check_between(at, "the number of callbacks", (double)*count, (double)target, (double)target);
}
