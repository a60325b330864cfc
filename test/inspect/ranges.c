// What a profiler sees. NVTX_INJECTION64_PATH names the double.
#include "profiler_double.h"
#include "support/support.h"

static void assert_range(size_t index, const char *name, const ucomm_endpoint *endpoint, size_t length, unsigned ends)
{
    char expected[128];
    snprintf(expected, sizeof expected, "%s & %s", name, ucomm_endpoint_peer_address(endpoint));
    const seen_range *range = profiler_range(index);
    assert_non_null(range);
    assert_string_equal(range->domain, "libucomm");
    assert_contains(range->name, expected);
    assert_int_equal(range->payload, length);
    assert_int_equal(range->ends, ends);
}

static void a_range_runs_from_the_call_to_the_callback(const setup *given)
{
    pair p;
    size_t first = profiler_range_count();
    pair_open(&p, given);
    assert_range(first++, "connect", p.near, 0, 1);

    char *bytes = allocate(2 * given->size);
    outcome sent;
    outcome received;
    start_send(p.near, bytes, given->size, NULL, &sent);
    start_recv(p.far, bytes + given->size, given->size, NULL, &received);
    assert_range(first, "send", p.near, given->size, 0);
    assert_range(first + 1, "receive", p.far, 0, 0);
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_range(first, "send", p.near, given->size, 1);
    assert_range(first + 1, "receive", p.far, 0, 1);
    assert_int_equal(profiler_range_count(), first + 2);
    pair_close(&p);
    free(bytes);
}

static void each_range_ends_once_however_its_operation_does(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t first = profiler_range_count();
    outcome late;
    outcome refused;
    outcome abandoned;
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 1), &late);
    assert_ok(ucomm_call(p.near, 7, NULL, 0, NULL, 0, NULL, record, fresh(&refused)));
    start_recv(p.near, NULL, 0, NULL, &abandoned);
    await(&p.loop, &late, UCOMM_E_TIMEOUT);
    await(&p.loop, &refused, UCOMM_E_NOT_FOUND);
    assert_range(first + 1, "call", p.near, 0, 1);
    pair_close(&p);
    assert_int_equal(profiler_range_count(), first + 3);
    for (size_t i = first; i < first + 3; i++) {
        assert_int_equal(profiler_range(i)->ends, 1);
    }
}

#define CROWD 20

static void post_a_crowd(const ucomm_result *result, void *received)
{
    for (int i = 0; i < CROWD; i++) {
        ucomm_recv(result->endpoint, NULL, 0, NULL, count_result, received);
    }
    count_result(result, received);
}

static void none_of_many_is_missed_in_a_callback_or_outside(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t first = profiler_range_count();
    tally received = {0};
    for (int i = 0; i < CROWD; i++) {
        assert_ok(ucomm_recv(p.far, NULL, 0, NULL, i == 0 ? post_a_crowd : count_result, &received));
    }
    assert_ok(ucomm_send(p.near, NULL, 0, NULL, NULL, NULL));
    await_count(&p.loop, &received.calls, 1);
    assert_int_equal(profiler_range_count(), first + 2 * CROWD + 1);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_range_runs_from_the_call_to_the_callback, EACH_SIZE),
        TEST(each_range_ends_once_however_its_operation_does, ONCE),
        TEST(none_of_many_is_missed_in_a_callback_or_outside, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
