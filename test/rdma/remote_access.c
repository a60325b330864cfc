#include "remote_access.h"

#include "cell.h"
#include "rma/scenarios.h"
#include "switches.h"

#include <stdatomic.h>

// A link gets at most half of the time that the handshake has left.
const setup *over_rdma(void)
{
    static const setup conditions = {.spin_us = UCOMM_SPIN_NONE,
                                     .endpoint = {.links = UCOMM_LINK_RDMA, .link_timeout_ms = PATIENCE_MS}};
    setenv("UCOMM_HANDSHAKE_TIMEOUT", "60s", 1);
    return &conditions;
}

const setup *unlimited_over_rdma(void)
{
    require_no_memlock_limit();
    return over_rdma();
}

const setup *served_over_rdma(void)
{
    static setup conditions;
    conditions = *over_rdma();
    conditions.size = ALL_SERVED;
    return &conditions;
}

void a_direct_put_and_get_complete_while_the_target_is_stopped(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    direct_accesses_complete_while_the_target_is_stopped(over_rdma());
}

static bool holds_pattern(void *target)
{
    return pattern_matches(((exported *)target)->data, MIB, 1);
}

void batches_land_before_their_notification_on_both_paths(const setup *given)
{
    (void)given;
    site at;
    site_open(&at, over_rdma(), MIB);
    notices *heard = &at.target.notices;
    *heard = (notices){.check = holds_pattern, .arg = &at.target};
    ucomm_region *served;
    uint8_t key[UCOMM_KEY_SIZE];
    assert_ok(ucomm_region_register(at.s.server.loop.worker, at.target.data, MIB, ALL_RIGHTS, NULL, &served));
    assert_ok(ucomm_region_export(served, key));
    ucomm_remote *remotes[] = {site_import(&at, key, UCOMM_OK), at.remote};
    assert_int_equal(ucomm_remote_direct(remotes[0]), 0);

    uint8_t *source = pattern_new(MIB, 1);
    uint8_t *copy = allocate(MIB);
    ucomm_batch *every_other;
    assert_ok(ucomm_batch_create_strided(512, KIB, 2 * KIB, 2 * KIB, &every_other));
    for (size_t half = 0; half < 2; half++) {
        uint32_t flags = UCOMM_PUT_SOURCE_FREE | (half == 1 ? UCOMM_RMA_NOTIFY : 0);
        assert_ok(ucomm_put_batch(remotes[half], half * KIB, source + half * KIB, MIB - KIB, every_other,
                                  OP(.flags = flags), NULL, NULL));
    }
    assert_ok(ucomm_endpoint_fence(at.s.client.near));
    for (size_t half = 0; half < 2; half++) {
        assert_ok(ucomm_get_batch(remotes[1 - half], half * KIB, copy + half * KIB, MIB - KIB, every_other, NULL, NULL,
                                  NULL));
    }
    site_flush(&at, UCOMM_OK);
    assert_true(heard->count == 1 && heard->failed_checks == 0);
    assert_pattern(copy, MIB, 1);
    ucomm_counters counters = counters_of(at.s.client.near);
    assert_true(counters.bytes_put == MIB && counters.bytes_got == MIB && counters.bytes_direct == MIB);
    assert_ok(ucomm_batch_destroy(every_other));
    site_close(&at);
    free(source);
    free(copy);
}

void atomics_are_served_and_so_mix_with_the_targets_own(const setup *given)
{
    (void)given;
    site at;
    site_open(&at, over_rdma(), 16);
    _Atomic uint64_t *word = (_Atomic uint64_t *)(void *)at.target.data;
    uint64_t previous;
    outcome added;
    for (uint64_t i = 0; i < 50; i++) {
        start_add(at.remote, 0, 1, &previous, &added);
        atomic_fetch_add(word, 2);
        site_await(&at, &added, UCOMM_OK);
        assert_int_equal(previous, 3 * i + 2);
    }
    assert_ok(
        ucomm_atomic(at.remote, 0, UCOMM_ATOMIC_COMPARE_SWAP | UCOMM_ATOMIC_32, 7, 150, &previous, NULL, NULL, NULL));
    site_flush(&at, UCOMM_OK);
    assert_true(previous == 150 && *word == 7);
    site_close(&at);
}

void a_running_initiator_lets_go_at_a_cancel_and_a_revoke(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    site at;
    site_open(&at, over_rdma(), 2 * LONG_SIZE);
    guarded ops[3];
    outcome revoked;
    for (size_t i = 0; i < COUNT(ops); i++) {
        guarded_access(&ops[i], i > 0, at.remote, 2 * LONG_SIZE, 0);
        site_run_until_moving(&at, ops[i].id);
        if (i < 2) {
            assert_ok(ucomm_cancel(initiator_of(&at), ops[i].id));
            site_await(&at, &ops[i].result, UCOMM_E_CANCELED);
        }
    }
    start_revoke(at.target.region, NULL, OP(.timeout_ms = PATIENCE_MS), &revoked);
    site_await(&at, &revoked, UCOMM_OK);
    memset(at.target.data, 2, at.target.size);
    site_await(&at, &ops[2].result, UCOMM_E_REVOKED);
    stepped_assert_alive(&at.s);
    assert_true(is_all(at.target.data, at.target.size, 2));
    assert_ok(ucomm_region_destroy(at.target.region));
    site_close(&at);
    for (size_t i = 0; i < COUNT(ops); i++) {
        guarded_free(&ops[i]);
    }
}

void a_revoke_cuts_off_an_initiator_that_is_stopped(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    pair p;
    exported target;
    outcome revoked;
    outcome over;
    start_stopped_initiator(&p, &target, over_rdma(), true);
    watch_close(p.near, &over);
    start_revoke(target.region, target.key, OP(.timeout_ms = 200), &revoked);
    await(&p.loop, &revoked, UCOMM_OK);
    await(&p.loop, &over, UCOMM_E_PEER_LOST);

    // Both the revoke and the connection's end are waiting for it, and it may hear of either first.
    int status = resume_initiator(&p, &target);
    assert_true(status == UCOMM_E_REVOKED || status == UCOMM_E_PEER_LOST);
    pair_close(&p);
}

void a_forced_close_abandons_a_direct_transfer(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    for (size_t is_put = 0; is_put < 2; is_put++) {
        site at;
        guarded op;
        outcome closed;
        site_open(&at, over_rdma(), 2 * LONG_SIZE);
        guarded_access(&op, is_put, at.remote, 2 * LONG_SIZE, 0);
        site_run_until_moving(&at, op.id);
        start_close(at.s.client.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
        site_await(&at, &closed, UCOMM_E_CANCELED);
        assert_ended(&op.result, UCOMM_E_CANCELED);
        start_revoke(at.target.region, NULL, NULL, &closed);
        site_await(&at, &closed, UCOMM_OK);
        site_close(&at);
        guarded_free(&op);
    }
}

// Only a window's worth can land while the initiator does not run, so the rest meets a target that is gone.
void rma_direct_transfers_fail_when_their_target_is_killed(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    for (size_t is_put = 0; is_put < 2; is_put++) {
        pair p;
        guarded op;
        outcome flushed;
        pair_open_remote(&p, over_rdma(), serve_until_killed);
        ucomm_remote *remote = import_shared_key(&p);
        assert_int_equal(ucomm_remote_direct(remote), UCOMM_DIRECT_HOST);
        guarded_access(&op, is_put, remote, LONG_SIZE, 0);
        assert_ok(ucomm_worker_flush(p.loop.worker, NULL, record, fresh(&flushed)));
        size_t moved = 0;
        for (double deadline = now_ms() + PATIENCE_MS; moved == 0 && now_ms() < deadline;) {
            assert_ok(ucomm_worker_progress(p.loop.worker));
            assert_ok(ucomm_bytes_moved(p.loop.worker, op.id, &moved));
        }
        assert_between(moved, 1, LONG_SIZE - WINDOW - 1);
        process_kill(&p.peer);
        await(&p.loop, &op.result, UCOMM_E_PEER_LOST);
        await(&p.loop, &flushed, UCOMM_E_PEER_LOST);
        pair_close(&p);
        guarded_free(&op);
    }
}

// The two ways to set a link up do not share their registrations. Over loopback, rdmacm gives way to the other.
void a_region_is_direct_with_and_without_rdmacm(const setup *given)
{
    (void)given;
    setenv("UCOMM_INFINIBAND", "true", 1);
    setenv("UCOMM_RDMACM", "true", 1);
    pair p;
    exported target;
    pair_prepare(&p, over_rdma());
    export_region(&target, &p, LARGE_SIZE, ALL_RIGHTS);
    for (size_t uses_rdmacm = 0; uses_rdmacm < 2; uses_rdmacm++) {
        ucomm_remote *remote;
        outcome ended;
        uint8_t *source = pattern_new(LARGE_SIZE, uses_rdmacm);
        pair_bind(&p, uses_rdmacm ? device_address() : "127.0.0.1:0", NULL);
        pair_connect(&p);
        assert_int_equal(strstr(ucomm_endpoint_transports(p.near), "rdmacm") != NULL, uses_rdmacm);
        assert_ok(ucomm_remote_import(p.near, target.key, UCOMM_KEY_SIZE, NULL, record, fresh(&ended), &remote));
        await(&p.loop, &ended, UCOMM_OK);
        assert_int_equal(ucomm_remote_direct(remote), UCOMM_DIRECT_HOST);
        start_put(remote, 0, source, LARGE_SIZE, NULL, &ended);
        await(&p.loop, &ended, UCOMM_OK);
        assert_pattern(target.data, LARGE_SIZE, uses_rdmacm);
        free(source);
    }
    pair_close(&p);
}
