// A collective ends at its deadline. Only a loop that was away gets more time: up to 250 ms from its return, once.
#include "scene.h"
#include "support/timing.h"

#define AWAY MS(20) // A loop that is this late counts as away.
#define EXTENSION MS(250)

// Rank 0 is apart, and only its barrier has a deadline. It needs several turns of its loop.
static void start_barriers_of_eight(scene *s, const setup *given, uint32_t timeout_ms, int absent)
{
    party *p = &s->p;
    scene_open(s, given, 8, 0);
    mock_clock_stop();
    EACH_RANK (p, rank) {
        if (rank != absent) {
            assert_ok(ucomm_barrier(p->groups[rank], OP(.timeout_ms = rank == 0 ? timeout_ms : 0), record,
                                    fresh(&p->ends[rank])));
        }
    }
}

static void run_all_for(scene *s, uint64_t span)
{
    run_clock_for(LOOPS(&s->apart, &s->p.loop), span);
}

static void keep_rank_0_away_for(scene *s, uint64_t span)
{
    run_clock_for(LOOPS(&s->p.loop), span);
}

static void close_scene(scene *s)
{
    scene_close(s);
    mock_clock_resume();
}

// Rank 0 must name rank 7, for which it waits only through others. Returns how long that took.
static uint64_t time_to_blame_rank_7(scene *s)
{
    uint64_t passed = run_clock_until(LOOPS(&s->apart, &s->p.loop), &s->p.ends[0].calls, MS(1000));
    await_blame(NULL, &s->p.ends[0], UCOMM_E_TIMEOUT, 7);
    close_scene(s);
    return passed;
}

static void a_loop_that_is_on_time_gets_no_more(const setup *given)
{
    const uint32_t timeouts_ms[] = {1, 70, 500, 3000};
    for (size_t i = 0; i < COUNT(timeouts_ms); i++) {
        party p;
        party_open(&p, given, 2);
        mock_clock_stop();
        assert_ok(ucomm_barrier(p.groups[0], OP(.timeout_ms = timeouts_ms[i]), record, fresh(&p.ends[0])));
        assert_ends_after(&p.loop, &p.ends[0], UCOMM_E_TIMEOUT, MS(timeouts_ms[i]));
        await_blame(NULL, &p.ends[0], UCOMM_E_TIMEOUT, 1);
        party_close(&p);
        mock_clock_resume();
    }
}

// Returns how long the barrier lasts from the return of a loop that has missed only the deadline itself.
static uint64_t time_after_missing_the_deadline_by(const setup *given, uint64_t lateness)
{
    scene s;
    start_barriers_of_eight(&s, given, 500, 7);
    run_all_for(&s, MS(499));
    keep_rank_0_away_for(&s, MS(1) + lateness);
    return time_to_blame_rank_7(&s);
}

static void a_loop_is_away_once_it_is_20_ms_late_for_the_deadline(const setup *given)
{
    assert_int_equal(time_after_missing_the_deadline_by(given, AWAY - 1), 0);
    assert_int_equal(time_after_missing_the_deadline_by(given, AWAY), EXTENSION);
}

// With this timeout, the first question about the late rank is due at half time.
static uint64_t time_in_all_after_missing_a_question_by(const setup *given, uint64_t lateness)
{
    scene s;
    start_barriers_of_eight(&s, given, 500, 7);
    keep_rank_0_away_for(&s, MS(250) + lateness);
    return MS(250) + lateness + time_to_blame_rank_7(&s);
}

static void a_loop_is_away_once_it_is_20_ms_late_for_a_question(const setup *given)
{
    assert_int_equal(time_in_all_after_missing_a_question_by(given, AWAY - 1), MS(500));
    assert_int_equal(time_in_all_after_missing_a_question_by(given, AWAY), MS(250) + AWAY + EXTENSION);
}

static void more_time_is_given_only_once(const setup *given)
{
    scene s;
    start_barriers_of_eight(&s, given, 500, 7);
    keep_rank_0_away_for(&s, MS(600));
    run_all_for(&s, EXTENSION - MS(1));
    assert_pending(&s.p.ends[0]);
    keep_rank_0_away_for(&s, MS(100));
    assert_int_equal(time_to_blame_rank_7(&s), 0);
}

// The others have long been waiting for rank 0.
static void check_return_of_rank_0(const setup *given, uint32_t timeout_ms, uint64_t away)
{
    scene s;
    start_barriers_of_eight(&s, given, timeout_ms, UCOMM_NO_RANK);
    keep_rank_0_away_for(&s, away);
    run_all_for(&s, EXTENSION);
    await_all(&s.p, UCOMM_OK);
    close_scene(&s);

    start_barriers_of_eight(&s, given, timeout_ms, 7);
    keep_rank_0_away_for(&s, away);
    assert_between(time_to_blame_rank_7(&s), 1, EXTENSION);
}

static void a_rank_that_was_away_at_its_own_deadline_blames_nobody_for_that(const setup *given)
{
    check_return_of_rank_0(given, 20, MS(60));
    check_return_of_rank_0(given, 500, MS(502)); // Too soon after the deadline to tell from a slow timer.
}

// This timeout has room for one search for the late rank, at half time. Rank 0's loop goes away right after it.
static void a_rank_that_went_away_after_its_last_search_blames_nobody_either(const setup *given)
{
    const uint32_t timeout_ms = 70;
    scene s;
    party *p = &s.p;
    scene_open(&s, given, 8, 0);
    mock_clock_stop();
    assert_ok(ucomm_barrier(p->groups[0], OP(.timeout_ms = timeout_ms), record, fresh(&p->ends[0])));
    run_clock_for(LOOPS(&s.apart), MS(timeout_ms / 2));
    start_barriers(p, 0, NULL);
    keep_rank_0_away_for(&s, MS(timeout_ms));
    run_all_for(&s, EXTENSION);
    await_all(p, UCOMM_OK);
    close_scene(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_loop_that_is_on_time_gets_no_more, EACH_LINK | NO_SPIN),
        TEST(a_loop_is_away_once_it_is_20_ms_late_for_the_deadline, NO_SPIN),
        TEST(a_loop_is_away_once_it_is_20_ms_late_for_a_question, NO_SPIN),
        TEST(more_time_is_given_only_once, NO_SPIN),
        TEST(a_rank_that_was_away_at_its_own_deadline_blames_nobody_for_that, NO_SPIN),
        TEST(a_rank_that_went_away_after_its_last_search_blames_nobody_either, NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
