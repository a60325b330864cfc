// A peer in a process of its own, which is stopped or killed in the middle of a transfer.
#include "scenarios.h"

static void a_served_put_is_revoked_without_its_initiator(const setup *given)
{
    pair p;
    exported target;
    outcome revoked;
    start_stopped_initiator(&p, &target, given, true);
    start_revoke(target.region, target.key, NULL, &revoked);
    await(&p.loop, &revoked, UCOMM_OK);
    assert_status(resume_initiator(&p, &target), UCOMM_E_REVOKED);
    pair_close(&p);
}

typedef enum fate {
    STAYS_CONNECTED,
    IS_DROPPED
} fate;

static void start_waiting_for_mapper(pair *p, exported *target, const setup *given, fate how, outcome *revoked)
{
    start_stopped_initiator(p, target, given, true);
    if (how == IS_DROPPED) {
        start_close(p->near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), revoked);
        await(&p->loop, revoked, UCOMM_E_CANCELED);
    }
    start_revoke(target->region, target->key, OP(.timeout_ms = 20), revoked);
    await(&p->loop, revoked, UCOMM_E_TIMEOUT);
    assert_contains(revoked->message, "mapped");
    assert_status(ucomm_region_destroy(target->region), UCOMM_E_BUSY);
    start_revoke(target->region, target->key, NULL, revoked);
    loop_run_for(&p->loop, 5);
    assert_pending(revoked);
}

static void a_revoke_waits_for_the_word_of_a_peer_with_a_mapping(const setup *given)
{
    for (fate how = STAYS_CONNECTED; how <= IS_DROPPED; how++) {
        pair p;
        exported target;
        outcome revoked;
        start_waiting_for_mapper(&p, &target, given, how, &revoked);
        process_resume(&p.peer);
        await(&p.loop, &revoked, UCOMM_OK);
        assert_status(resume_initiator(&p, &target), how == IS_DROPPED ? UCOMM_E_PEER_LOST : UCOMM_E_REVOKED);
        pair_close(&p);
    }
}

static void a_revoke_waits_for_the_death_of_a_peer_with_a_mapping(const setup *given)
{
    for (fate how = STAYS_CONNECTED; how <= IS_DROPPED; how++) {
        pair p;
        exported target;
        outcome revoked;
        start_waiting_for_mapper(&p, &target, given, how, &revoked);
        process_kill(&p.peer);
        await(&p.loop, &revoked, UCOMM_OK);
        assert_ok(ucomm_region_destroy(target.region));
        pair_close(&p);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        DIRECT(direct_accesses_complete_while_the_target_is_stopped),
        TEST(a_served_put_is_revoked_without_its_initiator, EACH_LINK),
        DIRECT(a_revoke_waits_for_the_word_of_a_peer_with_a_mapping),
        DIRECT(a_revoke_waits_for_the_death_of_a_peer_with_a_mapping),
        EACH_PATH(the_target_outlives_an_initiator_that_is_killed),
        TEST(accesses_fail_when_their_target_is_killed, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
