// Which rank sends which bytes to which, and when, is a format too: ranks of two releases must take the same steps.
#include "fuzz/fuzz.h"
#include "group/collective/arithmetic.h"
#include "group/collective/plan.h"

#define LARGEST_GROUP 9
#define LONGEST_BLOCK (16 * KIB + 1)

static uint8_t input[LARGEST_GROUP * LONGEST_BLOCK];
static uint8_t output[LARGEST_GROUP * LONGEST_BLOCK];

static uint64_t mix(uint64_t digest, uint64_t number)
{
    return (digest ^ number ^ digest >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t digest_of_rank(const struct collective *call, int rank, int size, const struct hosts *hosts)
{
    uint64_t digest = 1;
    struct plan plan;
    struct step step;
    plan_init(&plan, rank, size);
    REQUIRE(plan_regard_hosts(&plan, hosts) && plan_begin(&plan, call, input, output));
    while (plan_next(&plan, &step)) {
        if (step.to != UCOMM_NO_RANK || step.from != UCOMM_NO_RANK) {
            digest = mix(mix(digest, (uint64_t)step.to), step.sent.length);
            digest = mix(mix(digest, (uint64_t)step.from), step.received.length);
            digest = mix(digest, step.sent.length > 0 ? step.sent.offset : 0);
        }
    }
    plan_free(&plan);
    return digest;
}

static uint64_t digest_of_call(enum collective_kind kind, size_t length, int size, int host_count)
{
    struct block blocks[LARGEST_GROUP];
    for (int rank = 0; rank < size; rank++) {
        blocks[rank] = (struct block){(size_t)rank * length, length};
    }
    bool is_listed = kind == GATHERV || kind == ALLGATHERV || kind == SCATTERV || kind == ALLTOALLV;
    bool has_blocks = kind != BROADCAST && kind != REDUCE && kind != ALLREDUCE;
    const struct side side = {.extent = length * (has_blocks ? (size_t)size : 1), .blocks = is_listed ? blocks : NULL};
    const struct collective call = {.kind = (uint8_t)kind,
                                    .type = UCOMM_TYPE_UINT8,
                                    .reduction = REDUCTION_INDEX(UCOMM_REDUCE_SUM),
                                    .root = traits_have_root(&collective_traits[kind]) ? size / 2 : 0,
                                    .length = length,
                                    .input = side,
                                    .output = side};
    uint64_t digest = 0;
    uint64_t names[LARGEST_GROUP];
    struct hosts hosts;
    for (int rank = 0; rank < size; rank++) {
        names[rank] = (uint64_t)(rank % host_count);
    }
    REQUIRE(hosts_find(&hosts, (const uint8_t *)names, sizeof *names, size));
    for (int rank = 0; rank < size; rank++) {
        digest = mix(digest, digest_of_rank(&call, rank, size, &hosts));
    }
    hosts_free(&hosts);
    return digest;
}

int main(void)
{
    // By the kind's number in a signature.
    const uint32_t digests[] = {
        0x2678dbad, 0xa6541e6a, 0x156a2796, 0xcba2b2ed, 0x1bfddc22, 0x30f03914, 0x32a92347, 0x11802ceb, 0x11802ceb,
        0x4e4ddc24, 0xb1d12c03, 0x4929bc75, 0x340911b5, 0x11802ceb, 0x11802ceb, 0x11802ceb, 0x2678dbad,
    };
    // Each side of every length at which the algorithm changes.
    const size_t lengths[] = {0, 1, 256, 257, 4 * KIB, 4 * KIB + 1, 16 * KIB, LONGEST_BLOCK};
    bool is_same = true;
    for (unsigned kind = 0; kind < COUNT_OF(digests); kind++) {
        uint64_t digest = 0;
        for (int size = 2; size <= LARGEST_GROUP; size++) {
            for (size_t i = 0; i < 3 * COUNT_OF(lengths); i++) {
                digest = mix(digest, digest_of_call(kind, lengths[i / 3], size, 1 + (int)(i % 3)));
            }
        }
        if (digest >> 32 != digests[kind]) {
            printf("kind %u now has the digest 0x%08x\n", kind, (unsigned)(digest >> 32));
            is_same = false;
        }
    }
    return is_same ? EXIT_SUCCESS : EXIT_FAILURE;
}
