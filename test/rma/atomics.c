// What each atomic does, and that it stays atomic when paths mix.
#include "site.h"

#include <stdatomic.h>

static void each_operation_changes_its_word_alone(const setup *given)
{
    const uint64_t before = 0xf0f0f0f0fffffff0;
    const uint64_t operand = 0x1100000000000033;
    const struct {
        uint32_t operation;
        uint64_t expected, after, after_32;
    } cases[] = {
        {UCOMM_ATOMIC_ADD, 0, 0x01f0f0f100000023, 0x23},
        {UCOMM_ATOMIC_SWAP, 0, operand, 0x33},
        {UCOMM_ATOMIC_COMPARE_SWAP, before, operand, 0x33},
        {UCOMM_ATOMIC_COMPARE_SWAP, before + 1, before, 0xfffffff0},
        {UCOMM_ATOMIC_COMPARE_SWAP, 0xfffffff0, before, 0x33},
        {UCOMM_ATOMIC_AND, 0, 0x1000000000000030, 0x30},
        {UCOMM_ATOMIC_OR, 0, 0xf1f0f0f0fffffff3, 0xfffffff3},
        {UCOMM_ATOMIC_XOR, 0, 0xe1f0f0f0ffffffc3, 0xffffffc3},
    };
    struct words {
        uint64_t wide;
        uint32_t neighbour;
        uint32_t narrow;
    };
    site at;
    site_open(&at, given, sizeof(struct words));
    struct words *words = (struct words *)(void *)at.target.data;
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        size_t row = i / 2;
        bool fetches = i % 2 == 0;
        uint64_t previous[2] = {1, UINT64_MAX};
        tally ended = {0};
        *words = (struct words){before, 5, (uint32_t)before};
        assert_ok(ucomm_atomic(at.remote, 0, cases[row].operation, operand, cases[row].expected,
                               fetches ? &previous[0] : NULL, NULL, count_result, &ended));
        assert_ok(ucomm_atomic(at.remote, 12, cases[row].operation | UCOMM_ATOMIC_32, operand, cases[row].expected,
                               fetches ? &previous[1] : NULL, NULL, count_result, &ended));
        site_flush(&at, UCOMM_OK);
        assert_true(ended.calls == 2 && ended.failures == 0);
        assert_int_equal(words->wide, cases[row].after);
        assert_int_equal(words->neighbour, 5);
        assert_int_equal(words->narrow, cases[row].after_32);
        assert_true(!fetches || (previous[0] == before && previous[1] == (uint32_t)before));
    }
    site_close(&at);
}

#define SERVED_ADDS 20000
#define OWN_ADD (UINT64_C(1) << 32)

static void add_directly_until_told(pair *p)
{
    ucomm_remote *remote = import_shared_key(p);
    assert_true(ucomm_remote_direct(remote) & UCOMM_DIRECT_ATOMIC);
    uint64_t adds = 0;
    uint64_t stop = 0;
    for (double deadline = now_ms() + PATIENCE_MS; stop == 0 && now_ms() < deadline; adds++) {
        assert_ok(ucomm_atomic(remote, 0, UCOMM_ATOMIC_ADD, 1, 0, NULL, NULL, NULL, NULL));
        assert_ok(ucomm_get(remote, 64, &stop, sizeof stop, NULL, NULL, NULL));
    }
    process_tell(&p->peer, &adds, sizeof adds);
}

// A second process adds directly all the while that this one serves adds over tcp and makes its own.
static void no_add_is_lost_when_paths_mix(const setup *given)
{
    pair p;
    exported target;
    pair_open_remote(&p, given, add_directly_until_told);
    export_region(&target, &p, 128, ALL_RIGHTS);
    _Atomic uint64_t *words = (_Atomic uint64_t *)(void *)target.data;
    share_key(&p, target.key);

    ucomm_remote *served;
    p.setup.endpoint.links = UCOMM_LINK_TCP;
    pair_connect(&p);
    assert_ok(ucomm_remote_import(p.near, target.key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &served));
    tally ended = {0};
    for (size_t i = 1; i <= SERVED_ADDS; i++) {
        assert_ok(ucomm_atomic(served, 0, UCOMM_ATOMIC_ADD, 1, 0, NULL, NULL, count_result, &ended));
        atomic_fetch_add(&words[0], OWN_ADD);
        if (i % 200 == 0) {
            await_count(&p.loop, &ended.calls, i);
        }
    }
    assert_true(ended.failures == 0 && ucomm_remote_direct(served) == 0);
    words[8] = 1;
    uint64_t direct_adds;
    process_hear(&p.peer, &direct_adds, sizeof direct_adds);
    assert_int_equal(words[0], SERVED_ADDS * (OWN_ADD + 1) + direct_adds);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(each_operation_changes_its_word_alone),
        TEST(no_add_is_lost_when_paths_mix, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
