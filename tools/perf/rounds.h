/* Which sizes are measured, and for how long. */
#ifndef PERF_ROUNDS_H
#define PERF_ROUNDS_H

#include "tests.h"

/* Runs `measured->iterations` at its size, and fills in the time. Returns false if the run has failed. */
typedef bool (*round_runner)(void *arg, measurement *measured);

/* Measures each size that the session's options ask for. Returns false if a round did. */
bool rounds_measure_all(const session *run, round_runner run_round, void *arg, bool prints);

/* The monotonic clock, in seconds. */
double rounds_now(void);

#endif
