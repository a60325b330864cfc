// Ranks that do not make the same call. None has a deadline, so a mismatch that went unseen would hang.
#include "trial.h"

#define ROUNDS 150

static bool differ(const trial_spec *one, const trial_spec *other)
{
    trial_kind kind = one->kind;
    bool reduces = kind == ALLREDUCE || kind == REDUCE || kind == REDUCE_SCATTER;
    bool is_listed = kind == ALLGATHERV || kind == ALLTOALLV || kind == GATHERV || kind == SCATTERV;
    if (kind != other->kind || kind == BARRIER) {
        return kind != other->kind;
    }
    return one->type != other->type || (!is_listed && one->count != other->count) ||
           (reduces && one->reduction != other->reduction) || (kind >= BROADCAST && one->root != other->root);
}

// The same but for one thing.
static trial_spec vary(const trial_spec *spec, uint64_t *state, int size)
{
    trial_spec other = *spec;
    while (!differ(spec, &other) || (is_real(other.type) && other.reduction > UCOMM_REDUCE_AVG)) {
        trial_spec source = trial_random_spec(state, size, 100 * KIB);
        uint64_t field = random_next(state) % 5;
        other = *spec;
        other.kind = field == 0 ? source.kind : other.kind;
        other.type = field == 1 ? source.type : other.type;
        other.count = field == 2 ? source.count : other.count;
        other.reduction = field == 3 ? source.reduction : other.reduction;
        other.root = field == 4 ? source.root : other.root;
    }
    return other;
}

static void differ_in_layout(const char *layout)
{
    uint64_t state = 1;
    party p;
    party_prepare(&p, &(setup){.driver = DRIVER_LIBEV}, 0);
    party_spread(&p, layout);
    p.endpoint.links = UCOMM_LINK_SOCKET; // The quickest to set up.
    for (int round = 0; round < ROUNDS; round++) {
        p.size = 2 + round % 5;
        party_form(&p);
        trial_spec specs[2] = {trial_random_spec(&state, p.size, 100 * KIB)};
        specs[1] = vary(&specs[0], &state, p.size);
        uint64_t dissenters = 1 + random_next(&state) % ((1U << p.size) - 2);
        trial *trials[PARTY_MAX] = {0};
        EACH_RANK (&p, rank) {
            trials[rank] = trial_prepare(p.groups[rank], &specs[dissenters >> rank & 1]);
            trial_start(trials[rank], NULL);
            if (random_next(&state) % 2 == 0) {
                assert_ok(ucomm_worker_progress(p.workers[rank])); // So that its first message comes early.
            }
        }
        EACH_RANK (&p, rank) {
            await(&p.loop, &trials[rank]->end, UCOMM_E_INVALID);
            assert_contains(trials[rank]->end.message, "calls");
            trial_free(trials[rank]);
        }
        party_disband(&p);
        party_make_id(&p, 0);
    }
    party_close(&p);
}

static void any_difference_fails_every_rank(const setup *given)
{
    (void)given;
    differ_in_layout("aaaaaa");
}

static void it_does_so_across_hosts_too(const setup *given)
{
    (void)given;
    differ_in_layout("abbcac");
}

static void the_error_spells_out_both_calls(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    float numbers[2][5] = {{0}};
    assert_ok(ucomm_reduce(p.groups[0], numbers[0], NULL, 5, UCOMM_TYPE_FLOAT, UCOMM_REDUCE_MAX, 1, NULL, record,
                           fresh(&p.ends[0])));
    assert_ok(ucomm_broadcast(p.groups[1], numbers[1], 4, UCOMM_TYPE_UINT32, 0, NULL, record, fresh(&p.ends[1])));
    await_all(&p, UCOMM_E_INVALID);
    EACH_RANK (&p, rank) {
        assert_contains(p.ends[rank].message, "reduce & count 5 & float & max & root 1");
        assert_contains(p.ends[rank].message, "broadcast & count 4 & uint32 & root 0");
    }
    party_close(&p);
}

// Rank 2 expects, or gives, another count than its partner, rank 0.
static void listed_counts_that_differ_fail_every_rank(const setup *given)
{
    const trial_kind kinds[] = {GATHERV, SCATTERV, ALLTOALLV, ALLGATHERV};
    const size_t counts[] = {0, 8, 32 * KIB, 32 * KIB + 1, 100 * KIB};
    party p;
    party_prepare(&p, given, 3);
    p.endpoint.links = UCOMM_LINK_SOCKET;
    for (size_t i = 0; i < COUNT(kinds) * COUNT(counts) * COUNT(counts); i++) {
        trial_kind kind = kinds[i % COUNT(kinds)];
        size_t agreed = counts[i / COUNT(kinds) % COUNT(counts)];
        size_t own = counts[i / COUNT(kinds) / COUNT(counts)];
        if (agreed == own) {
            continue;
        }
        party_form(&p);
        uint8_t *memory = allocate(6 * MIB);
        EACH_RANK (&p, rank) {
            uint8_t *in = memory + (size_t)rank * 2 * MIB;
            uint8_t *out = in + MIB;
            const size_t all[] = {agreed, agreed, agreed};
            const size_t mine[] = {rank == 2 ? own : agreed, agreed, agreed};
            ucomm_group *group = p.groups[rank];
            outcome *end = fresh(&p.ends[rank]);
            if (kind == GATHERV) {
                assert_ok(ucomm_gatherv(group, in, mine[0], out, all, NULL, UCOMM_TYPE_UINT8, 0, NULL, record, end));
            } else if (kind == SCATTERV) {
                assert_ok(ucomm_scatterv(group, in, all, NULL, out, mine[0], UCOMM_TYPE_UINT8, 0, NULL, record, end));
            } else if (kind == ALLTOALLV) {
                assert_ok(ucomm_alltoallv(group, in, all, NULL, out, mine, NULL, UCOMM_TYPE_UINT8, NULL, record, end));
            } else {
                assert_ok(ucomm_allgatherv(group, in, out, mine, NULL, UCOMM_TYPE_UINT8, NULL, record, end));
            }
        }
        await_all(&p, UCOMM_E_INVALID);
        assert_contains(p.ends[1].message, "counts");
        party_disband(&p);
        party_make_id(&p, 0);
        free(memory);
    }
    party_close(&p);
}

static void bad_arguments_fail_the_call_and_not_the_group(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    ucomm_group *group = p.groups[1];
    int32_t a[8] = {0};
    const size_t counts[] = {1, 2};
#define REDUCE_TO(in, out, count, type, reduction, root)                                                               \
    ucomm_reduce(group, in, out, count, type, reduction, root, NULL, NULL, NULL)
    assert_fails(REDUCE_TO(a, a, 1, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, 2), UCOMM_E_INVALID, "root 2 & range");
    assert_fails(REDUCE_TO(a, a, 1, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, -1), UCOMM_E_INVALID, "root -1 & range");
    assert_fails(REDUCE_TO(a, a, 1, 0, UCOMM_REDUCE_SUM, 1), UCOMM_E_INVALID, "type");
    assert_fails(REDUCE_TO(a, a, 1, UCOMM_TYPE_BFLOAT16 + 1, UCOMM_REDUCE_SUM, 1), UCOMM_E_INVALID, "type");
    assert_fails(REDUCE_TO(a, a, 1, UCOMM_TYPE_INT32, 0, 1), UCOMM_E_INVALID, "reduction");
    assert_fails(REDUCE_TO(a, a, 1, UCOMM_TYPE_INT32, UCOMM_REDUCE_XOR + 1, 1), UCOMM_E_INVALID, "reduction");
    assert_fails(REDUCE_TO(a, a, 1, UCOMM_TYPE_FLOAT16, UCOMM_REDUCE_OR, 1), UCOMM_E_INVALID,
                 "or & integers & float16");
    assert_fails(REDUCE_TO(a, a, 1, UCOMM_REDUCE_SUM, UCOMM_TYPE_INT32, 1), UCOMM_E_INVALID, "type");
    assert_fails(REDUCE_TO(a, a, SIZE_MAX, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, 1), UCOMM_E_INVALID, "negative");
    assert_fails(REDUCE_TO(NULL, a, 1, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, 1), UCOMM_E_INVALID, "input & NULL");
    assert_fails(REDUCE_TO(a, NULL, 1, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, 1), UCOMM_E_INVALID, "output & NULL");
    assert_fails(REDUCE_TO(a, a + 1, 2, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, 1), UCOMM_E_INVALID, "overlap");
    assert_fails(ucomm_allgather(group, a, a, 2, UCOMM_TYPE_INT32, NULL, NULL, NULL), UCOMM_E_INVALID, "overlap");
    assert_fails(ucomm_allgatherv(group, a, a, NULL, NULL, UCOMM_TYPE_INT32, NULL, NULL, NULL), UCOMM_E_INVALID,
                 "counts");
    assert_fails(ucomm_allgatherv(group, a, a + 2, counts, (size_t[]){0, SIZE_MAX}, UCOMM_TYPE_INT32, NULL, NULL, NULL),
                 UCOMM_E_INVALID, "negative");
    assert_fails(ucomm_gatherv(group, a, 1, a + 2, counts, NULL, UCOMM_TYPE_INT32, 1, NULL, NULL, NULL),
                 UCOMM_E_INVALID, "counts & 1 & 2");
    assert_fails(ucomm_barrier(group, OP(.flags = 1), NULL, NULL), UCOMM_E_INVALID, "flags");
    assert_fails(ucomm_barrier(group, OP(.memory = 3), NULL, NULL), UCOMM_E_INVALID, "memory");
    assert_fails(ucomm_barrier(NULL, NULL, NULL, NULL), UCOMM_E_INVALID, "NULL");
    assert_working(&p.loop, p.groups, 2);
    party_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(any_difference_fails_every_rank, ONCE),
        TEST(it_does_so_across_hosts_too, ONCE),
        TEST(the_error_spells_out_both_calls, ONCE),
        TEST(listed_counts_that_differ_fail_every_rank, ONCE),
        TEST(bad_arguments_fail_the_call_and_not_the_group, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
