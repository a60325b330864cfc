// Direct puts and gets, between the user's buffer and the region. The target's worker does not run for any of them.
#include "suite.h"

#define BLOCK_MIN KIB                // A shorter block is copied.
#define WORTH_REGISTERING (16 * KIB) // A shorter access is copied, unless its buffer is registered already.

// Resets the spy, puts a new pattern, and gets it back into the same buffer.
static void put_and_get(site *at, span local)
{
    static uint64_t seed;
    outcome ended;
    pattern_fill(local.data, local.length, ++seed);
    spy_reset();
    start_put(at->remote, 0, local.data, local.length, NULL, &ended);
    await(&at->s.client.loop, &ended, UCOMM_OK);
    assert_pattern(at->target.data, local.length, seed);
    memset(local.data, 0, local.length);
    start_get(at->remote, 0, local.data, local.length, NULL, &ended);
    await(&at->s.client.loop, &ended, UCOMM_OK);
    assert_pattern(local.data, local.length, seed);
}

static void check_direct_bytes(place where, const site *at, span local, size_t bytes)
{
    size_t written = spy_writes(local, region_of(at)).bytes;
    size_t read = spy_reads(region_of(at), local).bytes;
    if (written != bytes || read != bytes) {
        fail_at(where, "%zu bytes were written from the buffer and %zu read into it, not %zu", written, read, bytes);
    }
}
#define assert_direct_bytes(at, local, bytes) check_direct_bytes(HERE, at, local, bytes)

static void a_long_access_is_zero_copy_with_one_registration(const setup *given)
{
    (void)given;
    static const size_t lengths[] = {WORTH_REGISTERING, READ_MAX + 100 * KIB + 1};
    site *at = standing_site(DIRECT_ON_HOST, lengths[1]);
    for (size_t i = 0; i < COUNT(lengths); i++) {
        span local = span_map(lengths[i]);
        for (size_t repeat = 0; repeat < 2; repeat++) {
            put_and_get(at, local);
            assert_direct_bytes(at, local, lengths[i]);
            assert_int_equal(spy_registrations(local), repeat == 0);
            assert_int_equal(spy_sends().requests, 0);
        }
        span_unmap(local);
    }
    ucomm_counters counters = standing_counters(at->s.client.near);
    assert_int_equal(counters.registrations, COUNT(lengths));
    assert_int_equal(counters.bytes_direct, 4 * (lengths[0] + lengths[1]));
    assert_int_equal(counters.bytes_fallback, 0);
    standing_finish();
}

static void a_short_access_is_zero_copy_only_if_its_buffer_is_registered(const setup *given)
{
    (void)given;
    span local = span_map(WORTH_REGISTERING);
    site *at = standing_site(DIRECT_ON_HOST, WORTH_REGISTERING);
    put_and_get(at, span_part(local, 0, WORTH_REGISTERING - 1));
    assert_direct_bytes(at, local, 0);
    assert_int_equal(spy_registrations(local), 0);
    assert_int_equal(standing_counters(at->s.client.near).bytes_fallback, 0);

    put_and_get(at, local);
    put_and_get(at, span_part(local, 5, BLOCK_MIN));
    assert_direct_bytes(at, local, BLOCK_MIN);
    assert_int_equal(spy_registrations(local), 0);
    standing_finish();
    span_unmap(local);
}

// Long and short blocks alternate, and the region has them in reverse order.
static void a_batch_is_zero_copy_with_one_registration(const setup *given)
{
    (void)given;
    enum {
        BLOCKS = 48,
        STRIDE = 4 * KIB
    };
    static const size_t lengths[] = {BLOCK_MIN, 100, 3 * KIB + 1};
    ucomm_block blocks[BLOCKS];
    size_t long_bytes = 0;
    span local = span_map((size_t)BLOCKS * STRIDE);
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = (ucomm_block){i * STRIDE + 1, (BLOCKS - 1 - i) * STRIDE, lengths[i % COUNT(lengths)]};
        pattern_fill(local.data + blocks[i].local_offset, blocks[i].length, i);
        long_bytes += blocks[i].length >= BLOCK_MIN ? blocks[i].length : 0;
    }
    outcome ended;
    ucomm_batch *batch;
    assert_ok(ucomm_batch_create(blocks, BLOCKS, &batch));
    site *at = standing_site(DIRECT_ON_HOST, local.length);

    assert_ok(ucomm_put_batch(at->remote, 0, local.data, local.length, batch, NULL, record, fresh(&ended)));
    await(&at->s.client.loop, &ended, UCOMM_OK);
    memset(local.data, 0, local.length);
    assert_ok(ucomm_get_batch(at->remote, 0, local.data, local.length, batch, NULL, record, fresh(&ended)));
    await(&at->s.client.loop, &ended, UCOMM_OK);
    for (size_t i = 0; i < BLOCKS; i++) {
        const uint8_t *block = local.data + blocks[i].local_offset;
        assert_pattern(at->target.data + blocks[i].remote_offset, blocks[i].length, i);
        assert_pattern(block, blocks[i].length, i);
        assert_true(is_all(block + blocks[i].length, STRIDE - 1 - blocks[i].length, 0));
    }
    assert_direct_bytes(at, local, long_bytes);
    assert_int_equal(spy_registrations(local), 1);
    assert_int_equal(standing_counters(at->s.client.near).registrations, 1);
    assert_ok(ucomm_batch_destroy(batch));
    standing_finish();
    span_unmap(local);
}

static void accesses_pass_the_messages_that_wait_for_a_stopped_target(const setup *given)
{
    (void)given;
    enum {
        MESSAGES = 200
    };
    static const size_t lengths[] = {8, BLOCK_MIN - 1, WORTH_REGISTERING, LONG_LENGTH};
    tally sent = {0};
    span local = span_map(LONG_LENGTH);
    site *at = standing_site(DIRECT_ON_HOST, LONG_LENGTH);
    for (uint64_t tag = 0; tag < MESSAGES; tag++) {
        assert_ok(ucomm_send(at->s.client.near, "waits", 6, OP(.tag = tag), count_result, &sent));
        assert_ok(ucomm_worker_progress(initiator_of(at)));
    }
    assert_between(spy_sends().requests, 1, MESSAGES - 1); // The link's window is full.
    for (size_t i = 0; i < 5 * COUNT(lengths); i++) {
        put_and_get(at, span_part(local, 0, lengths[i % COUNT(lengths)]));
    }
    assert_int_equal(spy_sends().requests, 0);

    for (uint64_t tag = 0; tag < MESSAGES; tag++) {
        outcome received;
        start_recv(at->s.server.near, local.data, local.length, OP(.tag_ignore = UINT64_MAX), &received);
        site_await(at, &received, UCOMM_OK);
        assert_int_equal(received.tag, tag);
    }
    await_count(&at->s.client.loop, &sent.calls, MESSAGES);
    assert_int_equal(sent.failures, 0);
    standing_finish();
    span_unmap(local);
}

static void long_transfers_use_two_rails_where_there_are_two(const setup *given)
{
    (void)given;
    const char *devices = getenv("ROCE_DEVICES");
    bool has_two = devices != NULL && strtoul(devices, NULL, 10) > 1 && memlock_limit() == 0 && ucx_is_at_least(19);
    size_t rails = has_two ? 2 : 1;
    span local = span_map(READ_MAX);
    site *at = standing_site(DIRECT_ON_HOST, READ_MAX);
    put_and_get(at, local);
    assert_int_equal(spy_writes(local, region_of(at)).adapters, rails);
    assert_int_equal(spy_reads(region_of(at), local).adapters, rails);
    assert_int_equal(spy_registrations(local), 1);

    assert_zero_copy(&at->s, local, region_of(at));
    assert_int_equal(spy_reads(local, region_of(at)).adapters, rails);
    standing_finish();
    span_unmap(local);
}

void add_access_tests(void)
{
    const test_case tests[] = {
        TEST(a_long_access_is_zero_copy_with_one_registration, ONCE),
        TEST(a_short_access_is_zero_copy_only_if_its_buffer_is_registered, ONCE),
        TEST(a_batch_is_zero_copy_with_one_registration, ONCE),
        TEST(accesses_pass_the_messages_that_wait_for_a_stopped_target, ONCE),
        TEST(long_transfers_use_two_rails_where_there_are_two, ONCE),
    };
    add_tests(tests, COUNT(tests));
}
