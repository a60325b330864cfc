// A TEST DOUBLE of a profiler. NVTX loads it as it would a real one, and it writes down the ranges. For one thread.
#ifndef PROFILER_DOUBLE_H
#define PROFILER_DOUBLE_H

#include <stddef.h>
#include <stdint.h>

typedef struct seen_range {
    char domain[32];
    char name[128];
    uint64_t payload;
    unsigned ends;
} seen_range;

// They count from 0, in the order begun. NULL past the last.
const seen_range *profiler_range(size_t index);

size_t profiler_range_count(void);

#endif
