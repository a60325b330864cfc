// Which messages go by CUDA IPC, and that they arrive. Built for the test double, and for a real GPU.
#include "round_trip.h"
#include "supplier.h"
#include "support/settings.h"
#include "table.h"

#define FRAGMENT (32 * KIB)

static bool uses_cuda_ipc(const pair *p)
{
    return strstr(ucomm_endpoint_transports(p->near), "cuda_ipc") != NULL;
}

// `direct_ways` of the round trip's two go by CUDA IPC.
static void assert_route(pair *p, placement here, placement there, size_t size, size_t direct_ways)
{
    ucomm_counters before = counters_of(p->near);
    assert_round_trip(p, here, there, size);
    assert_int_equal(counters_of(p->near).bytes_direct - before.bytes_direct, direct_ways * size);
    assert_int_equal(counters_of(p->near).bytes_staged - before.bytes_staged, (2 - direct_ways) * size);
}

static void more_than_a_fragment_goes_directly(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_route(&p, DEVICE, DEVICE, FRAGMENT, 0);
    assert_route(&p, DEVICE, HOST, LARGE_SIZE, 0);
    assert_false(uses_cuda_ipc(&p));
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "cudaMalloc");

    assert_route(&p, DEVICE, DEVICE, FRAGMENT + 1, 2);
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_CUDA_IPC, "");
    assert_true(uses_cuda_ipc(&p));
    assert_route(&p, (placement){IN_DEVICE, .offset = 3}, (placement){IN_POOL, .offset = 4097}, 3 * MIB + 1, 2);
    pair_close(&p);
}

static void it_works_on_the_memfd_link(const setup *given)
{
    setenv("UCOMM_MAX_UCX_LINKS", "0", 1);
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, 2);
    assert_contains(ucomm_endpoint_transports(p.near), "memfd & cuda_ipc");
    pair_close(&p);
}

static void a_message_of_several_slices_arrives(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, supplier_peer);
    buffer target = buffer_blank(DEVICE, 65 * MIB + 3);
    assert_supplied(&p, 0, 1, &target, true);
    pair_close(&p);
    buffer_free(&target);
}

static void one_endpoint_serves_several_devices(const setup *given)
{
    skip_without_gpus(2);
    pair p;
    pair_open_bound(&p, given, 1, round_trip_peer);
    assert_route(&p, SECOND_DEVICE, SECOND_DEVICE, LARGE_SIZE, 2);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, 2);
    assert_round_trip(&p, SECOND_DEVICE, DEVICE, LARGE_SIZE); // Its path depends on the GPUs' peer access.
    pair_close(&p);
}

static void memory_without_a_handle_is_staged_only_when_sent(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    for (buffer_kind kind = IN_ASYNC; kind <= IN_VIRTUAL; kind++) {
        assert_route(&p, (placement){.kind = kind}, (placement){.kind = kind}, LARGE_SIZE, 0);
        assert_route(&p, DEVICE, (placement){.kind = kind}, LARGE_SIZE, 1);
    }
    pair_close(&p);
}

// The peer's device frames are blocks of one pool. Ours of 100 bytes is an allocation that is not worth mapping.
static void frames_go_directly_among_small_and_host_ones(const setup *given)
{
    const placement pooled = {.kind = IN_POOL};
    table source = TABLE({HOST, 9}, {DEVICE, MIB}, {DEVICE, 100}, {HOST, MIB}, {pooled, 3 * MIB + 1}, {DEVICE, CHUNK});
    table target = TABLE({HOST, 9}, {pooled, MIB}, {DEVICE, 100}, {HOST, MIB}, {DEVICE, 3 * MIB + 1}, {HOST, CHUNK});
    pair p;
    pair_open_remote(&p, given, table_echo_peer);
    assert_table_echo(&p, &source, &target);
    assert_int_equal(counters_of(p.near).bytes_direct, (4 * MIB + 1 + CHUNK) + (4 * MIB + 1 + 100));
    pair_close(&p);
    table_free(&source);
    table_free(&target);
}

static void a_buffer_may_land_in_several_or_partly_on_the_host(const setup *given)
{
    table source = TABLE({DEVICE, MIB}, {DEVICE, MIB}, {DEVICE, MIB});
    table target = TABLE({DEVICE, 1}, {DEVICE, MIB + 5}, {HOST, 7}, {DEVICE, 2 * MIB - 13});
    pair p;
    pair_open_remote(&p, given, table_echo_peer);
    assert_table_echo(&p, &source, &target);
    assert_int_equal(counters_of(p.near).bytes_direct, 3 * MIB + 2 * MIB);
    pair_close(&p);
    table_free(&source);
    table_free(&target);
}

static void an_address_that_is_allocated_again_gives_the_new_bytes(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, supplier_peer);
    buffer target = buffer_blank(DEVICE, 2 * MIB);
    for (uint64_t seed = 1; seed <= 20; seed++) {
        assert_supplied(&p, 0, seed, &target, true);
    }
    pair_close(&p);
    buffer_free(&target);
}

static void buffers_arrive_from_a_cache_that_is_too_small_for_them(const setup *given)
{
    pair p;
    pair_listen_with(&p, given, WITH({"ipc-cache-size", "5 MiB"}));
    pair_connect_remote(&p, supplier_peer);
    buffer target = buffer_blank(DEVICE, 2 * MIB);
    for (size_t i = 0; i < 15; i++) {
        assert_supplied(&p, i % 5, i % 5, &target, true);
    }
    pair_close(&p);
    buffer_free(&target);
}

enum {
    VISITS = 12,
    SEED = 3
};

// Each visit is a second connection, which sends the same buffer while the first is sending it.
static void visiting_peer(pair *p)
{
    char address[UCOMM_ADDRESS_MAX];
    process_hear(&p->peer, address, sizeof address);
    buffer source = buffer_filled(DEVICE, LARGE_SIZE, SEED);
    for (size_t visit = 0; visit < VISITS; visit++) {
        outcome steady;
        outcome step;
        ucomm_endpoint *second = start_connect(p, address, NULL, &step);
        await(&p->loop, &step, UCOMM_OK);
        start_send(second, source.data, source.size, NULL, &step);
        await(&p->loop, &step, UCOMM_OK);
        start_send(p->near, source.data, source.size, NULL, &steady);
        start_close(second, NULL, &step);
        await(&p->loop, &step, UCOMM_OK);
        await(&p->loop, &steady, UCOMM_OK);
    }
    idle_peer(p);
    buffer_free(&source);
}

static void closing_one_connection_leaves_another_to_the_same_process_working(const setup *given)
{
    pair p;
    char address[UCOMM_ADDRESS_MAX] = "";
    pair_open_remote(&p, given, visiting_peer);
    snprintf(address, sizeof address, "%s", ucomm_listener_address(p.listener));
    process_tell(&p.peer, address, sizeof address);
    buffer target = buffer_blank(DEVICE, LARGE_SIZE);
    for (size_t i = 0; i < (size_t)2 * VISITS; i++) {
        outcome received;
        start_recv(ucomm_worker_any_endpoint(p.loop.worker), target.data, target.size, NULL, &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_true(buffer_matches(&target, SEED));
        buffer_clear(&target);
    }
    assert_int_equal(counters_of(p.near).bytes_direct, VISITS * LARGE_SIZE);
    pair_close(&p);
    buffer_free(&target);
}

static void assert_staged_under(const setup *given, const char *key, const char *own, const char *peers,
                                const char *reason)
{
    pair p;
    setenv(key, own, 1);
    pair_listen(&p, given);
    setenv(key, peers, 1);
    pair_connect_remote(&p, round_trip_peer);
    unsetenv(key);
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SHARED_MEMORY);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, 0);
    assert_false(uses_cuda_ipc(&p));
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, reason);
    pair_close(&p);
}

static void either_side_can_rule_it_out(const setup *given)
{
    assert_staged_under(given, "UCX_TLS", "^cuda_ipc", "all", "TLS & switch");
    assert_staged_under(given, "UCX_TLS", "all", "^cuda", "peer");
    assert_staged_under(given, "UCX_TLS", "sm", "sm", "TLS & switch");
    assert_staged_under(given, "UCOMM_STRICT_BUFFERS", "true", "false", "strict-buffers");
    assert_staged_under(given, "UCOMM_STRICT_BUFFERS", "false", "true", "peer");
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(more_than_a_fragment_goes_directly, EACH_DRIVER),
        TEST(it_works_on_the_memfd_link, ONCE),
        TEST(a_message_of_several_slices_arrives, ONCE),
        TEST(one_endpoint_serves_several_devices, ONCE),
        TEST(memory_without_a_handle_is_staged_only_when_sent, ONCE),
        TEST(frames_go_directly_among_small_and_host_ones, ONCE),
        TEST(a_buffer_may_land_in_several_or_partly_on_the_host, ONCE),
        TEST(an_address_that_is_allocated_again_gives_the_new_bytes, ONCE),
        TEST(buffers_arrive_from_a_cache_that_is_too_small_for_them, ONCE),
        TEST(closing_one_connection_leaves_another_to_the_same_process_working, ONCE),
        TEST(either_side_can_rule_it_out, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
