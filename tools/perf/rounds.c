#include "rounds.h"

#include "report.h"

#include <time.h>

static const size_t sweep[] = {8, 64, 256, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20};

enum {
    SWEEP_LENGTH = sizeof sweep / sizeof *sweep,
    DEFAULT_DURATION_MS = 200,
    FEWEST_ITERATIONS = 4 /* Fewer long messages would not be a stream. */
};

double rounds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The warm-up doubles its rounds until one is long enough to tell how many iterations fill the duration. */
static bool measure(const perf_options *options, round_runner run_round, void *arg, size_t size, measurement *measured)
{
    uint64_t wanted = options->iterations;
    double seconds = (double)(options->duration_ms ? options->duration_ms : DEFAULT_DURATION_MS) / 1e3;
    measurement warm_up = {.size = size, .iterations = 1};
    while (run_round(arg, &warm_up)) {
        bool long_enough = warm_up.seconds >= seconds / 10 && warm_up.iterations > 1;
        if (long_enough || (wanted && warm_up.iterations * 4 >= wanted)) {
            uint64_t fitting = (uint64_t)((double)warm_up.iterations * seconds / warm_up.seconds);
            fitting = fitting > FEWEST_ITERATIONS ? fitting : FEWEST_ITERATIONS;
            *measured = (measurement){.size = size, .iterations = wanted ? wanted : fitting};
            return run_round(arg, measured);
        }
        warm_up.iterations *= 2;
    }
    return false;
}

bool rounds_measure_all(const session *run, round_runner run_round, void *arg, bool prints)
{
    const perf_options *options = run->options;
    const size_t *sizes = options->size_count ? options->sizes : sweep;
    size_t count = options->size_count ? options->size_count : SWEEP_LENGTH;
    measurement results[MAX_SIZES];
    for (size_t i = 0; i < count; i++) {
        if (prints) {
            report_progress("measuring size", i, count);
        }
        if (!measure(options, run_round, arg, sizes[i], &results[i])) {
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
