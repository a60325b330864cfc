#include "round_trips.h"

#include <stdlib.h>

double *round_trips_create(session *run)
{
    double *seconds = calloc(run->iterations, sizeof *seconds);
    if (!seconds) {
        session_fail(run, "out of memory for the time of each round trip");
    }
    return seconds;
}

static int compare_times(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

void round_trips_finish(session *run, double *seconds)
{
    if (!run->problem[0]) {
        qsort(seconds, run->iterations, sizeof *seconds, compare_times);
        run->findings[ROUND_TRIP_MEDIAN] = seconds[run->iterations / 2];
        run->findings[ROUND_TRIP_99] = seconds[run->iterations * 99 / 100];
        run->findings[ROUND_TRIP_LONGEST] = seconds[run->iterations - 1];
    }
    free(seconds);
}

double round_trips_median_us(const measurement *measured)
{
    return measured->findings[ROUND_TRIP_MEDIAN] * 1e6;
}

double round_trips_99_us(const measurement *measured)
{
    return measured->findings[ROUND_TRIP_99] * 1e6;
}

double round_trips_longest_us(const measurement *measured)
{
    return measured->findings[ROUND_TRIP_LONGEST] * 1e6;
}
