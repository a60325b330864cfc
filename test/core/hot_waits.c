// ucomm_wait() on a link that always has the next message. The program counts the system calls that a loop would make.
#include "support/support.h"
#include "support/timing.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#define EXPORTED __attribute__((visibility("default")))

static _Thread_local size_t system_calls;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED int epoll_wait(int fd, struct epoll_event *events, int capacity, int timeout_ms)
{
    system_calls++;
    return epoll_pwait(fd, events, capacity, timeout_ms, NULL);
}

EXPORTED int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    system_calls++;
    struct timespec left = timeout != NULL ? *timeout : (struct timespec){0};
    return (int)syscall(SYS_ppoll, fds, count, timeout != NULL ? &left : NULL, mask, (size_t)NSIG / 8);
}

EXPORTED int eventfd_read(int fd, eventfd_t *value)
{
    system_calls++;
    return read(fd, value, sizeof *value) == sizeof *value ? 0 : -1;
}

EXPORTED int eventfd_write(int fd, eventfd_t value)
{
    system_calls++;
    return write(fd, &value, sizeof value) == sizeof value ? 0 : -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

typedef struct hot_link {
    pair pair;
    ucomm_waiter *waiter;
    uint32_t timeout_ms; // A wait without one reads the clock less often.
    uint64_t count;
} hot_link;

static void pass_message(hot_link *link)
{
    uint64_t received = 0;
    link->count++;
    assert_ok(ucomm_recv(link->pair.far, &received, sizeof received, NULL, ucomm_waiter_callback, link->waiter));
    assert_ok(ucomm_send(link->pair.near, &link->count, sizeof link->count, NULL, NULL, NULL));
    assert_ok(ucomm_wait(link->waiter, link->timeout_ms, NULL));
    assert_int_equal(received, link->count);
}

static void hot_link_open(hot_link *link, uint32_t timeout_ms)
{
    *link = (hot_link){.timeout_ms = timeout_ms};
    pair_open(&link->pair, &(setup){.spin_us = UCOMM_SPIN_FOREVER, .endpoint.links = UCOMM_LINK_SHARED_MEMORY});
    assert_ok(ucomm_waiter_create(link->pair.loop.worker, &link->waiter));
    pass_message(link);
}

static void hot_link_close(hot_link *link)
{
    pair_close(&link->pair);
    assert_ok(ucomm_waiter_destroy(link->waiter));
}

// Every wait here ends with its message, so the clock can be stopped although the worker spins.
static void system_calls_come_with_time_and_not_with_messages(const setup *given)
{
    (void)given;
    enum {
        SLICES = 10,
        MESSAGES = 1000
    };
    hot_link link;
    hot_link_open(&link, PATIENCE_MS);
    mock_clock_stop();
    for (size_t slice = 0; slice < SLICES; slice++) {
        mock_clock_advance(MS(1));
        system_calls = 0;
        pass_message(&link);
        assert_between(system_calls, 1, 4);
        system_calls = 0;
        for (size_t i = 0; i < MESSAGES; i++) {
            pass_message(&link);
        }
        assert_int_equal(system_calls, 0);
    }
    mock_clock_resume();
    hot_link_close(&link);
}

static void count_post(void *posts)
{
    ++*(size_t *)posts;
}

static void pass_messages_until(hot_link *link, const size_t *count)
{
    for (double deadline = now_ms() + PATIENCE_MS; *count == 0; pass_message(link)) {
        assert_true(now_ms() < deadline);
    }
}

static void serve_beside_waits(uint32_t timeout_ms)
{
    hot_link link;
    hot_link_open(&link, timeout_ms);
    pair *p = &link.pair;
    outcome step;
    start_recv(p->near, NULL, 0, OP(.timeout_ms = 5), &step);
    pass_messages_until(&link, &step.calls);
    assert_ended(&step, UCOMM_E_TIMEOUT);

    size_t posts = 0;
    assert_ok(ucomm_worker_post(p->loop.worker, count_post, &posts));
    pass_messages_until(&link, &posts);

    start_connect(p, ucomm_listener_address(p->listener), NULL, &step);
    pass_messages_until(&link, &step.calls);
    assert_ended(&step, UCOMM_OK);
    hot_link_close(&link);
}

static void timers_posts_and_descriptors_are_still_served(const setup *given)
{
    (void)given;
    serve_beside_waits(PATIENCE_MS);
    serve_beside_waits(0);
}

static void the_first_wait_after_a_pause_serves_what_has_fallen_due(const setup *given)
{
    (void)given;
    hot_link link;
    hot_link_open(&link, 0);
    mock_clock_stop();
    for (int round = 0; round < 4; round++) {
        outcome overdue;
        start_recv(link.pair.near, NULL, 0, OP(.timeout_ms = 10), &overdue);
        assert_ok(ucomm_send(link.pair.near, "x", 1, OP(.tag = 1), ucomm_waiter_callback, link.waiter));
        mock_clock_advance(MS(100));
        assert_ok(ucomm_wait(link.waiter, 0, NULL));
        assert_int_equal(overdue.calls, 1);
        assert_int_equal(overdue.status, UCOMM_E_TIMEOUT);
    }
    mock_clock_resume();
    hot_link_close(&link);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(system_calls_come_with_time_and_not_with_messages, ONCE),
        TEST(timers_posts_and_descriptors_are_still_served, ONCE),
        TEST(the_first_wait_after_a_pause_serves_what_has_fallen_due, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
