// A worker under any of the loop drivers. No driver wakes up before its time limit, so a missed wake-up fails the test.
#ifndef TEST_LOOP_H
#define TEST_LOOP_H

#include "check.h"

#include <pthread.h>

// The limit on a wait that should end long before. It is generous, for sanitizers on a busy machine.
#define PATIENCE_MS 20000

typedef enum loop_driver {
    DRIVER_EPOLL,
    DRIVER_EPOLL_EDGE,
    DRIVER_OWN,
    DRIVER_LIBEV,
} loop_driver;

// It must not move between loop_open() and loop_close().
typedef struct test_loop {
    ucomm_worker *worker;
    loop_driver driver;
    int epoll;          // DRIVER_EPOLL and DRIVER_EPOLL_EDGE
    struct ev_loop *ev; // DRIVER_LIBEV
    int timer;          // DRIVER_OWN: the watchdog stops the worker when it fires
    pthread_t watchdog;
} test_loop;

// The context may be NULL, and spin_us 0.
void loop_open(test_loop *loop, loop_driver driver, ucomm_context *context, int32_t spin_us);

// The same, with any options but the loop.
void loop_open_with(test_loop *loop, loop_driver driver, ucomm_context *context, const ucomm_worker_options *options);

// Destroys the worker, which runs its remaining callbacks.
void loop_close(test_loop *loop);

// Runs until *count is at least `target`, and returns false if `limit_ms` passed first.
bool loop_run_until(test_loop *loop, const size_t *count, size_t target, double limit_ms);

void loop_run_for(test_loop *loop, double duration_ms);

// Runs the loop until the condition holds. It is for conditions of which no callback tells.
#define await_true(loop, condition)                                                                                    \
    for (double since = now_ms(); !(condition); loop_run_for(loop, 1)) {                                               \
        assert_between(now_ms() - since, 0, PATIENCE_MS);                                                              \
    }

// Whether the worker's descriptor is readable. If it is not, this first waits for any link that a thread is making.
bool loop_has_work(const test_loop *loop);

// Runs until the worker has no work. If it has both ends of its connections, nothing more can happen then.
void loop_run_until_quiet(test_loop *loop);

// A callback that changes a count calls this, so that DRIVER_OWN looks at it again.
void loop_notice(void);

void check_count(place at, test_loop *loop, const size_t *count, size_t target);

// Runs until *count reaches `target`, and asserts that it is no more.
#define await_count(loop, count, target) check_count(HERE, loop, count, target)

#endif
