#include "group/collective/arithmetic.h"

#include <math.h>

/* Which operand's NaN an instruction returns depends on the compiler, so every NaN is replaced by the same one. */
#define PLAIN_NAN(type, value) (isnan(value) ? (type)NAN : (value))

#define WRAPPING_SUM(type, a, b) ((type)((a) + (b)))
#define WRAPPING_PRODUCT(type, a, b) ((type)((a) * (b)))
#define LEAST(type, a, b) ((a) < (b) ? (a) : (b))
#define GREATEST(type, a, b) ((a) > (b) ? (a) : (b))
#define REAL_SUM(type, a, b) PLAIN_NAN(type, (a) + (b))
#define REAL_PRODUCT(type, a, b) PLAIN_NAN(type, (a) * (b))
#define REAL_LEAST(type, a, b) (isnan(a) ? (a) : LEAST(type, a, b))
#define REAL_GREATEST(type, a, b) (isnan(a) ? (a) : GREATEST(type, a, b))

/* Signed integers are added and multiplied as unsigned ones, which gives the same bits without overflow. */
#define EACH_COMBINER(X)                                                                                               \
    X(UCOMM_TYPE_INT8, uint8_t, WRAPPING_SUM, WRAPPING_PRODUCT, int8_t, LEAST, GREATEST)                               \
    X(UCOMM_TYPE_UINT8, uint8_t, WRAPPING_SUM, WRAPPING_PRODUCT, uint8_t, LEAST, GREATEST)                             \
    X(UCOMM_TYPE_INT32, uint32_t, WRAPPING_SUM, WRAPPING_PRODUCT, int32_t, LEAST, GREATEST)                            \
    X(UCOMM_TYPE_UINT32, uint32_t, WRAPPING_SUM, WRAPPING_PRODUCT, uint32_t, LEAST, GREATEST)                          \
    X(UCOMM_TYPE_INT64, uint64_t, WRAPPING_SUM, WRAPPING_PRODUCT, int64_t, LEAST, GREATEST)                            \
    X(UCOMM_TYPE_UINT64, uint64_t, WRAPPING_SUM, WRAPPING_PRODUCT, uint64_t, LEAST, GREATEST)                          \
    X(UCOMM_TYPE_FLOAT, float, REAL_SUM, REAL_PRODUCT, float, REAL_LEAST, REAL_GREATEST)                               \
    X(UCOMM_TYPE_DOUBLE, double, REAL_SUM, REAL_PRODUCT, double, REAL_LEAST, REAL_GREATEST)

/* `omp simd` needs no OpenMP library. It says that the elements are independent, though the buffers may coincide. */
#define DEFINE_LOOP(attributes, name, type, formula)                                                                   \
    attributes static void name(void *result, const void *first, const void *second, size_t size)                      \
    {                                                                                                                  \
        typedef type element __attribute__((aligned(1), may_alias));                                                   \
        size_t count = size / sizeof(type);                                                                            \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                                         \
        {                                                                                                              \
            type a = ((const element *)first)[i];                                                                      \
            type b = ((const element *)second)[i];                                                                     \
            ((element *)result)[i] = formula(type, a, b);                                                              \
        }                                                                                                              \
    }

#define DEFINE_LOOPS(attributes, prefix, summed, sum, product, compared, least, greatest)                              \
    DEFINE_LOOP(attributes, prefix##_sum, summed, sum)                                                                 \
    DEFINE_LOOP(attributes, prefix##_product, summed, product)                                                         \
    DEFINE_LOOP(attributes, prefix##_min, compared, least)                                                             \
    DEFINE_LOOP(attributes, prefix##_max, compared, greatest)

#define ROW(prefix)                                                                                                    \
    {                                                                                                                  \
        [REDUCTION_INDEX(UCOMM_REDUCE_SUM)] = prefix##_sum,                                                            \
        [REDUCTION_INDEX(UCOMM_REDUCE_PRODUCT)] = prefix##_product,                                                    \
        [REDUCTION_INDEX(UCOMM_REDUCE_MIN)] = prefix##_min, [REDUCTION_INDEX(UCOMM_REDUCE_MAX)] = prefix##_max         \
    }

#define DEFINE_BASELINE(type, ...) DEFINE_LOOPS(, baseline_##type, __VA_ARGS__)
#define BASELINE_ROW(type, ...) [type] = ROW(baseline_##type),
EACH_COMBINER(DEFINE_BASELINE)

#ifdef __x86_64__
/* The baseline's vectors are half as wide, and cannot compare 64-bit integers. */
#define DEFINE_AVX2(type, ...) DEFINE_LOOPS(__attribute__((target("avx2"))), avx2_##type, __VA_ARGS__)
#define AVX2_ROW(type, ...) [type] = ROW(avx2_##type),
EACH_COMBINER(DEFINE_AVX2)
#endif

combiner combiner_for(int type, int reduction)
{
    static const combiner baseline[][REDUCTION_INDEX(UCOMM_REDUCE_MAX) + 1] = {EACH_COMBINER(BASELINE_ROW)};
#ifdef __x86_64__
    static const combiner avx2[][REDUCTION_INDEX(UCOMM_REDUCE_MAX) + 1] = {EACH_COMBINER(AVX2_ROW)};
    if (__builtin_cpu_supports("avx2")) {
        return avx2[type][REDUCTION_INDEX(reduction)];
    }
#endif
    return baseline[type][REDUCTION_INDEX(reduction)];
}
