#include "landings.h"

void each_operation_changes_its_word_alone(const setup *given)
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

typedef struct comparison {
    const uint8_t *local;
    const uint8_t *region;
    const ucomm_block *blocks;
    size_t count;
} comparison;

static bool blocks_match(void *arg)
{
    const comparison *c = arg;
    bool all_match = true;
    for (const ucomm_block *block = c->blocks; block < c->blocks + c->count; block++) {
        all_match &= memcmp(c->local + block->local_offset, c->region + block->remote_offset, block->length) == 0;
    }
    return all_match;
}

static void shuffle_remote_offsets(ucomm_block *blocks, size_t count, uint64_t *state)
{
    for (size_t i = count; i > 1; i--) {
        ucomm_block *other = &blocks[random_next(state) % i];
        uint64_t offset = other->remote_offset;
        other->remote_offset = blocks[i - 1].remote_offset;
        blocks[i - 1].remote_offset = offset;
    }
}

void ten_thousand_blocks_are_there_at_the_notification(const setup *given)
{
    const size_t count = 10000;
    const size_t size = count * 4 * KIB;
    ucomm_block *blocks = allocate(count * sizeof *blocks);
    for (size_t i = 0; i < count; i++) {
        blocks[i] = (ucomm_block){(count - 1 - i) * 4 * KIB, i * 4 * KIB, 4 * KIB};
    }
    shuffle_remote_offsets(blocks, count, &(uint64_t){1});
    site at;
    site_open(&at, given, size);
    uint8_t *source = pattern_new(size, 1);
    comparison all = {source, at.target.data, blocks, count};
    notices *heard = &at.target.notices;
    *heard = (notices){.check = blocks_match, .arg = &all};

    ucomm_batch *batch;
    ucomm_op_id id;
    outcome put;
    assert_ok(ucomm_batch_create(blocks, count, &batch));
    assert_ok(ucomm_put_batch(at.remote, 0, source, size, batch,
                              OP(.flags = UCOMM_RMA_NOTIFY, .header = "done", .header_length = 5, .id = &id), record,
                              fresh(&put)));
    assert_ok(ucomm_batch_destroy(batch));
    size_t last = 0;
    double deadline = now_ms() + PATIENCE_MS;
    for (size_t moved; ucomm_bytes_moved(initiator_of(&at), id, &moved) == UCOMM_OK && now_ms() < deadline;
         last = moved) {
        assert_between(moved, last, size);
        assert_true(
            blocks_match(&(comparison){source, at.target.data, blocks + last / (4 * KIB), (moved - last) / (4 * KIB)}));
        stepped_turn(&at.s);
    }
    assert_true(last > 0);
    site_await(&at, &put, UCOMM_OK);
    assert_true(put.length == size && heard->count == 1 && heard->failed_checks == 0);
    assert_string_equal(heard->header, "done");
    site_close(&at);
    free(source);
    free(blocks);
}

void a_worker_flush_waits_for_every_endpoint(const setup *given)
{
    pair p;
    exported target;
    outcome flushed;
    pair_listen(&p, given);
    assert_ok(ucomm_worker_flush(p.loop.worker, NULL, record, fresh(&flushed)));
    await(&p.loop, &flushed, UCOMM_OK);
    export_region(&target, &p, 3 * WINDOW, ALL_RIGHTS);
    uint8_t *source = pattern_new(3 * WINDOW, 1);
    for (size_t i = 0; i < 3; i++) {
        ucomm_remote *remote;
        pair_connect(&p);
        assert_ok(ucomm_remote_import(p.near, target.key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &remote));
        assert_ok(ucomm_put(remote, i * WINDOW, source + i * WINDOW, WINDOW, NULL, NULL, NULL));
    }
    assert_ok(ucomm_worker_flush(p.loop.worker, NULL, record, fresh(&flushed)));
    await(&p.loop, &flushed, UCOMM_OK);
    assert_pattern(target.data, 3 * WINDOW, 1);
    pair_close(&p);
    free(source);
}
