// What each collective must give, worked out element by element from inputs that every rank can compute.
#ifndef TEST_GROUP_REFERENCE_H
#define TEST_GROUP_REFERENCE_H

#include "support/support.h"

size_t width_of(int type);
bool is_real(int type);

// Writes `count` elements of a rank's input, from its element `first` on. Real numbers are chosen so that their sums
// and products are exact in any order.
void reference_input(void *to, int type, uint64_t seed, int rank, size_t first, size_t count);

// The same elements of all the ranks' inputs, combined.
void reference_reduction(void *to, int type, int reduction, uint64_t seed, int size, size_t first, size_t count);

#endif
