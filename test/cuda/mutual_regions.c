// Two processes on one host, each with a direct region that the other imports.
#include "buffer.h"
#include "rma/site.h"

#include <cuda_double.h>

#define SIZE 4096

static void export_device_memory(pair *p, exported *target)
{
    p->setup.size = ON_DEVICE;
    export_region(target, p, SIZE, ALL_RIGHTS);
    share_key(p, target->key);
}

static void revoke_during_and_after_the_copy(pair *p)
{
    exported target;
    outcome revoked;
    export_device_memory(p, &target);
    assert_int_not_equal(ucomm_remote_direct(import_shared_key(p)), 0);
    process_meet(&p->peer, &p->loop);
    start_revoke(target.region, NULL, OP(.timeout_ms = 100), &revoked);
    await(&p->loop, &revoked, UCOMM_E_TIMEOUT);
    process_meet(&p->peer, &p->loop);
    start_revoke(target.region, NULL, NULL, &revoked);
    await(&p->loop, &revoked, UCOMM_OK);
    process_meet(&p->peer, &p->loop);
}

// The end of the socket is each side's word that it has let go, so being a target too must not make it say that early.
static void a_revoke_waits_for_the_copy_of_a_peer_that_is_also_a_target(const setup *given)
{
    pair p;
    exported ours;
    outcome put;
    outcome ended;
    buffer local = buffer_filled(DEVICE, SIZE, 1);
    pair_open_remote(&p, given, revoke_during_and_after_the_copy);
    ucomm_remote *remote = import_shared_key(&p);
    assert_int_equal(ucomm_remote_direct(remote), UCOMM_DIRECT_CUDA);
    export_region(&ours, &p, SIZE, ALL_RIGHTS);
    share_key(&p, ours.key);

    cuda_double_hold_copies(0);
    start_put(remote, 0, local.data, SIZE, NULL, &put);
    run_alone(&p);
    assert_waits(p.loop.worker, &put, "put", "CUDA & copy");
    start_close(p.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &ended);
    run_alone(&p);
    process_meet(&p.peer, &p.loop);
    process_meet(&p.peer, &p.loop);
    assert_pending(&put);
    cuda_double_behave();
    await(&p.loop, &put, UCOMM_E_CANCELED);
    await_count(&p.loop, &ended.calls, 1);

    // Neither side is left waiting for the other.
    start_revoke(ours.region, NULL, NULL, &ended);
    await(&p.loop, &ended, UCOMM_OK);
    process_meet(&p.peer, &p.loop);
    pair_close(&p);
    buffer_free(&local);
}

static void serve_device_memory(pair *p)
{
    exported target;
    export_device_memory(p, &target);
    process_meet(&p->peer, &p->loop);
}

static void strict_buffers_keep_device_memory_from_being_mapped(const setup *given)
{
    cuda_double_behave();
    buffer local = buffer_filled(DEVICE, SIZE, 1);
    for (int is_strict = 0; is_strict < 2; is_strict++) {
        pair p;
        outcome put;
        setenv("UCOMM_STRICT_BUFFERS", is_strict ? "true" : "false", 1);
        pair_open_remote(&p, given, serve_device_memory);
        ucomm_remote *remote = import_shared_key(&p);
        start_put(remote, 0, local.data, SIZE, NULL, &put);
        await(&p.loop, &put, UCOMM_OK);
        assert_int_equal(ucomm_remote_direct(remote), is_strict ? 0 : UCOMM_DIRECT_CUDA);
        assert_int_equal(cuda_double_count().ipc_mappings, !is_strict);
        assert_ok(ucomm_remote_destroy(remote));
        process_meet(&p.peer, &p.loop);
        pair_close(&p);
    }
    buffer_free(&local);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_revoke_waits_for_the_copy_of_a_peer_that_is_also_a_target, ONCE),
        TEST(strict_buffers_keep_device_memory_from_being_mapped, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
