// Each way to end an access that is under way. It ends once, and its buffer is not touched again.
#include "site.h"

#define LONGER_SIZE (2 * LONG_SIZE)

static void start_moving(site *at, const setup *given, guarded *op, bool is_put, uint32_t timeout_ms)
{
    site_open(at, given, LONGER_SIZE);
    guarded_access(op, is_put, at->remote, LONGER_SIZE, timeout_ms);
    site_run_until_moving(at, op->id);
}

static void assert_usable(site *at)
{
    char word[8];
    outcome got;
    assert_ok(ucomm_put(at->remote, 0, "written", 8, NULL, NULL, NULL));
    assert_ok(ucomm_endpoint_fence(at->s.client.near));
    start_get(at->remote, 0, word, sizeof word, NULL, &got);
    site_await(at, &got, UCOMM_OK);
    assert_string_equal(word, "written");
}

static void a_cancel_stops_a_transfer_and_nothing_else(const setup *given)
{
    for (size_t is_put = 0; is_put < 2; is_put++) {
        site at;
        guarded op;
        start_moving(&at, given, &op, is_put, 0);
        assert_ok(ucomm_cancel(initiator_of(&at), op.id));
        assert_status(ucomm_cancel(initiator_of(&at), op.id), UCOMM_E_NOT_FOUND);
        site_await(&at, &op.result, UCOMM_E_CANCELED);
        site_flush(&at, UCOMM_OK);
        assert_int_equal(at.target.data[LONGER_SIZE - 1], 0);
        memset(at.target.data, 2, LONGER_SIZE);
        assert_usable(&at);
        assert_true(is_all(at.target.data + 8, LONGER_SIZE - 8, 2));
        site_close(&at);
        guarded_free(&op);
    }
}

static void a_cancel_before_the_start_leaves_no_trace(const setup *given)
{
    site at;
    site_open(&at, given, LARGE_SIZE);
    uint8_t *source = pattern_new(LARGE_SIZE, 1);
    ucomm_op_id id;
    outcome put;
    start_put(at.remote, 0, source, LARGE_SIZE, OP(.id = &id, .flags = UCOMM_RMA_NOTIFY), &put);
    assert_ok(ucomm_cancel(initiator_of(&at), id));
    await(&at.s.client.loop, &put, UCOMM_E_CANCELED);
    free(source);
    site_flush(&at, UCOMM_OK);
    assert_true(is_all(at.target.data, LARGE_SIZE, 0) && at.target.notices.count == 0);
    site_close(&at);
}

static void deadlines_pass_while_the_target_does_not_run(const setup *given)
{
    site at;
    site_open(&at, given, LONG_SIZE);
    guarded get;
    outcome ended[5];
    uint64_t previous = 7;
    ucomm_remote *remote;
    const ucomm_op_options *soon = OP(.timeout_ms = 20);
    assert_ok(ucomm_put(at.remote, 16, "patient", 8, NULL, NULL, NULL));
    assert_ok(ucomm_atomic(at.remote, 0, UCOMM_ATOMIC_ADD, 1, 0, &previous, soon, record, fresh(&ended[0])));
    assert_ok(
        ucomm_remote_import(at.s.client.near, at.target.key, UCOMM_KEY_SIZE, soon, record, fresh(&ended[1]), &remote));
    start_put(at.remote, 8, "written", 8, soon, &ended[2]);
    start_flush(at.s.client.near, soon, &ended[3]);
    guarded_access(&get, false, at.remote, LONG_SIZE, 20);
    assert_ok(ucomm_worker_flush(initiator_of(&at), soon, record, fresh(&ended[4])));
    await(&at.s.client.loop, &get.result, UCOMM_E_TIMEOUT);
    for (size_t i = 0; i < COUNT(ended); i++) {
        await(&at.s.client.loop, &ended[i], UCOMM_E_TIMEOUT);
    }
    assert_usable(&at);
    assert_int_equal(previous, 7);
    site_close(&at);
    guarded_free(&get);
}

static void a_put_that_times_out_on_a_full_link_ends_alone(const setup *given)
{
    make_tcp_hold_fragments();
    site at;
    site_open(&at, given, LONG_SIZE);
    guarded put;
    guarded_access_in_pieces(&put, true, at.remote, LONG_SIZE, 200);
    run_alone(&at.s.client);
    await(&at.s.client.loop, &put.result, UCOMM_E_TIMEOUT);
    assert_usable(&at);
    site_close(&at);
    guarded_free(&put);
}

typedef enum ending {
    ORDERLY,
    FORCED,
    DESTROYED
} ending;

static void end_side(site *at, pair *side, ending how)
{
    outcome closed;
    if (how == DESTROYED) {
        pair_close(side);
        pair_prepare(side, &(setup){0});
    } else {
        start_close(side->near, OPTIONS(close, .flags = how == FORCED ? UCOMM_CLOSE_FORCE : 0), &closed);
        site_await(at, &closed, how == FORCED ? UCOMM_E_CANCELED : UCOMM_OK);
    }
}

static void end_initiator(const setup *given, ending how, int expected)
{
    for (size_t is_put = 0; is_put < 2; is_put++) {
        site at;
        guarded op;
        outcome flushed;
        outcome revoked;
        start_moving(&at, given, &op, is_put, 0);
        assert_ok(ucomm_endpoint_fence(at.s.client.near));
        assert_ok(ucomm_worker_flush(initiator_of(&at), NULL, record, fresh(&flushed)));
        end_side(&at, &at.s.client, how);
        assert_ended(&op.result, expected);
        site_await(&at, &flushed, expected);
        start_revoke(at.target.region, NULL, NULL, &revoked);
        await(&at.s.server.loop, &revoked, UCOMM_OK);
        site_close(&at);
        guarded_free(&op);
    }
}

static void the_initiators_close_lets_it_finish(const setup *given)
{
    end_initiator(given, ORDERLY, UCOMM_OK);
}

static void the_initiators_forced_close_cancels_it(const setup *given)
{
    end_initiator(given, FORCED, UCOMM_E_CANCELED);
}

static void destroying_the_initiator_cancels_it(const setup *given)
{
    end_initiator(given, DESTROYED, UCOMM_E_CANCELED);
}

static void end_target(const setup *given, ending how)
{
    for (size_t is_put = 0; is_put < 2; is_put++) {
        site at;
        guarded op;
        outcome later;
        start_moving(&at, given, &op, is_put, 0);
        assert_ok(ucomm_endpoint_fence(at.s.client.near));
        start_add(at.remote, 0, 1, NULL, &later);
        end_side(&at, &at.s.server, how);
        site_await(&at, &op.result, how == ORDERLY ? UCOMM_OK : UCOMM_E_PEER_LOST);
        stepped_run_until(&at.s, &later.calls);
        // The notice of a forced close can be lost with the connection.
        assert_ended(&later, how == ORDERLY || later.status == UCOMM_E_CLOSED ? UCOMM_E_CLOSED : UCOMM_E_PEER_LOST);
        start_put(at.remote, 0, "x", 1, NULL, &later);
        site_await(&at, &later, how == ORDERLY ? UCOMM_E_CLOSED : UCOMM_E_PEER_LOST);
        site_close(&at);
        guarded_free(&op);
    }
}

static void the_targets_close_ends_only_what_has_not_begun(const setup *given)
{
    end_target(given, ORDERLY);
}

static void the_targets_forced_close_is_a_loss(const setup *given)
{
    end_target(given, FORCED);
}

static void destroying_the_target_is_a_loss(const setup *given)
{
    end_target(given, DESTROYED);
}

static void a_shared_connection_is_served_and_its_endpoints_end_alone(const setup *given)
{
    site at;
    stepped_listen(&at.s, given);
    export_region(&at.target, &at.s.server, LONGER_SIZE, ALL_RIGHTS);
    ucomm_endpoint *endpoints[2];
    ucomm_remote *remotes[2];
    outcome ended;
    for (size_t i = 0; i < 2; i++) {
        at.s.client.near = endpoints[i] = start_connect(&at.s.client, ucomm_listener_address(at.s.server.listener),
                                                        OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE), &ended);
        at.remote = remotes[i] = site_import(&at, at.target.key, UCOMM_OK);
        assert_int_equal(ucomm_remote_direct(at.remote), 0);
    }
    guarded put;
    guarded_access(&put, true, remotes[0], LONGER_SIZE, 0);
    site_run_until_moving(&at, put.id);
    run_alone(&at.s.client);
    start_close(endpoints[0], OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &ended);
    await(&at.s.client.loop, &ended, UCOMM_E_CANCELED);
    assert_usable(&at);
    site_close(&at);
    guarded_free(&put);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(a_cancel_stops_a_transfer_and_nothing_else),
        EACH_PATH(a_cancel_before_the_start_leaves_no_trace),
        TEST(deadlines_pass_while_the_target_does_not_run, EACH_LINK),
        TEST(a_put_that_times_out_on_a_full_link_ends_alone, EACH_LINK),
        EACH_PATH(the_initiators_close_lets_it_finish),
        EACH_PATH(the_initiators_forced_close_cancels_it),
        EACH_PATH(destroying_the_initiator_cancels_it),
        EACH_PATH(the_targets_close_ends_only_what_has_not_begun),
        EACH_PATH(the_targets_forced_close_is_a_loss),
        EACH_PATH(destroying_the_target_is_a_loss),
        EACH_PATH(a_shared_connection_is_served_and_its_endpoints_end_alone),
    };
    return RUN_TESTS(tests, argc, argv);
}
