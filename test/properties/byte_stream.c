// Seeded random writes, reads and canceled reads, several at a time: the bytes that are read are the bytes written.
#include "support/messages.h"

#define IN_FLIGHT 4

typedef struct history {
    pair p;
    uint64_t random;
    size_t longest; // Of a write or a read.
    uint8_t *bytes;
    size_t total;
    size_t written;
    size_t checked;
    size_t writes;
    tally ended_writes;
} history;

static size_t roll_length(history *h)
{
    const size_t bounds[] = {1, 20, h->longest / 8, h->longest};
    return 1 + random_below(&h->random, bounds[random_below(&h->random, COUNT(bounds))]);
}

static void write_at_least(history *h, size_t wanted)
{
    while (h->written < wanted || random_below(&h->random, 4) == 0) {
        size_t length = roll_length(h) - 1;
        assert_true(h->written + length <= h->total);
        assert_ok(ucomm_write(h->p.near, h->bytes + h->written, length, NULL, count_result, &h->ended_writes));
        h->written += length;
        h->writes++;
    }
}

static void read_some(history *h)
{
    struct {
        buffer_list target;
        bool is_exact;
        ucomm_op_id id;
        outcome result;
    } reads[IN_FLIGHT];
    size_t count = 1 + random_below(&h->random, IN_FLIGHT);
    size_t room = 0;
    for (size_t i = 0; i < count; i++) {
        reads[i].target = LIST(roll_length(h));
        reads[i].is_exact = random_below(&h->random, 2) == 0;
        room += reads[i].target.length;
        assert_ok(ucomm_read(h->p.far, reads[i].target.buffers[0].data, reads[i].target.length,
                             OP(.id = &reads[i].id, .flags = reads[i].is_exact ? UCOMM_READ_EXACT : 0),
                             INTO(&reads[i].result)));
    }
    write_at_least(h, h->checked + room);
    for (size_t turns = random_below(&h->random, 3); turns > 0; turns--) {
        assert_ok(ucomm_worker_progress(h->p.loop.worker));
    }
    size_t victim = random_below(&h->random, 2 * count);
    bool is_canceled = victim < count && ucomm_cancel(h->p.loop.worker, reads[victim].id) == UCOMM_OK;

    for (size_t i = 0; i < count; i++) {
        const outcome *result = &reads[i].result;
        size_t capacity = reads[i].target.length;
        bool succeeds = !is_canceled || i != victim;
        await(&h->p.loop, result, succeeds ? UCOMM_OK : UCOMM_E_CANCELED);
        assert_between(result->length, !succeeds ? 0 : reads[i].is_exact ? capacity : 1, capacity);
        assert_int_equal(memcmp(reads[i].target.buffers[0].data, h->bytes + h->checked, result->length), 0);
        h->checked += result->length;
    }
    scratch_release();
}

static void run_history(const setup *given, uint64_t limit, size_t longest)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = limit;
    history h = {.random = limit, .longest = longest, .total = 100 * longest};
    h.bytes = pattern_new(h.total, limit);
    pair_open(&h.p, &limited);
    while (h.written < h.total * 3 / 4) {
        read_some(&h);
    }

    outcome closed;
    outcome rest;
    void *target = scratch_allocate(h.total);
    start_close(h.p.near, NULL, &closed);
    assert_ok(ucomm_read(h.p.far, target, h.total, OP(.flags = UCOMM_READ_EXACT), INTO(&rest)));
    await(&h.p.loop, &rest, UCOMM_E_CLOSED);
    await(&h.p.loop, &closed, UCOMM_OK);
    assert_int_equal(h.checked + rest.length, h.written);
    assert_int_equal(memcmp(target, h.bytes + h.checked, rest.length), 0);
    assert_int_equal(h.ended_writes.calls, h.writes);
    assert_ok(h.ended_writes.last_failure);
    pair_close(&h.p);
    free(h.bytes);
}

static void the_bytes_read_are_the_bytes_written(const setup *given)
{
    run_history(given, 1, 24);
    run_history(given, 300, 1000);
    run_history(given, 50 * KIB, 100 * KIB);
    run_history(given, 4 * MIB, 200 * KIB);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_bytes_read_are_the_bytes_written, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
