// The cache of CUDA IPC mappings, seen through the test double.
#include "kernel.h"
#include "midway.h"
#include "round_trip.h"
#include "supplier.h"
#include "support/mock_clock.h"
#include "support/settings.h"

#define SIZE (64 * KIB)

static size_t opens(void)
{
    return cuda_double_calls("cuIpcOpenMemHandle");
}

static void many_buffers_are_opened_once_and_closed_with_the_connection(const setup *given)
{
    buffer target = buffer_blank(DEVICE, SIZE);
    cuda_double_counts before = cuda_double_count();
    size_t opens_before = opens();
    pair p;
    outcome closed;
    pair_open_remote(&p, given, supplier_peer);
    for (size_t i = 0; i < (size_t)3 * SUPPLIER_SLOTS; i++) {
        assert_supplied(&p, i % SUPPLIER_SLOTS, i % SUPPLIER_SLOTS, &target, true);
    }
    assert_int_equal(opens() - opens_before, SUPPLIER_SLOTS);
    assert_int_equal(cuda_double_count().ipc_mappings, SUPPLIER_SLOTS);
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    await_mappings(&p.loop, 0);
    pair_close(&p);
    assert_nothing_leaked(before);
    buffer_free(&target);
}

static void the_cache_keeps_to_its_bytes_and_to_the_most_recent(const setup *given)
{
    pair p;
    pair_listen_with(&p, given, WITH({"ipc-cache-size", "10 MiB"}));
    pair_connect_remote(&p, supplier_peer);
    buffer target = buffer_blank(DEVICE, 3 * MIB);
    buffer huge = buffer_blank(DEVICE, 11 * MIB);
    const size_t slots[] = {0, 1, 2, 0, 3, 0, 2, 3};
    size_t opens_before = opens();
    for (size_t i = 0; i < COUNT(slots); i++) {
        assert_supplied(&p, slots[i], slots[i], &target, true);
    }
    assert_int_equal(opens() - opens_before, 4);
    await_mappings(&p.loop, 3);

    for (size_t i = 0; i < 3; i++) {
        assert_supplied(&p, 4, 4, &huge, true);
    }
    assert_int_equal(opens() - opens_before, 5);
    await_mappings(&p.loop, 1);
    pair_close(&p);
    buffer_free(&target);
    buffer_free(&huge);
}

static void the_mapping_of_an_address_that_is_allocated_again_is_closed(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, supplier_peer);
    buffer target = buffer_blank(DEVICE, SIZE);
    for (uint64_t seed = 0; seed < 5; seed++) {
        assert_supplied(&p, 0, seed, &target, true);
        assert_int_equal(cuda_double_count().ipc_mappings, 1);
    }
    pair_close(&p);
    buffer_free(&target);
}

// A close waits for the kernel, and must hold up neither the loop nor the next open.
static void evictions_beside_a_kernel_hold_up_nothing(const setup *given)
{
    pair p;
    pair_listen_with(&p, given, WITH({"ipc-cache-size", "1"}));
    pair_connect_remote(&p, supplier_peer);
    buffer target = buffer_blank(DEVICE, SIZE);
    cudaStream_t stream = stream_on(0);
    kernel *slow = kernel_start(stream);
    size_t waits = cuda_double_waits_here();
    for (size_t slot = 0; slot < 8; slot++) {
        assert_true(receive_supply(&p, slot, slot, &target));
    }
    assert_int_equal(cuda_double_waits_here(), waits);
    kernel_finish(slow);
    assert_true(buffer_matches(&target, 7));
    await_mappings(&p.loop, 1);
    pair_close(&p);
    buffer_free(&target);
    assert_cuda(cudaStreamDestroy(stream));
}

// The kernel could be waiting for this very message.
static void a_mapping_that_waits_for_a_kernel_gives_way_to_staging(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, supplier_peer);
    buffer target = buffer_blank(DEVICE, SIZE);
    cudaStream_t stream = stream_on(0);
    cuda_double_wait_in_ipc_open();
    kernel *slow = kernel_start(stream);
    assert_supplied(&p, 0, 1, &target, false);
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "kernel");
    kernel_finish(slow);
    await_mappings(&p.loop, 1);
    for (double deadline = now_ms() + PATIENCE_MS; !receive_supply(&p, 0, 1, &target);) {
        assert_true(now_ms() < deadline);
    }
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_CUDA_IPC, "");
    cuda_double_behave();
    pair_close(&p);
    buffer_free(&target);
    assert_cuda(cudaStreamDestroy(stream));
}

static void a_refused_mapping_is_staged_reported_and_tried_again_later(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, supplier_peer);
    buffer target = buffer_blank(DEVICE, 4 * MIB);
    cuda_double_refuse_ipc();
    log_book_open(UCOMM_LOG_WARNING);
    size_t opens_before = opens();
    double began = now_ms();
    for (size_t i = 0; i < 5; i++) {
        assert_supplied(&p, 0, 1, &target, false);
    }
    assert_between(opens() - opens_before, 1, 1 + (now_ms() - began) / 1000);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "staged & peer access"), 1);
    log_book_close();
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "peer access");
    assert_null(strstr(ucomm_endpoint_transports(p.near), "cuda_ipc"));

    cuda_double_behave();
    mock_clock_advance(1100000000);
    assert_supplied(&p, 0, 1, &target, true);
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_CUDA_IPC, "");
    pair_close(&p);
    buffer_free(&target);
}

static void peer_that_cannot_map(pair *p)
{
    cuda_double_refuse_ipc();
    round_trip_peer(p);
}

static void the_sender_learns_that_its_handle_was_refused(const setup *given)
{
    pair p;
    round_trip trip;
    pair_open_remote(&p, given, peer_that_cannot_map);
    round_trip_prepare(&trip, &p, DEVICE, DEVICE, LARGE_SIZE);
    start_send(p.near, trip.source.data, LARGE_SIZE, OP(.tag = TAG_PAYLOAD), &trip.sent);
    await(&p.loop, &trip.sent, UCOMM_OK);
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "peer & could not open");
    assert_int_equal(counters_of(p.near).bytes_direct, 0);
    assert_int_equal(counters_of(p.near).bytes_staged, LARGE_SIZE);
    start_recv(p.near, trip.target.data, LARGE_SIZE, OP(.tag = TAG_PAYLOAD), &trip.received);
    await(&p.loop, &trip.received, UCOMM_OK);
    round_trip_verify(&trip);
    pair_close(&p);
}

// Each open must follow a close, which waits for the kernel.
static void a_kernel_delays_only_the_first_message_from_a_reused_address(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, supplier_peer);
    buffer target = buffer_blank(DEVICE, SIZE);
    assert_supplied(&p, 0, 0, &target, true);
    cudaStream_t stream = stream_on(0);
    kernel *slow = kernel_start(stream); // It gives up sooner than the messages would with a second each.
    const uint64_t last = PATIENCE_MS / 1000 + 5;
    for (uint64_t seed = 1; seed <= last; seed++) {
        assert_false(receive_supply(&p, 0, seed, &target));
    }
    assert_true(receive_supply(&p, 1, last + 1, &target));
    kernel_finish(slow);
    assert_true(buffer_matches(&target, last + 1));
    pair_close(&p);
    buffer_free(&target);
    assert_cuda(cudaStreamDestroy(stream));
}

static void send_to_another_worker_first(pair *p)
{
    char address[UCOMM_ADDRESS_MAX];
    outcome step;
    process_hear(&p->peer, address, sizeof address);
    ucomm_endpoint *other = start_connect(p, address, NULL, &step);
    await(&p->loop, &step, UCOMM_OK);
    buffer first = buffer_filled(DEVICE, SIZE, 1);
    start_send(other, first.data, SIZE, NULL, &step);
    await(&p->loop, &step, UCOMM_OK);
    buffer_free(&first);
    supplier_peer(p);
}

static void a_stale_mapping_of_another_worker_is_closed(const setup *given)
{
    pair p;
    pair other;
    outcome received;
    char address[UCOMM_ADDRESS_MAX] = "";
    pair_open_remote(&p, given, send_to_another_worker_first);
    pair_listen(&other, given);
    buffer target = buffer_blank(DEVICE, SIZE);
    snprintf(address, sizeof address, "%s", ucomm_listener_address(other.listener));
    process_tell(&p.peer, address, sizeof address);
    await_count(&other.loop, &other.accepted.count, 1);
    start_recv(other.accepted.last, target.data, SIZE, NULL, &received);
    await(&other.loop, &received, UCOMM_OK);
    assert_int_equal(cuda_double_count().ipc_mappings, 1);

    assert_supplied(&p, 0, 2, &target, false);
    await_mappings(&other.loop, 0);
    assert_supplied(&p, 0, 3, &target, true);
    pair_close(&other);
    pair_close(&p);
    buffer_free(&target);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(many_buffers_are_opened_once_and_closed_with_the_connection, ONCE),
        TEST(the_cache_keeps_to_its_bytes_and_to_the_most_recent, ONCE),
        TEST(the_mapping_of_an_address_that_is_allocated_again_is_closed, ONCE),
        TEST(evictions_beside_a_kernel_hold_up_nothing, ONCE),
        TEST(a_mapping_that_waits_for_a_kernel_gives_way_to_staging, ONCE),
        TEST(a_kernel_delays_only_the_first_message_from_a_reused_address, ONCE),
        TEST(a_stale_mapping_of_another_worker_is_closed, ONCE),
        TEST(a_refused_mapping_is_staged_reported_and_tried_again_later, ONCE),
        TEST(the_sender_learns_that_its_handle_was_refused, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
