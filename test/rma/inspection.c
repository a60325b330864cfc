// What the counters and the list of pending operations say of remote access.
#include "site.h"

static void each_access_is_counted_on_both_sides(const setup *given)
{
    site at;
    site_open(&at, given, LONG_SIZE);
    uint8_t *buffer = pattern_new(LONG_SIZE, 1);
    ucomm_batch *batch;
    assert_ok(ucomm_batch_create_strided(300, 10, 20, 30, &batch));
    assert_ok(ucomm_put(at.remote, 0, buffer, 8, NULL, NULL, NULL));
    assert_ok(ucomm_get(at.remote, 8, buffer + 8, 5, NULL, NULL, NULL));
    assert_ok(ucomm_atomic(at.remote, 16, UCOMM_ATOMIC_ADD, 1, 0, NULL, NULL, NULL, NULL));
    site_flush(&at, UCOMM_OK);
    assert_ok(
        ucomm_put(at.remote, 0, buffer, LONG_SIZE, OP(.flags = UCOMM_PUT_SOURCE_FREE | UCOMM_RMA_NOTIFY), NULL, NULL));
    assert_ok(ucomm_endpoint_fence(at.s.client.near));
    assert_ok(ucomm_get_batch(at.remote, 0, buffer, LONG_SIZE, batch, NULL, NULL, NULL));
    assert_ok(ucomm_atomic(at.remote, 16, UCOMM_ATOMIC_OR | UCOMM_ATOMIC_32, 0, 0, NULL, NULL, NULL, NULL));
    site_flush(&at, UCOMM_OK);

    // What is refused counts for nothing.
    outcome ended;
    start_revoke(at.target.region, NULL, NULL, &ended);
    site_await(&at, &ended, UCOMM_OK);
    start_put(at.remote, 0, buffer, 100, NULL, &ended);
    site_await(&at, &ended, UCOMM_E_REVOKED);

    const size_t put = LONG_SIZE + 8;
    const size_t got = 3005;
    bool is_direct = wants_direct(given);
    ucomm_counters ours = counters_of(at.s.client.near);
    ucomm_counters theirs = counters_of(at.s.server.near);
    assert_int_equal(ours.bytes_put, put);
    assert_int_equal(ours.bytes_got, got);
    assert_int_equal(ours.atomics, 2);
    assert_int_equal(ours.bytes_direct, is_direct ? put + got : 0);
    assert_int_equal(ours.operations_failed, 1);
    assert_int_equal(theirs.bytes_served_in, is_direct ? 0 : put);
    assert_int_equal(theirs.bytes_served_out, is_direct ? 0 : got);
    assert_int_equal(ours.bytes_sent + ours.bytes_staged + ours.bytes_served_in + theirs.bytes_put, 0);

    start_close(at.s.client.near, NULL, &ended);
    site_await(&at, &ended, UCOMM_OK);
    run_alone(&at.s.client);
    ucomm_counters all = {.struct_size = sizeof all};
    assert_ok(ucomm_worker_counters(initiator_of(&at), &all));
    assert_true(all.endpoints == 0 && all.bytes_put == put && all.bytes_got == got && all.atomics == 2);
    assert_ok(ucomm_batch_destroy(batch));
    site_close(&at);
    free(buffer);
}

static void a_transfer_tells_what_it_waits_for_and_how_far_it_is(const setup *given)
{
    site at;
    site_open(&at, given, 4 * LONG_SIZE);
    uint8_t *buffer = pattern_new(4 * LONG_SIZE, 1);
    outcome put;
    outcome added;
    ucomm_op_id id;
    start_put(at.remote, 0, buffer, 4 * LONG_SIZE, OP(.id = &id), &put);
    assert_ok(ucomm_endpoint_fence(at.s.client.near));
    start_add(at.remote, 0, 1, NULL, &added);
    assert_waits(initiator_of(&at), &put, "put", "loop");
    site_run_until_moving(&at, id);
    if (!wants_direct(given)) {
        run_alone(&at.s.client);
    }
    size_t moved;
    char expected[100];
    assert_ok(ucomm_bytes_moved(initiator_of(&at), id, &moved));
    snprintf(expected, sizeof expected, "%s & %zu", wants_direct(given) ? "loop" : "target", moved);
    assert_waits(initiator_of(&at), &put, "put", expected);
    assert_waits(initiator_of(&at), &added, "atomic", "earlier");
    site_flush(&at, UCOMM_OK);
    site_close(&at);
    free(buffer);
}

static void a_revoke_names_the_peer_that_it_waits_for(const setup *given)
{
    site at;
    site_open(&at, given, 8);
    ucomm_worker *target = at.s.server.loop.worker;
    outcome revoked[2];
    start_revoke(at.target.region, at.target.key, NULL, &revoked[0]);
    start_revoke(at.target.region, NULL, NULL, &revoked[1]);
    run_alone(&at.s.server);
    for (size_t i = 0; i < COUNT(revoked); i++) {
        assert_waits(target, &revoked[i], "revoke", ucomm_endpoint_peer_address(at.s.server.near));
    }
    outcome closed;
    start_close(at.s.server.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await(&at.s.server.loop, &closed, UCOMM_E_CANCELED);
    assert_waits(target, &revoked[0], "revoke", "peer & connection");
    site_await(&at, &revoked[0], UCOMM_OK);
    site_await(&at, &revoked[1], UCOMM_OK);
    start_revoke(at.target.region, NULL, NULL, &revoked[1]);
    assert_waits(target, &revoked[1], "revoke", "loop");
    site_await(&at, &revoked[1], UCOMM_OK);
    site_close(&at);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(each_access_is_counted_on_both_sides),
        EACH_PATH(a_transfer_tells_what_it_waits_for_and_how_far_it_is),
        DIRECT(a_revoke_names_the_peer_that_it_waits_for),
    };
    return RUN_TESTS(tests, argc, argv);
}
