// Memory that lasts until the running test ends, so that a test need not free its own buffers. For the main thread.
#ifndef TEST_SCRATCH_H
#define TEST_SCRATCH_H

#include <stddef.h>

// Zeroed, and never NULL.
void *scratch_allocate(size_t size) __attribute__((returns_nonnull));

void *scratch_copy(const void *bytes, size_t size);

// Frees it all. The runner calls this after each test.
void scratch_release(void);

#endif
