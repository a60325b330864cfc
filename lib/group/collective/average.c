#include "group/collective/average.h"

#include "base/bytes.h"
#include "group/collective/half.h"

#define CONVERSION(name, to_type, from_type, value_of_x)                                                               \
    static void name(void *to, const void *from, size_t count, int ranks)                                              \
    {                                                                                                                  \
        typedef from_type source __attribute__((aligned(1), may_alias));                                               \
        typedef to_type target __attribute__((aligned(1), may_alias));                                                 \
        (void)ranks;                                                                                                   \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                                         \
        {                                                                                                              \
            from_type x = ((const source *)from)[i];                                                                   \
            ((target *)to)[i] = (to_type)(value_of_x);                                                                 \
        }                                                                                                              \
    }

/* With at most 65,536 ranks these sums are exact. A double then truncates to the same quotient as an integer division,
 * which has no vector instruction. */
#define WIDENED(type, wide_type)                                                                                       \
    CONVERSION(widen_##type, wide_type, type, x)                                                                       \
    CONVERSION(divide_##type, type, wide_type, x / (double)ranks)

WIDENED(int8_t, int32_t) // NOLINT(bugprone-signed-char-misuse,cert-str34-c): they are numbers
WIDENED(uint8_t, int32_t)
WIDENED(int16_t, int32_t)
WIDENED(uint16_t, uint32_t)
WIDENED(int32_t, double)
WIDENED(uint32_t, double)
CONVERSION(divide_int64_t, int64_t, int64_t, x / ranks)
CONVERSION(divide_uint64_t, uint64_t, uint64_t, x / (unsigned)ranks)
CONVERSION(divide_float, float, float, x / (float)ranks)
CONVERSION(divide_double, double, double, x / ranks)
CONVERSION(divide_bfloat16, uint16_t, uint16_t,
           bfloat16_in_high_half(float_of_bits((uint32_t)x << 16) / (float)ranks) >> 16)

static void widen_float16(void *to, const void *from, size_t count, int ranks)
{
    (void)ranks;
    float16_widen(to, from, count);
}

static void divide_float16(void *to, const void *from, size_t count, int ranks)
{
    float quotients[FLOAT16_BATCH];
    for (size_t done = 0; done < count; done += FLOAT16_BATCH) {
        size_t batch = smaller(count - done, FLOAT16_BATCH);
        divide_float(quotients, (const uint8_t *)from + done * sizeof(float), batch, ranks);
        float16_narrow((uint8_t *)to + done * 2, quotients, batch);
    }
}

const struct average *average_of(int type)
{
    static const struct average averages[] = {
        [UCOMM_TYPE_INT8] = {UCOMM_TYPE_INT32, {widen_int8_t, 1, 4}, {divide_int8_t, 4, 1}},
        [UCOMM_TYPE_UINT8] = {UCOMM_TYPE_INT32, {widen_uint8_t, 1, 4}, {divide_uint8_t, 4, 1}},
        [UCOMM_TYPE_INT16] = {UCOMM_TYPE_INT32, {widen_int16_t, 2, 4}, {divide_int16_t, 4, 2}},
        [UCOMM_TYPE_UINT16] = {UCOMM_TYPE_UINT32, {widen_uint16_t, 2, 4}, {divide_uint16_t, 4, 2}},
        [UCOMM_TYPE_INT32] = {UCOMM_TYPE_DOUBLE, {widen_int32_t, 4, 8}, {divide_int32_t, 8, 4}},
        [UCOMM_TYPE_UINT32] = {UCOMM_TYPE_DOUBLE, {widen_uint32_t, 4, 8}, {divide_uint32_t, 8, 4}},
        [UCOMM_TYPE_FLOAT16] = {UCOMM_TYPE_FLOAT, {widen_float16, 2, 4}, {divide_float16, 4, 2}},
        [UCOMM_TYPE_INT64] = {UCOMM_TYPE_INT64, .divide = {divide_int64_t, 8, 8}},
        [UCOMM_TYPE_UINT64] = {UCOMM_TYPE_UINT64, .divide = {divide_uint64_t, 8, 8}},
        [UCOMM_TYPE_FLOAT] = {UCOMM_TYPE_FLOAT, .divide = {divide_float, 4, 4}},
        [UCOMM_TYPE_DOUBLE] = {UCOMM_TYPE_DOUBLE, .divide = {divide_double, 8, 8}},
        [UCOMM_TYPE_BFLOAT16] = {UCOMM_TYPE_BFLOAT16, .divide = {divide_bfloat16, 2, 2}}};
    return &averages[type];
}
