#include "group/collective/half.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef uint16_t any_half __attribute__((aligned(1), may_alias));
typedef float any_float __attribute__((aligned(1), may_alias));

/* binary16 has 5 bits of exponent and 10 of fraction, where float has 8 and 23. */
#define EXTRA_FRACTION_BITS 13
#define EXTRA_BIAS ((127U - 15U) << 23)
#define HALF_SIGN 0x8000U
#define HALF_INFINITY 0x7c00U
#define HALF_NAN 0x7e00U

static inline float widen(uint32_t half)
{
    uint32_t magnitude = (half & ~HALF_SIGN) << EXTRA_FRACTION_BITS;
    float finite = float_of_bits(magnitude) * 0x1p112F; /* corrects the bias, also of a subnormal */
    uint32_t bits = (half & HALF_INFINITY) == HALF_INFINITY ? magnitude | 0x7f800000 : bits_of_float(finite);
    return float_of_bits(bits | (half & HALF_SIGN) << 16);
}

static inline uint16_t narrow(float value)
{
    float size = fabsf(value);
    uint32_t bits = bits_of_float(size);
    uint32_t normal = (bits - EXTRA_BIAS + 0xfff + (bits >> EXTRA_FRACTION_BITS & 1)) >> EXTRA_FRACTION_BITS;

    /* The floats from 0.5 to 1 are as far apart as the subnormals of binary16, so the addition does the rounding. */
    uint32_t subnormal = bits_of_float(size + 0.5F) - bits_of_float(0.5F);
    uint32_t half = size < 0x1p-14F ? subnormal : normal;
    half = size >= 0x1p16F ? HALF_INFINITY : half;
    return (uint16_t)(isnan(value) ? HALF_NAN : half | (bits_of_float(value) >> 16 & HALF_SIGN));
}

#ifdef __x86_64__
/* Every processor with AVX2 has F16C. */
#define WITH_F16C __attribute__((target("avx2,f16c")))

WITH_F16C static inline __m256 load_eight(const any_half *halves)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)halves));
}

WITH_F16C static inline void store_eight(any_half *halves, __m256 values)
{
    values = _mm256_blendv_ps(values, _mm256_set1_ps(NAN), _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
    _mm_storeu_si128((void *)halves, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

/* These return how many elements they have done. */
WITH_F16C static size_t widen_by_f16c(any_float *to, const any_half *from, size_t count)
{
    size_t done = 0;
    for (; done + 8 <= count; done += 8) {
        _mm256_storeu_ps((void *)(to + done), load_eight(from + done));
    }
    return done;
}

WITH_F16C static size_t narrow_by_f16c(any_half *to, const any_float *from, size_t count)
{
    size_t done = 0;
    for (; done + 8 <= count; done += 8) {
        store_eight(to + done, _mm256_loadu_ps((const void *)(from + done)));
    }
    return done;
}

WITH_F16C static size_t add_by_f16c(any_half *sums, const any_half *first, const any_half *second, size_t count)
{
    size_t done = 0;
    for (; done + 8 <= count; done += 8) {
        store_eight(sums + done, load_eight(first + done) + load_eight(second + done));
    }
    return done;
}
#endif

void float16_widen(void *floats, const void *halves, size_t count)
{
    size_t done = 0;
#ifdef __x86_64__
    done = __builtin_cpu_supports("avx2") ? widen_by_f16c(floats, halves, count) : 0;
#endif
#pragma omp simd
    for (size_t i = done; i < count; i++) {
        ((any_float *)floats)[i] = widen(((const any_half *)halves)[i]);
    }
}

void float16_narrow(void *halves, const void *floats, size_t count)
{
    size_t done = 0;
#ifdef __x86_64__
    done = __builtin_cpu_supports("avx2") ? narrow_by_f16c(halves, floats, count) : 0;
#endif
#pragma omp simd
    for (size_t i = done; i < count; i++) {
        ((any_half *)halves)[i] = narrow(((const any_float *)floats)[i]);
    }
}

void float16_add(void *sums, const void *first, const void *second, size_t size)
{
    size_t done = 0;
#ifdef __x86_64__
    done = __builtin_cpu_supports("avx2") ? add_by_f16c(sums, first, second, size / 2) : 0;
#endif
#pragma omp simd
    for (size_t i = done; i < size / 2; i++) {
        ((any_half *)sums)[i] = narrow(widen(((const any_half *)first)[i]) + widen(((const any_half *)second)[i]));
    }
}
