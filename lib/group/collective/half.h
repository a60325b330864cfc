/* Conversions between float and the 16-bit floating-point types. They have no branches, so that loops over them are
 * vectorised. Narrowing rounds to nearest even, and needs the default floating-point mode. */
#ifndef UCOMM_GROUP_COLLECTIVE_HALF_H
#define UCOMM_GROUP_COLLECTIVE_HALF_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A bfloat16 is the high half of a float. The low half of the result is not cleared. */
static inline uint32_t bfloat16_in_high_half(float value)
{
    uint32_t bits = bits_of_float(value);
    return isnan(value) ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1);
}

/* For IEEE 754's binary16. The buffers need no alignment. */
void float16_widen(void *floats, const void *halves, size_t count);
void float16_narrow(void *halves, const void *floats, size_t count);

/* A combiner. The sum is the commonest reduction, and so has a loop of its own. */
void float16_add(void *sums, const void *first, const void *second, size_t size);

/* Other work on binary16 goes through floats on the stack, so many at a time. */
#define FLOAT16_BATCH 512

#endif
