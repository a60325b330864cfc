// Faults that a rank reports, and the callback for a group's failure.
#include "scene.h"

#define SIZE 6
#define STALLED 3

static void watch_all(party *p, int absent)
{
    EACH_RANK (p, rank) {
        if (rank != absent) {
            assert_ok(ucomm_group_on_failure(p->groups[rank], record, fresh(&p->ends[rank])));
        }
    }
}

static void await_verdict(party *p, int absent, int status, int culprit, const char *facts)
{
    EACH_RANK (p, rank) {
        if (rank != absent) {
            await_blame(&p->loop, &p->ends[rank], status, culprit);
            assert_contains(p->ends[rank].message, facts);
        }
    }
}

static void wait_for(party *p, int rank, int other)
{
    assert_ok(ucomm_group_recv(p->groups[rank], other, NULL, 0, NULL, NULL, NULL));
}

static void a_report_fails_every_rank_with_its_words(const setup *given)
{
    party p;
    party_open(&p, given, SIZE);
    watch_all(&p, UCOMM_NO_RANK);
    assert_true(ucomm_worker_is_active(p.loop.worker));
    assert_ok(ucomm_group_fail(p.groups[1], UCOMM_E_PROTOCOL, 4, "a wrong sum: 100%s\n"));
    assert_ok(ucomm_group_fail(p.groups[1], UCOMM_E_TIMEOUT, 2, "too late to count"));
    await_verdict(&p, UCOMM_NO_RANK, UCOMM_E_PROTOCOL, 4, "rank 1 reported rank 4: a wrong sum: 100%s\\n");
    watch_all(&p, UCOMM_NO_RANK);
    await_verdict(&p, UCOMM_NO_RANK, UCOMM_E_PROTOCOL, 4, "a wrong sum");
    party_close(&p);
}

static void the_callback_is_dismissed_by_a_planned_end(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    watch_all(&p, UCOMM_NO_RANK);
    ucomm_group *next;
    assert_ok(ucomm_group_destroy(p.groups[2], NULL, NULL, NULL));
    await(&p.loop, &p.ends[2], UCOMM_OK);
    assert_ok(ucomm_group_shrink(p.groups[0], NULL, NULL, NULL, &next));
    await(&p.loop, &p.ends[0], UCOMM_OK);
    assert_int_equal(p.ends[0].rank, UCOMM_NO_RANK);
    await_blame(&p.loop, &p.ends[1], UCOMM_E_CANCELED, 0);

    assert_fails(ucomm_group_on_failure(p.groups[1], NULL, NULL), UCOMM_E_INVALID, "NULL");
    assert_fails(ucomm_group_on_failure(next, record, NULL), UCOMM_E_STATE, "not formed");
    assert_fails(ucomm_group_fail(p.groups[1], UCOMM_OK, 0, NULL), UCOMM_E_INVALID, "status");
    assert_fails(ucomm_group_fail(p.groups[1], UCOMM_E_TIMEOUT, 3, NULL), UCOMM_E_INVALID, "rank 3 & range");
    party_close(&p);
}

enum chain {
    BY_MESSAGES,
    BY_WILDCARD,
    BY_REPORTS,
    WITHOUT_SUSPECT,
    CHAINS
};

// Rank 0 gives up on rank 1, which waits for rank 2, which waits for the stalled rank.
static void the_rank_that_stopped_is_named_and_not_the_first_suspect(const setup *given)
{
    for (enum chain chain = BY_MESSAGES; chain < CHAINS; chain++) {
        scene s;
        party *p = &s.p;
        scene_open(&s, given, SIZE, STALLED);
        watch_all(p, STALLED);
        if (chain == BY_MESSAGES || chain == BY_WILDCARD) {
            wait_for(p, 1, 2);
            wait_for(p, 2, chain == BY_WILDCARD ? UCOMM_ANY_RANK : STALLED);
        }
        assert_ok(ucomm_group_fail(p->groups[0], UCOMM_E_TIMEOUT, chain == WITHOUT_SUSPECT ? UCOMM_NO_RANK : 1, NULL));
        for (int rank = 1; rank < STALLED && chain == BY_REPORTS; rank++) {
            loop_run_for(&p->loop, 5);
            assert_ok(ucomm_group_fail(p->groups[rank], UCOMM_E_TIMEOUT, rank + 1, NULL));
        }
        await_verdict(p, STALLED, UCOMM_E_TIMEOUT, STALLED, "does not answer");
        scene_close(&s);
    }
}

static void a_reported_rank_is_named_before_one_that_is_only_busy(const setup *given)
{
    party p;
    test_loop apart;
    party_prepare(&p, given, 3);
    loop_open(&apart, given->driver, NULL, 0);
    EACH_RANK (&p, rank) {
        p.workers[rank] = rank > 0 ? apart.worker : NULL;
        party_join(&p, rank, rank, p.size, 0);
        p.workers[rank] = NULL;
    }
    await_true(&p.loop, (loop_run_for(&apart, 1), p.ends[0].calls + p.ends[1].calls + p.ends[2].calls == 3));
    wait_for(&p, 0, 1);
    assert_ok(ucomm_group_fail(p.groups[0], UCOMM_E_TIMEOUT, 2, NULL));

    // A shrink that is canceled, and one that has too little time, leave the inquiry alone.
    ucomm_op_id id;
    ucomm_group *next;
    assert_ok(ucomm_group_shrink(p.groups[0], OPTIONS(group, .id = &id), NULL, NULL, &next));
    assert_ok(ucomm_cancel(p.loop.worker, id));
    assert_ok(ucomm_group_shrink(p.groups[0], OPTIONS(group, .timeout_ms = 10, .flags = UCOMM_GROUP_ALLOW_MINORITY),
                                 record, fresh(&p.ends[1]), &next));
    await(&p.loop, &p.ends[1], UCOMM_OK);
    int culprit;
    assert_status(ucomm_group_status(p.groups[0], &culprit), UCOMM_E_TIMEOUT);
    assert_int_equal(culprit, 2);
    loop_close(&apart);
    party_close(&p);
}

static void a_collective_s_deadline_follows_messages_too(const setup *given)
{
    scene s;
    party *p = &s.p;
    scene_open(&s, given, SIZE, STALLED);
    wait_for(p, 1, 2);
    wait_for(p, 2, STALLED);
    wait_for(p, 4, STALLED);
    wait_for(p, 5, 4);
    assert_ok(ucomm_barrier(p->groups[0], OP(.timeout_ms = 200), record, fresh(&p->ends[0])));
    await_blame(&p->loop, &p->ends[0], UCOMM_E_TIMEOUT, STALLED);
    scene_close(&s);
}

static void if_all_answer_the_end_of_the_chain_is_named_or_else_the_suspect(const setup *given)
{
    for (int is_cycle = 0; is_cycle < 2; is_cycle++) {
        party p;
        party_open(&p, given, 3);
        watch_all(&p, UCOMM_NO_RANK);
        wait_for(&p, 1, 2);
        if (is_cycle) {
            wait_for(&p, 2, 0);
        }
        assert_ok(ucomm_group_fail(p.groups[0], UCOMM_E_TIMEOUT, 1, "no halo"));
        await_verdict(&p, UCOMM_NO_RANK, UCOMM_E_TIMEOUT, is_cycle ? 1 : 2, "no halo");
        party_close(&p);
    }
}

static void shrink_and_destroy(party *p, int rank)
{
    ucomm_group *parent = p->groups[rank];
    assert_ok(ucomm_group_shrink(parent, NULL, record, fresh(&p->ends[rank]), &p->groups[rank]));
    assert_ok(ucomm_group_destroy(parent, NULL, NULL, NULL));
}

// Had the shrink named its first caller, it would wait 30 s for the stalled rank, which is more than a test's patience.
static void a_shrink_straight_after_the_report_does_not_wait_for_the_stalled_rank(const setup *given)
{
    scene s;
    party *p = &s.p;
    scene_open(&s, given, STALLED + 1, STALLED);
    assert_ok(ucomm_group_on_failure(p->groups[1], record, fresh(&p->ends[1])));
    wait_for(p, 1, 2);
    assert_ok(ucomm_group_fail(p->groups[0], UCOMM_E_TIMEOUT, 1, NULL));
    assert_ok(ucomm_group_fail(p->groups[2], UCOMM_E_TIMEOUT, STALLED, NULL));
    outcome dismissed[2];
    for (int rank = 0; rank < STALLED; rank += 2) {
        assert_ok(ucomm_group_on_failure(p->groups[rank], record, fresh(&dismissed[rank / 2])));
        shrink_and_destroy(p, rank);
    }
    await_blame(&p->loop, &p->ends[1], UCOMM_E_TIMEOUT, STALLED);
    shrink_and_destroy(p, 1);
    for (int rank = 0; rank < STALLED; rank++) {
        await(&p->loop, &p->ends[rank], UCOMM_OK);
    }
    assert_ended(&dismissed[1], UCOMM_OK);
    assert_working(&p->loop, p->groups, STALLED);
    scene_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_report_fails_every_rank_with_its_words, ONCE),
        TEST(the_callback_is_dismissed_by_a_planned_end, ONCE),
        TEST(the_rank_that_stopped_is_named_and_not_the_first_suspect, ONCE),
        TEST(a_reported_rank_is_named_before_one_that_is_only_busy, ONCE),
        TEST(a_collective_s_deadline_follows_messages_too, ONCE),
        TEST(if_all_answer_the_end_of_the_chain_is_named_or_else_the_suspect, ONCE),
        TEST(a_shrink_straight_after_the_report_does_not_wait_for_the_stalled_rank, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
