#include "group/collective/arithmetic.h"

#include "base/bytes.h"
#include "group/collective/half.h"

/* Which operand's NaN an instruction returns depends on the compiler, so every NaN is replaced by the same one. */
#define PLAIN_NAN(type, value) (isnan(value) ? (type)NAN : (value))

#define SUM(type, a, b) ((type)((a) + (b)))
#define PRODUCT(type, a, b) ((type)((a) * (b)))
#define SHORT_PRODUCT(type, a, b) ((type)((unsigned)(a) * (b))) /* as ints, they could overflow */
#define LEAST(type, a, b) ((a) < (b) ? (a) : (b))
#define GREATEST(type, a, b) ((a) > (b) ? (a) : (b))
#define REAL_SUM(type, a, b) PLAIN_NAN(type, (a) + (b))
#define REAL_PRODUCT(type, a, b) PLAIN_NAN(type, (a) * (b))
#define REAL_LEAST(type, a, b) (isnan(a) ? (a) : LEAST(type, a, b))
#define REAL_GREATEST(type, a, b) (isnan(a) ? (a) : GREATEST(type, a, b))
#define AND(type, a, b) ((type)((a) & (b)))
#define OR(type, a, b) ((type)((a) | (b)))
#define XOR(type, a, b) ((type)((a) ^ (b)))

/* Signed integers are added and multiplied as unsigned ones, which gives the same bits without overflow. */
#define EACH_TYPE(X, set)                                                                                              \
    X(set, UCOMM_TYPE_INT8, LOOP, uint8_t, SUM, PRODUCT, int8_t, LEAST, GREATEST)                                      \
    X(set, UCOMM_TYPE_UINT8, LOOP, uint8_t, SUM, PRODUCT, uint8_t, LEAST, GREATEST)                                    \
    X(set, UCOMM_TYPE_INT16, LOOP, uint16_t, SUM, SHORT_PRODUCT, int16_t, LEAST, GREATEST)                             \
    X(set, UCOMM_TYPE_UINT16, LOOP, uint16_t, SUM, SHORT_PRODUCT, uint16_t, LEAST, GREATEST)                           \
    X(set, UCOMM_TYPE_INT32, LOOP, uint32_t, SUM, PRODUCT, int32_t, LEAST, GREATEST)                                   \
    X(set, UCOMM_TYPE_UINT32, LOOP, uint32_t, SUM, PRODUCT, uint32_t, LEAST, GREATEST)                                 \
    X(set, UCOMM_TYPE_INT64, LOOP, uint64_t, SUM, PRODUCT, int64_t, LEAST, GREATEST)                                   \
    X(set, UCOMM_TYPE_UINT64, LOOP, uint64_t, SUM, PRODUCT, uint64_t, LEAST, GREATEST)                                 \
    X(set, UCOMM_TYPE_FLOAT, LOOP, float, REAL_SUM, REAL_PRODUCT, float, REAL_LEAST, REAL_GREATEST)                    \
    X(set, UCOMM_TYPE_DOUBLE, LOOP, double, REAL_SUM, REAL_PRODUCT, double, REAL_LEAST, REAL_GREATEST)                 \
    X(set, UCOMM_TYPE_FLOAT16, FLOAT16_LOOP, float, SUM, PRODUCT, float, REAL_LEAST, REAL_GREATEST)                    \
    X(set, UCOMM_TYPE_BFLOAT16, BFLOAT16_LOOP, float, SUM, PRODUCT, float, REAL_LEAST, REAL_GREATEST)

/* `omp simd` needs no OpenMP library. It says that the elements are independent, though the buffers may coincide. */
#define FOR_EACH_ELEMENT(type, count, value_of_a_and_b)                                                                \
    typedef type element __attribute__((aligned(1), may_alias));                                                       \
    _Pragma("omp simd") for (size_t i = 0; i < (count); i++)                                                           \
    {                                                                                                                  \
        type a = ((const element *)first)[i];                                                                          \
        type b = ((const element *)second)[i];                                                                         \
        ((element *)result)[i] = value_of_a_and_b;                                                                     \
    }

#define COMBINER(set, name)                                                                                            \
    TARGET_##set static void name(void *result, const void *first, const void *second, size_t size)

#define LOOP(set, name, type, formula)                                                                                 \
    COMBINER(set, name)                                                                                                \
    {                                                                                                                  \
        FOR_EACH_ELEMENT(type, size / sizeof(type), formula(type, a, b))                                               \
    }

/* Two elements are taken as one word, since masks and shifts are cheaper than unpacking. */
#define BFLOAT16_LOOP(set, name, type, formula)                                                                        \
    TARGET_##set static inline uint32_t name##_of_pair(uint32_t a, uint32_t b)                                         \
    {                                                                                                                  \
        float high = formula(float, float_of_bits(a & 0xffff0000), float_of_bits(b & 0xffff0000));                     \
        float low = formula(float, float_of_bits(a << 16), float_of_bits(b << 16));                                    \
        return (bfloat16_in_high_half(high) & 0xffff0000) | bfloat16_in_high_half(low) >> 16;                          \
    }                                                                                                                  \
    COMBINER(set, name)                                                                                                \
    {                                                                                                                  \
        FOR_EACH_ELEMENT(uint32_t, size / 4, name##_of_pair(a, b))                                                     \
        if (size % 4 != 0) {                                                                                           \
            uint16_t last[2];                                                                                          \
            memcpy(&last[0], (const uint8_t *)first + size - 2, 2);                                                    \
            memcpy(&last[1], (const uint8_t *)second + size - 2, 2);                                                   \
            last[0] = (uint16_t)name##_of_pair(last[0], last[1]);                                                      \
            memcpy((uint8_t *)result + size - 2, &last[0], 2);                                                         \
        }                                                                                                              \
    }

static void combine_float16(combiner of_floats, uint8_t *result, const uint8_t *first, const uint8_t *second,
                            size_t size)
{
    float floats[2][FLOAT16_BATCH];
    for (size_t at = 0; at < size; at += 2 * FLOAT16_BATCH) {
        size_t count = smaller((size - at) / 2, FLOAT16_BATCH);
        float16_widen(floats[0], first + at, count);
        float16_widen(floats[1], second + at, count);
        of_floats(floats[0], floats[0], floats[1], count * sizeof(float));
        float16_narrow(result + at, floats[0], count);
    }
}

#define FLOAT16_LOOP(set, name, type, formula)                                                                         \
    LOOP(set, name##_of_floats, type, formula)                                                                         \
    COMBINER(set, name)                                                                                                \
    {                                                                                                                  \
        combine_float16(name##_of_floats, result, first, second, size);                                                \
    }

#define DEFINE_TYPE(set, type, loop, summed, sum, product, compared, least, greatest)                                  \
    loop(set, set##_##type##_sum, summed, sum) loop(set, set##_##type##_product, summed, product)                      \
        loop(set, set##_##type##_min, compared, least) loop(set, set##_##type##_max, compared, greatest)

#define ROW(set, type, ...)                                                                                            \
    [type] = {[REDUCTION_INDEX(UCOMM_REDUCE_SUM)] = set##_##type##_sum,                                                \
              [REDUCTION_INDEX(UCOMM_REDUCE_PRODUCT)] = set##_##type##_product,                                        \
              [REDUCTION_INDEX(UCOMM_REDUCE_MIN)] = set##_##type##_min,                                                \
              [REDUCTION_INDEX(UCOMM_REDUCE_MAX)] = set##_##type##_max,                                                \
              [REDUCTION_INDEX(UCOMM_REDUCE_AVG)] = set##_##type##_sum,                                                \
              [REDUCTION_INDEX(UCOMM_REDUCE_AND)] = set##_and,                                                         \
              [REDUCTION_INDEX(UCOMM_REDUCE_OR)] = set##_or,                                                           \
              [REDUCTION_INDEX(UCOMM_REDUCE_XOR)] = set##_xor},

/* A table of every combiner, for one set of instructions. */
#define DEFINE_SET(set)                                                                                                \
    LOOP(set, set##_and, uint8_t, AND)                                                                                 \
    LOOP(set, set##_or, uint8_t, OR)                                                                                   \
    LOOP(set, set##_xor, uint8_t, XOR)                                                                                 \
    EACH_TYPE(DEFINE_TYPE, set)                                                                                        \
    static const combiner set##_combiners[TYPE_COUNT + 1][REDUCTION_COUNT + 1] = {EACH_TYPE(ROW, set)};

#define TARGET_baseline
DEFINE_SET(baseline)

#ifdef __x86_64__
/* The baseline's vectors are half as wide, and cannot compare 64-bit integers. */
#define TARGET_avx2 __attribute__((target("avx2")))
DEFINE_SET(avx2)
#endif

combiner combiner_for(int type, int reduction)
{
    if (type == UCOMM_TYPE_FLOAT16 && REDUCTION_INDEX(reduction) == REDUCTION_INDEX(UCOMM_REDUCE_SUM)) {
        return float16_add;
    }
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        return avx2_combiners[type][REDUCTION_INDEX(reduction)];
    }
#endif
    return baseline_combiners[type][REDUCTION_INDEX(reduction)];
}

const char *type_name(int type)
{
    static const char *const names[TYPE_COUNT] = {"int8",  "uint8",  "int32", "uint32", "int64",   "uint64",
                                                  "float", "double", "int16", "uint16", "float16", "bfloat16"};
    return names[type - 1];
}

const char *reduction_name(int reduction)
{
    static const char *const names[REDUCTION_COUNT] = {"sum", "product", "min", "max", "avg", "and", "or", "xor"};
    return names[REDUCTION_INDEX(reduction) - 1];
}
