#include "reference.h"

#include "halves.h"

size_t width_of(int type)
{
    if (type == UCOMM_TYPE_INT8 || type == UCOMM_TYPE_UINT8) {
        return 1;
    }
    if (type >= UCOMM_TYPE_INT16) {
        return 2;
    }
    return type == UCOMM_TYPE_INT32 || type == UCOMM_TYPE_UINT32 || type == UCOMM_TYPE_FLOAT ? 4 : 8;
}

bool is_real(int type)
{
    return type == UCOMM_TYPE_FLOAT || type == UCOMM_TYPE_DOUBLE || type >= UCOMM_TYPE_FLOAT16;
}

static uint64_t bits_at(uint64_t seed, int rank, size_t index)
{
    uint64_t mixed = (seed + ((uint64_t)rank << 40) + index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ (mixed >> 29)) * UINT64_C(0xbf58476d1ce4e5b9) ^ (mixed >> 32);
}

// A power of two of either sign: from 1/8 to 16, or from 1/2 to 2 in a type of 16 bits.
static double real_of(uint64_t bits, int type)
{
    double size = type >= UCOMM_TYPE_FLOAT16 ? 0.5 * (1 << bits % 3) : 0.125 * (1 << (bits & 7));
    return (bits & 8) != 0 ? -size : size;
}

static void store_real(void *to, int type, size_t index, double value)
{
    if (type >= UCOMM_TYPE_FLOAT16) {
        ((uint16_t *)to)[index] =
            half_from_double(value, type == UCOMM_TYPE_FLOAT16 ? FLOAT16_FRACTION_BITS : BFLOAT16_FRACTION_BITS);
    } else if (type == UCOMM_TYPE_FLOAT) {
        ((float *)to)[index] = (float)value;
    } else {
        ((double *)to)[index] = value;
    }
}

static void store_integer(void *to, size_t width, size_t index, uint64_t value)
{
    if (width == 1) {
        ((uint8_t *)to)[index] = (uint8_t)value;
    } else if (width == 2) {
        ((uint16_t *)to)[index] = (uint16_t)value;
    } else if (width == 4) {
        ((uint32_t *)to)[index] = (uint32_t)value;
    } else {
        ((uint64_t *)to)[index] = value;
    }
}

void reference_input(void *to, int type, uint64_t seed, int rank, size_t first, size_t count)
{
    size_t width = width_of(type);
    for (size_t i = 0; i < count; i++) {
        if (is_real(type)) {
            store_real(to, type, i, real_of(bits_at(seed, rank, first + i), type));
        } else {
            store_integer(to, width, i, bits_at(seed, rank, first + i));
        }
    }
}

static double reduce_reals(double a, double b, int reduction)
{
    if (reduction == UCOMM_REDUCE_MIN || reduction == UCOMM_REDUCE_MAX) {
        return (a < b) == (reduction == UCOMM_REDUCE_MIN) ? a : b;
    }
    return reduction == UCOMM_REDUCE_PRODUCT ? a * b : a + b;
}

static bool is_signed(int type)
{
    return type == UCOMM_TYPE_INT8 || type == UCOMM_TYPE_INT16 || type == UCOMM_TYPE_INT32 || type == UCOMM_TYPE_INT64;
}

// The value that the low bits have in the type, in 64 bits.
static uint64_t integer_of(uint64_t bits, int type)
{
    size_t unused = 64 - 8 * width_of(type);
    return is_signed(type) ? (uint64_t)((int64_t)(bits << unused) >> unused) : bits << unused >> unused;
}

static uint64_t reduce_integers(uint64_t a, uint64_t b, int type, int reduction)
{
    switch (reduction) {
    case UCOMM_REDUCE_MIN:
    case UCOMM_REDUCE_MAX:
        return (is_signed(type) ? (int64_t)a < (int64_t)b : a < b) == (reduction == UCOMM_REDUCE_MIN) ? a : b;
    case UCOMM_REDUCE_PRODUCT:
        return a * b;
    case UCOMM_REDUCE_AND:
        return a & b;
    case UCOMM_REDUCE_OR:
        return a | b;
    case UCOMM_REDUCE_XOR:
        return a ^ b;
    default:
        return a + b;
    }
}

void reference_reduction(void *to, int type, int reduction, uint64_t seed, int size, size_t first, size_t count)
{
    int divisor = reduction == UCOMM_REDUCE_AVG ? size : 1;
    for (size_t i = 0; i < count && is_real(type); i++) {
        double real = real_of(bits_at(seed, 0, first + i), type);
        for (int rank = 1; rank < size; rank++) {
            real = reduce_reals(real, real_of(bits_at(seed, rank, first + i), type), reduction);
        }
        store_real(to, type, i, real / divisor);
    }
    for (size_t i = 0; i < count && !is_real(type); i++) {
        uint64_t integer = integer_of(bits_at(seed, 0, first + i), type);
        for (int rank = 1; rank < size; rank++) {
            integer = reduce_integers(integer, integer_of(bits_at(seed, rank, first + i), type), type, reduction);
        }
        if (divisor > 1) {
            integer = is_signed(type) ? (uint64_t)((int64_t)integer / divisor) : integer / (uint64_t)divisor;
        }
        store_integer(to, width_of(type), i, integer);
    }
}
