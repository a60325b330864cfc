// Long collectives, with all their ranks on one worker.
#include "suite.h"

#include "group/trial.h"

#define RANKS_MAX 3
#define BLOCK (EAGER_LIMIT + 8 * KIB) // The shortest message of any step.
#define ELEMENT sizeof(uint64_t)

// One collective, as each rank calls it.
typedef struct call_set {
    party *p;
    trial *trials[RANKS_MAX];
} call_set;

static void open_ranks(party *p, int size)
{
    standing_close();
    *p = (party){.endpoint = spied_setup()->endpoint, .size = size};
    loop_open(&p->loop, DRIVER_EPOLL, spied_context(), UCOMM_SPIN_NONE);
    party_make_id(p, 0);
    party_form(p);
    assert_working(&p->loop, p->groups, size);
}

static void close_ranks(party *p)
{
    party_disband(p);
    party_close(p);
}

// A broadcast and an allreduce have one block for each rank in all, like the output of the others.
static trial_spec spec_of(trial_kind kind, int size, size_t block, bool is_in_place)
{
    static uint64_t seed;
    size_t blocks = kind == BROADCAST || kind == ALLREDUCE ? (size_t)size : 1;
    return (trial_spec){.kind = kind,
                        .type = UCOMM_TYPE_UINT64,
                        .reduction = UCOMM_REDUCE_SUM,
                        .root = size - 1,
                        .count = blocks * block / ELEMENT,
                        .seed = ++seed,
                        .is_in_place = is_in_place};
}

static call_set prepare_calls(party *p, trial_spec spec)
{
    call_set set = {.p = p};
    EACH_RANK (p, rank) {
        set.trials[rank] = trial_prepare(p->groups[rank], &spec);
    }
    return set;
}

static void run_calls(const call_set *set, int expected)
{
    spy_reset();
    EACH_RANK (set->p, rank) {
        trial_start(set->trials[rank], NULL);
    }
    EACH_RANK (set->p, rank) {
        await(&set->p->loop, &set->trials[rank]->end, expected);
    }
}

static void check_calls(const call_set *set)
{
    EACH_RANK (set->p, rank) {
        trial_check(set->trials[rank]);
    }
}

// Nowhere, if the side has no buffer of its own.
static span buffer_of(const trial_side *side)
{
    return side->buffer != NULL ? (span){side->buffer, side->size} : NOWHERE;
}

static size_t bytes_read_from_users(const call_set *set, span into)
{
    size_t bytes = 0;
    EACH_RANK (set->p, rank) {
        bytes += spy_reads(buffer_of(&set->trials[rank]->input), into).bytes;
        bytes += spy_reads(buffer_of(&set->trials[rank]->output), into).bytes;
    }
    return bytes;
}

static size_t bytes_read_between_users(const call_set *set)
{
    size_t bytes = 0;
    EACH_RANK (set->p, rank) {
        bytes += bytes_read_from_users(set, buffer_of(&set->trials[rank]->output));
    }
    return bytes;
}

static ucomm_counters totals_of(const party *p)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_worker_counters(p->loop.worker, &counters));
    return counters;
}

// Each rank lacks a block of every other's. An allreduce moves as much again before that, into bounce buffers.
static void assert_zero_copy_collective(party *p, trial_kind kind, size_t block, bool is_in_place)
{
    size_t lacking = (size_t)(p->size * (p->size - 1)) * block;
    size_t moved = kind == ALLREDUCE ? 2 * lacking : lacking;
    uint64_t direct = totals_of(p).bytes_direct;
    call_set set = prepare_calls(p, spec_of(kind, p->size, block, is_in_place));
    run_calls(&set, UCOMM_OK);
    size_t read = spy_reads(ANYWHERE, ANYWHERE).bytes;
    size_t from_users = bytes_read_from_users(&set, ANYWHERE);
    size_t between_users = bytes_read_between_users(&set);
    if (from_users != read || from_users < moved || between_users < lacking || spy_sends().bytes > 4 * CONTROL_BYTES) {
        fail_at(HERE, "collective %d%s, of %zu bytes: %zu in packets, %zu read, %zu from users, %zu between users",
                kind, is_in_place ? " in place" : "", moved, spy_sends().bytes, read, from_users, between_users);
    }
    assert_between(spy_reads(ANYWHERE, ANYWHERE).longest, 1, READ_MAX + KIB); // A short tail is not cut off.
    assert_between(totals_of(p).bytes_direct - direct, 2 * lacking, 2 * read);
    check_calls(&set);
}

static void try_each_collective(int size)
{
    party p;
    open_ranks(&p, size);
    assert_zero_copy_collective(&p, BROADCAST, BLOCK, false);
    assert_zero_copy_collective(&p, ALLREDUCE, BLOCK, false);
    assert_zero_copy_collective(&p, ALLREDUCE, BLOCK, true);
    assert_zero_copy_collective(&p, ALLGATHER, BLOCK, false);
    assert_zero_copy_collective(&p, ALLTOALL, BLOCK, false);
    assert_int_equal(totals_of(&p).bytes_fallback, 0);
    close_ranks(&p);
}

static void collectives_of_two_ranks_are_zero_copy(const setup *given)
{
    (void)given;
    try_each_collective(2);
}

static void collectives_of_three_ranks_are_zero_copy(const setup *given)
{
    (void)given;
    if (!ucx_is_at_least(16)) {
        require_unlimited_memlock(); // Each of the six ends has a UCP worker of its own.
    }
    try_each_collective(3);
}

static void a_reduction_is_combined_from_several_reads(const setup *given)
{
    (void)given;
    party p;
    require_unlimited_memlock();
    open_ranks(&p, 2);
    assert_zero_copy_collective(&p, ALLREDUCE, 2 * READ_MAX + 3 * ELEMENT, true);
    close_ranks(&p);
}

static void a_repeated_collective_registers_nothing_more(const setup *given)
{
    (void)given;
    static const trial_kind kinds[] = {BROADCAST, ALLREDUCE, ALLGATHER, ALLTOALL};
    party p;
    open_ranks(&p, 2);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        call_set set = prepare_calls(&p, spec_of(kinds[i], p.size, BLOCK, false));
        uint64_t registrations = totals_of(&p).registrations;
        run_calls(&set, UCOMM_OK);
        assert_between(totals_of(&p).registrations - registrations, 0, 8); // The heap may reuse a cached address.
        registrations = totals_of(&p).registrations;
        for (size_t repeat = 0; repeat < 2; repeat++) {
            run_calls(&set, UCOMM_OK);
            assert_true(bytes_read_between_users(&set) > 0);
            EACH_RANK (&p, rank) {
                assert_int_equal(spy_registrations(buffer_of(&set.trials[rank]->input)), 0);
                assert_int_equal(spy_registrations(buffer_of(&set.trials[rank]->output)), 0);
            }
            // UCX may add to its pool of send buffers at any time, but by less than a bounce buffer.
            assert_between(spy_longest_registration(ANYWHERE), 0, READ_MAX - 1);
        }
        assert_int_equal(totals_of(&p).registrations, registrations);
        check_calls(&set);
    }
    close_ranks(&p);
}

static void allgather_without_the_cache(const setup *given)
{
    (void)given;
    party p;
    setenv("UCX_RCACHE_ENABLE", "n", 1);
    open_ranks(&p, 3);
    call_set set = prepare_calls(&p, spec_of(ALLGATHER, p.size, BLOCK, true));
    run_calls(&set, UCOMM_OK);
    assert_int_equal(bytes_read_between_users(&set), 6 * BLOCK);
    EACH_RANK (&p, rank) {
        span output = buffer_of(&set.trials[rank]->output);
        assert_between(spy_longest_registration(output), BLOCK, BLOCK + 2 * (size_t)getpagesize());
        assert_int_equal(spy_pinned_bytes(output), 0);
    }
    check_calls(&set);
    close_ranks(&p);
}

// Registering the whole buffer for each step would take time in the square of the number of ranks.
static void without_the_cache_a_step_registers_only_its_own_part(const setup *given)
{
    if (!ucx_is_at_least(16)) {
        skip_because("before 1.16 UCX has a cache of its own, which merges registrations");
    }
    run_in_own_process(allgather_without_the_cache, given);
}

// Only the root's input is read-only, so zero-copy and copying meet in one collective.
static void a_read_only_input_gives_the_right_result(const setup *given)
{
    (void)given;
    static const trial_kind kinds[] = {BROADCAST, ALLREDUCE, ALLGATHER, ALLTOALL};
    party p;
    open_ranks(&p, 2);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        call_set set = prepare_calls(&p, spec_of(kinds[i], p.size, BLOCK, false));
        trial *root = set.trials[p.size - 1];
        trial_side *input = kinds[i] == BROADCAST ? &root->output : &root->input;
        span file = span_read_only(input->given, input->size);
        input->given = file.data;
        run_calls(&set, UCOMM_OK);
        assert_int_equal(spy_reads(file, ANYWHERE).bytes, 0);
        check_calls(&set);
        span_unmap(file);
    }
    assert_true(totals_of(&p).bytes_fallback >= 2 * BLOCK);
    close_ranks(&p);
}

static void assert_mismatch_is_reported(trial_kind kind, size_t other_block)
{
    party p;
    open_ranks(&p, 2);
    const trial_spec specs[] = {spec_of(kind, p.size, BLOCK, false), spec_of(kind, p.size, other_block, false)};
    call_set set = {&p, {trial_prepare(p.groups[0], &specs[0]), trial_prepare(p.groups[1], &specs[1])}};
    run_calls(&set, UCOMM_E_INVALID);
    for (size_t rank = 0; rank < COUNT(specs); rank++) {
        const trial_side *output = &set.trials[rank]->output;
        assert_contains(set.trials[rank]->end.message, "calls & count");
        assert_memory_equal(output->buffer + output->size, output->wanted + output->size, ELEMENT);
        trial_free(set.trials[rank]);
    }
    close_ranks(&p);
}

static void counts_that_differ_are_reported(const setup *given)
{
    (void)given;
    assert_mismatch_is_reported(BROADCAST, BLOCK + ELEMENT);
    assert_mismatch_is_reported(ALLREDUCE, KIB);
}

void add_collective_tests(void)
{
    const test_case tests[] = {
        TEST(collectives_of_two_ranks_are_zero_copy, ONCE),
        TEST(collectives_of_three_ranks_are_zero_copy, ONCE),
        TEST(a_reduction_is_combined_from_several_reads, ONCE),
        TEST(a_repeated_collective_registers_nothing_more, ONCE),
        TEST(without_the_cache_a_step_registers_only_its_own_part, ONCE),
        TEST(a_read_only_input_gives_the_right_result, ONCE),
        TEST(counts_that_differ_are_reported, ONCE),
    };
    add_tests(tests, COUNT(tests));
}
