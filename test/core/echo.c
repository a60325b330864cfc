// Every byte comes back from a second process, at each size where the protocol changes.
#include "support/support.h"

static void assert_transport(const ucomm_endpoint *endpoint, uint32_t link)
{
    const char *transports = ucomm_endpoint_transports(endpoint);
    assert_int_equal(ucomm_endpoint_link(endpoint), link);
    if (link == UCOMM_LINK_SHARED_MEMORY) {
        assert_contains(transports, "/memory");
        assert_null(strstr(transports, "tcp"));
    } else {
        assert_string_equal(transports, link == UCOMM_LINK_TCP ? "tcp/lo" : "socket");
    }
}

static void echo_is_exact(const setup *given)
{
    // Packing on shared memory, then one and two fragments on each link.
    static const size_t thresholds[] = {KIB, 8 * KIB, 32 * KIB, 64 * KIB, 128 * KIB, MIB};
    pair p;
    pair_open_remote(&p, given, echo_peer);
    assert_transport(p.near, given->endpoint.links);
    for (size_t size = 0; size <= 130; size++) { // UCX's inline limit is somewhere in here.
        assert_echo(&p.loop, p.near, size);
    }
    for (size_t i = 0; i < COUNT(thresholds); i++) {
        for (size_t size = thresholds[i] - 1; size <= thresholds[i] + 1; size++) {
            assert_echo(&p.loop, p.near, size);
        }
    }
    assert_echo(&p.loop, p.near, 64 * MIB);
    outcome closed;
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    pair_close(&p);
}

// A fragment and its headers cross limits of UCX's own a little below the fragment's size.
static void sizes_just_under_a_fragment_are_exact(const setup *given)
{
    pair p;
    pair_open(&p, given);
    for (size_t headers = 0; headers <= 80; headers++) {
        assert_transfer(&p.loop, p.near, p.far, 32 * KIB - headers);
        assert_transfer(&p.loop, p.far, p.near, 64 * KIB - headers);
    }
    pair_close(&p);
}

static void one_host_uses_shared_memory_by_default(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, echo_peer);
    assert_transport(p.near, UCOMM_LINK_SHARED_MEMORY);
    assert_string_equal(ucomm_endpoint_link_reason(p.near), "");
    assert_echo(&p.loop, p.near, LARGE_SIZE);
    pair_close(&p);
}

static void an_unaligned_receive_writes_only_the_message(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t size = given->size;
    char *source = allocate(1 + size);
    char *target = allocate(3 + size + 64);
    pattern_fill(source + 1, size, 1);
    pattern_fill(target, 3, 2);
    pattern_fill(target + 3 + size, 64, 3);
    outcome received;
    start_recv(p.far, target + 3, size + 64, OP(.memory = UCOMM_MEMORY_HOST), &received);
    assert_ok(ucomm_send(p.near, source + 1, size, OP(.memory = UCOMM_MEMORY_HOST), NULL, NULL));
    await(&p.loop, &received, UCOMM_OK);
    assert_int_equal(received.length, size);
    assert_ptr_equal(received.endpoint, p.far);
    assert_pattern(target + 3, size, 1);
    assert_pattern(target, 3, 2);
    assert_pattern(target + 3 + size, 64, 3);
    pair_close(&p);
    free(source);
    free(target);
}

static void an_empty_message_needs_no_buffer(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome sent;
    outcome received;
    start_send(p.near, NULL, 0, OP(.tag = 9), &sent);
    start_recv(p.far, NULL, 0, OP(.tag = 9), &received);
    await(&p.loop, &sent, UCOMM_OK);
    await(&p.loop, &received, UCOMM_OK);
    assert_int_equal(received.length, 0);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(echo_is_exact, EACH_LINK | EACH_DRIVER),
        TEST(sizes_just_under_a_fragment_are_exact, EACH_LINK),
        TEST(one_host_uses_shared_memory_by_default, ONCE),
        TEST(an_unaligned_receive_writes_only_the_message, EACH_LINK | EACH_SIZE),
        TEST(an_empty_message_needs_no_buffer, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
