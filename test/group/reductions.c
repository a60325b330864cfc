// The reductions at the edges of their types, against a plain reference. Two ranks combine each pair of inputs once.
#include "halves.h"
#include "party.h"
#include "support/scratch.h"

#include <fenv.h>
#include <math.h>

#define EVERY_HALF 65536

static const struct {
    int type;
    int fraction_bits;
} half_types[] = {{UCOMM_TYPE_FLOAT16, FLOAT16_FRACTION_BITS}, {UCOMM_TYPE_BFLOAT16, BFLOAT16_FRACTION_BITS}};

// In place, on each rank's vector.
static void reduce(party *p, void *const vectors[3], size_t count, int type, int reduction)
{
    for (int rank = 0; rank < 3 && vectors[rank]; rank++) {
        assert_ok(ucomm_allreduce(p->groups[rank], vectors[rank], vectors[rank], count, type, reduction, NULL, record,
                                  fresh(&p->ends[rank])));
    }
    await_all(p, UCOMM_OK);
}

static uint16_t expected_half(uint16_t first, uint16_t second, int fraction_bits, int reduction)
{
    double a = half_to_double(first, fraction_bits);
    double b = half_to_double(second, fraction_bits);
    double sum = a + b;
    switch (reduction) {
    case UCOMM_REDUCE_SUM:
        return half_from_double(sum, fraction_bits);
    case UCOMM_REDUCE_PRODUCT:
        return half_from_double(a * b, fraction_bits);
    case UCOMM_REDUCE_AVG:
        if (fraction_bits == BFLOAT16_FRACTION_BITS) {
            sum = half_to_double(half_from_double(sum, fraction_bits), fraction_bits);
        }
        return half_from_double(sum / 2, fraction_bits);
    default:
        return half_from_double(isnan(a) || (!isnan(b) && (a < b) == (reduction == UCOMM_REDUCE_MIN)) ? a : b,
                                fraction_bits);
    }
}

// In calls of `count` elements. Short ones reach the code for what is left over after the last whole vector.
static void check_halves(party *p, const uint16_t *a, const uint16_t *b, size_t total, size_t count, size_t type)
{
    int fraction_bits = half_types[type].fraction_bits;
    uint8_t *results[2] = {allocate(2 * total + 1), allocate(2 * total + 1)}; // Used from an odd address.
    for (int reduction = UCOMM_REDUCE_SUM; reduction <= UCOMM_REDUCE_AVG; reduction++) {
        memcpy(results[0] + 1, a, 2 * total);
        memcpy(results[1] + 1, b, 2 * total);
        for (size_t at = 0; at < total; at += count) {
            reduce(p, (void *[3]){results[0] + 1 + 2 * at, results[1] + 1 + 2 * at},
                   total - at < count ? total - at : count, half_types[type].type, reduction);
        }
        assert_memory_equal(results[0], results[1], 2 * total + 1);
        for (size_t i = 0; i < total; i++) {
            uint16_t got;
            memcpy(&got, results[0] + 1 + 2 * i, 2);
            uint16_t expected = expected_half(a[i], b[i], fraction_bits, reduction);
            bool is_either_zero =
                ((a[i] | b[i] | got) & 0x7fff) == 0 && (reduction == UCOMM_REDUCE_MIN || reduction == UCOMM_REDUCE_MAX);
            if (got != expected && !is_either_zero) {
                fail_at(HERE, "reduction %#x of %#06x and %#06x in type %d gave %#06x, not %#06x", reduction, a[i],
                        b[i], half_types[type].type, got, expected);
            }
        }
    }
    free(results[0]);
    free(results[1]);
}

static void every_half_with_a_neighbour_and_a_stranger(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    uint16_t *a = scratch_allocate(sizeof *a * 2 * EVERY_HALF);
    uint16_t *b = scratch_allocate(sizeof *b * 2 * EVERY_HALF);
    uint64_t state = 1;
    for (size_t i = 0; i < (size_t)2 * EVERY_HALF; i++) {
        a[i] = (uint16_t)i;
        b[i] = (uint16_t)(i < EVERY_HALF ? i + random_next(&state) % 4096 : random_next(&state)); // Many sums are ties.
    }
    for (size_t type = 0; type < COUNT(half_types); type++) {
        check_halves(&p, a, b, (size_t)2 * EVERY_HALF, EVERY_HALF + 1, type);
    }
    party_close(&p);
}

static void infinities_nans_subnormals_and_ties_in_every_pair(const setup *given)
{
    enum {
        EDGES = 28,
        PAIRS = EDGES * EDGES
    };
    party p;
    party_open(&p, given, 2);
    for (size_t type = 0; type < COUNT(half_types); type++) {
        int bits = half_types[type].fraction_bits;
        int one = half_from_double(1, bits);
        int infinity = half_from_double(INFINITY, bits);
        int half_step = half_from_double(ldexp(1, -bits - 1), bits);
        const int edges[EDGES / 2] = {0,
                                      1,
                                      3,
                                      (1 << bits) - 1,
                                      1 << bits,
                                      half_step,
                                      one - (1 << bits),
                                      one,
                                      one + 1,
                                      infinity - 1 - ((bits + 1) << bits),
                                      infinity - 1,
                                      infinity,
                                      infinity + 1,
                                      0x7fff};
        uint16_t a[PAIRS];
        uint16_t b[PAIRS];
        for (int i = 0; i < PAIRS; i++) {
            a[i] = (uint16_t)(edges[i / EDGES / 2] | i / EDGES % 2 << 15);
            b[i] = (uint16_t)(edges[i % EDGES / 2] | i % 2 << 15);
        }
        check_halves(&p, a, b, PAIRS, PAIRS, type);
        check_halves(&p, a, b, PAIRS, 7, type);
    }
    party_close(&p);
}

// These values are worked out by hand, and so check the reference too.
static void ties_go_to_even_however_the_program_rounds(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    uint16_t float16[2][4] = {{0x6800, 0x6801, 0x7bff, 0x7bff}, {0x3c00, 0x3c00, 0x4bff, 0x4c00}};  // 2048 + 1
    uint16_t bfloat16[2][4] = {{0x4380, 0x4381, 0x7f7f, 0x7f80}, {0x3f80, 0x3f80, 0x7b00, 0xff80}}; // 256 + 1
    assert_int_equal(fesetround(FE_UPWARD), 0);
    reduce(&p, (void *[3]){float16[0], float16[1]}, 4, UCOMM_TYPE_FLOAT16, UCOMM_REDUCE_SUM);
    reduce(&p, (void *[3]){bfloat16[0], bfloat16[1]}, 4, UCOMM_TYPE_BFLOAT16, UCOMM_REDUCE_SUM);
    assert_int_equal(fesetround(FE_TONEAREST), 0);
    assert_memory_equal(float16[0], ((uint16_t[]){0x6800, 0x6802, 0x7bff, 0x7c00}), sizeof float16[0]);
    assert_memory_equal(bfloat16[0], ((uint16_t[]){0x4380, 0x4382, 0x7f80, 0x7fc0}), sizeof bfloat16[0]);
    party_close(&p);
}

#define ASSERT_AVERAGES(p, plain, type, high, low)                                                                     \
    do {                                                                                                               \
        plain values[3][4] = {{high, low, high, low}, {high, low, high, low}, {high, low, (high)-1, (low) + 1}};       \
        reduce(p, (void *[3]){values[0], values[1], values[2]}, 4, type, UCOMM_REDUCE_AVG);                            \
        plain expected[] = {high, low, (high)-1, (low) + ((low) < 0)};                                                 \
        assert_memory_equal(values[1], expected, sizeof expected);                                                     \
    } while (0)

static void an_average_of_the_largest_values_does_not_overflow(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    ASSERT_AVERAGES(&p, int8_t, UCOMM_TYPE_INT8, INT8_MAX, INT8_MIN);
    ASSERT_AVERAGES(&p, uint8_t, UCOMM_TYPE_UINT8, UINT8_MAX, 0);
    ASSERT_AVERAGES(&p, int16_t, UCOMM_TYPE_INT16, INT16_MAX, INT16_MIN);
    ASSERT_AVERAGES(&p, uint16_t, UCOMM_TYPE_UINT16, UINT16_MAX, 0);
    ASSERT_AVERAGES(&p, int32_t, UCOMM_TYPE_INT32, INT32_MAX, INT32_MIN);
    ASSERT_AVERAGES(&p, uint32_t, UCOMM_TYPE_UINT32, UINT32_MAX, 0);
    ASSERT_AVERAGES(&p, int64_t, UCOMM_TYPE_INT64, INT64_MAX / 3, INT64_MIN / 3);
    uint16_t halves[3][2] = {{0x7bff, 1}, {0x7bff, 1}, {0x7bff, 1}};
    reduce(&p, (void *[3]){halves[0], halves[1], halves[2]}, 2, UCOMM_TYPE_FLOAT16, UCOMM_REDUCE_AVG);
    assert_memory_equal(halves[2], ((uint16_t[]){0x7bff, 1}), sizeof halves[2]);
    party_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_half_with_a_neighbour_and_a_stranger, ONCE),
        TEST(infinities_nans_subnormals_and_ties_in_every_pair, ONCE),
        TEST(ties_go_to_even_however_the_program_rounds, ONCE),
        TEST(an_average_of_the_largest_values_does_not_overflow, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
