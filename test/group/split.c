// Splitting, and what a group costs as it grows.
#include "trial.h"

static void split_all(party *p, const int *colors, const int *keys, ucomm_group **children)
{
    EACH_RANK (p, rank) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it does not know that the lists are the party's size.
        assert_ok(ucomm_group_split(p->groups[rank], colors[rank], keys[rank], NULL, record, fresh(&p->ends[rank]),
                                    &children[rank]));
    }
}

static void ranks_are_ordered_by_key_and_may_opt_out(const setup *given)
{
    party p;
    party_open(&p, given, 7);
    const int colors[] = {5, 0, UCOMM_NO_COLOR, 5, 5, INT32_MAX, 0};
    const int keys[] = {INT32_MAX, 1, 0, INT32_MIN, INT32_MAX, 0, 1};
    const int new_ranks[] = {1, 0, UCOMM_NO_RANK, 0, 2, 0, 1};
    const int new_sizes[] = {3, 2, 0, 3, 3, 1, 2};
    ucomm_group *children[7];
    split_all(&p, colors, keys, children);
    await_all(&p, UCOMM_OK);
    assert_null(children[2]);
    EACH_RANK (&p, rank) {
        assert_int_equal(ucomm_group_rank(children[rank]), new_ranks[rank]);
        assert_int_equal(ucomm_group_size(children[rank]), new_sizes[rank]);
    }
    assert_int_equal(ucomm_group_parent_rank(children[0], 0), 3);
    assert_int_equal(ucomm_group_parent_rank(children[0], 2), 4);
    assert_int_equal(ucomm_group_parent_rank(children[0], 3), UCOMM_NO_RANK);
    assert_working(&p.loop, p.groups, 7);

    party_disband(&p);
    children[2] = children[6];
    assert_working(&p.loop, children, 6);
    party_close(&p);
}

static void splits_may_be_in_flight_together_and_nested(const setup *given)
{
    party p;
    party_open(&p, given, 4);
    ucomm_group *rows[4];
    ucomm_group *columns[4];
    outcome ends[4];
    EACH_RANK (&p, rank) {
        assert_ok(ucomm_group_split(p.groups[rank], rank / 2, 0, NULL, record, fresh(&ends[rank]), &rows[rank]));
    }
    split_all(&p, (int[]){0, 1, 0, 1}, (int[]){0, 0, 0, 0}, columns);
    await_all(&p, UCOMM_OK);
    EACH_RANK (&p, rank) {
        await(&p.loop, &ends[rank], UCOMM_OK);
    }
    party_disband(&p);
    memcpy(p.groups, rows, sizeof rows);
    split_all(&p, (int[]){0, 0, 0, 0}, (int[]){1, 0, 1, 0}, rows);
    await_all(&p, UCOMM_OK);
    assert_int_equal(ucomm_group_rank(rows[2]), 1);
    assert_working(&p.loop, rows, 4);
    assert_working(&p.loop, columns, 4);
    party_close(&p);
}

static void a_child_fails_alone(const setup *given)
{
    party p;
    party_open(&p, given, 4);
    ucomm_group *halves[4] = {0};
    split_all(&p, (int[]){0, 0, 1, 1}, (int[]){0, 0, 0, 0}, halves);
    await_all(&p, UCOMM_OK);
    assert_ok(ucomm_barrier(halves[2], OP(.timeout_ms = 20), record, fresh(&p.ends[2])));
    await_blame(&p.loop, &p.ends[2], UCOMM_E_TIMEOUT, 1);
    assert_working(&p.loop, halves, 2);
    assert_working(&p.loop, p.groups, 4);
    party_close(&p);
}

// Rank 1 gives up when rank 0 has its color already. So only rank 0 goes on to form the child, and calls rank 1.
static void a_split_that_fails_on_one_rank_does_not_hold_up_a_shrink(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    loop_run_until_quiet(&p.loop);
    ucomm_group *children[2];
    ucomm_group *shrunk[2];
    ucomm_op_id id;
    assert_ok(ucomm_group_split(p.groups[1], 0, 0, OPTIONS(group, .id = &id), record, fresh(&p.ends[1]), &children[1]));
    loop_run_until_quiet(&p.loop);
    assert_ok(ucomm_group_split(p.groups[0], 0, 0, NULL, record, fresh(&p.ends[0]), &children[0]));
    assert_ok(ucomm_cancel(p.loop.worker, id));
    outcome shrinks[2];
    assert_ok(ucomm_group_shrink(p.groups[1], NULL, record, fresh(&shrinks[1]), &shrunk[1]));
    await(&p.loop, &p.ends[1], UCOMM_E_CANCELED);
    await(&p.loop, &p.ends[0], UCOMM_E_PEER_LOST);
    assert_ok(ucomm_group_shrink(p.groups[0], NULL, record, fresh(&shrinks[0]), &shrunk[0]));
    await(&p.loop, &shrinks[0], UCOMM_OK);
    await(&p.loop, &shrinks[1], UCOMM_OK);
    assert_working(&p.loop, shrunk, 2);
    party_close(&p);
}

static void a_split_that_goes_wrong_says_why(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    ucomm_group *children[3];
    assert_fails(ucomm_group_split(p.groups[0], -2, 0, NULL, NULL, NULL, &children[0]), UCOMM_E_INVALID, "color");
    assert_ok(ucomm_group_split(p.groups[0], 0, 0, OPTIONS(group, .timeout_ms = 200), record, fresh(&p.ends[0]),
                                &children[0]));
    assert_ok(ucomm_group_split(p.groups[1], UCOMM_NO_COLOR, 0, NULL, record, fresh(&p.ends[1]), &children[1]));
    await_blame(&p.loop, &p.ends[0], UCOMM_E_TIMEOUT, 2);
    await_blame(&p.loop, &p.ends[1], UCOMM_E_TIMEOUT, 2);
    party_disband(&p);

    party_make_id(&p, 0);
    party_form(&p);
    p.size = 2;
    split_all(&p, (int[]){0, 0}, (int[]){0, 0}, children);
    assert_ok(ucomm_group_destroy(children[1], NULL, NULL, NULL));
    await_blame(&p.loop, &p.ends[0], UCOMM_E_CANCELED, 1);
    await(&p.loop, &p.ends[1], UCOMM_E_CANCELED);
    party_close(&p);
}

typedef struct costs {
    int connections;
    size_t descriptors;
    size_t heap_bytes;
    size_t resident_bytes;
} costs;

static costs before_joining;

static void measure_first(member *self)
{
    party warm_up; // UCX's context for shared memory is no cost of the group's.
    party_open(&warm_up, &(setup){0}, 2);
    party_disband(&warm_up);
    self->loop = warm_up.loop;
    assert_ok(ucomm_worker_run(self->loop.worker));
    before_joining = (costs){0, count_fds(), heap_bytes(), resident_bytes()};
}

static void allreduce_and_split(member *self)
{
    trial_run(self,
              &(trial_spec){.kind = ALLREDUCE, .type = UCOMM_TYPE_DOUBLE, .reduction = UCOMM_REDUCE_SUM, .count = 1});
    costs spent = {ucomm_group_connections(self->group), count_fds() - before_joining.descriptors,
                   heap_bytes() - before_joining.heap_bytes, resident_bytes() - before_joining.resident_bytes};
    trial_run(self, &(trial_spec){
                        .kind = ALLREDUCE, .type = UCOMM_TYPE_INT32, .reduction = UCOMM_REDUCE_MAX, .count = 10007});
    const trial_kind kinds[] = {BROADCAST, REDUCE, GATHER, SCATTER, ALLGATHER, ALLTOALL};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        trial_run(self, &(trial_spec){.kind = kinds[i],
                                      .type = UCOMM_TYPE_INT32,
                                      .reduction = UCOMM_REDUCE_SUM,
                                      .root = (int)i * 7 % self->briefing.size,
                                      .count = 5});
    }
    assert_int_equal(ucomm_group_connections(self->group), spent.connections);

    outcome end;
    ucomm_group *whole = self->group;
    assert_ok(ucomm_group_split(whole, self->rank % 16, -self->rank, NULL, record, fresh(&end), &self->group));
    await(&self->loop, &end, UCOMM_OK);
    assert_int_equal(ucomm_group_rank(self->group), (self->briefing.size - 1 - self->rank) / 16);
    trial_run(self,
              &(trial_spec){.kind = ALLREDUCE, .type = UCOMM_TYPE_INT64, .reduction = UCOMM_REDUCE_SUM, .count = 3});
    assert_ok(ucomm_group_destroy(whole, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);
    process_tell(self->parent, &spent, sizeof spent);
}

// It prints the figures of docs/groups.md. UCOMM_TEST_RANKS picks another size, which is a power of two.
static void sixty_four_ranks_form_allreduce_and_split(const setup *given)
{
    (void)given;
    const char *chosen = getenv("UCOMM_TEST_RANKS");
    int size = chosen ? (int)strtol(chosen, NULL, 10) : TEAM_MAX;
    assert_between(size, 2, TEAM_MAX);
    team t;
    team_start(&t, &(briefing){.size = size, .prepare = chosen ? measure_first : NULL, .body = allreduce_and_split});
    costs most = {0};
    EACH_RANK (&t, rank) {
        costs spent;
        team_hear(&t, rank, &spent, sizeof spent);
        assert_int_equal(spent.connections, 2 * __builtin_ctz((unsigned)size) - 1);
        most = spent.resident_bytes > most.resident_bytes ? spent : most;
    }
    team_finish(&t);
    if (chosen) {
        printf("%d ranks: %d connections, %zu descriptors, %zu KiB of heap, %zu KiB resident\n", size, most.connections,
               most.descriptors, most.heap_bytes / KIB, most.resident_bytes / KIB);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(ranks_are_ordered_by_key_and_may_opt_out, ONCE),
        TEST(splits_may_be_in_flight_together_and_nested, ONCE),
        TEST(a_child_fails_alone, ONCE),
        TEST(a_split_that_fails_on_one_rank_does_not_hold_up_a_shrink, ONCE),
        TEST(a_split_that_goes_wrong_says_why, ONCE),
        TEST(sixty_four_ranks_form_allreduce_and_split, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
