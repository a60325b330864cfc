/* NVTX ranges, and the only NVTX calls. */
#ifndef UCOMM_CORE_RANGES_H
#define UCOMM_CORE_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* Whether a profiler is attached. The calls below are only for when one is. Safe from any thread. */
bool ranges_are_wanted(void);

uint64_t range_begin(const char *name, uint64_t length);
void range_end(uint64_t range);

#endif
