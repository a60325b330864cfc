// Seeded random numbers, and byte patterns in which a misplaced, stale or missing piece shows.
#ifndef TEST_PATTERN_H
#define TEST_PATTERN_H

#include "check.h"

// Any value is a good first state.
uint64_t random_next(uint64_t *state);

size_t random_below(uint64_t *state, size_t bound);

void pattern_fill(void *buffer, size_t length, uint64_t seed);

// A filled buffer, for free().
void *pattern_new(size_t length, uint64_t seed);

bool pattern_matches(const void *buffer, size_t length, uint64_t seed);

#define assert_pattern(buffer, length, seed) assert_true(pattern_matches(buffer, length, seed))

#endif
