// Device pointers that go straight to UCX. Its own cuda_ipc transport runs here, on the test double.
#include "midway.h"
#include "round_trip.h"
#include "table.h"

#include <uct/api/uct.h>

#define FRAGMENT (32 * KIB)

#define DIRECT_TEST(name)                                                                                              \
    static void direct_##name(const setup *given)                                                                      \
    {                                                                                                                  \
        play_both_roles(name, given, WE_COPY);                                                                         \
        play_both_roles(name, given, PEER_COPIES);                                                                     \
    }

DIRECT_TEST(stalled_copy_holds_up_nothing_else)
DIRECT_TEST(cancel_ends_it)
DIRECT_TEST(close_lets_it_finish)
DIRECT_TEST(forced_close_ends_it)
DIRECT_TEST(worker_destroy_ends_it)
DIRECT_TEST(timeout_ends_it)
DIRECT_TEST(peer_kill_ends_it)

static void direct_frames_end_midway(const setup *given)
{
    scenario *const endings[] = {cancel_ends_it, close_lets_it_finish, forced_close_ends_it, worker_destroy_ends_it,
                                 peer_kill_ends_it};
    for (size_t i = 0; i < COUNT(endings); i++) {
        play_in_frames(endings[i], given, WE_COPY);
        play_in_frames(endings[i], given, PEER_COPIES);
    }
}

static void direct_refused_copy_ends_it(const setup *given)
{
    play_both_roles(refused_copy_ends_it, given, WE_COPY);
}

void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

// UCX never completes a copy that has faulted, and so never frees the few hundred bytes of its request.
static void direct_device_fault_ends_it(const setup *given)
{
    if (__lsan_disable) {
        __lsan_disable();
    }
    play_both_roles(device_fault_ends_it, given, WE_COPY);
    if (__lsan_enable) {
        __lsan_enable();
    }
}

static bool uses_cuda_ipc(const pair *p)
{
    return strstr(ucomm_endpoint_transports(p->near), "cuda_ipc") != NULL;
}

// Of a direct round trip, each process copies one way. Of a staged one, each copies both ways.
static void assert_route(pair *p, placement here, placement there, size_t size, bool direct)
{
    cuda_double_counts before = cuda_double_count();
    ucomm_counters ours_before = counters_of(p->near);
    assert_round_trip(p, here, there, size);
    assert_int_equal(counters_of(p->near).bytes_direct - ours_before.bytes_direct, direct ? 2 * size : 0);
    assert_int_equal(counters_of(p->near).bytes_staged - ours_before.bytes_staged, direct ? 0 : 2 * size);
    cuda_double_counts after = cuda_double_count();
    assert_int_equal(after.direct_bytes - before.direct_bytes, direct ? size : 0);
    assert_int_equal(after.staged_bytes - before.staged_bytes, direct ? 0 : 2 * size);
    assert_int_equal(after.unpinned_copies, before.unpinned_copies);
}

static void more_than_a_fragment_goes_directly(const setup *given)
{
    assert_cuda(cudaSetDevice(0));
    cuda_double_counts before = cuda_double_count();
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_route(&p, DEVICE, DEVICE, FRAGMENT, false);
    assert_route(&p, DEVICE, HOST, LARGE_SIZE, false);
    assert_false(uses_cuda_ipc(&p));

    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "cudaMalloc");
    assert_route(&p, DEVICE, DEVICE, FRAGMENT + 1, true);
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_CUDA_IPC, "");
    assert_true(uses_cuda_ipc(&p));
    cuda_double_delay_copies(2000); // Long enough for the loop to go to sleep, so that UCX has to wake it.
    assert_route(&p, (placement){IN_DEVICE, .offset = 3}, (placement){IN_DEVICE, .offset = 4097}, 3 * MIB + 1, true);
    cuda_double_behave();
    pair_close(&p);
    assert_nothing_leaked(before);
}

static void the_first_device_that_an_endpoint_uses_is_its_direct_one(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_route(&p, SECOND_DEVICE, DEVICE, LARGE_SIZE, true);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, false);
    assert_route(&p, SECOND_DEVICE, SECOND_DEVICE, LARGE_SIZE, false);
    assert_route(&p, SECOND_DEVICE, DEVICE, LARGE_SIZE, true);
    pair_close(&p);
}

static void the_device_of_a_bound_worker_is_its_only_direct_one(const setup *given)
{
    pair p;
    pair_open_bound(&p, given, 1, round_trip_peer);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, false);
    assert_route(&p, SECOND_DEVICE, DEVICE, LARGE_SIZE, true);
    pair_close(&p);
}

// The peer's frames are blocks of one pool, which is one mapping here.
static void large_frames_go_directly_among_small_and_host_ones(const setup *given)
{
    const placement pooled = {.kind = IN_POOL};
    table source = TABLE({HOST, 9}, {DEVICE, MIB}, {DEVICE, 100}, {HOST, MIB}, {pooled, 3 * MIB + 1}, {DEVICE, CHUNK});
    table target = TABLE({HOST, 9}, {pooled, MIB}, {DEVICE, 100}, {HOST, MIB}, {DEVICE, 3 * MIB + 1}, {HOST, CHUNK});
    cuda_double_counts before = cuda_double_count();
    pair p;
    pair_open_remote(&p, given, table_echo_peer);
    assert_table_echo(&p, &source, &target);
    cuda_double_counts after = cuda_double_count();
    assert_int_equal(after.direct_bytes - before.direct_bytes, 4 * MIB + 1);
    assert_int_equal(after.staged_bytes - before.staged_bytes, 2 * 100);
    assert_int_equal(after.ipc_mappings - before.ipc_mappings, 1);
    pair_close(&p);
    assert_nothing_leaked(before);
    table_free(&source);
    table_free(&target);
}

// UCX would move these through shared memory, in small copies that block the loop.
static void memory_without_an_ipc_handle_is_staged(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    for (buffer_kind kind = IN_ASYNC; kind <= IN_MANAGED; kind++) {
        assert_route(&p, (placement){.kind = kind}, (placement){.kind = kind}, LARGE_SIZE, false);
        assert_route(&p, DEVICE, (placement){.kind = kind}, LARGE_SIZE, false);
    }
    pair_close(&p);
}

enum {
    MAPPING_LIMIT = 16,
    DISTINCT_BUFFERS = 40
};

static void send_distinct_buffers(pair *p)
{
    buffer sources[DISTINCT_BUFFERS];
    for (size_t i = 0; i < COUNT(sources); i++) {
        outcome sent;
        sources[i] = buffer_filled(DEVICE, 2 * FRAGMENT, i);
        start_send(p->near, sources[i].data, sources[i].size, NULL, &sent);
        await(&p->loop, &sent, UCOMM_OK);
    }
    idle_peer(p);
    for (size_t i = 0; i < COUNT(sources); i++) {
        buffer_free(&sources[i]);
    }
}

// A mapping keeps the peer's memory taken, even after the peer has freed it.
static void mappings_of_the_peer_are_few_and_end_with_the_endpoint(const setup *given)
{
    size_t before = cuda_double_count().ipc_mappings;
    pair p;
    outcome step;
    pair_open_remote(&p, given, send_distinct_buffers);
    buffer target = buffer_blank(DEVICE, 2 * FRAGMENT);
    for (size_t i = 0; i < DISTINCT_BUFFERS; i++) {
        start_recv(p.near, target.data, target.size, NULL, &step);
        await(&p.loop, &step, UCOMM_OK);
        assert_true(buffer_matches(&target, i));
    }
    assert_between(cuda_double_count().ipc_mappings - before, 1, MAPPING_LIMIT);
    start_close(p.near, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    assert_int_equal(cuda_double_count().ipc_mappings, before);
    pair_close(&p);
    buffer_free(&target);
}

static void peer_without_ipc(pair *p)
{
    cuda_double_refuse_ipc();
    round_trip_peer(p);
    assert_int_equal(cuda_double_count().ipc_mappings, 0);
}

static void messages_arrive_where_a_handle_cannot_be_opened(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, peer_without_ipc);
    assert_round_trip(&p, DEVICE, DEVICE, LARGE_SIZE);
    assert_round_trip(&p, DEVICE, DEVICE, 5 * MIB);
    pair_close(&p);
}

static void device_fault_ends_it_on_a_worker_that_never_sleeps(const setup *given)
{
    setup spinning = *given;
    spinning.spin_us = UCOMM_SPIN_FOREVER;
    direct_device_fault_ends_it(&spinning);
}

static void assert_staged_under(const setup *given, const char *own_transports, const char *peer_transports)
{
    pair p;
    setenv("UCX_TLS", own_transports, 1);
    pair_listen(&p, given);
    setenv("UCX_TLS", peer_transports, 1);
    pair_connect_remote(&p, round_trip_peer);
    setenv("UCX_TLS", own_transports, 1);
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SHARED_MEMORY);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, false);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, false);
    assert_false(uses_cuda_ipc(&p));
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED,
                strcmp(own_transports, "all") == 0 ? "peer" : "TLS & switch");
    pair_close(&p);
}

static void ucx_tls_on_either_side_can_rule_it_out(const setup *given)
{
    assert_staged_under(given, "^cuda_ipc", "all");
    assert_staged_under(given, "all", "^cuda_ipc");
    assert_staged_under(given, "sm,cuda_ipc", "sm,cuda_ipc");
    assert_staged_under(given, "sm", "sm");
}

static void it_is_staged_where_ucx_would_crash(const setup *given)
{
    assert_cuda(cudaSetDevice(0));
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_route(&p, DEVICE, DEVICE, LARGE_SIZE, false);
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "UCX & 1.16 & 1.21");
    pair_close(&p);
}

static bool ucx_has_cuda_ipc(void)
{
    uct_component_h *components = NULL;
    unsigned count = 0;
    bool found = false;
    if (uct_query_components(&components, &count) != UCS_OK) {
        abort();
    }
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t about = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
        found |= uct_component_query(components[i], &about) == UCS_OK && strcmp(about.name, "cuda_ipc") == 0;
    }
    uct_release_component_list(components);
    return found;
}

int main(int argc, char **argv)
{
    process_run_if_child();
    if (!ucx_has_cuda_ipc()) {
        skip_because("this UCX has no CUDA module, or one that does not load on the test double");
    }
    long minor_version = strtol(ucomm_ucx_version() + strlen("1."), NULL, 10);
    if (minor_version >= 16 && minor_version < 22) {
        const test_case staged[] = {TEST(it_is_staged_where_ucx_would_crash, ONCE)};
        return RUN_TESTS(staged, argc, argv);
    }
    const test_case tests[] = {
        TEST(more_than_a_fragment_goes_directly, EACH_DRIVER),
        TEST(the_first_device_that_an_endpoint_uses_is_its_direct_one, ONCE),
        TEST(the_device_of_a_bound_worker_is_its_only_direct_one, ONCE),
        TEST(large_frames_go_directly_among_small_and_host_ones, ONCE),
        TEST(memory_without_an_ipc_handle_is_staged, ONCE),
        TEST(mappings_of_the_peer_are_few_and_end_with_the_endpoint, ONCE),
        TEST(messages_arrive_where_a_handle_cannot_be_opened, ONCE),
        TEST(ucx_tls_on_either_side_can_rule_it_out, ONCE),
        TEST(direct_stalled_copy_holds_up_nothing_else, ONCE),
        TEST(direct_cancel_ends_it, ONCE),
        TEST(direct_close_lets_it_finish, ONCE),
        TEST(direct_forced_close_ends_it, ONCE),
        TEST(direct_worker_destroy_ends_it, ONCE),
        TEST(direct_timeout_ends_it, ONCE),
        TEST(direct_peer_kill_ends_it, ONCE),
        TEST(direct_frames_end_midway, ONCE),
        TEST(direct_refused_copy_ends_it, ONCE),
        TEST(direct_device_fault_ends_it, ONCE),
        TEST(device_fault_ends_it_on_a_worker_that_never_sleeps, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
