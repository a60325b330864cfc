#include "timing.h"

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    FEWEST_ITERATIONS = 4
};

plan plan_parse(int argc, char **argv)
{
    if (argc < 7) {
        errx(2, "the arguments are TEST LINK MILLISECONDS CLIENT_CPU LISTENER_CPU SIZE...");
    }
    return (plan){argv[1], argv[2], strtod(argv[3], NULL) / 1e3, argv[4], argv[5], argv + 6};
}

bool plan_choose(const char *word, const char *yes, const char *no)
{
    if (strcmp(word, yes) != 0 && strcmp(word, no) != 0) {
        errx(2, "expected %s or %s, not '%s'", yes, no, word);
    }
    return strcmp(word, yes) == 0;
}

static double seconds_per_iteration(const plan *self, timed_round run_round, size_t size)
{
    uint64_t iterations = 1;
    double warm_up = run_round(size, iterations);
    while (iterations == 1 || warm_up < self->seconds / 10) {
        iterations *= 2;
        warm_up = run_round(size, iterations);
    }
    iterations = (uint64_t)((double)iterations * self->seconds / warm_up);
    iterations = iterations > FEWEST_ITERATIONS ? iterations : FEWEST_ITERATIONS;
    return run_round(size, iterations) / (double)iterations;
}

void plan_measure(const plan *self, timed_round run_round)
{
    fputs("{\"results\": [", stdout);
    for (char **text = self->sizes; *text; text++) {
        size_t size = strtoull(*text, NULL, 10);
        double each = seconds_per_iteration(self, run_round, size);
        printf("{\"size\": %zu, \"latency_us\": %.9g, \"messages_per_second\": %.9g, \"bytes_per_second\": %.9g}%s",
               size, each * 1e6, 1 / each, (double)size / each, text[1] ? ", " : "");
    }
    puts("]}");
}

void pin_thread(const char *cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(strtoul(cpu, NULL, 10), &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0) {
        err(EXIT_FAILURE, "cannot run on CPU %s", cpu);
    }
}

void *allocate_written(size_t size)
{
    void *memory = malloc(size);
    if (!memory) {
        err(EXIT_FAILURE, "cannot allocate %zu bytes", size);
    }
    return memset(memory, 1, size);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
