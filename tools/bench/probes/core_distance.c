/* core_distance CPU CPU: prints how many nanoseconds a cache line takes from one to the other. */
#include "peers/timing.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* The quickest batch counts, since the others may have been interrupted. */
#define BATCHES 20
#define BATCH 200

static atomic_long ball;

static void hit(long stroke)
{
    while (ball != stroke) {
    }
    atomic_store_explicit(&ball, stroke + 1, memory_order_release);
}

static void *return_balls(void *cpu)
{
    pin_thread(cpu);
    for (long trip = 0; trip < BATCHES * BATCH; trip++) {
        hit(2 * trip + 1);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t partner;
    if (argc != 3 || pthread_create(&partner, NULL, return_balls, argv[2]) != 0) {
        errx(EXIT_FAILURE, "usage: core_distance CPU CPU");
    }
    pin_thread(argv[1]);
    double least = INFINITY;
    for (long trip = 0; trip < BATCHES * BATCH;) {
        double start = seconds_now();
        for (long end = trip + BATCH; trip < end; trip++) {
            hit(2 * trip);
        }
        double seconds = seconds_now() - start;
        least = seconds < least ? seconds : least;
    }
    printf("%.0f\n", least * 1e9 / BATCH / 2);
    return pthread_join(partner, NULL);
}
