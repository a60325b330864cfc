/* For tests that time each round trip apart, and report percentiles. */
#ifndef PERF_ROUND_TRIPS_H
#define PERF_ROUND_TRIPS_H

#include "tests.h"

/* The places in the session's findings. */
enum {
    ROUND_TRIP_MEDIAN,
    ROUND_TRIP_99,
    ROUND_TRIP_LONGEST,
    ROUND_TRIP_FINDINGS
};

/* Returns room for the seconds of each iteration, or fails the session and returns NULL. */
double *round_trips_create(session *run);

/* Puts the percentiles into the findings, and frees the times. */
void round_trips_finish(session *run, double *seconds);

double round_trips_median_us(const measurement *measured);
double round_trips_99_us(const measurement *measured);
double round_trips_longest_us(const measurement *measured);

#endif
