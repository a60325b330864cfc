// Assertions on what the library tells about itself.
#ifndef TEST_INSPECTION_H
#define TEST_INSPECTION_H

#include "check.h"

ucomm_counters counters_of(const ucomm_endpoint *endpoint);
ucomm_counters worker_counters_of(const ucomm_worker *worker);

void check_path(place at, const ucomm_endpoint *endpoint, uint32_t memory, int expected, const char *reason);
void check_waits(place at, const ucomm_worker *worker, const void *arg, const char *description, const char *awaited);

// The reason given contains `reason`, and is empty if that is.
#define assert_path(endpoint, memory, expected, reason) check_path(HERE, endpoint, memory, expected, reason)

// Exactly one pending operation has that callback argument, and its two texts contain these.
#define assert_waits(worker, arg, description, awaited) check_waits(HERE, worker, arg, description, awaited)

#endif
