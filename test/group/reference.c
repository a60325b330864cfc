#include "reference.h"

size_t width_of(int type)
{
    if (type == UCOMM_TYPE_INT8 || type == UCOMM_TYPE_UINT8) {
        return 1;
    }
    return type == UCOMM_TYPE_INT32 || type == UCOMM_TYPE_UINT32 || type == UCOMM_TYPE_FLOAT ? 4 : 8;
}

static bool is_real(int type)
{
    return type == UCOMM_TYPE_FLOAT || type == UCOMM_TYPE_DOUBLE;
}

static uint64_t bits_at(uint64_t seed, int rank, size_t index)
{
    uint64_t mixed = (seed + ((uint64_t)rank << 40) + index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ (mixed >> 29)) * UINT64_C(0xbf58476d1ce4e5b9) ^ (mixed >> 32);
}

// A power of two from 1/8 to 16, of either sign.
static double real_of(uint64_t bits)
{
    return ((bits & 8) != 0 ? -0.125 : 0.125) * (1 << (bits & 7));
}

static void store_real(void *to, int type, size_t index, double value)
{
    if (type == UCOMM_TYPE_FLOAT) {
        ((float *)to)[index] = (float)value;
    } else {
        ((double *)to)[index] = value;
    }
}

static void store_integer(void *to, size_t width, size_t index, uint64_t value)
{
    if (width == 1) {
        ((uint8_t *)to)[index] = (uint8_t)value;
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
            store_real(to, type, i, real_of(bits_at(seed, rank, first + i)));
        } else {
            store_integer(to, width, i, bits_at(seed, rank, first + i));
        }
    }
}

static double reduce_reals(double a, double b, int reduction)
{
    if (reduction == UCOMM_REDUCE_SUM || reduction == UCOMM_REDUCE_PRODUCT) {
        return reduction == UCOMM_REDUCE_SUM ? a + b : a * b;
    }
    return (a < b) == (reduction == UCOMM_REDUCE_MIN) ? a : b;
}

static bool is_less(uint64_t a, uint64_t b, int type)
{
    switch (type) {
    case UCOMM_TYPE_INT8:
        return (int8_t)a < (int8_t)b;
    case UCOMM_TYPE_UINT8:
        return (uint8_t)a < (uint8_t)b;
    case UCOMM_TYPE_INT32:
        return (int32_t)a < (int32_t)b;
    case UCOMM_TYPE_UINT32:
        return (uint32_t)a < (uint32_t)b;
    case UCOMM_TYPE_INT64:
        return (int64_t)a < (int64_t)b;
    default:
        return a < b;
    }
}

static uint64_t reduce_integers(uint64_t a, uint64_t b, int type, int reduction)
{
    if (reduction == UCOMM_REDUCE_SUM || reduction == UCOMM_REDUCE_PRODUCT) {
        return reduction == UCOMM_REDUCE_SUM ? a + b : a * b;
    }
    return is_less(a, b, type) == (reduction == UCOMM_REDUCE_MIN) ? a : b;
}

void reference_reduction(void *to, int type, int reduction, uint64_t seed, int size, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t integer = bits_at(seed, 0, first + i);
        double real = real_of(integer);
        for (int rank = 1; rank < size; rank++) {
            if (is_real(type)) {
                real = reduce_reals(real, real_of(bits_at(seed, rank, first + i)), reduction);
            } else {
                integer = reduce_integers(integer, bits_at(seed, rank, first + i), type, reduction);
            }
        }
        if (is_real(type)) {
            store_real(to, type, i, real);
        } else {
            store_integer(to, width_of(type), i, integer);
        }
    }
}
