// Memory that cannot be registered is copied, and the library says so.
#include "suite.h"

#define BULK_LENGTH (2 * READ_MAX + 100 * KIB + 1)

static const uint8_t constants[EAGER_LIMIT + 20 * KIB] = {1, 2, 3, [40 * KIB] = 4, [EAGER_LIMIT + 20 * KIB - 1] = 5};

static void assert_copied(stepped *s, span source, span target)
{
    move_message(s, source, target);
    assert_int_equal(memcmp(target.data, source.data, source.length), 0);
    assert_int_equal(spy_reads(source, target).bytes, 0);
    assert_moved_in_bulk(source.length);
}

static void assert_explained(const ucomm_endpoint *endpoint, bool is_the_limit)
{
    const char *reason = NULL;
    assert_true(ucomm_endpoint_path(endpoint, UCOMM_MEMORY_HOST, &reason) > 0);
    assert_contains(reason, "regist");
    if (is_the_limit || memlock_limit() == 0) {
        assert_int_equal(contains(reason, "ulimit -l"), is_the_limit);
    }
}

static void assert_still_zero_copy(stepped *s)
{
    span source = span_map(LONG_LENGTH);
    span target = span_map(LONG_LENGTH);
    assert_zero_copy(s, source, target);
    span_unmap(source);
    span_unmap(target);
}

static span read_only_pattern(size_t length, uint64_t seed)
{
    void *bytes = pattern_new(length, seed);
    span memory = span_read_only(bytes, length);
    free(bytes);
    return memory;
}

// A link warns only once, so the tests that count warnings make their own.
static void a_read_only_source_is_copied_with_one_warning(const setup *given)
{
    (void)given;
    stepped s;
    span file = read_only_pattern(BULK_LENGTH, 1);
    span target = span_map(BULK_LENGTH);
    standing_close();
    spied_open(&s);
    log_book_open(UCOMM_LOG_WARNING);
    assert_copied(&s, (span){(uint8_t *)constants, sizeof constants}, target);
    assert_copied(&s, file, target);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, ""), 1);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "regist"), 1);
    assert_int_equal(log_book_count(UCOMM_LOG_ERROR, ""), 0);
    log_book_close();

    assert_explained(s.client.near, false);
    assert_int_equal(counters_of(s.client.near).bytes_fallback, sizeof constants + BULK_LENGTH);
    assert_int_equal(counters_of(s.server.near).bytes_fallback, 0);
    assert_int_equal(counters_of(s.client.near).bytes_direct + counters_of(s.server.near).bytes_direct, 0);
    assert_still_zero_copy(&s);
    stepped_close(&s);
    span_unmap(file);
    span_unmap(target);
}

static void a_target_that_the_adapter_refuses_is_copied_to(const setup *given)
{
    (void)given;
    stepped s;
    span source = span_filled(READ_MAX + 100 * KIB, 1);
    span target = span_map(source.length);
    standing_close();
    spied_open(&s);
    spy_refuse(target, 0);
    log_book_open(UCOMM_LOG_WARNING);
    assert_copied(&s, source, target);
    assert_true(spy_refusals(target) > 0);
    pattern_fill(source.data, source.length, 2);
    assert_copied(&s, source, target);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "regist"), 1);
    log_book_close();
    spy_refuse(NOWHERE, 0);

    assert_explained(s.server.near, false);
    assert_int_equal(counters_of(s.server.near).bytes_fallback, 2 * source.length);
    assert_int_equal(counters_of(s.client.near).bytes_fallback, 0);
    assert_int_equal(counters_of(s.client.near).bytes_direct + counters_of(s.server.near).bytes_direct, 0);
    assert_still_zero_copy(&s);
    stepped_close(&s);
    span_unmap(source);
    span_unmap(target);
}

static void one_read_only_piece_does_not_spoil_a_list(const setup *given)
{
    (void)given;
    outcome sent;
    outcome received;
    span pieces[] = {span_filled(LONG_LENGTH, 0), read_only_pattern(LONG_LENGTH, 1), span_filled(LONG_LENGTH, 2)};
    span target = span_map(COUNT(pieces) * LONG_LENGTH);
    ucomm_buffer list[COUNT(pieces)];
    for (size_t i = 0; i < COUNT(pieces); i++) {
        list[i] = (ucomm_buffer){.data = pieces[i].data, .length = LONG_LENGTH};
    }
    stepped *s = standing_connection();
    start_recv(s->server.near, target.data, target.length, NULL, &received);
    assert_ok(ucomm_sendv(s->client.near, list, COUNT(list), NULL, record, fresh(&sent)));
    stepped_await(s, &received, UCOMM_OK);
    stepped_await(s, &sent, UCOMM_OK);
    for (size_t i = 0; i < COUNT(pieces); i++) {
        assert_pattern(target.data + i * LONG_LENGTH, LONG_LENGTH, i);
        assert_int_equal(spy_reads(pieces[i], target).bytes, i == 1 ? 0 : LONG_LENGTH);
        span_unmap(pieces[i]);
    }
    assert_int_equal(standing_counters(s->client.near).bytes_fallback, LONG_LENGTH);
    standing_finish();
    span_unmap(target);
}

static void a_message_beyond_the_limit_on_locked_memory_is_copied(const setup *given)
{
    (void)given;
    if (memlock_limit() == 0) {
        skip_because("there is no limit on locked memory");
    }
    stepped s;
    span source = span_filled(2 * memlock_limit(), 1);
    span target = span_map(source.length);
    standing_close();
    spied_open(&s);
    log_book_open(UCOMM_LOG_WARNING);
    assert_copied(&s, source, target);
    assert_between(log_book_count(UCOMM_LOG_WARNING, "ulimit -l"), 1, 2); // The receiver need not try.
    log_book_close();
    assert_explained(s.client.near, true);
    assert_int_equal(counters_of(s.client.near).bytes_fallback, source.length);
    assert_still_zero_copy(&s);
    stepped_close(&s);
    span_unmap(source);
    span_unmap(target);
}

static void a_read_only_source_is_put_while_the_target_is_stopped(const setup *given)
{
    (void)given;
    outcome put;
    span sources[] = {{(uint8_t *)constants, sizeof constants}, read_only_pattern(READ_MAX + 100 * KIB, 1)};
    site *at = standing_site(DIRECT_ON_HOST, sources[1].length);
    span remote = region_of(at);
    for (size_t i = 0; i < COUNT(sources); i++) {
        spy_reset();
        start_put(at->remote, 0, sources[i].data, sources[i].length, NULL, &put);
        await(&at->s.client.loop, &put, UCOMM_OK);
        assert_int_equal(memcmp(remote.data, sources[i].data, sources[i].length), 0);
        assert_int_equal(spy_writes(ANYWHERE, remote).bytes, sources[i].length);
    }
    assert_explained(at->s.client.near, false);
    assert_int_equal(standing_counters(at->s.client.near).bytes_fallback, sources[0].length + sources[1].length);
    assert_still_zero_copy(&at->s);
    standing_finish();
    span_unmap(sources[1]);
}

static void a_get_fills_a_buffer_that_the_adapter_refuses(const setup *given)
{
    (void)given;
    outcome got;
    span local = span_map(LONG_LENGTH);
    site *at = standing_site(DIRECT_ON_HOST, LONG_LENGTH);
    pattern_fill(at->target.data, LONG_LENGTH, 1);
    spy_refuse(local, 0);
    start_get(at->remote, 0, local.data, LONG_LENGTH, NULL, &got);
    await(&at->s.client.loop, &got, UCOMM_OK);
    spy_refuse(NOWHERE, 0);
    assert_pattern(local.data, LONG_LENGTH, 1);
    assert_int_equal(standing_counters(at->s.client.near).bytes_fallback, LONG_LENGTH);
    standing_finish();
    span_unmap(local);
}

static void served_accesses_move_in_long_reads(const setup *given)
{
    (void)given;
    outcome ended;
    span local = span_filled(BULK_LENGTH, 1);
    site *at = standing_site(ALL_SERVED, BULK_LENGTH);
    assert_int_equal(ucomm_remote_direct(at->remote), 0);
    start_put(at->remote, 0, local.data, BULK_LENGTH, NULL, &ended);
    site_await(at, &ended, UCOMM_OK);
    assert_pattern(at->target.data, BULK_LENGTH, 1);
    assert_moved_in_bulk(BULK_LENGTH);

    pattern_fill(at->target.data, BULK_LENGTH, 2);
    spy_reset();
    start_get(at->remote, 0, local.data, BULK_LENGTH, NULL, &ended);
    site_await(at, &ended, UCOMM_OK);
    assert_pattern(local.data, BULK_LENGTH, 2);
    assert_moved_in_bulk(BULK_LENGTH);
    assert_int_equal(spy_pinned_bytes(region_of(at)), 0);
    standing_finish();
    span_unmap(local);
}

void add_fallback_tests(void)
{
    const test_case tests[] = {
        TEST(one_read_only_piece_does_not_spoil_a_list, ONCE),
        TEST(a_read_only_source_is_put_while_the_target_is_stopped, ONCE),
        TEST(a_get_fills_a_buffer_that_the_adapter_refuses, ONCE),
        TEST(served_accesses_move_in_long_reads, ONCE),
        TEST(a_read_only_source_is_copied_with_one_warning, ONCE),
        TEST(a_target_that_the_adapter_refuses_is_copied_to, ONCE),
        TEST(a_message_beyond_the_limit_on_locked_memory_is_copied, ONCE),
    };
    add_tests(tests, COUNT(tests));
}
