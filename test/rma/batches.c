// Lists of blocks and strided patterns, against a plain copy of each block.
#include "landings.h"

#define SPAN (2 * MIB)

// The batch is used at two places, in each direction, and nothing between its blocks may change.
static void assert_like_copies(site *at, ucomm_batch *batch, const ucomm_block *blocks, size_t count)
{
    uint8_t *local = allocate(2 * SPAN);
    uint8_t *expected = allocate(2 * SPAN);
    for (size_t is_put = 0; is_put < 2; is_put++) {
        uint8_t *to = is_put ? at->target.data : local;
        uint8_t *from = is_put ? local : at->target.data;
        pattern_fill(from, 2 * SPAN, count);
        memset(to, 0, 2 * SPAN);
        memset(expected, 0, 2 * SPAN);
        tally ended = {0};
        for (size_t base = 0; base <= SPAN; base += SPAN) {
            assert_ok(is_put
                          ? ucomm_put_batch(at->remote, base, local + base, SPAN, batch, NULL, count_result, &ended)
                          : ucomm_get_batch(at->remote, base, local + base, SPAN, batch, NULL, count_result, &ended));
            for (const ucomm_block *block = blocks; block < blocks + count; block++) {
                memcpy(expected + base + (is_put ? block->remote_offset : block->local_offset),
                       from + base + (is_put ? block->local_offset : block->remote_offset), block->length);
            }
        }
        site_flush(at, UCOMM_OK);
        assert_true(ended.calls == 2 && ended.failures == 0);
        assert_true(memcmp(to, expected, 2 * SPAN) == 0);
    }
    assert_ok(ucomm_batch_destroy(batch));
    free(local);
    free(expected);
}

// Empty, tiny and long blocks, which are neighbours on neither side, on one or on both.
static size_t draw_blocks(ucomm_block *blocks, size_t most, size_t longest, uint64_t *state)
{
    ucomm_block next = {0};
    for (size_t count = 0; count < most; count++) {
        next.local_offset += next.length + random_next(state) % 2 * 24;
        next.remote_offset += next.length + random_next(state) % 2 * 17;
        next.length = random_next(state) % (random_next(state) % 4 == 0 ? longest : 20);
        if (next.local_offset + next.length > SPAN || next.remote_offset + next.length > SPAN) {
            return count;
        }
        blocks[count] = next;
    }
    return most;
}

static void random_lists_land_like_copies(const setup *given)
{
    const size_t longest[] = {20, 5 * KIB, 70 * KIB, 900 * KIB};
    static ucomm_block blocks[3000];
    site at;
    site_open(&at, given, 2 * SPAN);
    uint64_t state = 5;
    for (size_t round = 0; round <= COUNT(longest); round++) {
        size_t count = round > 0 ? draw_blocks(blocks, COUNT(blocks), longest[round - 1], &state) : 0;
        ucomm_batch *batch;
        assert_ok(ucomm_batch_create(blocks, count, &batch));
        assert_like_copies(&at, batch, blocks, count);
    }
    site_close(&at);
}

static void strides_land_like_copies(const setup *given)
{
    const struct {
        size_t count, length, local_stride, remote_stride;
    } patterns[] = {
        {1000, 100, 100, 2000}, {1000, 7, 512, 7}, {100, 1000, 1000, 1000}, {3, 600000, 600001, 700000}, {5, 0, 8, 8}};
    static ucomm_block blocks[1000];
    site at;
    site_open(&at, given, 2 * SPAN);
    for (size_t i = 0; i < COUNT(patterns); i++) {
        for (size_t j = 0; j < patterns[i].count; j++) {
            blocks[j] = (ucomm_block){j * patterns[i].local_stride, j * patterns[i].remote_stride, patterns[i].length};
        }
        ucomm_batch *batch;
        assert_ok(ucomm_batch_create_strided(patterns[i].count, patterns[i].length, patterns[i].local_stride,
                                             patterns[i].remote_stride, &batch));
        assert_like_copies(&at, batch, blocks, patterns[i].count);
    }
    site_close(&at);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(ten_thousand_blocks_are_there_at_the_notification),
        EACH_PATH(random_lists_land_like_copies),
        EACH_PATH(strides_land_like_copies),
    };
    return RUN_TESTS(tests, argc, argv);
}
