// Staging through pinned memory, watched and disturbed through the test double.
#include "midway.h"
#include "round_trip.h"

#include <cuda.h>

#define STAGED_TEST(name)                                                                                              \
    static void staged_##name(const setup *given)                                                                      \
    {                                                                                                                  \
        play_both_roles(name, given, STAGED);                                                                          \
    }

STAGED_TEST(stalled_copy_holds_up_nothing_else)
STAGED_TEST(cancel_ends_it)
STAGED_TEST(close_lets_it_finish)
STAGED_TEST(forced_close_ends_it)
STAGED_TEST(worker_destroy_ends_it)
STAGED_TEST(timeout_ends_it)
STAGED_TEST(peer_kill_ends_it)
STAGED_TEST(refused_copy_ends_it)
STAGED_TEST(device_fault_ends_it)

static void staged_frames_end_midway(const setup *given)
{
    play_in_frames(peer_kill_ends_it, given, STAGED);
    play_in_frames(refused_copy_ends_it, given, STAGED);
}

// With copies this slow, a chunk that is sent, reused or reported before its copy has finished holds the wrong bytes.
static void slow_copies_go_once_through_pinned_memory_that_is_reused(const setup *given)
{
    const size_t size = 3 * CHUNKS_IN_FLIGHT * CHUNK + 1;
    assert_cuda(cudaSetDevice(0));
    cuda_double_counts before = cuda_double_count();
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    cuda_double_delay_copies(2000);
    for (size_t round = 1; round <= 3; round++) {
        assert_round_trip(&p, DEVICE, HOST, size);
        cuda_double_counts now = cuda_double_count();
        assert_int_equal(now.staged_bytes - before.staged_bytes, round * 2 * size);
        assert_between(now.pinned_bytes - before.pinned_bytes, CHUNK, 2 * CHUNKS_IN_FLIGHT * CHUNK);
    }
    size_t unpinned = cuda_double_count().unpinned_copies; // Only the first chunks, while there was no pinned memory.
    assert_round_trip(&p, DEVICE, HOST, size);
    assert_round_trip(&p, DEVICE, HOST, SMALL_SIZE);
    assert_int_equal(cuda_double_count().unpinned_copies, unpinned);
    cuda_double_behave();
    pair_close(&p);
    assert_nothing_leaked(before);
}

static void a_short_message_passes_a_long_one(const setup *given)
{
    const size_t long_size = 64 * CHUNK;
    pair p;
    pair_open(&p, given);
    const buffer sources[] = {buffer_filled(DEVICE, long_size, 0), buffer_filled(DEVICE, CHUNK + 1, 1)};
    const buffer targets[] = {buffer_blank(DEVICE, long_size), buffer_blank(DEVICE, CHUNK + 1)};
    outcome received[2];
    uint64_t before = cuda_double_count().staged_bytes;
    for (size_t i = 0; i < 2; i++) {
        assert_ok(ucomm_send(p.near, sources[i].data, sources[i].size, NULL, NULL, NULL));
        start_recv(p.far, targets[i].data, targets[i].size, NULL, &received[i]);
    }
    for (double deadline = now_ms() + PATIENCE_MS; received[1].calls == 0;) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(p.loop.worker));
    }
    assert_between(cuda_double_count().staged_bytes - before, 2 * CHUNK, long_size); // Each byte is copied twice.
    await(&p.loop, &received[0], UCOMM_OK);
    pair_close(&p);
    for (size_t i = 0; i < 2; i++) {
        assert_true(buffer_matches(&targets[i], i));
        buffer_free(&sources[i]);
        buffer_free(&targets[i]);
    }
}

static void a_queued_message_is_reported_only_after_its_copy(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer source = buffer_filled(HOST, SMALL_SIZE, 1);
    buffer target = buffer_blank(DEVICE, SMALL_SIZE);
    outcome step;
    start_send(p.near, source.data, source.size, OP(.tag = 1), &step);
    await(&p.loop, &step, UCOMM_OK);
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);

    cuda_double_hold_copies(0);
    start_recv(p.far, target.data, target.size, OP(.tag = 1), &step);
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    await_copy_of(&p.loop, &target);
    assert_pending(&step);
    cuda_double_behave();
    await(&p.loop, &step, UCOMM_OK);
    assert_true(buffer_matches(&target, 1));
    pair_close(&p);
    buffer_free(&source);
    buffer_free(&target);
}

static void a_queued_message_does_not_wait_for_a_stalled_peer(const setup *given)
{
    pair receiver;
    pair sender;
    pair_listen(&receiver, given);
    pair_prepare(&sender, given);
    outcome step;
    sender.near = start_connect(&sender, ucomm_listener_address(receiver.listener), NULL, &step);
    buffer source = buffer_filled(HOST, 2 * CHUNKS_IN_FLIGHT * CHUNK, 1);
    buffer stalled = buffer_blank(DEVICE, source.size);
    buffer target = buffer_blank(DEVICE, SMALL_SIZE);
    tally sent = {0};
    assert_ok(ucomm_send(sender.near, source.data, source.size, NULL, NULL, NULL));
    assert_ok(ucomm_send(sender.near, source.data, target.size, NULL, count_result, &sent));
    for (double deadline = now_ms() + PATIENCE_MS; sent.calls == 0 && now_ms() < deadline;) {
        assert_ok(ucomm_worker_progress(sender.loop.worker));
        assert_ok(ucomm_worker_progress(receiver.loop.worker));
    }
    await_count(&receiver.loop, &receiver.accepted.count, 1);

    // From here on the sender does not run.
    assert_ok(ucomm_recv(receiver.accepted.last, stalled.data, stalled.size, NULL, NULL, NULL));
    start_recv(receiver.accepted.last, target.data, target.size, NULL, &step);
    await(&receiver.loop, &step, UCOMM_OK);
    assert_true(buffer_matches(&target, 1));
    pair_close(&sender);
    pair_close(&receiver);
    buffer_free(&source);
    buffer_free(&stalled);
    buffer_free(&target);
}

static void stated_host_memory_is_not_looked_up(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_round_trip(&p, DEVICE, HOST, given->size);
    round_trip trip;
    round_trip_prepare(&trip, &p, HOST, HOST, given->size);
    trip.stated_memory = UCOMM_MEMORY_HOST;
    size_t lookups = cuda_double_count().pointer_lookups;
    round_trip_run(&trip);
    assert_int_equal(cuda_double_count().pointer_lookups, lookups);
    round_trip_verify(&trip);
    pair_close(&p);
}

static void device_memory_moves_when_ucx_tls_leaves_cuda_out(const setup *given)
{
    setenv("UCX_TLS", "tcp", 1);
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_TCP);
    assert_round_trip(&p, DEVICE, DEVICE, given->size);
    pair_close(&p);
}

static void a_loop_that_never_spins_finishes_and_then_leaves_cuda_alone(const setup *given)
{
    setup sleeping = *given;
    sleeping.spin_us = UCOMM_SPIN_NONE;
    pair p;
    pair_open_remote(&p, &sleeping, round_trip_peer);
    cuda_double_delay_copies(1000);
    assert_round_trip(&p, DEVICE, DEVICE, 4 * MIB);
    assert_round_trip(&p, (placement){.kind = IN_MANAGED}, (placement){.kind = IN_MANAGED}, 4 * MIB);
    cuda_double_behave();
    size_t queries = cuda_double_count().event_queries;
    loop_run_for(&p.loop, 10);
    assert_int_equal(cuda_double_count().event_queries, queries);
    pair_close(&p);
}

static void repeated_connections_keep_no_more_than_the_first(const setup *given)
{
    assert_cuda(cudaSetDevice(0));
    cuda_double_counts before = cuda_double_count();
    pair p;
    pair_listen(&p, given);
    for (int round = 0; round < 4; round++) {
        outcome closed;
        pair_connect_remote(&p, round_trip_peer);
        assert_round_trip(&p, DEVICE, DEVICE, 4 * MIB);
        start_close(p.near, NULL, &closed);
        await(&p.loop, &closed, UCOMM_OK);
        assert_int_equal(process_wait(&p.peer), 0);
        await_mappings(&p.loop, before.ipc_mappings);
        assert_between(cuda_double_count().pinned_bytes - before.pinned_bytes, 0, 2 * CHUNKS_IN_FLIGHT * CHUNK);
    }
    pair_close(&p);
}

// Runs in a process of its own, which has not used CUDA yet.
static void start_cuda_late(pair *p)
{
    int devices = 0;
    assert_round_trip(p, HOST, DEVICE, LARGE_SIZE);
    assert_cuda(cudaGetDeviceCount(&devices));
    assert_round_trip(p, HOST, DEVICE, LARGE_SIZE);
    assert_int_equal(cuda_double_count().contexts, 0);
    assert_int_equal(cuda_double_count().pinned_bytes, 0);

    for (buffer_kind kind = IN_DEVICE; kind <= IN_MANAGED; kind++) {
        round_trip trip;
        CUcontext current = NULL;
        round_trip_prepare(&trip, p, (placement){.kind = kind, .device = 1}, DEVICE, LARGE_SIZE);
        assert_int_equal(cuCtxPopCurrent(NULL), CUDA_SUCCESS);
        round_trip_run(&trip);
        assert_int_equal(cuCtxGetCurrent(&current), CUDA_SUCCESS);
        assert_null(current);
        assert_int_equal(cuda_double_count().contexts, 1);
        round_trip_verify(&trip);
    }
    outcome closed;
    start_close(p->near, NULL, &closed);
    await(&p->loop, &closed, UCOMM_OK);
}

static void no_context_is_made_or_left_current_unasked(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, start_cuda_late);
    round_trip_peer(&p);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(slow_copies_go_once_through_pinned_memory_that_is_reused, EACH_LINK),
        TEST(a_short_message_passes_a_long_one, EACH_LINK),
        TEST(a_queued_message_is_reported_only_after_its_copy, EACH_LINK),
        TEST(stated_host_memory_is_not_looked_up, EACH_LINK | EACH_SIZE),
        TEST(device_memory_moves_when_ucx_tls_leaves_cuda_out, EACH_SIZE | NEEDS_TCP),
        TEST(a_loop_that_never_spins_finishes_and_then_leaves_cuda_alone, EACH_LINK),
        TEST(repeated_connections_keep_no_more_than_the_first, ONCE),
        TEST(no_context_is_made_or_left_current_unasked, EACH_LINK),
        TEST(a_queued_message_does_not_wait_for_a_stalled_peer, ONCE),
        TEST(staged_stalled_copy_holds_up_nothing_else, EACH_LINK),
        TEST(staged_stalled_copy_holds_up_nothing_else, EACH_DRIVER),
        TEST(staged_cancel_ends_it, EACH_LINK),
        TEST(staged_close_lets_it_finish, EACH_LINK),
        TEST(staged_forced_close_ends_it, EACH_LINK),
        TEST(staged_worker_destroy_ends_it, EACH_LINK),
        TEST(staged_timeout_ends_it, EACH_LINK),
        TEST(staged_peer_kill_ends_it, EACH_LINK),
        TEST(staged_frames_end_midway, ONCE),
        TEST(staged_refused_copy_ends_it, EACH_LINK),
        TEST(staged_device_fault_ends_it, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
