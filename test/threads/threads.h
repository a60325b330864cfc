// Threads of a test, and workers that run in the background.
#ifndef TEST_THREADS_H
#define TEST_THREADS_H

#include "support/support.h"

#include <stdatomic.h>

pthread_t thread_start(void *(*body)(void *arg), void *arg);
void thread_join(pthread_t thread);

// Sleeps until *count is at least `target`, and returns false if PATIENCE_MS passed first.
bool reaches(const atomic_size_t *count, size_t target);

// A function to post, whose argument is an atomic_size_t.
void count_call(void *count);

// Keeps the worker's thread in a callback until the test opens it. It starts zeroed.
typedef struct gate {
    atomic_size_t entered;
    atomic_size_t opened;
    atomic_size_t left;
} gate;

// A function to post, whose argument is a gate.
void wait_at_gate(void *arg);

// Returns once the worker's thread is held.
void gate_hold(gate *g, ucomm_worker *worker);

// Returns once it has gone through.
void gate_open(gate *g);

// A worker with a progress thread. The context may be NULL.
ucomm_worker *background_worker(ucomm_context *context);

#define assert_invoked(worker, function, arg) assert_ok(ucomm_worker_invoke(worker, function, arg, PATIENCE_MS))

// The waiter's operation ends with that status.
#define assert_waited(waiter, expected) assert_status(ucomm_wait(waiter, PATIENCE_MS, NULL), expected)

ucomm_waiter *waiter_for(ucomm_worker *worker);

// A pair on one worker whose listener is closed, so that nothing is pending.
void pair_open_idle(pair *p, const setup *given);

#endif
