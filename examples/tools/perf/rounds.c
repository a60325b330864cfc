#include "rounds.h"

#include "report.h"

#include <time.h>

#define WARM_UP_SECONDS 0.02
#define TIMED_SECONDS 0.2

static const size_t sweep[] = {8, 64, 256, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20};

enum {
    SWEEP_LENGTH = sizeof sweep / sizeof *sweep
};

double rounds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The warm-up doubles its rounds until one is long enough to tell how many iterations fill the default time. */
static bool measure(uint64_t wanted, round_runner run_round, void *arg, size_t size, measurement *measured)
{
    measurement warm_up = {.size = size, .iterations = 1};
    while (run_round(arg, &warm_up)) {
        bool long_enough = warm_up.seconds >= WARM_UP_SECONDS && warm_up.iterations > 1;
        if (long_enough || (wanted && warm_up.iterations * 4 >= wanted)) {
            double fitting = (double)warm_up.iterations * TIMED_SECONDS / warm_up.seconds;
            *measured = (measurement){.size = size, .iterations = wanted ? wanted : (uint64_t)fitting + 1};
            return run_round(arg, measured);
        }
        warm_up.iterations *= 2;
    }
    return false;
}

bool rounds_measure_all(const session *run, round_runner run_round, void *arg, bool prints)
{
    const perf_options *options = run->options;
    const size_t *sizes = options->has_size ? &options->size : sweep;
    size_t count = options->has_size ? 1 : SWEEP_LENGTH;
    measurement results[SWEEP_LENGTH];
    for (size_t i = 0; i < count; i++) {
        if (prints) {
            report_progress("measuring size", i, count);
        }
        if (!measure(options->iterations, run_round, arg, sizes[i], &results[i])) {
            return false;
        }
        if (prints && !options->json) {
            report_row(run, &results[i], i == 0);
        }
    }
    if (prints && options->json) {
        report_clear_progress();
        report_json(run, results, count);
    }
    return true;
}
