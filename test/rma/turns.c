// No access waits for a much longer one. These count bytes, not time.
#include "site.h"

#define LONGEST (4 * BULK_SIZE)

static const size_t short_sizes[] = {8, 64 * KIB + 1, MIB};

// Returns where its bytes land. Short accesses use the MiB behind it.
static const void *start_long(site *at, const setup *given, guarded *op, bool is_put)
{
    site_open(at, given, LONGEST + MIB);
    memset(at->target.data, !is_put, LONGEST);
    guarded_access(op, is_put, at->remote, LONGEST, 0);
    site_run_until_moving(at, op->id);
    return is_put ? (void *)at->target.data : op->buffer;
}

static void a_short_access_passes_a_long_one(const setup *given)
{
    uint8_t *source = pattern_new(MIB, 1);
    uint8_t *target = allocate(MIB);
    for (size_t is_put = 0; is_put < 2; is_put++) {
        site at;
        guarded long_one;
        const void *landing = start_long(&at, given, &long_one, is_put);
        for (size_t i = 0; i < COUNT(short_sizes); i++) {
            size_t before = count_arrived(landing, LONGEST);
            outcome ended;
            memcpy(at.target.data + LONGEST, source + 1, MIB - 1);
            start_get(at.remote, LONGEST, target, short_sizes[i], NULL, &ended);
            site_await(&at, &ended, UCOMM_OK);
            assert_memory_equal(target, at.target.data + LONGEST, short_sizes[i]);
            assert_pending(&long_one.result);
            assert_between(count_arrived(landing, LONGEST) - before, 0, LONGEST / 8.0);
        }
        site_await(&at, &long_one.result, UCOMM_OK);
        site_close(&at);
        guarded_free(&long_one);
    }
    free(source);
    free(target);
}

static void a_flush_waits_for_a_long_put_that_a_short_one_has_passed(const setup *given)
{
    site at;
    guarded long_one;
    const void *landing = start_long(&at, given, &long_one, true);
    outcome put;
    start_put(at.remote, LONGEST, "written", 8, NULL, &put);
    site_await(&at, &put, UCOMM_OK);
    assert_pending(&long_one.result);
    site_flush(&at, UCOMM_OK);
    assert_true(is_all(landing, LONGEST, 1));
    assert_string_equal((const char *)at.target.data + LONGEST, "written");
    site_close(&at);
    guarded_free(&long_one);
}

static void a_fence_keeps_a_short_access_behind_a_long_one(const setup *given)
{
    site at;
    guarded long_one;
    start_long(&at, given, &long_one, true);
    uint8_t last = 0;
    outcome got;
    assert_ok(ucomm_endpoint_fence(at.s.client.near));
    start_get(at.remote, LONGEST - 1, &last, 1, NULL, &got);
    site_await(&at, &got, UCOMM_OK);
    assert_int_equal(last, 1);
    site_close(&at);
    guarded_free(&long_one);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(a_short_access_passes_a_long_one),
        EACH_PATH(a_flush_waits_for_a_long_put_that_a_short_one_has_passed),
        EACH_PATH(a_fence_keeps_a_short_access_behind_a_long_one),
    };
    return RUN_TESTS(tests, argc, argv);
}
