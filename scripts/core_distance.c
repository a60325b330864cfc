/* core_distance CPU CPU: prints how many nanoseconds a cache line takes from one to the other. */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define WARM_UP 2000
#define ROUND_TRIPS 10000

static atomic_long ball;

static void pin(const char *cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(strtoul(cpu, NULL, 10), &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0) {
        err(EXIT_FAILURE, "cannot run on CPU %s", cpu);
    }
}

static void hit(long stroke)
{
    while (ball != stroke) {
    }
    atomic_store_explicit(&ball, stroke + 1, memory_order_release);
}

static void *return_balls(void *cpu)
{
    pin(cpu);
    for (long trip = 0; trip < WARM_UP + ROUND_TRIPS; trip++) {
        hit(2 * trip + 1);
    }
    return NULL;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    pthread_t partner;
    if (argc != 3 || pthread_create(&partner, NULL, return_balls, argv[2]) != 0) {
        errx(EXIT_FAILURE, "usage: core_distance CPU CPU");
    }
    pin(argv[1]);
    double start = 0;
    for (long trip = 0; trip < WARM_UP + ROUND_TRIPS; trip++) {
        start = trip == WARM_UP ? now_ns() : start;
        hit(2 * trip);
    }
    printf("%.0f\n", (now_ns() - start) / ROUND_TRIPS / 2);
    return pthread_join(partner, NULL);
}
