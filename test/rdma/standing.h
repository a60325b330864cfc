// A connection that one test leaves to the next, since making one takes longer than most tests in the emulated machine.
// A test that fails or is skipped before standing_finish() leaves none, so it cannot spoil the next.
#ifndef TEST_RDMA_STANDING_H
#define TEST_RDMA_STANDING_H

#include "spied.h"

// It is settled, and the adapters refuse no memory.
stepped *standing_connection(void);

// The same, with a new region. Its kind is DIRECT_ON_HOST, ON_DEVICE or ALL_SERVED.
#define DIRECT_ON_HOST ((size_t)0)
site *standing_site(size_t kind, size_t size);

// The counters of bytes by path and of registrations start at 0 for each test. The others are the endpoint's totals.
ucomm_counters standing_counters(const ucomm_endpoint *endpoint);

// Destroys the region, asserts that no operation is pending, and leaves the connection to the next test.
void standing_finish(void);

// Call it before opening other workers: under a limit on locked memory, they need the room.
void standing_close(void);

#endif
