// The 16-bit floating-point types, straight from their definitions. `fraction_bits` tells them apart.
#ifndef TEST_GROUP_HALVES_H
#define TEST_GROUP_HALVES_H

#include <stdint.h>

#define FLOAT16_FRACTION_BITS 10
#define BFLOAT16_FRACTION_BITS 7

double half_to_double(uint16_t half, int fraction_bits);

// Rounds to nearest even.
uint16_t half_from_double(double value, int fraction_bits);

#endif
