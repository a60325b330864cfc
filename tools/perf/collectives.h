/* The tests that run on the ranks of a group. Each times one collective, called again as soon as it has ended. */
#ifndef PERF_COLLECTIVES_H
#define PERF_COLLECTIVES_H

#include "tests.h"

typedef struct team {
    const perf_options *options;
    ucomm_worker *worker;
    ucomm_group *group;
    int rank;
    int size;
    int device;

    /* The round that is running. */
    size_t length; /* --size */
    buffer input;
    buffer output;
    ucomm_op_options call_options;
    uint64_t done;
    uint64_t iterations;
    uint64_t seed; /* It changes with each call, so that stale data fails the check. */
    double ended_at;
} team;

typedef struct collective {
    bool has_data;
    bool gives_each; /* The input has a block for each rank. */
    bool takes_each; /* The output has a block from each rank. */
    int (*start)(team *self, ucomm_callback callback);
    const char *(*check)(team *self); /* Checks the output, given inputs filled from block_seed(). */
} collective;

uint64_t block_seed(const team *self, int from, int to);

/* The block of that index, as a buffer of its own. */
buffer block_in(const team *self, const buffer *whole, int index);

/* Starts the ranks, measures and prints. It returns in each rank, and exits on a failure. */
void team_run(const perf_options *options);

#endif
