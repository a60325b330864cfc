#include "halves.h"

#include <math.h>

#define SIGN 0x8000

// The exponent field of infinity and NaN. Half of it is the bias.
static int top_exponent(int fraction_bits)
{
    return (SIGN >> fraction_bits) - 1;
}

double half_to_double(uint16_t half, int fraction_bits)
{
    int top = top_exponent(fraction_bits);
    int exponent = half >> fraction_bits & top;
    int fraction = half & ((1 << fraction_bits) - 1);
    double size = exponent == 0 ? ldexp(fraction, 1 - top / 2 - fraction_bits)
                                : ldexp(fraction + (1 << fraction_bits), exponent - top / 2 - fraction_bits);
    if (exponent == top) {
        size = fraction == 0 ? INFINITY : NAN;
    }
    return (half & SIGN) != 0 ? -size : size;
}

uint16_t half_from_double(double value, int fraction_bits)
{
    int top = top_exponent(fraction_bits);
    int infinity = top << fraction_bits;
    if (isnan(value)) {
        return (uint16_t)(infinity | 1 << (fraction_bits - 1));
    }
    int size = infinity;
    if (!isinf(value)) {
        int exponent = value != 0 && ilogb(value) + top / 2 > 1 ? ilogb(value) + top / 2 : 1;
        int steps = (int)nearbyint(ldexp(fabs(value), fraction_bits + top / 2 - exponent));
        size = ((exponent - 1) << fraction_bits) + steps;
    }
    return (uint16_t)((signbit(value) ? SIGN : 0) | (size < infinity ? size : infinity));
}
