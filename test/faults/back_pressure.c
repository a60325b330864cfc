// A receiver holds no more than its limit, and the sender sees that through its callbacks and its queued bytes.
#include "support/support.h"

#define OVERHEAD 128 // What the limit counts for each message on top of its length.
#define DEFAULT_LIMIT (4 * MIB)

static void sends_past_the_limit_wait_at_the_sender(const setup *given)
{
    enum {
        FITTING = 50,
        SENDS = 80,
        SIZE = 1000
    };
    setup limited = *given;
    limited.endpoint.unclaimed_limit = FITTING * (SIZE + OVERHEAD);
    pair p;
    pair_open(&p, &limited);
    char *sources = allocate(SENDS * SIZE);
    tally sent = {0};
    for (size_t i = 0; i < SENDS; i++) {
        pattern_fill(sources + i * SIZE, SIZE, i);
        assert_ok(ucomm_send(p.near, sources + i * SIZE, SIZE, NULL, count_result, &sent));
    }
    await_count(&p.loop, &sent.calls, FITTING);
    loop_run_for(&p.loop, 20);
    assert_int_equal(sent.calls, FITTING);
    assert_int_equal(ucomm_endpoint_queued_bytes(p.near), (SENDS - FITTING) * SIZE);

    // A full queue of one tag holds up neither another tag nor the other direction.
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    assert_transfer(&p.loop, p.far, p.near, SMALL_SIZE);

    char target[SIZE];
    outcome step;
    for (size_t i = 0; i < SENDS; i++) {
        start_recv(p.far, target, SIZE, NULL, &step);
        await(&p.loop, &step, UCOMM_OK);
        assert_pattern(target, SIZE, i);
    }
    await_count(&p.loop, &sent.calls, SENDS);
    assert_ok(sent.last_failure);
    assert_int_equal(ucomm_endpoint_queued_bytes(p.near), 0);

    // The credit has come back, so a send needs no receive.
    loop_run_for(&p.loop, 10);
    start_send(p.near, sources, SIZE, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    pair_close(&p);
    free(sources);
}

static void a_waiting_send_is_not_copied(const setup *given)
{
    enum {
        SENDS = 4000,
        SIZE = 30000
    };
    pair p;
    pair_open(&p, given);
    void *source = allocate(SIZE);
    size_t before = heap_bytes();
    tally sent = {0};
    for (size_t i = 0; i < SENDS; i++) {
        assert_ok(ucomm_send(p.near, source, SIZE, NULL, count_result, &sent));
    }
    await_count(&p.loop, &sent.calls, DEFAULT_LIMIT / (SIZE + OVERHEAD));
    loop_run_for(&p.loop, 20);
    assert_between(heap_bytes(), 0, before + 30 * MIB); // Copies would take 120 MB.
    pair_close(&p);
    assert_int_equal(sent.calls, SENDS);
    free(source);
}

#define FLOOD_SIZE 64
#define WINDOW 2048 // More than the announcements that the receiver keeps.

// One side of the flood. Each slot's callback starts the next message of the stream in that slot.
static struct {
    bool is_sender;
    size_t total;
    size_t started;
    size_t ended;
    size_t wrong;
    struct slot {
        uint64_t number;
        uint64_t words[FLOOD_SIZE / sizeof(uint64_t)];
    } slots[WINDOW];
} flood;

static void on_flood_message(const ucomm_result *result, void *arg);

static void start_flood_message(ucomm_endpoint *endpoint, struct slot *slot)
{
    slot->number = flood.started++;
    if (flood.is_sender) {
        slot->words[0] = slot->number;
        slot->words[COUNT(slot->words) - 1] = ~slot->number;
        flood.wrong += ucomm_send(endpoint, slot->words, FLOOD_SIZE, NULL, on_flood_message, slot) != UCOMM_OK;
    } else {
        flood.wrong += ucomm_recv(endpoint, slot->words, FLOOD_SIZE, NULL, on_flood_message, slot) != UCOMM_OK;
    }
}

static void on_flood_message(const ucomm_result *result, void *arg)
{
    struct slot *slot = arg;
    flood.ended++;
    flood.wrong += result->length != FLOOD_SIZE || slot->words[0] != slot->number ||
                   slot->words[COUNT(slot->words) - 1] != ~slot->number;
    if (flood.started < flood.total) {
        start_flood_message(result->endpoint, slot);
    }
}

static void start_flood(pair *p, bool is_sender)
{
    memset(&flood, 0, sizeof flood);
    flood.is_sender = is_sender;
    flood.total = runs_under_address_sanitizer() ? 500000 : 10000000; // It makes each message ten times slower.
    for (size_t i = 0; i < WINDOW; i++) {
        start_flood_message(p->near, &flood.slots[i]);
    }
}

static void finish_flood(pair *p)
{
    assert_true(loop_run_until(&p->loop, &flood.ended, flood.total, 5 * PATIENCE_MS));
    assert_int_equal(flood.wrong, 0);
    process_meet(&p->peer, &p->loop);
}

static void send_flood(pair *p)
{
    process_meet(&p->peer, &p->loop);
    start_flood(p, true);
    size_t fitting = DEFAULT_LIMIT / (FLOOD_SIZE + OVERHEAD);
    await_count(&p->loop, &flood.ended, fitting);
    loop_run_for(&p->loop, 200);
    assert_int_equal(flood.ended, fitting);
    process_meet(&p->peer, &p->loop);
    finish_flood(p);
}

static void a_flood_stays_within_the_limit_and_arrives_in_order(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_endpoint *others[] = {p.near, p.far};
    pair_connect_remote(&p, send_flood);
    double heap = (double)heap_bytes();
    double resident = (double)resident_bytes();
    process_meet(&p.peer, &p.loop);
    process_meet(&p.peer, &p.loop);
    heap = (double)heap_bytes() - heap;
    resident = (double)resident_bytes() - resident;
    print_message("the receiver grew by %.0f KiB of heap, %.0f KiB resident\n", heap / KIB, resident / KIB);
    assert_between(heap, MIB, DEFAULT_LIMIT + MIB);
    assert_true(resident < 3 * DEFAULT_LIMIT); // With the link's buffers, and a sanitizer's padding.
    assert_transfer(&p.loop, others[0], others[1], LARGE_SIZE);

    double start = now_ms();
    start_flood(&p, false);
    finish_flood(&p);
    print_message("%zu messages took %.0f ms\n", flood.total, now_ms() - start);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(sends_past_the_limit_wait_at_the_sender, EACH_LINK),
        TEST(a_waiting_send_is_not_copied, EACH_LINK),
        TEST(a_flood_stays_within_the_limit_and_arrives_in_order, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
