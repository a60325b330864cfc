// Ranks that are late, cancel or leave, and the groups that the others make next.
#include "party.h"
#include "support/timing.h"

static void await_blame_by_others(party *p, int status, int culprit)
{
    EACH_RANK (p, rank) {
        if (rank != culprit) {
            await_blame(&p->loop, &p->ends[rank], status, culprit);
        }
    }
}

// The ranks whose bits are set shrink, and must get a group of just those, which takes the old one's place.
static void assert_regrouping(party *p, unsigned members, uint32_t timeout_ms)
{
    ucomm_group *made[PARTY_MAX];
    int parents[PARTY_MAX];
    int size = 0;
    EACH_RANK (p, rank) {
        if ((members >> rank & 1) != 0) {
            assert_ok(ucomm_group_shrink(p->groups[rank], OPTIONS(group, .timeout_ms = timeout_ms), record,
                                         fresh(&p->ends[size]), &made[size]));
            parents[size++] = rank;
        }
    }
    for (int i = 0; i < size; i++) {
        await(&p->loop, &p->ends[i], UCOMM_OK);
        assert_int_equal(ucomm_group_size(made[i]), size);
        assert_int_equal(ucomm_group_rank(made[i]), i);
        assert_int_equal(ucomm_group_parent_rank(made[0], i), parents[i]);
    }
    assert_working(&p->loop, made, size);
}

static void a_rank_that_skips_a_barrier_is_named_and_left_out(const setup *given)
{
    for (int absent = 0; absent < 4; absent += 3) {
        party p;
        party_open(&p, given, 4);
        mock_clock_stop();
        start_barriers(&p, absent, OP(.timeout_ms = 200));
        assert_int_equal(run_clock_until(LOOPS(&p.loop), &p.ends[1].calls, MS(1000)), MS(200));
        mock_clock_resume();
        await_blame_by_others(&p, UCOMM_E_TIMEOUT, absent);

        int culprit;
        assert_fails(ucomm_group_status(p.groups[1], &culprit), UCOMM_E_TIMEOUT, "late");
        assert_int_equal(culprit, absent);
        start_barriers(&p, absent, NULL);
        await_blame_by_others(&p, UCOMM_E_TIMEOUT, absent);
        assert_ok(ucomm_group_recv(p.groups[absent], UCOMM_ANY_RANK, NULL, 0, NULL, record, fresh(&p.ends[absent])));
        await_blame(&p.loop, &p.ends[absent], UCOMM_E_TIMEOUT, absent);

        assert_regrouping(&p, 15 & ~(1U << absent), 0);
        ucomm_group *late;
        assert_fails(ucomm_group_shrink(p.groups[1], NULL, NULL, NULL, &late), UCOMM_E_STATE, "already");
        assert_ok(ucomm_group_shrink(p.groups[absent], NULL, record, fresh(&p.ends[absent]), &late));
        await_blame(&p.loop, &p.ends[absent], UCOMM_E_REFUSED, absent);
        party_close(&p);
    }
}

// Only rank 0 has a deadline, and it waits for the late rank through three others.
static void the_late_rank_is_found_behind_those_that_wait_for_it(const setup *given)
{
    party p;
    party_prepare(&p, given, 16);
    p.endpoint.links = UCOMM_LINK_SOCKET;
    party_form(&p);
    EACH_RANK (&p, rank) {
        if (rank != 15) {
            assert_ok(
                ucomm_barrier(p.groups[rank], OP(.timeout_ms = rank == 0 ? 400 : 0), record, fresh(&p.ends[rank])));
        }
    }
    fast_forward(&p.loop, &p.ends[0]);
    await_blame_by_others(&p, UCOMM_E_TIMEOUT, 15);
    party_close(&p);
}

static void a_rank_that_is_only_nearly_late_fails_nothing(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    mock_clock_stop();
    start_barriers(&p, 2, OP(.timeout_ms = 1000));
    run_clock_for(LOOPS(&p.loop), MS(1000) - 1);
    assert_ok(ucomm_barrier(p.groups[2], NULL, record, fresh(&p.ends[2])));
    await_all(&p, UCOMM_OK);
    assert_working(&p.loop, p.groups, 3);
    party_close(&p);
}

static void a_cancel_ends_every_pending_collective_in_order(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    outcome second;
    ucomm_op_id id;
    start_barriers(&p, 2, NULL);
    assert_ok(ucomm_barrier(p.groups[1], OP(.id = &id), record, fresh(&second)));
    assert_waits(p.loop.worker, &p.ends[1], "barrier", "rank 2");
    assert_waits(p.loop.worker, &second, "barrier", "collectives");
    assert_ok(ucomm_cancel(p.loop.worker, id));
    assert_status(ucomm_cancel(p.loop.worker, id), UCOMM_E_NOT_FOUND);
    await_blame(&p.loop, &second, UCOMM_E_CANCELED, 1);
    assert_ended(&p.ends[1], UCOMM_E_CANCELED);
    await_blame(&p.loop, &p.ends[0], UCOMM_E_CANCELED, 1);
    assert_regrouping(&p, 7, 0);
    party_close(&p);
}

static void leave_at_once(const ucomm_result *result, void *arg)
{
    party *p = arg;
    record(result, &p->ends[0]);
    ucomm_group_destroy(p->groups[0], NULL, NULL, NULL);
    p->groups[0] = NULL;
}

static void a_rank_that_leaves_fails_only_later_collectives(const setup *given)
{
    party p;
    party_open(&p, given, 6);
    char *buffers = pattern_new(6 * given->size, 1);
    EACH_RANK (&p, rank) {
        fresh(&p.ends[rank]);
        assert_ok(ucomm_broadcast(p.groups[rank], buffers + (size_t)rank * given->size, given->size, UCOMM_TYPE_UINT8,
                                  0, NULL, rank == 0 ? leave_at_once : record, rank == 0 ? (void *)&p : &p.ends[rank]));
    }
    await_all(&p, UCOMM_OK);
    assert_pattern(buffers + 5 * given->size, given->size, 1);
    start_barriers(&p, 0, NULL);
    await_blame_by_others(&p, UCOMM_E_CLOSED, 0);
    assert_regrouping(&p, 62, 0);
    party_close(&p);
    free(buffers);
}

static void messages_outlive_the_failure_but_no_receive_waits_for_anyone(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    char letter = 0;
    outcome any;
    ucomm_endpoint *any_rank;
    assert_ok(ucomm_group_endpoint(p.groups[0], UCOMM_ANY_RANK, &any_rank));
    assert_status(ucomm_try_probe(any_rank, NULL, NULL, NULL, NULL), UCOMM_E_NOT_FOUND);
    assert_ok(ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, &letter, 1, NULL, record, fresh(&any)));
    start_barriers(&p, 2, OP(.timeout_ms = 100));
    await_blame(&p.loop, &any, UCOMM_E_TIMEOUT, 2);
    await_blame_by_others(&p, UCOMM_E_TIMEOUT, 2);

    assert_ok(ucomm_group_send(p.groups[1], 0, "a", 1, NULL, NULL, NULL));
    assert_ok(ucomm_group_send(p.groups[1], 0, "b", 1, OP(.tag = 1), NULL, NULL));
    assert_ok(ucomm_group_recv(p.groups[0], 1, &letter, 1, OP(.tag = 1), record, fresh(&any)));
    await(&p.loop, &any, UCOMM_OK);
    assert_ok(ucomm_try_probe(any_rank, NULL, NULL, NULL, NULL));
    assert_ok(ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, &letter, 1, NULL, record, fresh(&any)));
    await(&p.loop, &any, UCOMM_OK);
    assert_int_equal(letter, 'a');
    assert_ok(ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, &letter, 1, NULL, record, fresh(&any)));
    await_blame(&p.loop, &any, UCOMM_E_TIMEOUT, 2);
    assert_fails(ucomm_try_probe(any_rank, NULL, NULL, NULL, NULL), UCOMM_E_TIMEOUT, "rank 2");
    party_close(&p);
}

// The two that would lead first never ask, and neither does one of the others.
static void ranks_that_do_not_ask_to_shrink_are_left_out_in_time(const setup *given)
{
    party p;
    party_prepare(&p, given, 7);
    p.endpoint.links = UCOMM_LINK_SOCKET;
    party_form(&p);
    assert_regrouping(&p, 1 << 2 | 1 << 3 | 1 << 5 | 1 << 6, 1500);
    party_close(&p);
}

static void destroying_the_worker_ends_what_is_pending(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    outcome others[3];
    ucomm_group *made;
    start_barriers(&p, 2, NULL);
    assert_ok(ucomm_group_split(p.groups[0], 0, 0, NULL, record, fresh(&others[0]), &made));
    assert_ok(ucomm_group_shrink(p.groups[2], NULL, record, fresh(&others[1]), &made));
    assert_ok(ucomm_group_destroy(p.groups[2], NULL, record, fresh(&others[2])));
    party_close(&p);
    assert_ended(&p.ends[0], UCOMM_E_CANCELED);
    assert_ended(&others[0], UCOMM_E_CANCELED);
    assert_ended(&others[1], UCOMM_E_CANCELED);
    assert_int_equal(others[2].calls, 1);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_rank_that_skips_a_barrier_is_named_and_left_out, NO_SPIN),
        TEST(the_late_rank_is_found_behind_those_that_wait_for_it, NO_SPIN),
        TEST(a_rank_that_is_only_nearly_late_fails_nothing, NO_SPIN),
        TEST(a_cancel_ends_every_pending_collective_in_order, ONCE),
        TEST(a_rank_that_leaves_fails_only_later_collectives, EACH_SIZE),
        TEST(messages_outlive_the_failure_but_no_receive_waits_for_anyone, ONCE),
        TEST(ranks_that_do_not_ask_to_shrink_are_left_out_in_time, ONCE),
        TEST(destroying_the_worker_ends_what_is_pending, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
