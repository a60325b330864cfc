// Runs loops against the stopped mock clock, so that a time can be asserted to the nanosecond on a busy machine too.
// The clock moves on only when no worker has work, so make UCX's links first: that involves UCX's own thread.
#ifndef TEST_TIMING_H
#define TEST_TIMING_H

#include "mock_clock.h"
#include "outcome.h"

// The loops that run, in the order in which they take their turns. Any other is away. None may be DRIVER_LIBEV.
#define LOOPS(...) ((test_loop *const[]){__VA_ARGS__, NULL})

// Moves the clock from alarm to alarm, with the loops on time for each, until *count is not 0 or `limit` has passed.
// Returns the time that has passed.
uint64_t run_clock_until(test_loop *const *loops, const size_t *count, uint64_t limit);

void run_clock_for(test_loop *const *loops, uint64_t span);

// Skips the wait until the operation has ended. Afterwards the clock runs, whether or not it did before.
void fast_forward(test_loop *loop, const outcome *result);

void check_ends_after(place at, test_loop *loop, const outcome *result, int expected, uint64_t span);

// The operation is pending 1 ns before `span` has passed. At that time it wakes the worker, and ends in the next turn.
#define assert_ends_after(loop, result, expected, span) check_ends_after(HERE, loop, result, expected, span)

#endif
