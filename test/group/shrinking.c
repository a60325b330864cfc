// Who gets into a shrunk group, and when.
#include "party.h"
#include "support/timing.h"

#define TIMEOUT_MS 1200

typedef struct regrouping {
    party party;
    ucomm_group *made[PARTY_MAX];
} regrouping;

static party *open_party(regrouping *r, const setup *given, int size)
{
    party_prepare(&r->party, given, size);
    r->party.endpoint.links = given->endpoint.links ? given->endpoint.links : UCOMM_LINK_SOCKET;
    party_form(&r->party);
    return &r->party;
}

#define EACH_OF(ranks, rank)                                                                                           \
    EACH_RANK (&r->party, rank)                                                                                        \
        if (((ranks) >> (rank)&1) != 0)

static void shrink(regrouping *r, unsigned ranks, uint32_t flags)
{
    EACH_OF (ranks, rank) {
        assert_ok(ucomm_group_shrink(r->party.groups[rank], OPTIONS(group, .timeout_ms = TIMEOUT_MS, .flags = flags),
                                     record, fresh(&r->party.ends[rank]), &r->made[rank]));
    }
}

static void await_group_of(regrouping *r, unsigned ranks)
{
    ucomm_group *members[PARTY_MAX];
    int size = 0;
    EACH_OF (ranks, rank) {
        await(&r->party.loop, &r->party.ends[rank], UCOMM_OK);
        assert_int_equal(ucomm_group_size(r->made[rank]), __builtin_popcount(ranks));
        assert_int_equal(ucomm_group_parent_rank(r->made[rank], size), rank);
        members[size++] = r->made[rank];
    }
    assert_working(&r->party.loop, members, size);
}

static void await_no_majority(regrouping *r, unsigned ranks, const char *count)
{
    EACH_OF (ranks, rank) {
        fast_forward(&r->party.loop, &r->party.ends[rank]);
        assert_ended(&r->party.ends[rank], UCOMM_E_TIMEOUT);
        assert_contains(r->party.ends[rank].message, count);
        assert_contains(r->party.ends[rank].message, "UCOMM_GROUP_ALLOW_MINORITY");
    }
}

// Ranks 1 to 3 wait for one another, not for the rank that shrinks.
static void what_waits_on_the_parent_ends_so_that_all_can_follow(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 4);
    static char unwanted[8 * MIB];
    char letter = 0;
    outcome arrived;
    assert_ok(ucomm_group_send(p->groups[2], 3, "a", 1, OP(.tag = 9), NULL, NULL));
    assert_ok(ucomm_group_send(p->groups[2], 3, NULL, 0, NULL, NULL, NULL));
    assert_ok(ucomm_group_recv(p->groups[3], 2, NULL, 0, NULL, record, fresh(&arrived)));
    await(&p->loop, &arrived, UCOMM_OK);
    assert_ok(ucomm_group_recv(p->groups[1], 2, NULL, 0, NULL, record, fresh(&p->ends[1])));
    assert_ok(ucomm_group_send(p->groups[2], 3, unwanted, sizeof unwanted, NULL, record, fresh(&p->ends[2])));
    assert_ok(ucomm_group_recv(p->groups[3], 1, NULL, 0, NULL, record, fresh(&p->ends[3])));
    loop_run_for(&p->loop, 20);

    shrink(&r, 1, 0);
    for (int rank = 1; rank < 4; rank++) {
        await(&p->loop, &p->ends[rank], UCOMM_E_CANCELED);
        assert_contains(p->ends[rank].message, "rank 0 & shrink");
    }
    assert_ok(ucomm_group_recv(p->groups[3], 2, &letter, 1, OP(.tag = 9), record, fresh(&arrived)));
    await(&p->loop, &arrived, UCOMM_OK);
    assert_int_equal(letter, 'a');
    assert_ok(ucomm_group_recv(p->groups[3], 2, &letter, 1, OP(.tag = 9), record, fresh(&arrived)));
    await(&p->loop, &arrived, UCOMM_E_CANCELED);
    shrink(&r, 14, 0);
    await_group_of(&r, 15);
    party_close(p);
}

// The two are not neighbours, so they have no connection yet.
static void a_wait_that_begins_later_ends_too(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 8);
    shrink(&r, 1, 0);
    loop_run_for(&p->loop, 50);
    assert_ok(ucomm_group_recv(p->groups[2], 5, NULL, 0, NULL, record, fresh(&p->ends[2])));
    await(&p->loop, &p->ends[2], UCOMM_E_CANCELED);
    party_close(p);
}

static void a_minority_waits_in_vain_and_can_try_again(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 5);
    mock_clock_stop();
    shrink(&r, 3, 0);
    assert_ends_after(&p->loop, &p->ends[0], UCOMM_E_TIMEOUT, MS(TIMEOUT_MS));
    mock_clock_resume();
    await_no_majority(&r, 3, "2 & 5");
    shrink(&r, 31, 0);
    await_group_of(&r, 31);
    party_close(p);
}

static void a_minority_goes_on_if_all_of_it_permits(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 5);
    shrink(&r, 1 << 3, UCOMM_GROUP_ALLOW_MINORITY);
    shrink(&r, 1 << 4, 0);
    await_no_majority(&r, 3 << 3, "2 & 5");
    shrink(&r, 3 << 3, UCOMM_GROUP_ALLOW_MINORITY);
    fast_forward(&p->loop, &p->ends[3]);
    await_group_of(&r, 3 << 3);
    party_close(p);
}

static void a_tie_goes_to_the_lowest_rank_s_side(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 4);
    shrink(&r, 1 << 1 | 1 << 2, 0);
    await_no_majority(&r, 1 << 1 | 1 << 2, "2 & 4");
    shrink(&r, 1 << 0 | 1 << 3, 0);
    fast_forward(&p->loop, &p->ends[0]);
    await_group_of(&r, 1 << 0 | 1 << 3);
    party_close(p);
}

static void ranks_that_have_gone_do_not_count(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 5);
    for (int rank = 0; rank < 4; rank++) {
        assert_ok(ucomm_group_destroy(p->groups[rank], NULL, NULL, NULL));
    }
    shrink(&r, 1 << 4, 0);
    await_group_of(&r, 1 << 4);
    party_close(p);
}

// Each of the eight that never come would have led before the others.
static void the_wait_is_half_the_timeout_however_many_are_late(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 17);
    mock_clock_stop();
    shrink(&r, 0x1fe00, 0);
    run_clock_for(LOOPS(&p->loop), MS(TIMEOUT_MS / 4));
    shrink(&r, 0x100, 0);
    uint64_t waited = MS(TIMEOUT_MS / 4) + run_clock_until(LOOPS(&p->loop), &p->ends[8].calls, MS(TIMEOUT_MS));
    // Ranks tell one another their times in whole milliseconds.
    const uint64_t half = MS(TIMEOUT_MS / 2);
    assert_between(waited, half, half + MS(1));
    await_group_of(&r, 0x1ff00);
    party_close(p);
}

static void a_rank_that_makes_the_majority_is_taken_however_late(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 3);
    mock_clock_stop();
    shrink(&r, 1 << 1, 0);
    run_clock_for(LOOPS(&p->loop), MS(TIMEOUT_MS - 100));
    shrink(&r, 1 << 2, 0);
    run_clock_for(LOOPS(&p->loop), MS(100));
    await_group_of(&r, 1 << 1 | 1 << 2);
    party_close(p);
}

static regrouping *hasty;

static void shrink_at_once(const ucomm_result *result, void *end)
{
    record(result, end);
    ptrdiff_t rank = (outcome *)end - hasty->party.ends;
    if (result->status == UCOMM_OK) {
        ucomm_group_shrink(hasty->party.groups[rank], NULL, record, fresh(end), &hasty->made[rank]);
    }
}

static void a_shrink_by_the_first_to_form_leaves_nobody_behind(const setup *given)
{
    regrouping r;
    party *p = &r.party;
    hasty = &r;
    party_prepare(p, given, 7);
    EACH_RANK (p, rank) {
        assert_ok(ucomm_group_join(p->loop.worker, p->id, rank, p->size, GROUP_OPTIONS(.endpoint = &p->endpoint),
                                   shrink_at_once, fresh(&p->ends[rank]), &p->groups[rank]));
    }
    await_group_of(&r, 127);
    party_close(p);
}

static void the_caller_with_the_shortest_timeout_gets_in_too(const setup *given)
{
    regrouping r;
    party *p = open_party(&r, given, 4);
    for (int rank = 0; rank < 3; rank++) {
        assert_ok(ucomm_group_shrink(p->groups[rank], OPTIONS(group, .timeout_ms = rank == 2 ? 900 : 60000), record,
                                     fresh(&p->ends[rank]), &r.made[rank]));
    }
    await_group_of(&r, 7);
    party_close(p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(what_waits_on_the_parent_ends_so_that_all_can_follow, EACH_LINK),
        TEST(a_wait_that_begins_later_ends_too, ONCE),
        TEST(a_minority_waits_in_vain_and_can_try_again, NO_SPIN),
        TEST(a_minority_goes_on_if_all_of_it_permits, NO_SPIN),
        TEST(a_tie_goes_to_the_lowest_rank_s_side, NO_SPIN),
        TEST(ranks_that_have_gone_do_not_count, ONCE),
        TEST(the_wait_is_half_the_timeout_however_many_are_late, NO_SPIN),
        TEST(a_rank_that_makes_the_majority_is_taken_however_late, NO_SPIN),
        TEST(a_shrink_by_the_first_to_form_leaves_nobody_behind, EACH_LINK),
        TEST(the_caller_with_the_shortest_timeout_gets_in_too, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
