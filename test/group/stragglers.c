// Ranks whose loops are away while the others regroup, and ranks that stay when others leave.
#include "scene.h"
#include "support/timing.h"
#include "team.h"

#define SHORT_TIMEOUT_MS 2400

static void start_shrink(party *p, int rank, uint32_t timeout_ms)
{
    assert_ok(ucomm_group_shrink(p->groups[rank], OPTIONS(group, .timeout_ms = timeout_ms), record,
                                 fresh(&p->ends[rank]), &p->groups[rank]));
}

static void await_group_of_others(party *p, int absent)
{
    ucomm_group *made[PARTY_MAX];
    int count = 0;
    EACH_RANK (p, rank) {
        if (rank != absent) {
            await(&p->loop, &p->ends[rank], UCOMM_OK);
            assert_int_equal(ucomm_group_size(p->groups[rank]), p->size - 1);
            made[count++] = p->groups[rank];
        }
    }
    assert_working(&p->loop, made, count);
}

static void come_late(const setup *given, int late, bool have_others_gone, bool runs_first)
{
    scene s;
    party *p = &s.p;
    scene_open(&s, given, 3, late);
    int waiting = (late + 1) % 3;
    int other = (late + 2) % 3;
    assert_ok(ucomm_barrier(p->groups[waiting], OP(.timeout_ms = 100), record, fresh(&p->ends[waiting])));
    assert_ok(ucomm_barrier(p->groups[other], NULL, record, fresh(&p->ends[other])));
    await_blame(&p->loop, &p->ends[waiting], UCOMM_E_TIMEOUT, late);
    await_blame(&p->loop, &p->ends[other], UCOMM_E_TIMEOUT, late);
    start_shrink(p, waiting, 0);
    start_shrink(p, other, 0);
    await_group_of_others(p, late);
    if (have_others_gone) {
        party_close(p);
    }
    if (runs_first) {
        loop_run_for(&s.apart, 50);
    }
    start_shrink(p, late, 0);
    await_blame(&s.apart, &p->ends[late], UCOMM_E_REFUSED, late);
    loop_close(&s.apart);
    if (!have_others_gone) {
        party_close(p);
    }
}

static void a_late_rank_is_refused_though_the_others_are_busy(const setup *given)
{
    come_late(given, 2, false, true);
}

static void a_late_rank_is_refused_though_the_others_have_gone(const setup *given)
{
    come_late(given, 2, true, true);
    come_late(given, 0, true, false);
}

// Rank 0 calls the roll, and is away before the last answer comes. Its own deadline is far off.
static void a_leader_that_stalls_is_replaced_and_then_refused(const setup *given)
{
    scene s;
    party *p = &s.p;
    scene_open(&s, given, 3, 0);
    mock_clock_stop();
    start_shrink(p, 0, 0);
    start_shrink(p, 1, SHORT_TIMEOUT_MS);
    run_clock_for(LOOPS(&p->loop, &s.apart), MS(100));
    start_shrink(p, 2, SHORT_TIMEOUT_MS);
    fast_forward(&p->loop, &p->ends[1]);
    await_group_of_others(p, 0);
    await_blame(&s.apart, &p->ends[0], UCOMM_E_REFUSED, 0);
    scene_close(&s);
}

// Ranks 0 and 3 are no neighbours, and all of their neighbours leave.
static void leave_two_apart(party *p)
{
    EACH_RANK (p, rank) {
        if (rank % 3 != 0) {
            assert_ok(ucomm_group_destroy(p->groups[rank], NULL, record, fresh(&p->ends[rank])));
            p->groups[rank] = NULL;
        }
    }
}

static void outlive_the_neighbours(member *self)
{
    if (self->rank % 3 != 0) {
        return;
    }
    outcome any;
    assert_ok(ucomm_group_recv(self->group, UCOMM_ANY_RANK, NULL, 0, NULL, record, fresh(&any)));
    for (double limit = now_ms() + PATIENCE_MS; ucomm_group_connections(self->group) < 5 && now_ms() < limit;) {
        loop_run_for(&self->loop, 5);
    }
    assert_int_equal(ucomm_group_connections(self->group), 5);
    assert_pending(&any);
    process_meet(self->parent, &self->loop);
    await_blame(&self->loop, &any, UCOMM_E_PEER_LOST, 3);
}

static void a_death_is_seen_after_all_its_neighbours_have_left(const setup *given)
{
    (void)given;
    team t;
    team_start(&t, &(briefing){.size = 6, .links = UCOMM_LINK_SOCKET, .body = outlive_the_neighbours});
    process_meet(&t.ranks[0], NULL);
    process_meet(&t.ranks[3], NULL);
    process_kill(&t.ranks[3]);
    team_finish(&t);
}

static void a_receive_from_any_rank_ends_when_no_rank_is_left(const setup *given)
{
    for (int has_sent = 0; has_sent < 2; has_sent++) {
        party p;
        party_open(&p, given, 6);
        char *sent = pattern_new(LARGE_SIZE, 3);
        char *received = allocate(LARGE_SIZE);
        outcome unmatched;
        assert_ok(ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, NULL, 0, OP(.tag = 1), record, fresh(&unmatched)));
        leave_two_apart(&p);
        if (has_sent) {
            assert_ok(ucomm_group_send(p.groups[3], 0, sent, LARGE_SIZE, NULL, NULL, NULL));
        }
        assert_ok(ucomm_group_destroy(p.groups[3], NULL, NULL, NULL));
        if (has_sent) {
            loop_run_for(&p.loop, 200);
            assert_pending(&unmatched);
            assert_ok(
                ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, received, LARGE_SIZE, NULL, record, fresh(&p.ends[0])));
            await(&p.loop, &p.ends[0], UCOMM_OK);
            assert_pattern(received, LARGE_SIZE, 3);
        }
        await(&p.loop, &unmatched, UCOMM_E_CLOSED);
        assert_ok(ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, NULL, 0, NULL, record, fresh(&unmatched)));
        await(&p.loop, &unmatched, UCOMM_E_CLOSED);
        ucomm_endpoint *any_rank;
        assert_ok(ucomm_group_endpoint(p.groups[0], UCOMM_ANY_RANK, &any_rank));
        assert_fails(ucomm_try_probe(any_rank, NULL, NULL, NULL, NULL), UCOMM_E_CLOSED, "left");
        assert_ok(ucomm_group_status(p.groups[0], NULL));
        party_close(&p);
        free(sent);
        free(received);
    }
}

static void destroying_does_not_wait_for_a_busy_rank_that_was_only_watched(const setup *given)
{
    scene s;
    party *p = &s.p;
    scene_open(&s, given, 6, 3);
    leave_two_apart(p);
    loop_run_for(&p->loop, 300);
    assert_ok(ucomm_group_destroy(p->groups[0], NULL, record, fresh(&p->ends[0])));
    await(&p->loop, &p->ends[0], UCOMM_OK);
    scene_close(&s);
}

static void destroying_finishes_a_send_to_the_rank_that_canceled(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    char *sent = pattern_new(LARGE_SIZE, 4);
    char *received = allocate(LARGE_SIZE);
    ucomm_op_id id;
    outcome destroyed;
    assert_ok(ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, NULL, 0, NULL, record, fresh(&p.ends[0])));
    assert_ok(ucomm_barrier(p.groups[1], OP(.id = &id), NULL, NULL));
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await_blame(&p.loop, &p.ends[0], UCOMM_E_CANCELED, 1);

    assert_ok(ucomm_group_send(p.groups[0], 1, sent, LARGE_SIZE, NULL, record, fresh(&p.ends[0])));
    assert_ok(ucomm_group_destroy(p.groups[0], NULL, record, fresh(&destroyed)));
    assert_ok(ucomm_group_recv(p.groups[1], 0, received, LARGE_SIZE, NULL, record, fresh(&p.ends[1])));
    await_all(&p, UCOMM_OK);
    await(&p.loop, &destroyed, UCOMM_OK);
    assert_pattern(received, LARGE_SIZE, 4);
    party_close(&p);
    free(sent);
    free(received);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_late_rank_is_refused_though_the_others_are_busy, ONCE),
        TEST(a_late_rank_is_refused_though_the_others_have_gone, ONCE),
        TEST(a_leader_that_stalls_is_replaced_and_then_refused, NO_SPIN),
        TEST(a_death_is_seen_after_all_its_neighbours_have_left, ONCE),
        TEST(a_receive_from_any_rank_ends_when_no_rank_is_left, ONCE),
        TEST(destroying_does_not_wait_for_a_busy_rank_that_was_only_watched, ONCE),
        TEST(destroying_finishes_a_send_to_the_rank_that_canceled, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
