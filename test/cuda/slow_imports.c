// Imports that end while CUDA is opening their mapping, which the test double makes wait for a kernel.
#include "initiator.h"
#include "kernel.h"
#include "midway.h"
#include "support/mock_clock.h"

typedef struct opening {
    initiator self;
    cudaStream_t stream;
    kernel *obstacle;
    ucomm_op_id id;
    outcome imported;
    cuda_double_counts before;
    size_t closes_before;
} opening;

// The clock stands until the test has ended the import, so the library's patience with the mapping cannot run out.
static void start_opening(opening *o, const setup *given)
{
    uint8_t key[UCOMM_KEY_SIZE];
    pair *p = &o->self.pair;
    cuda_double_behave();
    initiator_prepare(&o->self, given, key);
    o->stream = stream_on(0);
    o->before = cuda_double_count();
    o->closes_before = cuda_double_calls("cuIpcCloseMemHandle");
    size_t opens_before = cuda_double_calls("cuIpcOpenMemHandle");
    cuda_double_wait_in_ipc_open();
    o->obstacle = kernel_start(o->stream);
    mock_clock_stop();
    assert_ok(
        ucomm_remote_import(p->near, key, sizeof key, OP(.id = &o->id), record, fresh(&o->imported), &o->self.remote));
    for (double deadline = now_ms() + PATIENCE_MS; cuda_double_calls("cuIpcOpenMemHandle") == opens_before;) {
        assert_true(now_ms() < deadline);
        run_errand(p, take_turn, NULL, 0);
        take_turn(p, NULL);
    }
    assert_pending(&o->imported);
}

// A mapping that nobody can use any more would keep the target's memory taken.
static void let_it_open_and_close(opening *o)
{
    mock_clock_resume();
    kernel_finish(o->obstacle);
    for (double deadline = now_ms() + PATIENCE_MS; cuda_double_calls("cuIpcCloseMemHandle") == o->closes_before;) {
        if (now_ms() > deadline) {
            fail_at(HERE, "the mapping stays open");
        }
        loop_run_for(&o->self.pair.loop, 1);
    }
    await_mappings(&o->self.pair.loop, o->before.ipc_mappings);
}

static void finish(opening *o)
{
    initiator_close(&o->self);
    assert_nothing_leaked(o->before);
    assert_cuda(cudaStreamDestroy(o->stream));
}

static void assert_put_ends(opening *o, int expected)
{
    outcome put;
    assert_int_equal(ucomm_remote_direct(o->self.remote), 0);
    assert_ok(ucomm_put(o->self.remote, 0, o->self.local.data, REGION_SIZE, NULL, record, fresh(&put)));
    await_in_turns(&o->self.pair, &put, expected);
    assert_int_equal(counters_of(o->self.pair.near).bytes_direct, 0);
}

static void a_canceled_import_leaves_no_mapping_with_its_remote_destroyed(const setup *given)
{
    opening o;
    start_opening(&o, given);
    assert_ok(ucomm_cancel(o.self.pair.loop.worker, o.id));
    await_in_turns(&o.self.pair, &o.imported, UCOMM_E_CANCELED);
    assert_ok(ucomm_remote_destroy(o.self.remote));
    let_it_open_and_close(&o);
    target_starts_revoke(&o.self);
    await_revoke(&o.self);
    finish(&o);
}

static void a_revoke_does_not_wait_for_the_mapping(const setup *given)
{
    opening o;
    start_opening(&o, given);
    target_starts_revoke(&o.self);
    await_revoke(&o.self);
    await_in_turns(&o.self.pair, &o.imported, UCOMM_OK); // The target knew the key when it answered.
    let_it_open_and_close(&o);
    assert_put_ends(&o, UCOMM_E_REVOKED);
    assert_int_equal(count_remotely(&o.self, AFTER_REVOKE), REGION_SIZE);
    finish(&o);
}

static void a_forced_close_does_not_wait_for_the_mapping(const setup *given)
{
    opening o;
    outcome closed;
    start_opening(&o, given);
    start_close(o.self.pair.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await_in_turns(&o.self.pair, &closed, UCOMM_E_CANCELED);
    assert_ended(&o.imported, UCOMM_E_CANCELED);
    target_starts_revoke(&o.self);
    await_revoke(&o.self);
    let_it_open_and_close(&o);
    finish(&o);
}

static void close_by_force(pair *p, void *unused)
{
    outcome closed;
    (void)unused;
    start_close(p->near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await(&p->loop, &closed, UCOMM_E_CANCELED);
}

static void a_lost_connection_ends_the_import(const setup *given)
{
    opening o;
    start_opening(&o, given);
    run_errand(&o.self.pair, close_by_force, NULL, 0);
    await_in_turns(&o.self.pair, &o.imported, UCOMM_E_PEER_LOST);
    let_it_open_and_close(&o);
    assert_put_ends(&o, UCOMM_E_PEER_LOST);
    finish(&o);
}

// The driver then refuses the handle.
static void a_killed_target_ends_the_import(const setup *given)
{
    opening o;
    start_opening(&o, given);
    process_kill(&o.self.pair.peer);
    await(&o.self.pair.loop, &o.imported, UCOMM_E_PEER_LOST);
    mock_clock_resume();
    kernel_finish(o.obstacle);
    assert_int_equal(ucomm_remote_direct(o.self.remote), 0);
    finish(&o);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_canceled_import_leaves_no_mapping_with_its_remote_destroyed, NO_SPIN),
        TEST(a_revoke_does_not_wait_for_the_mapping, NO_SPIN),
        TEST(a_forced_close_does_not_wait_for_the_mapping, NO_SPIN),
        TEST(a_lost_connection_ends_the_import, NO_SPIN),
        TEST(a_killed_target_ends_the_import, NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
