// The ways to form a group, the ways that it goes wrong, and a group's life on its worker.
#include "party.h"
#include "support/timing.h"

#include <sys/socket.h>

static void groups_of_many_sizes_form_from_an_id(const setup *given)
{
    const int sizes[] = {1, 2, 6};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        party p;
        party_open(&p, given, sizes[i]);
        EACH_RANK (&p, rank) {
            assert_int_equal(ucomm_group_rank(p.groups[rank]), rank);
            assert_int_equal(ucomm_group_size(p.groups[rank]), p.size);
            assert_int_equal(ucomm_group_parent_rank(p.groups[rank], rank), UCOMM_NO_RANK);
            assert_int_equal(ucomm_group_backend(p.groups[rank]), UCOMM_BACKEND_STAGED);
            assert_contains(ucomm_group_backend_reason(p.groups[rank]), "bound");
        }
        assert_working(&p.loop, p.groups, p.size);
        party_disband(&p);
        party_close(&p);
    }
}

static void ranks_wait_for_the_root_to_listen(const setup *given)
{
    party p;
    party_prepare(&p, given, 3);
    plain_port root = plain_bind();
    snprintf(p.id, sizeof p.id, "%s", root.address);
    for (int round = 0; round < 2; round++) {
        party_join(&p, 2, 2, 3, 0);
        party_join(&p, 1, 1, 3, 0);
        loop_run_for(&p.loop, 30);
        assert_pending(&p.ends[1]);
        assert_fails(ucomm_barrier(p.groups[1], NULL, NULL, NULL), UCOMM_E_STATE, "formed");
        assert_int_equal(ucomm_group_rank(p.groups[1]), UCOMM_NO_RANK);
        party_join(&p, 0, 0, 3, 0);
        ucomm_group *twin;
        assert_fails(ucomm_group_join(p.loop.worker, p.id, 0, 3, GROUP_OPTIONS(), NULL, NULL, &twin),
                     UCOMM_E_ADDRESS_IN_USE, "rank 0 & twice");
        await_all(&p, UCOMM_OK);
        assert_working(&p.loop, p.groups, 3);
        party_disband(&p);
    }
    close(root.fd);
    party_close(&p);
}

static void the_ranks_that_did_not_come_are_named(const setup *given)
{
    party p;
    party_prepare(&p, given, 3);
    mock_clock_stop();
    party_join(&p, 0, 0, 9, 0);
    party_join(&p, 1, 2, 9, 2000);
    party_join(&p, 2, 6, 9, 0);
    assert_between(run_clock_until(LOOPS(&p.loop), &p.ends[0].calls, MS(3000)), MS(2000 - 250), MS(2000));
    EACH_RANK (&p, i) {
        await(&p.loop, &p.ends[i], UCOMM_E_TIMEOUT);
        assert_contains(p.ends[i].message, "1, 3-5, 7-8");
        assert_int_equal(p.ends[i].rank, 1);
    }
    mock_clock_resume();
    await(&p.loop, &p.met, UCOMM_E_TIMEOUT);
    assert_contains(p.met.message, "1, 3-5, 7-8");
    party_disband(&p);

    party_make_id(&p, 20);
    await(&p.loop, &p.met, UCOMM_E_TIMEOUT);
    assert_contains(p.met.message, "no rank");
    party_close(&p);
}

static void a_root_that_is_absent_or_silent_is_named(const setup *given)
{
    party p;
    party_prepare(&p, given, 1);
    const plain_port roots[] = {plain_bind(), plain_listen()};
    for (size_t i = 0; i < COUNT(roots); i++) {
        snprintf(p.id, sizeof p.id, "%s", roots[i].address);
        party_join(&p, 0, 1, 2, 80);
        await_blame(&p.loop, &p.ends[0], UCOMM_E_TIMEOUT, 0);
        party_disband(&p);
        close(roots[i].fd);
    }
    party_close(&p);
}

// The last comes after the fault has been found, and is told of it all the same.
static void assert_all_refused(const setup *given, const int ranks[3], const int sizes[3], const char *cause)
{
    party p;
    party_prepare(&p, given, 3);
    for (int i = 0; i < 3; i++) {
        party_join(&p, i, ranks[i], sizes[i], 0);
        if (i > 0) {
            await(&p.loop, &p.ends[i], UCOMM_E_INVALID);
        }
    }
    EACH_RANK (&p, i) {
        await(&p.loop, &p.ends[i], UCOMM_E_INVALID);
        assert_contains(p.ends[i].message, cause);
    }
    await(&p.loop, &p.met, UCOMM_E_INVALID);
    party_disband(&p);
    party_close(&p);
}

static void a_rank_that_is_claimed_twice(const setup *given)
{
    assert_all_refused(given, (int[]){1, 1, 0}, (int[]){3, 3, 3}, "rank 1 & twice");
}

static void ranks_that_disagree_on_the_size(const setup *given)
{
    assert_all_refused(given, (int[]){0, 2, 1}, (int[]){2, 3, 3}, "size & 2 & 3");
}

static void a_rank_that_gives_up_fails_the_meeting(const setup *given)
{
    party p;
    party_prepare(&p, given, 3);
    ucomm_op_id id;
    party_join(&p, 0, 0, 3, 0);
    assert_ok(
        ucomm_group_join(p.loop.worker, p.id, 2, 3, GROUP_OPTIONS(.id = &id), record, fresh(&p.ends[2]), &p.groups[2]));
    loop_run_for(&p.loop, 50);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await(&p.loop, &p.ends[2], UCOMM_E_CANCELED);
    await_blame(&p.loop, &p.ends[0], UCOMM_E_PEER_LOST, 2);
    party_disband(&p);
    party_close(&p);
    assert_ended(&p.met, UCOMM_E_PEER_LOST);
}

static void an_id_serves_one_group(const setup *given)
{
    party p;
    party_open(&p, given, 1);
    party_join(&p, 1, 0, 1, 0);
    await(&p.loop, &p.ends[1], UCOMM_E_REFUSED);
    assert_contains(p.ends[1].message, "over");
    party_close(&p);
}

static void bad_arguments_fail_the_call(const setup *given)
{
    party p;
    party_prepare(&p, given, 0);
    ucomm_worker *worker = p.loop.worker;
    ucomm_group *group = NULL;
    char text[UCOMM_GROUP_ID_MAX];
#define JOIN(meeting, rank, size, ...)                                                                                 \
    ucomm_group_join(worker, meeting, rank, size, GROUP_OPTIONS(__VA_ARGS__), NULL, NULL, &group)
    assert_fails(JOIN(p.id, 2, 2, ), UCOMM_E_INVALID, "rank 2 & range");
    assert_fails(JOIN(p.id, -1, 2, ), UCOMM_E_INVALID, "rank -1 & range");
    assert_fails(JOIN(p.id, 0, 0, ), UCOMM_E_INVALID, "size");
    assert_fails(JOIN(p.id, 0, UCOMM_GROUP_SIZE_MAX + 1, ), UCOMM_E_INVALID, "size");
    assert_fails(JOIN(NULL, 0, 1, ), UCOMM_E_INVALID, "NULL");
    assert_fails(JOIN(LOOPBACK, 0, 1, ), UCOMM_E_INVALID, "port 0");
    assert_fails(JOIN(p.id + strlen("group-"), 0, 1, ), UCOMM_E_INVALID, "worker address");
    assert_fails(JOIN(p.id, 0, 1, .flags = 8), UCOMM_E_INVALID, "flags & 0x8");
    assert_fails(JOIN(p.id, 0, 1, .name = ""), UCOMM_E_INVALID, "name");
    assert_fails(JOIN(p.id, 0, 1, .name = p.id), UCOMM_E_INVALID, "name");
    for (size_t i = strlen("group-"); i < strlen(p.id); i++) {
        snprintf(text, sizeof text, "%.*s", (int)i, p.id);
        assert_fails(JOIN(text, 0, 1, ), UCOMM_E_INVALID, "group id");
        snprintf(text, sizeof text, "%s", p.id);
        text[i] = text[i] == '0' ? '1' : '0';
        assert_fails(JOIN(text, 0, 1, ), UCOMM_E_INVALID, "group id");
    }
    assert_null(group);
    assert_fails(ucomm_group_join(worker, p.id, 0, 1, NULL, NULL, NULL, NULL), UCOMM_E_INVALID, "NULL");
    assert_fails(ucomm_group_id_create(worker, GROUP_OPTIONS(), NULL, NULL, text, 10), UCOMM_E_TOO_SMALL, "needs");
    unsetenv("PMIX_RANK");
    assert_fails(ucomm_group_join_launcher(worker, NULL, NULL, NULL, &group), UCOMM_E_NOT_FOUND, "launcher");
    assert_fails(ucomm_group_destroy(NULL, NULL, NULL, NULL), UCOMM_E_INVALID, "NULL");
    assert_int_equal(ucomm_group_size(NULL), 0);
    party_close(&p);
    assert_ended(&p.met, UCOMM_E_CANCELED);
}

static void strangers_do_not_disturb_the_meeting(const setup *given)
{
    party p;
    party_prepare(&p, given, 2);
    plain_port root = plain_bind();
    snprintf(p.id, sizeof p.id, "%s", root.address);
    party_join(&p, 0, 0, 2, 0);
    int silent = plain_connect(root.number);
    int talker = plain_connect(root.number);
    const char request[] = "GET / HTTP/1.0\r\nHost: localhost\r\n\r\n";
    assert_int_equal(send(talker, request, sizeof request, MSG_NOSIGNAL), sizeof request);
    outcome connected;
    ucomm_endpoint *client;
    assert_ok(ucomm_connect(p.loop.worker, root.address, NULL, record, fresh(&connected), &client));
    await(&p.loop, &connected, UCOMM_E_REFUSED);
    party_join(&p, 1, 1, 2, 0);
    await_all(&p, UCOMM_OK);
    close(silent);
    close(talker);
    close(root.fd);
    party_close(&p);
}

static void groups_are_found_by_name_and_destroyed_alone(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    ucomm_worker *worker = p.loop.worker;
    ucomm_group *named;
    ucomm_group *twin;
    outcome end;
    party_make_id(&p, 0);
    assert_ok(ucomm_group_join(worker, p.id, 0, 1, GROUP_OPTIONS(.name = "training"), record, fresh(&end), &named));
    assert_fails(ucomm_group_join(worker, p.id, 0, 1, GROUP_OPTIONS(.name = "training"), NULL, NULL, &twin),
                 UCOMM_E_INVALID, "already");
    await(&p.loop, &end, UCOMM_OK);
    assert_string_equal(ucomm_group_name(named), "training");
    assert_ptr_equal(ucomm_group_find(worker, "training"), named);
    assert_ptr_equal(ucomm_group_find(worker, ucomm_group_name(p.groups[1])), p.groups[1]);

    assert_ok(ucomm_group_destroy(named, NULL, record, fresh(&end)));
    assert_null(ucomm_group_find(worker, "training"));
    assert_ok(ucomm_group_destroy(named, NULL, NULL, NULL));
    assert_fails(ucomm_group_destroy(named, NULL, record, &end), UCOMM_E_STATE, "destroyed");
    assert_fails(ucomm_barrier(named, NULL, NULL, NULL), UCOMM_E_STATE, "destroyed");
    await(&p.loop, &end, UCOMM_OK);
    assert_working(&p.loop, p.groups, 2);
    party_close(&p);
}

static void an_idle_group_lets_the_worker_return_and_leaves_nothing_behind(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    assert_ok(ucomm_worker_run(p.loop.worker));
    party_disband(&p);
    assert_ok(ucomm_worker_run(p.loop.worker));
    size_t descriptors = count_fds();
    for (int round = 0; round < 3; round++) {
        party_make_id(&p, 0);
        party_form(&p);
        party_disband(&p);
    }
    assert_ok(ucomm_worker_run(p.loop.worker));
    assert_int_equal(count_fds(), descriptors);
    party_close(&p);
}

// After each number of turns, so at every stage of forming.
static void destroying_a_group_or_its_worker_while_it_forms(const setup *given)
{
    size_t descriptors = count_fds();
    bool has_formed = false;
    for (int turns = 0; !has_formed; turns++) {
        party p;
        party_prepare(&p, &(setup){.endpoint = given->endpoint, .spin_us = UCOMM_SPIN_NONE}, 3);
        EACH_RANK (&p, rank) {
            party_join(&p, rank, rank, 3, 0);
        }
        for (int i = 0; i < turns / 2 && loop_has_work(&p.loop); i++) {
            assert_ok(ucomm_worker_progress(p.loop.worker));
        }
        has_formed = p.ends[0].calls + p.ends[1].calls + p.ends[2].calls == 3;
        if (turns % 2 == 0) {
            party_disband(&p);
        }
        party_close(&p);
        EACH_RANK (&p, rank) {
            assert_int_equal(p.ends[rank].calls, 1);
        }
        assert_true(turns < 1000);
    }
    assert_int_equal(count_fds(), descriptors);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(groups_of_many_sizes_form_from_an_id, EACH_DRIVER),
        TEST(ranks_wait_for_the_root_to_listen, ONCE),
        TEST(the_ranks_that_did_not_come_are_named, NO_SPIN),
        TEST(a_root_that_is_absent_or_silent_is_named, ONCE),
        TEST(a_rank_that_is_claimed_twice, ONCE),
        TEST(ranks_that_disagree_on_the_size, ONCE),
        TEST(a_rank_that_gives_up_fails_the_meeting, ONCE),
        TEST(an_id_serves_one_group, ONCE),
        TEST(bad_arguments_fail_the_call, ONCE),
        TEST(strangers_do_not_disturb_the_meeting, ONCE),
        TEST(groups_are_found_by_name_and_destroyed_alone, ONCE),
        TEST(an_idle_group_lets_the_worker_return_and_leaves_nothing_behind, ONCE),
        TEST(destroying_a_group_or_its_worker_while_it_forms, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
