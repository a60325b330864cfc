// Every collective against the reference, between processes.
#include "trial.h"

#include <malloc.h>
#include <math.h>

#define PRIME 1009
#define SEVERAL_MIB (2 * MIB + 56)

static void try_every_call(member *self)
{
    // Otherwise most of the time goes on faulting in each trial's buffers.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    const size_t counts[] = {0, 1, PRIME, SEVERAL_MIB / sizeof(int64_t)};
    trial_spec spec = {.type = UCOMM_TYPE_INT64, .reduction = UCOMM_REDUCE_SUM};
    for (spec.kind = BARRIER; spec.kind < TRIAL_KINDS; spec.kind++) {
        for (spec.root = 0; spec.root < (spec.kind >= BROADCAST ? self->briefing.size : 1); spec.root++) {
            for (size_t i = 0; i < 2 * COUNT(counts) - 1; i++) {
                // The longest is tried once, and in place for every other root and size.
                spec.count = counts[i / 2];
                spec.is_in_place = (i + (size_t)spec.root + (size_t)self->briefing.size) % 2 == 0;
                spec.has_gaps = spec.seed++ % 3 == 0;
                trial_run(self, &spec);
            }
        }
    }
}

static void every_collective_with_every_root_and_count(const setup *given)
{
    (void)given;
    const int sizes[] = {1, 2, 3, 5, 8};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        team_run(&(briefing){.size = sizes[i], .body = try_every_call});
    }
}

static void try_random_calls(member *self)
{
    enum {
        BATCHES = 40,
        IN_FLIGHT = 5
    };
    uint64_t state = self->briefing.seed;
    for (int batch = 0; batch < BATCHES; batch++) {
        trial *trials[IN_FLIGHT];
        for (size_t i = 0; i < IN_FLIGHT; i++) {
            trial_spec spec = trial_random_spec(&state, self->briefing.size, 300 * KIB);
            trials[i] = trial_prepare(self->group, &spec);
        }
        for (size_t i = 0; i < IN_FLIGHT; i++) {
            trial_start(trials[i], OP(.timeout_ms = i % 2 == 0 ? 0 : PATIENCE_MS));
        }
        await_count(&self->loop, &trials[IN_FLIGHT - 1]->end.calls, 1);
        for (size_t i = 0; i < IN_FLIGHT; i++) {
            assert_true(i + 1 == IN_FLIGHT || trials[i]->end.order < trials[i + 1]->end.order);
            trial_check(trials[i]);
        }
    }
}

static void random_calls_several_at_a_time(const setup *given)
{
    uint32_t link = given->endpoint.links;
    int size = link == UCOMM_LINK_SHARED_MEMORY ? 7 : (link == UCOMM_LINK_TCP ? 3 : 6);
    team_run(&(briefing){.size = size, .links = link, .seed = link, .body = try_random_calls});
}

static void try_every_reduction(member *self)
{
    uint64_t state = 1;
    const trial_kind kinds[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER};
    for (int type = UCOMM_TYPE_INT8; type <= UCOMM_TYPE_BFLOAT16; type++) {
        for (int reduction = UCOMM_REDUCE_SUM; reduction <= (is_real(type) ? UCOMM_REDUCE_AVG : UCOMM_REDUCE_XOR);
             reduction++) {
            for (size_t i = 0; i < 2 * COUNT(kinds); i++) {
                trial_spec spec = trial_random_spec(&state, self->briefing.size, KIB);
                spec.kind = kinds[i / 2];
                spec.type = type;
                spec.reduction = reduction;
                spec.count = 1 + random_next(&state) % 200 + (i % 2) * 17 * KIB / width_of(type);
                trial_run(self, &spec);
            }
        }
    }
}

static void every_type_with_every_reduction(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 3, .body = try_every_reduction});
}

// Numbers of very different magnitudes, whose sum depends on the order, and zeros and NaNs of both signs.
static double awkward_number(uint64_t *state)
{
    uint64_t bits = random_next(state);
    double magnitude = ldexp((double)(bits >> 11), (int)(bits % 64) - 80);
    if (bits % 31 < 8) {
        magnitude = bits % 31 == 0 ? NAN : 0;
    }
    return (bits & 64) != 0 ? -magnitude : magnitude;
}

// Tells the test a checksum of all its results. Each run has other ranks dawdle, so messages come in another order.
static void reduce_awkward_numbers(member *self)
{
    const size_t counts[] = {100, 5000};
    uint64_t digest = 0;
    uint64_t delays = self->briefing.seed + (uint64_t)self->rank;
    for (size_t i = 0; i < 4 * COUNT(counts); i++) {
        size_t count = counts[i % 2];
        double *numbers = allocate(count * sizeof *numbers);
        bool *has_nan = allocate(count);
        EACH_RANK (&self->briefing, rank) {
            uint64_t state = (uint64_t)rank * 1000 + i;
            for (size_t at = 0; at < count; at++) {
                double number = awkward_number(&state);
                has_nan[at] |= isnan(number) != 0;
                numbers[at] = rank == self->rank ? number : numbers[at];
            }
        }
        outcome end;
        loop_run_for(&self->loop, (double)(random_next(&delays) % 3));
        assert_ok(ucomm_allreduce(self->group, numbers, numbers, count, UCOMM_TYPE_DOUBLE,
                                  UCOMM_REDUCE_SUM + (int)i / 2, NULL, record, fresh(&end)));
        await(&self->loop, &end, UCOMM_OK);
        for (size_t at = 0; at < count; at++) {
            uint64_t bits;
            memcpy(&bits, &numbers[at], sizeof bits);
            digest ^= bits;
            digest = random_next(&digest);
            assert_int_equal(isnan(numbers[at]) != 0, has_nan[at]);
        }
        free(numbers);
        free(has_nan);
    }
    process_tell(self->parent, &digest, sizeof digest);
}

static void all_ranks_get_the_same_bits_run_after_run(const setup *given)
{
    (void)given;
    uint64_t first = 0;
    const uint32_t links[] = {UCOMM_LINK_SHARED_MEMORY, UCOMM_LINK_SOCKET};
    for (size_t run = 0; run < COUNT(links); run++) {
        team t;
        team_start(&t, &(briefing){.size = 5, .links = links[run], .seed = 10 * run, .body = reduce_awkward_numbers});
        EACH_RANK (&t, rank) {
            uint64_t digest;
            process_hear(&t.ranks[rank], &digest, sizeof digest);
            first = run == 0 && rank == 0 ? digest : first;
            assert_int_equal(digest, first);
        }
        team_finish(&t);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_collective_with_every_root_and_count, ONCE),
        TEST(random_calls_several_at_a_time, EACH_LINK),
        TEST(every_type_with_every_reduction, ONCE),
        TEST(all_ranks_get_the_same_bits_run_after_run, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
