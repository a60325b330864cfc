// Revoking keys while their initiators run.
#include "site.h"

#include <sys/mman.h>

#define LONGER_SIZE (2 * LONG_SIZE)

typedef struct sealing {
    const exported *target;
    outcome result;
} sealing;

// From now on, a touch by the target's worker ends the process.
static void seal_region(const ucomm_result *result, void *arg)
{
    sealing *seal = arg;
    memset(seal->target->data, 2, seal->target->size);
    mprotect(seal->target->data, seal->target->size, PROT_NONE);
    record(result, &seal->result);
}

static void a_transfer_under_way_is_stopped(const setup *given)
{
    for (size_t is_put = 0; is_put < 2; is_put++) {
        site at;
        site_open(&at, given, LONGER_SIZE);
        guarded op;
        sealing seal = {.target = &at.target};
        guarded_access(&op, is_put, at.remote, LONGER_SIZE, 0);
        site_run_until_moving(&at, op.id);
        assert_ok(ucomm_region_revoke(at.target.region, at.target.key, NULL, seal_region, &seal));
        site_await(&at, &seal.result, UCOMM_OK);
        site_await(&at, &op.result, UCOMM_E_REVOKED);
        assert_contains(op.result.message, "revoked");
        assert_int_equal(ucomm_remote_direct(at.remote), 0);
        site_flush(&at, UCOMM_OK);
        stepped_assert_alive(&at.s);
        assert_int_equal(mprotect(at.target.data, LONGER_SIZE, PROT_READ), 0);
        assert_true(is_all(at.target.data, LONGER_SIZE, 2));
        site_close(&at);
        guarded_free(&op);
    }
}

static void a_get_whose_initiator_has_stalled_is_revoked_at_once(const setup *given)
{
    make_tcp_hold_fragments();
    site at;
    site_open(&at, given, LONG_SIZE);
    guarded get;
    sealing seal = {.target = &at.target};
    guarded_access_in_pieces(&get, false, at.remote, LONG_SIZE, 0);
    run_alone(&at.s.client);
    run_alone(&at.s.server);
    assert_ok(ucomm_region_revoke(at.target.region, NULL, OP(.timeout_ms = UCOMM_TIMEOUT_NONE), seal_region, &seal));
    await(&at.s.server.loop, &seal.result, UCOMM_OK);
    site_await(&at, &get.result, UCOMM_E_REVOKED);
    site_close(&at);
    guarded_free(&get);
}

static void assert_put(site *at, ucomm_remote *remote, int expected)
{
    outcome put;
    at->target.data[0] = 0;
    start_put(remote, 0, "x", 1, NULL, &put);
    site_await(at, &put, expected);
    assert_int_equal(at->target.data[0], expected == UCOMM_OK ? 'x' : 0);
}

static void keys_are_revoked_alone_or_all_together(const setup *given)
{
    site at;
    site_open(&at, given, 8);
    ucomm_region *region = at.target.region;
    uint8_t keys[40][UCOMM_KEY_SIZE];
    ucomm_remote *remotes[COUNT(keys)];
    for (size_t i = 0; i < COUNT(keys); i++) {
        assert_ok(ucomm_region_export(region, keys[i]));
        remotes[i] = site_import(&at, keys[i], UCOMM_OK);
    }
    ucomm_remote *twin = site_import(&at, keys[1], UCOMM_OK);
    outcome revoked[2];
    for (size_t i = 0; i < 3; i++) {
        start_revoke(region, keys[1], NULL, &revoked[0]);
        start_revoke(region, keys[1], NULL, &revoked[1]);
        site_await(&at, &revoked[0], UCOMM_OK);
        site_await(&at, &revoked[1], UCOMM_OK);
    }
    assert_put(&at, remotes[1], UCOMM_E_REVOKED);
    assert_put(&at, twin, UCOMM_E_REVOKED);
    assert_put(&at, remotes[2], UCOMM_OK);
    assert_fails(ucomm_region_destroy(region), UCOMM_E_BUSY, "keys");

    start_revoke(region, NULL, NULL, &revoked[0]);
    assert_fails(ucomm_region_destroy(region), UCOMM_E_BUSY, "revoke & succe");
    assert_ok(ucomm_region_export(region, keys[0]));
    site_await(&at, &revoked[0], UCOMM_OK);
    for (size_t i = 0; i < COUNT(keys); i++) {
        assert_put(&at, remotes[i], UCOMM_E_REVOKED);
        assert_ok(ucomm_remote_destroy(remotes[i]));
    }
    assert_put(&at, site_import(&at, keys[0], UCOMM_OK), UCOMM_OK);
    site_close(&at);
}

static void a_flush_or_the_close_tells_of_a_put_that_did_not_land(const setup *given)
{
    for (size_t teller = 0; teller < 3; teller++) {
        site at;
        site_open(&at, given, 8);
        outcome put;
        outcome told;
        start_put(at.remote, 0, "written", 8, OP(.flags = UCOMM_PUT_SOURCE_FREE | UCOMM_RMA_NOTIFY), &put);
        await(&at.s.client.loop, &put, UCOMM_OK);
        assert_ok(ucomm_region_revoke(at.target.region, NULL, NULL, NULL, NULL));
        if (teller == 0) {
            start_close(at.s.client.near, NULL, &told);
        } else if (teller == 1) {
            start_flush(at.s.client.near, NULL, &told);
        } else {
            assert_ok(ucomm_worker_flush(initiator_of(&at), NULL, record, fresh(&told)));
        }
        site_await(&at, &told, UCOMM_E_REVOKED);
        if (teller > 0) {
            assert_contains(told.message, "revoked");
            start_close(at.s.client.near, NULL, &told);
            site_await(&at, &told, UCOMM_OK);
        }
        assert_true(is_all(at.target.data, 8, 0) && at.target.notices.count == 0);
        site_close(&at);
    }
}

// The target's offer and its recall cross the initiator's import, at each step.
static void an_import_that_races_a_revoke_lets_go(const setup *given)
{
    site at;
    site_open(&at, given, 8);
    for (size_t round = 0; round < 12; round++) {
        ucomm_remote *remote;
        ucomm_op_id id;
        outcome revoked;
        assert_ok(ucomm_region_export(at.target.region, at.target.key));
        assert_ok(
            ucomm_remote_import(at.s.client.near, at.target.key, UCOMM_KEY_SIZE, OP(.id = &id), NULL, NULL, &remote));
        for (size_t step = 0; step < round % 4; step++) {
            assert_ok(ucomm_worker_progress(step % 2 == 0 ? initiator_of(&at) : at.s.server.loop.worker));
        }
        if (round / 4 == 1) {
            ucomm_cancel(initiator_of(&at), id);
        } else if (round / 4 == 2) {
            assert_ok(ucomm_remote_destroy(remote));
        }
        start_revoke(at.target.region, at.target.key, NULL, &revoked);
        site_await(&at, &revoked, UCOMM_OK);
        if (round / 4 != 2) {
            assert_put(&at, remote, UCOMM_E_REVOKED);
        }
    }
    site_close(&at);
}

static void a_released_remote_is_not_waited_for(const setup *given)
{
    site at;
    outcome revoked;
    site_open(&at, given, 8);
    assert_ok(ucomm_remote_destroy(at.remote));
    stepped_assert_alive(&at.s);
    start_revoke(at.target.region, NULL, NULL, &revoked);
    await(&at.s.server.loop, &revoked, UCOMM_OK);
    assert_ok(ucomm_region_destroy(at.target.region));
    site_close(&at);
}

static void a_waiting_revoke_can_be_canceled_or_destroyed(const setup *given)
{
    site at;
    outcome revoked;
    ucomm_op_id id;
    site_open(&at, given, 8);
    start_revoke(at.target.region, NULL, OP(.id = &id), &revoked);
    run_alone(&at.s.server);
    assert_waits(at.s.server.loop.worker, &revoked, "revoke", "direct");
    assert_ok(ucomm_cancel(at.s.server.loop.worker, id));
    await(&at.s.server.loop, &revoked, UCOMM_E_CANCELED);
    assert_fails(ucomm_region_destroy(at.target.region), UCOMM_E_BUSY, "revoke & succe");
    start_revoke(at.target.region, NULL, NULL, &revoked);
    pair_close(&at.s.server);
    assert_ended(&revoked, UCOMM_E_CANCELED);
    assert_ok(ucomm_put(at.remote, 0, "x", 1, NULL, NULL, NULL)); // Its mapping outlives the region.
    pair_close(&at.s.client);
}

static void regions_and_keys_leave_nothing_behind(const setup *given)
{
    site at;
    site_open(&at, given, 8);
    size_t segments = count_shared_segments();
    size_t fds = count_fds();
    for (size_t round = 0; round < 20; round++) {
        exported target;
        outcome revoked;
        export_region(&target, &at.s.server, MIB, ALL_RIGHTS);
        ucomm_remote *remote = site_import(&at, target.key, UCOMM_OK);
        start_revoke(target.region, NULL, NULL, &revoked);
        site_await(&at, &revoked, UCOMM_OK);
        assert_ok(ucomm_region_destroy(target.region));
        assert_ok(ucomm_remote_destroy(remote));
    }
    assert_int_equal(count_shared_segments(), segments);
    assert_int_equal(count_fds(), fds);
    site_close(&at);
}

static void destroy_region(const ucomm_result *result, void *region)
{
    if (result->status == UCOMM_OK && ucomm_region_destroy(*(ucomm_region **)region) == UCOMM_OK) {
        *(ucomm_region **)region = NULL;
    }
}

static void the_callback_of_a_revoke_may_destroy_the_region(const setup *given)
{
    pair p;
    pair_open(&p, given);
    for (int all = 0; all < 2; all++) {
        ucomm_region *region;
        ucomm_remote *remote;
        uint8_t key[UCOMM_KEY_SIZE];
        outcome imported;
        assert_ok(ucomm_region_allocate(p.loop.worker, 8, UCOMM_ACCESS_READ,
                                        OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
        assert_ok(ucomm_region_export(region, key));
        assert_ok(ucomm_remote_import(p.near, key, sizeof key, NULL, record, fresh(&imported), &remote));
        await(&p.loop, &imported, UCOMM_OK);
        assert_ok(ucomm_region_revoke(region, all ? NULL : key, NULL, destroy_region, (void *)&region));
        for (double deadline = now_ms() + PATIENCE_MS; region != NULL && now_ms() < deadline;) {
            loop_run_for(&p.loop, 1);
        }
        assert_null(region);
    }
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(a_transfer_under_way_is_stopped),
        TEST(a_get_whose_initiator_has_stalled_is_revoked_at_once, EACH_LINK),
        EACH_PATH(keys_are_revoked_alone_or_all_together),
        TEST(a_flush_or_the_close_tells_of_a_put_that_did_not_land, EACH_LINK),
        EACH_PATH(an_import_that_races_a_revoke_lets_go),
        DIRECT(a_released_remote_is_not_waited_for),
        DIRECT(a_waiting_revoke_can_be_canceled_or_destroyed),
        DIRECT(regions_and_keys_leave_nothing_behind),
        TEST(the_callback_of_a_revoke_may_destroy_the_region, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
