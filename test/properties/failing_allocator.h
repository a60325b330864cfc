// Part of a copy of the library whose own allocations, and only those, can be made to fail.
#ifndef TEST_FAILING_ALLOCATOR_H
#define TEST_FAILING_ALLOCATOR_H

#include <stdbool.h>

// Lets `successes` allocations through, and fails the next one.
void allocator_fail_after(long successes);

// Returns whether that one is still to come.
bool allocator_will_fail(void);

// Returns whether that one was reached, and lets all through from now on.
bool allocator_has_failed(void);

#endif
