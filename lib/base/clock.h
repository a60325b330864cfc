/* Times are nanoseconds on the monotonic clock. */
#ifndef UCOMM_BASE_CLOCK_H
#define UCOMM_BASE_CLOCK_H

#include "ucomm/worker.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NO_DEADLINE UINT64_MAX

/* Some 146 years. Unlike NO_DEADLINE it can be added to the time and shared out, so no timer needs a special case. */
#define FOREVER (UINT64_C(1) << 62)

static inline uint64_t span_of_timeout(uint32_t timeout_ms)
{
    return timeout_ms != UCOMM_TIMEOUT_NONE ? timeout_ms * MILLISECOND : FOREVER;
}

/* Whether it is what is left of FOREVER. */
static inline bool span_is_endless(uint64_t span)
{
    return span >= UCOMM_TIMEOUT_NONE * MILLISECOND;
}

static inline struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* The time of the kernel's last tick, which is at most some 10 ms ago. It is several times as cheap to read. */
static inline uint64_t clock_last_tick(void)
{
    return clock_read(CLOCK_MONOTONIC_COARSE);
}

#endif
