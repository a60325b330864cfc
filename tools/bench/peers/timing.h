/* What the peers' programs share: a command line, and ucomm-perf's way to warm up, to time and to report. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* PROGRAM TEST LINK MILLISECONDS CLIENT_CPU LISTENER_CPU SIZE... */
typedef struct plan {
    const char *test;
    const char *link;
    double seconds; /* For each size. */
    const char *client_cpu;
    const char *listener_cpu;
    char **sizes; /* Ends with NULL. */
} plan;

/* Returns the seconds that so many iterations took. A ping-pong returns half of them. */
typedef double (*timed_round)(size_t size, uint64_t iterations);

plan plan_parse(int argc, char **argv);

/* Says whether the word is `yes`. Exits unless it is that or `no`. */
bool plan_choose(const char *word, const char *yes, const char *no);

/* Measures each size, and prints JSON. */
void plan_measure(const plan *self, timed_round run_round);

/* Pins only the calling thread, and those that it starts later. */
void pin_thread(const char *cpu);

/* Returns memory in which every page has been written, since untouched pages all share one page of zeros. */
void *allocate_written(size_t size);

double seconds_now(void);

#endif
