// The registration cache, and pools that the user registers.
#include "suite.h"

#include <malloc.h>
#include <sys/mman.h>

#define REPEATS 4

// Returns how often the two buffers were registered in all.
static size_t registrations_to_move(stepped *s, span source, span target)
{
    assert_zero_copy(s, source, target);
    return spy_registrations(source) + spy_registrations(target);
}

static void a_reused_buffer_is_registered_once(const setup *given)
{
    (void)given;
    span source = span_map(LONG_LENGTH);
    span target = span_map(LONG_LENGTH);
    stepped *s = standing_connection();
    for (size_t i = 0; i < REPEATS; i++) {
        assert_int_equal(registrations_to_move(s, source, target), i == 0 ? 2 : 0);
    }
    assert_int_equal(standing_counters(s->client.near).registrations, 1);
    assert_int_equal(standing_counters(s->server.near).registrations, 1);

    // The cache is the context's, so each worker finds what the other has registered.
    assert_int_equal(registrations_to_move(s, target, source), 0);
    standing_finish();
    span_unmap(source);
    span_unmap(target);
}

static void map_at(span memory)
{
    void *mapped =
        mmap(memory.data, memory.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    assert_ptr_equal(mapped, memory.data);
}

static void unmap_and_map(span memory)
{
    assert_int_equal(munmap(memory.data, memory.length), 0);
    map_at(memory);
}

static void replace_one_page(span memory)
{
    unmap_and_map(span_part(memory, 64 * KIB, (size_t)getpagesize()));
}

static void discard_pages(span memory)
{
    assert_int_equal(madvise(memory.data, memory.length, MADV_DONTNEED), 0);
}

// A stale registration would still reach the old pages.
static void an_address_with_new_pages_is_registered_anew(const setup *given)
{
    (void)given;
    static void (*const replacements[])(span memory) = {unmap_and_map, map_at, replace_one_page, discard_pages};
    span source = span_map(LONG_LENGTH);
    span target = span_map(LONG_LENGTH);
    stepped *s = standing_connection();
    assert_zero_copy(s, source, target);
    size_t pinned = spy_pinned_bytes(source) + spy_pinned_bytes(target);
    for (size_t i = 0; i < COUNT(replacements); i++) {
        replacements[i](source);
        assert_int_equal(registrations_to_move(s, source, target), 1);
        replacements[i](target);
        assert_int_equal(registrations_to_move(s, source, target), 1);
    }
    assert_int_equal(spy_pinned_bytes(source) + spy_pinned_bytes(target), pinned);
    standing_finish();
    span_unmap(source);
    span_unmap(target);
}

// The C library maps a block this long by itself, and unmaps it in free() without calling munmap() by name.
static void a_freed_block_is_not_found_in_the_cache(const setup *given)
{
    (void)given;
    span target = span_map(LONG_LENGTH);
    stepped *s = standing_connection();
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    for (size_t i = 0; i < REPEATS; i++) {
        uint8_t *block = malloc(64 * MIB); // More than the heap has free.
        assert_non_null(block);
        span source = {block, LONG_LENGTH};
        assert_zero_copy(s, source, target);
        assert_int_equal(spy_registrations(source), 1);
        free(block);
    }
    standing_finish();
    span_unmap(target);
}

OWN_PROCESS_TEST(nothing_stays_registered_with_the_cache_turned_off)
{
    setenv("UCX_RCACHE_ENABLE", "n", 1);
    stepped s;
    span source = span_map(LONG_LENGTH);
    span target = span_map(LONG_LENGTH);
    spied_open(&s);
    for (size_t i = 0; i < REPEATS; i++) {
        assert_int_equal(registrations_to_move(&s, source, target), 2);
        assert_int_equal(spy_pinned_bytes(source) + spy_pinned_bytes(target), 0);
    }
    assert_int_equal(counters_of(s.client.near).registrations, REPEATS);
    stepped_close(&s);
}

// Together the sources are longer than the usual limit on locked memory.
static void many_buffers_pass_and_the_one_in_steady_use_stays_registered(const setup *given)
{
    (void)given;
    enum {
        BUFFERS = 36,
        LENGTH = 256 * KIB
    };
    span sources = span_map((size_t)BUFFERS * LENGTH);
    span target = span_map(LENGTH);
    stepped *s = standing_connection();
    for (size_t i = 0; i < BUFFERS; i++) {
        assert_zero_copy(s, span_part(sources, i * LENGTH, LENGTH), target);
        assert_int_equal(spy_registrations(sources), 1);
        assert_int_equal(spy_registrations(target), i == 0);
        if (memlock_limit() != 0) {
            size_t most_idle = memlock_limit() / 4;
            assert_between(spy_pinned_bytes(sources) + spy_pinned_bytes(target), LENGTH, most_idle);
        }
    }
    assert_int_equal(registrations_to_move(s, span_part(sources, 0, LENGTH), target), memlock_limit() != 0);
    assert_int_equal(
        standing_counters(s->client.near).bytes_fallback + standing_counters(s->server.near).bytes_fallback, 0);
    standing_finish();
    span_unmap(sources);
    span_unmap(target);
}

static void sends_that_no_receive_has_matched_pin_a_quarter_of_the_limit_at_most(const setup *given)
{
    (void)given;
    enum {
        SENDS = 16,
        LENGTH = 256 * KIB
    };
    size_t most_pinned = memlock_limit() != 0 ? memlock_limit() / 4 : SIZE_MAX;
    outcome sent[SENDS];
    outcome received;
    span sources = span_map((size_t)SENDS * LENGTH);
    span target = span_map(LENGTH);
    stepped *s = standing_connection();
    for (size_t i = 0; i < SENDS; i++) {
        pattern_fill(sources.data + i * LENGTH, LENGTH, i);
        start_send(s->client.near, sources.data + i * LENGTH, LENGTH, NULL, &sent[i]);
    }
    spied_settle(s);
    assert_int_equal(counters_of(s->server.near).unclaimed_messages, SENDS);
    assert_between(spy_pinned_bytes(sources), memlock_limit() != 0 ? LENGTH : sources.length, most_pinned);
    for (size_t i = 0; i < SENDS; i++) {
        start_recv(s->server.near, target.data, LENGTH, NULL, &received);
        stepped_await(s, &received, UCOMM_OK);
        stepped_await(s, &sent[i], UCOMM_OK);
        assert_pattern(target.data, LENGTH, i);
    }
    assert_int_equal(spy_reads(sources, target).bytes, sources.length);
    standing_finish();
    span_unmap(sources);
    span_unmap(target);
}

static ucomm_region *register_pool(pair *side, span pool, uint32_t rights)
{
    ucomm_region *region;
    assert_ok(ucomm_region_register(side->loop.worker, pool.data, pool.length, rights,
                                    OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    return region;
}

static void put_and_get_within(site *at, span local)
{
    outcome ended;
    span remote = region_of(at);
    pattern_fill(local.data, local.length, local.length);
    spy_reset();
    start_put(at->remote, 0, local.data, local.length, NULL, &ended);
    site_await(at, &ended, UCOMM_OK);
    memset(local.data, 0, local.length);
    start_get(at->remote, 0, local.data, local.length, NULL, &ended);
    site_await(at, &ended, UCOMM_OK);
    assert_pattern(local.data, local.length, local.length);
    assert_int_equal(spy_writes(local, remote).bytes, local.length);
    assert_int_equal(spy_reads(remote, local).bytes, local.length);
    assert_int_equal(spy_registrations(local), 0);
}

static void use_pools(uint32_t rights)
{
    span pools[] = {span_map(2 * LONG_LENGTH), span_map(2 * LONG_LENGTH)};
    site *at = standing_site(DIRECT_ON_HOST, LONG_LENGTH);
    ucomm_region *regions[] = {register_pool(&at->s.client, pools[0], rights),
                               register_pool(&at->s.server, pools[1], rights)};
    for (size_t i = 0; i < COUNT(pools); i++) {
        assert_int_equal(spy_registrations(pools[i]), 1);
    }
    for (size_t i = 0; i < REPEATS; i++) {
        size_t length = LONG_LENGTH - i * 20001;
        span source = span_part(pools[0], i * 70001, length);
        assert_int_equal(registrations_to_move(&at->s, source, span_part(pools[1], pools[1].length - length, length)),
                         0);
        put_and_get_within(at, i == 0 ? span_part(source, 1, KIB) : source);
    }
    assert_int_equal(
        standing_counters(at->s.client.near).registrations + standing_counters(at->s.server.near).registrations, 0);

    for (size_t i = 0; i < COUNT(pools); i++) {
        assert_ok(ucomm_region_destroy(regions[i]));
        span_unmap(pools[i]);
    }
    stepped_assert_alive(&at->s);
    assert_int_equal(spy_pinned_bytes(pools[0]) + spy_pinned_bytes(pools[1]), 0);
    standing_finish();
}

static void transfers_within_a_pool_register_nothing(const setup *given)
{
    (void)given;
    use_pools(0);
}

static void any_direct_region_serves_as_a_pool(const setup *given)
{
    (void)given;
    use_pools(UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE);
}

static void a_pool_can_be_registered_before_any_connection(const setup *given)
{
    (void)given;
    stepped s;
    span pool = span_map(2 * LONG_LENGTH);
    span target = span_map(LONG_LENGTH);
    standing_close();
    stepped_listen(&s, spied_setup()); // With new contexts, which have not opened an adapter yet.
    register_pool(&s.client, pool, 0);
    stepped_connect(&s);
    assert_zero_copy(&s, span_part(pool, 0, LONG_LENGTH), target);
    assert_int_equal(registrations_to_move(&s, span_part(pool, LONG_LENGTH, LONG_LENGTH), target), 0);
    assert_int_equal(counters_of(s.client.near).registrations, 0);
    stepped_close(&s);
    assert_int_equal(spy_pinned_bytes(pool), 0);
    span_unmap(pool);
    span_unmap(target);
}

void add_registration_tests(void)
{
    const test_case tests[] = {
        TEST(a_reused_buffer_is_registered_once, ONCE),
        TEST(an_address_with_new_pages_is_registered_anew, ONCE),
        TEST(a_freed_block_is_not_found_in_the_cache, ONCE),
        TEST(nothing_stays_registered_with_the_cache_turned_off, ONCE),
        TEST(many_buffers_pass_and_the_one_in_steady_use_stays_registered, ONCE),
        TEST(sends_that_no_receive_has_matched_pin_a_quarter_of_the_limit_at_most, ONCE),
        TEST(transfers_within_a_pool_register_nothing, ONCE),
        TEST(any_direct_region_serves_as_a_pool, ONCE),
        TEST(a_pool_can_be_registered_before_any_connection, ONCE),
    };
    add_tests(tests, COUNT(tests));
}
