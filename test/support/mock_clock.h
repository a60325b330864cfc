// The library's clock, in the hands of the test. A program gets it by linking ucomm_clocked. Only the library in this
// process sees it: the test's own waits, UCX, libev, the kernel and a second process keep real time.
//
// - While the clock is stopped a spin would never end, so the test needs NO_SPIN. Nor is a busy link polled again,
//   so resume the clock before waiting for a second process.
// - Move it from the thread that runs the workers. It does not serve the calls that block, such as ucomm_wait().
// - The kernel's keepalive probes do not hurry, so moving it by most of partition_timeout_ms looks like a partition.
#ifndef TEST_MOCK_CLOCK_H
#define TEST_MOCK_CLOCK_H

#include <stdint.h>

// Its times are nanoseconds.
#define MS(count) (UINT64_C(1000000) * (count))

uint64_t mock_clock_now(void);

void mock_clock_stop(void);

// It goes on from where it stands, at the real pace.
void mock_clock_resume(void);

// Jumps ahead, stopped or not. A worker whose alarm is due by then has a readable descriptor on return, but has not
// run.
void mock_clock_advance(uint64_t span);

// When the next of the workers' alarms is due, or UINT64_MAX.
uint64_t mock_clock_next_alarm(void);

// Makes it the real clock again. The runner does this before each test.
void mock_clock_reset(void);

#endif
