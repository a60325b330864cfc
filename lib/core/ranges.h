/* NVTX ranges, and the only NVTX calls. */
#ifndef UCOMM_CORE_RANGES_H
#define UCOMM_CORE_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* Whether ranges_load has found a profiler. Call range_begin and range_end only if it has. */
extern bool ranges_are_wanted;

/* Safe to repeat, from any thread. */
void ranges_load(void);

uint64_t range_begin(const char *name, uint64_t length);
void range_end(uint64_t range);

#endif
