/* A mutex and its condition variable. */
#ifndef UCOMM_LOOP_MONITOR_H
#define UCOMM_LOOP_MONITOR_H

#include "base/clock.h"

#include <pthread.h>
#include <stdbool.h>

#define DEFAULT_WAIT_MS 10000 /* for the calls that wait for the worker's thread */

struct monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

#define MONITOR_INITIALIZER                                                                                            \
    {                                                                                                                  \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER                                                            \
    }

static inline void monitor_destroy(struct monitor *monitor)
{
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->lock);
}

static inline void monitor_enter(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
}

static inline void monitor_leave(struct monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

/* Broadcasts before unlocking, because a woken thread may free the monitor as soon as it is unlocked. */
static inline void monitor_leave_changed(struct monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
    monitor_leave(monitor);
}

/* Returns false once the deadline, which may be NO_DEADLINE, has passed. Wake-ups may be spurious. */
static inline bool monitor_wait(struct monitor *monitor, uint64_t deadline)
{
    struct timespec when = timespec_of(deadline);
    return pthread_cond_clockwait(&monitor->changed, &monitor->lock, CLOCK_MONOTONIC, &when) == 0;
}

#endif
