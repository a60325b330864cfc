// Counts the steps, partners and bytes of the algorithms, for groups far larger than can be started. The plans do no
// I/O, so these are the very ones that run. It prints the figures of docs/groups.md.
#include "fuzz/fuzz.h"
#include "group/collective/arithmetic.h"
#include "group/collective/plan.h"

#define LONG_VECTOR (8 * MIB)
#define LARGEST_GROUP 10000

typedef struct effort {
    int steps;
    int partners;
    size_t bytes_sent;
} effort;

static uint8_t input[LONG_VECTOR];
static uint8_t output[LONG_VECTOR];

static bool is_neighbour(int rank, int other, int size)
{
    unsigned ahead = (unsigned)wrap_rank(other - rank, size);
    return __builtin_popcount(ahead) == 1 || __builtin_popcount((unsigned)size - ahead) == 1;
}

static effort effort_of_rank(const struct collective *call, int rank, int size)
{
    static bool is_partner[LARGEST_GROUP];
    memset(is_partner, 0, (size_t)size);
    effort spent = {0};
    struct plan plan;
    struct step step;
    plan_init(&plan, rank, size);
    REQUIRE(plan_begin(&plan, call, input, output));
    while (plan_next(&plan, &step)) {
        const int partners[] = {step.to, step.from};
        for (size_t i = 0; i < COUNT_OF(partners); i++) {
            if (partners[i] != UCOMM_NO_RANK && !is_partner[partners[i]]) {
                REQUIRE(is_neighbour(rank, partners[i], size));
                is_partner[partners[i]] = true;
                spent.partners++;
            }
        }
        spent.steps += step.to != UCOMM_NO_RANK || step.from != UCOMM_NO_RANK;
        spent.bytes_sent += step.sent.length;
    }
    plan_free(&plan);
    return spent;
}

// The most that any rank spends. Of a large group it tries the first ranks and some others.
static effort effort_of(enum collective_kind kind, size_t length, int size)
{
    bool has_blocks = kind != BROADCAST && kind != REDUCE && kind != ALLREDUCE;
    size_t extent = length * (has_blocks ? (size_t)size : 1);
    const struct collective call = {.kind = (uint8_t)kind,
                                    .type = UCOMM_TYPE_UINT8,
                                    .reduction = REDUCTION_INDEX(UCOMM_REDUCE_SUM),
                                    .root = size / 2,
                                    .length = length,
                                    .input.extent = extent,
                                    .output.extent = extent};
    effort most = {0};
    for (int rank = 0; rank < size; rank += rank < 100 ? 1 : 100) {
        effort spent = effort_of_rank(&call, rank, size);
        most.steps = spent.steps > most.steps ? spent.steps : most.steps;
        most.partners = spent.partners > most.partners ? spent.partners : most.partners;
        most.bytes_sent = spent.bytes_sent > most.bytes_sent ? spent.bytes_sent : most.bytes_sent;
    }
    return most;
}

static void check_size(int size)
{
    int doublings = 0;
    while (1 << doublings < size) {
        doublings++;
    }
    bool is_power = 1 << doublings == size;
    const enum collective_kind kinds[] = {BARRIER, BROADCAST, REDUCE,    REDUCE_SCATTER,
                                          GATHER,  SCATTER,   ALLGATHER, ALLTOALL};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        REQUIRE(effort_of(kinds[i], 8, size).steps == doublings);
    }
    effort barrier = effort_of(BARRIER, 0, size);
    effort short_sum = effort_of(ALLREDUCE, 8, size);
    effort long_sum = effort_of(ALLREDUCE, LONG_VECTOR, size);
    REQUIRE(short_sum.steps == doublings + !is_power);
    REQUIRE(long_sum.steps == 2 * doublings);

    // No algorithm can send less than the vector's other blocks, once to combine them and once to share them.
    REQUIRE(long_sum.bytes_sent <= 2 * (LONG_VECTOR - LONG_VECTOR / (size_t)size + (size_t)size));
    REQUIRE(effort_of(BROADCAST, LONG_VECTOR, size).bytes_sent <= 2 * LONG_VECTOR);
    REQUIRE(effort_of(REDUCE, LONG_VECTOR, size).bytes_sent <= 2 * LONG_VECTOR);
    if (is_power || size == LARGEST_GROUP) {
        printf("%5d ranks: %2d neighbours; steps of a barrier %2d, of a short allreduce %2d, of a long one %2d\n", size,
               barrier.partners, barrier.steps, short_sum.steps, long_sum.steps);
    }
}

int main(void)
{
    for (int size = 2; size <= 67; size++) {
        check_size(size);
    }
    check_size(LARGEST_GROUP);
    return EXIT_SUCCESS;
}
