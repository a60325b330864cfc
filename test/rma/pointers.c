// ucomm_remote_pointer(): loads and stores in a mapped region, and how long they reach it.
#include "site.h"

#include <sys/mman.h>

#define SIZE (64 * KIB + 1)

static uint8_t *pointer_of(ucomm_remote *remote)
{
    void *data;
    assert_ok(ucomm_remote_pointer(remote, &data));
    return data;
}

static void assert_severed(const site *at, uint8_t *pointer)
{
    memset(at->target.data, 1, SIZE);
    assert_true(is_all(pointer, SIZE, 0));
    memset(pointer, 2, SIZE);
    assert_true(is_all(at->target.data, SIZE, 1));
}

static void only_a_mapped_region_has_a_pointer(const setup *given)
{
    site at;
    site_open(&at, given, SIZE);
    void *data = &at;
    assert_fails(ucomm_remote_pointer(NULL, &data), UCOMM_E_INVALID, "remote & NULL");
    assert_null(data);
    assert_fails(ucomm_remote_pointer(at.remote, NULL), UCOMM_E_INVALID, "pointer & NULL");
    if (!wants_direct(given)) {
        assert_fails(ucomm_remote_pointer(at.remote, &data), UCOMM_E_UNSUPPORTED, "not mapped & UCOMM_REGION_DIRECT");
        site_close(&at);
        return;
    }
    size_t descriptors = count_fds();
    uint8_t *pointer = pointer_of(at.remote);
    assert_ptr_equal(pointer_of(at.remote), pointer);
    pattern_fill(at.target.data, SIZE, 1);
    assert_pattern(pointer, SIZE, 1);
    pattern_fill(pointer, SIZE, 2);
    assert_pattern(at.target.data, SIZE, 2);
    assert_ok(ucomm_remote_destroy(at.remote));
    assert_int_equal(count_fds(), descriptors);
    assert_int_equal(msync(pointer, 1, MS_ASYNC), -1); // Nothing is mapped there.
    site_close(&at);
}

static void a_region_that_is_only_for_reading_cannot_be_written(const setup *given)
{
    site at;
    stepped_open(&at.s, given);
    export_region(&at.target, &at.s.server, SIZE, UCOMM_ACCESS_READ);
    uint8_t *pointer = pointer_of(site_import(&at, at.target.key, UCOMM_OK));
    at.target.data[SIZE - 1] = 7;
    assert_int_equal(pointer[SIZE - 1], 7);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_int_equal(read(ends[0], pointer, 1), -1); // The kernel's store faults, as ours would.
    close(ends[0]);
    close(ends[1]);
    site_close(&at);
}

static void a_revoke_waits_for_the_loop_and_then_nothing_reaches_the_region(const setup *given)
{
    site at;
    site_open(&at, given, SIZE);
    uint8_t other_key[UCOMM_KEY_SIZE];
    assert_ok(ucomm_region_export(at.target.region, other_key));
    uint8_t *other = pointer_of(site_import(&at, other_key, UCOMM_OK));
    uint8_t *pointer = pointer_of(at.remote);
    outcome revoked;
    start_revoke(at.target.region, at.target.key, OP(.timeout_ms = 20), &revoked);
    await(&at.s.server.loop, &revoked, UCOMM_E_TIMEOUT);
    pointer[0] = 3;
    assert_int_equal(at.target.data[0], 3);

    start_revoke(at.target.region, at.target.key, NULL, &revoked);
    site_await(&at, &revoked, UCOMM_OK);
    assert_severed(&at, pointer);
    assert_true(is_all(other, SIZE, 1));
    void *data;
    assert_fails(ucomm_remote_pointer(at.remote, &data), UCOMM_E_REVOKED, "revoked");
    site_close(&at);
}

// The send keeps the close from completing. The initiator's FIN, which tells the target that it has let go, goes
// anyway.
static void the_targets_close_severs_it(const setup *given)
{
    site at;
    site_open(&at, given, SIZE);
    uint8_t *pointer = pointer_of(at.remote);
    outcome sent;
    outcome closed;
    start_send(at.s.server.near, at.target.data, SIZE, NULL, &sent);
    start_close(at.s.server.near, NULL, &closed);
    void *data;
    await_true(&at.s.client.loop, ucomm_remote_pointer(at.remote, &data) == UCOMM_E_CLOSED);
    assert_severed(&at, pointer);
    site_close(&at);
}

static void a_revoke_after_a_forced_close_still_waits_for_it(const setup *given)
{
    site at;
    site_open(&at, given, SIZE);
    uint8_t *pointer = pointer_of(at.remote);
    outcome closed;
    outcome revoked;
    start_close(at.s.server.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    start_revoke(at.target.region, NULL, NULL, &revoked);
    loop_run_for(&at.s.server.loop, 20);
    assert_pending(&revoked);
    site_await(&at, &revoked, UCOMM_OK);
    assert_severed(&at, pointer);
    site_close(&at);
}

static void our_own_close_severs_it_at_once(const setup *given)
{
    site at;
    site_open(&at, given, SIZE);
    uint8_t *pointer = pointer_of(at.remote);
    outcome closed;
    start_close(at.s.client.near, NULL, &closed);
    assert_severed(&at, pointer);
    site_await(&at, &closed, UCOMM_OK);
    site_close(&at);
}

static void share_a_region(pair *p)
{
    exported target;
    export_region(&target, p, SIZE, ALL_RIGHTS);
    pattern_fill(target.data, SIZE, 1);
    share_key(p, target.key);
    idle_peer(p);
}

static void the_targets_death_leaves_it_safe_to_use(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, share_a_region);
    ucomm_remote *remote = import_shared_key(&p);
    uint8_t *pointer = pointer_of(remote);
    process_kill(&p.peer);
    assert_pattern(pointer, SIZE, 1);
    outcome over;
    watch_close(p.near, &over);
    await(&p.loop, &over, UCOMM_E_PEER_LOST);
    assert_true(is_all(pointer, SIZE, 0));
    void *data;
    assert_fails(ucomm_remote_pointer(remote, &data), UCOMM_E_PEER_LOST, "died");
    pair_close(&p);
    assert_int_equal(count_shared_segments(), 0);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(only_a_mapped_region_has_a_pointer),
        DIRECT(a_region_that_is_only_for_reading_cannot_be_written),
        DIRECT(a_revoke_waits_for_the_loop_and_then_nothing_reaches_the_region),
        DIRECT(the_targets_close_severs_it),
        DIRECT(a_revoke_after_a_forced_close_still_waits_for_it),
        DIRECT(our_own_close_severs_it_at_once),
        DIRECT(the_targets_death_leaves_it_safe_to_use),
    };
    return RUN_TESTS(tests, argc, argv);
}
