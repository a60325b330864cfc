// Newcomers, and the grows that let them in. All are on one worker unless a test needs one of them to stall.
#include "party.h"
#include "support/folder.h"
#include "support/scratch.h"

#define REPLACE UCOMM_GROUP_REPLACE
#define NEW UCOMM_NO_RANK

// p.groups is by process, and not by rank: a newcomer takes the next index.
static void open_party(party *p, const setup *given, int size)
{
    party_prepare(p, given, size);
    p->endpoint.links = UCOMM_LINK_SOCKET;
    party_form(p);
}

static int come_with(party *p, ucomm_worker *worker, const char *meeting, uint32_t timeout_ms)
{
    int index = p->size++;
    assert_ok(ucomm_group_join(worker, meeting, UCOMM_ANY_RANK, 0,
                               OPTIONS(group, .timeout_ms = timeout_ms, .endpoint = &p->endpoint), record,
                               fresh(&p->ends[index]), &p->groups[index]));
    return index;
}

// By that process's id. Returns once the newcomer waits there.
static int come(party *p, int contact)
{
    int waiting = ucomm_group_newcomers(p->groups[contact]);
    assert_ok(ucomm_group_id(p->groups[contact], p->id, sizeof p->id));
    int index = come_with(p, p->loop.worker, p->id, 0);
    await_true(&p->loop, ucomm_group_newcomers(p->groups[contact]) == waiting + 1);
    loop_run_until_quiet(&p->loop);
    return index;
}

static void lose(party *p, int index)
{
    outcome end;
    assert_ok(ucomm_group_destroy(p->groups[index], OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), record, fresh(&end)));
    await(&p->loop, &end, UCOMM_E_CANCELED);
    p->groups[index] = NULL;
}

// A max_size of 0 makes it a shrink. The parent is destroyed at once.
static void start_on(party *p, int index, int min_size, int max_size, const ucomm_group_options *options)
{
    ucomm_group *parent = p->groups[index];
    outcome *end = fresh(&p->ends[index]);
    assert_ok(max_size > 0 ? ucomm_group_grow(parent, min_size, max_size, options, record, end, &p->groups[index])
                           : ucomm_group_shrink(parent, options, record, end, &p->groups[index]));
    assert_ok(ucomm_group_destroy(parent, NULL, NULL, NULL));
    assert_fails(ucomm_barrier(parent, NULL, NULL, NULL), UCOMM_E_STATE, "being destroyed");
}

static void start(party *p, int min_size, int max_size, const ucomm_group_options *options)
{
    EACH_RANK (p, index) {
        if (ucomm_group_size(p->groups[index]) > 0) {
            start_on(p, index, min_size, max_size, options);
        }
    }
}

// Those processes have the ranks, in order, and their group works.
static void check_ranks(party *p, const int *indices, int count)
{
    ucomm_group *groups[PARTY_MAX];
    for (int rank = 0; rank < count; rank++) {
        await(&p->loop, &p->ends[indices[rank]], UCOMM_OK);
        groups[rank] = p->groups[indices[rank]];
        assert_int_equal(ucomm_group_rank(groups[rank]), rank);
        assert_int_equal(ucomm_group_size(groups[rank]), count);
    }
    assert_working(&p->loop, groups, count);
}

#define await_ranks(p, ...) check_ranks(p, (const int[]){__VA_ARGS__}, (int)COUNT(((const int[]){__VA_ARGS__})))

static void newcomers_wait_while_the_ranks_work_and_then_come_last(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    come(&p, 2);
    come(&p, 2);
    assert_working(&p.loop, p.groups, 3);
    assert_pending(&p.ends[3]);
    assert_int_equal(ucomm_group_newcomers(p.groups[0]), 2);
    assert_fails(ucomm_barrier(p.groups[3], NULL, NULL, NULL), UCOMM_E_STATE, "not formed");
    start(&p, 0, UCOMM_GROUP_SIZE_MAX, NULL);
    await_ranks(&p, 0, 1, 2, 3, 4);
    EACH_RANK (&p, rank) {
        assert_int_equal(ucomm_group_parent_rank(p.groups[4], rank), rank < 3 ? rank : NEW);
        assert_int_equal(ucomm_group_parent_rank(p.groups[0], rank), rank < 3 ? rank : NEW);
        assert_int_equal(ucomm_group_newcomers(p.groups[rank]), 0);
    }
    party_disband(&p);
    party_close(&p);
}

static void a_grow_lets_earlier_collectives_finish(const setup *given)
{
    party p;
    open_party(&p, given, 3);
    come(&p, 0);
    outcome sums[3];
    int32_t *vectors = scratch_allocate(3 * MIB);
    for (int rank = 0; rank < 3; rank++) {
        int32_t *vector = vectors + (size_t)rank * MIB / 4;
        vector[MIB / 4 - 1] = rank + 1;
        assert_ok(ucomm_allreduce(p.groups[rank], vector, vector, MIB / 4, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, NULL,
                                  record, fresh(&sums[rank])));
        ucomm_group *parent = p.groups[rank];
        assert_ok(ucomm_group_grow(parent, 4, 4, NULL, record, fresh(&p.ends[rank]), &p.groups[rank]));
        assert_ok(ucomm_group_destroy(parent, OPTIONS(close, .timeout_ms = 1), NULL, NULL));
        loop_run_for(&p.loop, 5);
    }
    await_ranks(&p, 0, 1, 2, 3);
    for (int rank = 0; rank < 3; rank++) {
        assert_ended(&sums[rank], UCOMM_OK);
        assert_int_equal(vectors[(size_t)(rank + 1) * MIB / 4 - 1], 6);
    }
    party_close(&p);
}

static void replacements_give_the_others_their_numbers_back(const setup *given)
{
    const ucomm_group_options *replacing = OPTIONS(group, .flags = REPLACE);
    party p;
    open_party(&p, given, 5);
    lose(&p, 1);
    start(&p, 0, 0, NULL);
    await_ranks(&p, 0, 2, 3, 4);

    // The latest loss is made good first, which gives the numbers of the group of four.
    lose(&p, 3);
    come(&p, 4);
    start(&p, 4, 4, replacing);
    await_ranks(&p, 0, 2, 5, 4);
    lose(&p, 0);
    come(&p, 5);
    come(&p, 5);
    come(&p, 5);
    start(&p, 6, 6, replacing);
    await_ranks(&p, 6, 7, 2, 5, 4, 8);
    assert_int_equal(ucomm_group_parent_rank(p.groups[7], 2), 1);

    // Appending forgets the vacancies.
    lose(&p, 7);
    come(&p, 6);
    start(&p, 6, 6, NULL);
    await_ranks(&p, 6, 2, 5, 4, 8, 9);
    come(&p, 6);
    start(&p, 7, 7, replacing);
    await_ranks(&p, 6, 2, 5, 4, 8, 9, 10);
    party_close(&p);
}

static void a_grow_waits_for_its_minimum_and_stops_at_its_maximum(const setup *given)
{
    party p;
    open_party(&p, given, 2);
    assert_ok(ucomm_group_id(p.groups[1], p.id, sizeof p.id));
    start_on(&p, 0, 0, 9, NULL);
    start_on(&p, 1, 3, 3, NULL);
    loop_run_for(&p.loop, 50);
    assert_pending(&p.ends[0]);
    come_with(&p, p.loop.worker, p.id, 0);
    await_ranks(&p, 0, 1, 2);

    come(&p, 0);
    come(&p, 0);
    start(&p, 0, 4, NULL);
    await_ranks(&p, 0, 1, 2, 3);
    start(&p, 2, 2, NULL);
    await_ranks(&p, 0, 1, 2, 3);
    assert_pending(&p.ends[4]);

    double began = now_ms();
    start(&p, 6, 6, OPTIONS(group, .timeout_ms = 1000));
    await_ranks(&p, 0, 1, 2, 3, 4);
    assert_true(p.ends[0].at_ms - began > 490);
    party_close(&p);
}

static void a_rank_that_shrinks_keeps_the_newcomers_out(const setup *given)
{
    party p;
    open_party(&p, given, 3);
    come(&p, 0);
    start_on(&p, 0, 4, 4, NULL);
    start_on(&p, 1, 0, 0, NULL);
    start_on(&p, 2, 4, 4, NULL);
    await_ranks(&p, 0, 1, 2);
    assert_pending(&p.ends[3]);
    party_close(&p);
}

static void a_newcomer_outlives_every_rank_that_it_first_knew(const setup *given)
{
    party p;
    open_party(&p, given, 2);
    come(&p, 1);
    come(&p, 1);
    come(&p, 1);
    lose(&p, 1);
    start(&p, 2, 2, OPTIONS(group, .flags = REPLACE));
    await_ranks(&p, 0, 2);
    await_true(&p.loop, ucomm_group_newcomers(p.groups[2]) == 2);
    lose(&p, 0);
    start(&p, 2, 2, OPTIONS(group, .flags = REPLACE));
    await(&p.loop, &p.ends[2], UCOMM_OK);
    await_true(&p.loop, p.ends[3].calls + p.ends[4].calls == 1);
    int spare = p.ends[3].calls == 0 ? 3 : 4;
    await_ranks(&p, 7 - spare, 2);
    lose(&p, 2);
    lose(&p, 7 - spare);
    await(&p.loop, &p.ends[spare], UCOMM_E_PEER_LOST);
    assert_contains(p.ends[spare].message, "died or left");
    party_close(&p);
}

static void a_stalled_or_departed_newcomer_is_passed_over(const setup *given)
{
    party p;
    test_loop apart;
    open_party(&p, given, 2);
    loop_open(&apart, DRIVER_EPOLL, NULL, 0);
    assert_ok(ucomm_group_id(p.groups[0], p.id, sizeof p.id));
    come_with(&p, apart.worker, p.id, 0);
    await_true(&p.loop, (loop_run_for(&apart, 1), ucomm_group_newcomers(p.groups[1]) == 1));
    lose(&p, come(&p, 0));
    assert_ended(&p.ends[3], UCOMM_E_CANCELED);
    await_true(&p.loop, ucomm_group_newcomers(p.groups[0]) == 1);
    come(&p, 0);
    start(&p, 0, 9, NULL);
    await_ranks(&p, 0, 1, 4);
    assert_int_equal(ucomm_group_newcomers(p.groups[0]), 0);
    await_true(&p.loop, (loop_run_for(&apart, 1), ucomm_group_newcomers(p.groups[0]) == 1));
    loop_close(&apart);
    party_close(&p);
}

static void take_over_address(party *p, const char *address)
{
    snprintf(p->id, sizeof p->id, "%s", address);
    come_with(p, p->loop.worker, address, 0); // It keeps trying, through the first meeting.
    p->size = 3;
    for (int rank = 1; rank < 3; rank++) {
        assert_ok(ucomm_group_join(p->loop.worker, address, rank - 1, 2, NULL, record, fresh(&p->ends[rank]),
                                   &p->groups[rank]));
    }
    await_ranks(p, 1, 2);
    assert_ok(ucomm_group_listen(p->groups[1], address));
    assert_ok(ucomm_group_listen(p->groups[1], address));
    assert_fails(ucomm_group_listen(p->groups[1], "127.0.0.1:1"), UCOMM_E_STATE, "already");
    start(p, 3, 3, NULL);
    await_ranks(p, 1, 2, 0);

    outcome refused;
    ucomm_group *group;
    assert_ok(ucomm_group_join(p->loop.worker, address, 1, 3, NULL, record, fresh(&refused), &group));
    await(&p->loop, &refused, UCOMM_E_REFUSED);
    assert_contains(refused.message, "formed already & UCOMM_ANY_RANK");

    assert_ok(ucomm_group_listen(p->groups[0], address)); // It stands by.
    lose(p, 1);
    come_with(p, p->loop.worker, address, 0);
    start(p, 3, 3, OPTIONS(group, .flags = REPLACE));
    await_ranks(p, 3, 2, 0);
    come(p, 3);
    start(p, 4, 4, NULL);
    await_ranks(p, 3, 2, 0, 4);

    assert_ok(ucomm_group_listen(p->groups[0], NULL));
    await(&p->loop, &p->ends[come_with(p, p->loop.worker, address, 50)], UCOMM_E_TIMEOUT);
    assert_contains(p->ends[5].message, "no group listens & ucomm_group_listen");
    party_close(p);
}

static void a_root_address_passes_from_rank_to_rank(const setup *given)
{
    party p;
    plain_port root = plain_bind();
    party_prepare(&p, given, 0);
    take_over_address(&p, root.address);
    close(root.fd);

    const char *folder = folder_create();
    party_prepare(&p, given, 0);
    take_over_address(&p, folder_address(folder, "root"));
    assert_int_equal(folder_count_files(folder), 0);
    folder_remove(folder);
}

static void an_address_is_taken_over_without_a_grow(const setup *given)
{
    party p;
    open_party(&p, given, 1);
    plain_port holder = plain_listen();
    assert_ok(ucomm_group_listen(p.groups[0], holder.address));
    close(holder.fd);
    come_with(&p, p.loop.worker, holder.address, 0);
    await_true(&p.loop, ucomm_group_newcomers(p.groups[0]) == 1);
    party_close(&p);
}

static void a_newcomer_that_stalls_as_it_is_let_in_waits_again(const setup *given)
{
    party p;
    test_loop apart;
    open_party(&p, given, 1);
    loop_open(&apart, DRIVER_EPOLL, NULL, 0);
    assert_ok(ucomm_group_id(p.groups[0], p.id, sizeof p.id));
    come_with(&p, apart.worker, p.id, 0);
    await_true(&p.loop, (loop_run_for(&apart, 1), ucomm_group_newcomers(p.groups[0]) == 1));
    start_on(&p, 0, 2, 2, OPTIONS(group, .timeout_ms = 600));
    loop_run_for(&apart, 20); // It answers the roll call, and then stalls.
    await(&p.loop, &p.ends[0], UCOMM_OK);
    assert_int_equal(ucomm_group_size(p.groups[0]), 2);
    assert_status(ucomm_group_status(p.groups[0], NULL), UCOMM_E_TIMEOUT);
    start_on(&p, 0, 0, 0, NULL);
    await_ranks(&p, 0);
    await_true(&p.loop, (loop_run_for(&apart, 1), ucomm_group_newcomers(p.groups[0]) == 1));
    assert_pending(&p.ends[1]);
    loop_close(&apart);
    party_close(&p);
}

static void a_newcomer_of_another_job_is_refused(const setup *given)
{
    party p;
    plain_port root = plain_bind();
    setenv("UCOMM_JOB", "ours", 1);
    open_party(&p, given, 2);
    assert_ok(ucomm_group_listen(p.groups[0], root.address));
    assert_ok(ucomm_group_id(p.groups[0], p.id, sizeof p.id));
    test_loop apart;
    setenv("UCOMM_JOB", "theirs", 1);
    loop_open(&apart, DRIVER_EPOLL, NULL, 0);
    for (int by_id = 0; by_id < 2; by_id++) {
        const outcome *end = &p.ends[come_with(&p, apart.worker, by_id ? p.id : root.address, 0)];
        await_true(&p.loop, (loop_run_for(&apart, 1), end->calls > 0));
        assert_ended(end, UCOMM_E_REFUSED);
        assert_contains(end->message, "another job & setting job");
    }
    assert_int_equal(ucomm_group_newcomers(p.groups[0]), 0);
    loop_close(&apart);
    party_close(&p);
    close(root.fd);
}

static void a_split_group_has_newcomers_of_its_own(const setup *given)
{
    party p;
    open_party(&p, given, 2);
    ucomm_group *parents[] = {p.groups[0], p.groups[1]};
    come(&p, 0);
    for (int rank = 0; rank < 2; rank++) {
        assert_ok(ucomm_group_split(parents[rank], 0, -rank, NULL, record, fresh(&p.ends[rank]), &p.groups[rank]));
    }
    await_ranks(&p, 1, 0);
    come(&p, 0);
    start(&p, 0, 9, NULL);
    await_ranks(&p, 1, 0, 3);
    assert_int_equal(ucomm_group_newcomers(parents[0]), 1);
    assert_working(&p.loop, parents, 2);
    party_close(&p);
}

static void a_canceled_grow_can_be_called_again(const setup *given)
{
    party p;
    open_party(&p, given, 2);
    come(&p, 0);
    ucomm_op_id id;
    ucomm_group *abandoned;
    assert_ok(ucomm_group_grow(p.groups[0], 3, 3, OPTIONS(group, .id = &id), record, fresh(&p.ends[0]), &abandoned));
    assert_fails(ucomm_group_shrink(p.groups[0], NULL, NULL, NULL, &abandoned), UCOMM_E_STATE, "already");
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await(&p.loop, &p.ends[0], UCOMM_E_CANCELED);
    start(&p, 3, 3, NULL);
    await_ranks(&p, 0, 1, 2);
    party_close(&p);
}

static void destroying_the_worker_ends_a_grow_at_any_stage(const setup *given)
{
    size_t descriptors = 0;
    for (int turns = 0; turns < 24; turns++) {
        party p;
        open_party(&p, given, 2);
        come(&p, 0);
        start(&p, 3, 3, NULL);
        for (int turn = 0; turn < turns; turn++) {
            assert_ok(ucomm_worker_progress(p.loop.worker));
        }
        party_close(&p);
        assert_int_equal(p.ends[0].calls + p.ends[1].calls + p.ends[2].calls, 3);
        descriptors = turns == 0 ? count_fds() : descriptors;
        assert_int_equal(count_fds(), descriptors);
    }
}

static void bad_input_is_refused(const setup *given)
{
    party p;
    open_party(&p, given, 1);
    ucomm_worker *worker = p.loop.worker;
    ucomm_group *group;
    await(&p.loop, &p.ends[come_with(&p, worker, p.id, 0)], UCOMM_E_REFUSED);
    assert_contains(p.ends[1].message, "no living group & ucomm_group_id");
    assert_fails(ucomm_group_join(worker, p.id, UCOMM_ANY_RANK, 4, NULL, NULL, NULL, &group), UCOMM_E_INVALID, "be 0");
    assert_fails(ucomm_group_grow(p.groups[0], 3, 2, NULL, NULL, NULL, &group), UCOMM_E_INVALID, "3 and 2");
    assert_fails(ucomm_group_grow(p.groups[0], 0, 0, NULL, NULL, NULL, &group), UCOMM_E_INVALID, "max_size");
    assert_fails(ucomm_group_grow(p.groups[1], 1, 1, NULL, NULL, NULL, &group), UCOMM_E_STATE, "not formed");
    assert_fails(ucomm_group_grow(p.groups[0], 1, 1, NULL, NULL, NULL, NULL), UCOMM_E_INVALID, "NULL");
    assert_fails(ucomm_group_id(p.groups[0], p.id, 10), UCOMM_E_TOO_SMALL, "needs");
    assert_fails(ucomm_group_listen(p.groups[0], "127.0.0.1:0"), UCOMM_E_INVALID, "port 0");
    assert_ok(ucomm_group_id(p.groups[0], p.id, sizeof p.id));
    assert_fails(ucomm_group_listen(p.groups[0], p.id), UCOMM_E_INVALID, "root address");
    assert_int_equal(ucomm_group_newcomers(NULL), 0);

    await(&p.loop, &p.ends[come_with(&p, worker, p.id, 200)], UCOMM_E_TIMEOUT);
    assert_contains(p.ends[2].message, "not let this process in");
    assert_working(&p.loop, p.groups, 1);
    party_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(newcomers_wait_while_the_ranks_work_and_then_come_last, EACH_LINK),
        TEST(a_grow_lets_earlier_collectives_finish, ONCE),
        TEST(replacements_give_the_others_their_numbers_back, ONCE),
        TEST(a_grow_waits_for_its_minimum_and_stops_at_its_maximum, ONCE),
        TEST(a_rank_that_shrinks_keeps_the_newcomers_out, ONCE),
        TEST(a_newcomer_outlives_every_rank_that_it_first_knew, ONCE),
        TEST(a_stalled_or_departed_newcomer_is_passed_over, ONCE),
        TEST(a_root_address_passes_from_rank_to_rank, ONCE),
        TEST(an_address_is_taken_over_without_a_grow, ONCE),
        TEST(a_newcomer_that_stalls_as_it_is_let_in_waits_again, ONCE),
        TEST(a_newcomer_of_another_job_is_refused, ONCE),
        TEST(a_split_group_has_newcomers_of_its_own, ONCE),
        TEST(a_canceled_grow_can_be_called_again, ONCE),
        TEST(destroying_the_worker_ends_a_grow_at_any_stage, ONCE),
        TEST(bad_input_is_refused, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
