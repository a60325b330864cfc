// Destroying a group, or giving up a split, while the other rank's loop does not run.
#include "party.h"
#include "support/timing.h"

#define TURNS_MAX 20000

// The parties have one rank each, and a worker each.
typedef struct couple {
    party ours;
    party theirs;
} couple;

static void await_both(couple *c, const outcome *ours, const outcome *theirs)
{
    for (int turn = 0; turn < TURNS_MAX && (ours->calls == 0 || theirs->calls == 0); turn++) {
        loop_run_for(&c->ours.loop, 1);
        loop_run_for(&c->theirs.loop, 1);
    }
    assert_ended(ours, UCOMM_OK);
    assert_ended(theirs, UCOMM_OK);
}

static void couple_open(couple *c, const setup *given)
{
    party_prepare(&c->ours, given, 1);
    party_prepare(&c->theirs, given, 1);
    // As it would be read from a file.
    snprintf(c->theirs.id, sizeof c->theirs.id, "  %.500s\r\n", c->ours.id);
    party_join(&c->ours, 0, 0, 2, 0);
    party_join(&c->theirs, 0, 1, 2, 0);
    await_both(c, &c->ours.ends[0], &c->theirs.ends[0]);
}

// The other rank then learns that this one has gone, and is not left waiting for it.
static void couple_close(couple *c)
{
    party_close(&c->ours);
    outcome *end = &c->theirs.ends[0];
    assert_ok(ucomm_barrier(c->theirs.groups[0], NULL, record, fresh(end)));
    await_count(&c->theirs.loop, &end->calls, 1);
    assert_int_not_equal(end->status, UCOMM_OK);
    assert_int_equal(end->rank, 0);
    party_close(&c->theirs);
}

static void a_destruction_times_out(const setup *given)
{
    couple c;
    outcome end;
    couple_open(&c, given);
    mock_clock_stop();
    assert_ok(ucomm_group_destroy(c.ours.groups[0], OPTIONS(close, .timeout_ms = 100), record, fresh(&end)));
    assert_ends_after(&c.ours.loop, &end, UCOMM_E_TIMEOUT, MS(100));
    mock_clock_resume();
    couple_close(&c);
}

static void a_destruction_can_be_canceled(const setup *given)
{
    couple c;
    outcome end;
    ucomm_op_id id;
    couple_open(&c, given);
    assert_ok(ucomm_group_destroy(c.ours.groups[0], OPTIONS(close, .timeout_ms = UCOMM_TIMEOUT_NONE, .id = &id), record,
                                  fresh(&end)));
    loop_run_for(&c.ours.loop, 20);
    assert_pending(&end);
    assert_ok(ucomm_cancel(c.ours.loop.worker, id));
    await(&c.ours.loop, &end, UCOMM_E_CANCELED);
    couple_close(&c);
}

static void a_forced_destruction_forces_one_that_is_pending(const setup *given)
{
    couple c;
    outcome ends[2];
    couple_open(&c, given);
    assert_ok(ucomm_group_destroy(c.ours.groups[0], OPTIONS(close, .timeout_ms = UCOMM_TIMEOUT_NONE), record,
                                  fresh(&ends[0])));
    loop_run_for(&c.ours.loop, 20);
    assert_ok(
        ucomm_group_destroy(c.ours.groups[0], OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), record, fresh(&ends[1])));
    await(&c.ours.loop, &ends[0], UCOMM_E_CANCELED);
    assert_ended(&ends[1], UCOMM_E_CANCELED);
    assert_true(ends[1].order < ends[0].order);
    couple_close(&c);
}

static void a_forced_destruction_waits_for_nothing(const setup *given)
{
    couple c;
    outcome end;
    outcome barrier;
    couple_open(&c, given);
    const ucomm_close_options *forced = OPTIONS(close, .timeout_ms = UCOMM_TIMEOUT_NONE, .flags = UCOMM_CLOSE_FORCE);
    assert_ok(ucomm_barrier(c.ours.groups[0], NULL, record, fresh(&barrier)));
    assert_ok(ucomm_group_destroy(c.ours.groups[0], forced, record, fresh(&end)));
    await(&c.ours.loop, &end, UCOMM_E_CANCELED);
    assert_ended(&barrier, UCOMM_E_CANCELED);
    party_close(&c.ours);
    party_close(&c.theirs);
}

static void a_split_can_be_canceled(const setup *given)
{
    couple c;
    outcome end;
    ucomm_op_id id;
    ucomm_group *child;
    couple_open(&c, given);
    assert_ok(ucomm_group_split(c.ours.groups[0], 0, 0, GROUP_OPTIONS(.id = &id), record, fresh(&end), &child));
    loop_run_for(&c.ours.loop, 20);
    assert_pending(&end);
    assert_ok(ucomm_cancel(c.ours.loop.worker, id));
    await(&c.ours.loop, &end, UCOMM_E_CANCELED);
    couple_close(&c);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_destruction_times_out, EACH_LINK | NO_SPIN),
        TEST(a_destruction_can_be_canceled, EACH_LINK),
        TEST(a_forced_destruction_forces_one_that_is_pending, ONCE),
        TEST(a_forced_destruction_waits_for_nothing, EACH_LINK),
        TEST(a_split_can_be_canceled, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
