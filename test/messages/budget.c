// memory-limit bounds what all peers together can make a context hold. Senders wait their turn, and none is dropped.
#include "star.h"

#define LIMIT (8 * MIB)
#define LIMIT_TEXT "8M"
#define ID 1
#define BOUND MS(200)

// What the endpoints may hold outside the budget.
#define FLOORS (STAR_CLIENTS * (20 * KIB))

static size_t reserved(const star *s)
{
    ucomm_counters counters = star_counters(s);
    return counters.held_bytes + counters.credit_bytes;
}

static void send_to_handler(star *s, size_t client, void *bytes, size_t size, outcome *sent)
{
    assert_ok(ucomm_send_to_handler(s->clients[client].near, ID, &(ucomm_buffer){.data = bytes, .length = size}, 1,
                                    NULL, INTO(sent)));
}

#define FLOODERS (STAR_CLIENTS - 1)
#define FLOOD_MESSAGES 200
#define FLOOD_SIZE (20 * KIB)
#define FLOOD_BYTES (FLOOD_MESSAGES * FLOOD_SIZE)

// Each flooder offers twice the budget, as messages, headers and stream bytes.
static void flood(star *s, tally *sent)
{
    const uint8_t *bytes = scratch_pattern(FLOOD_BYTES, 1);
    const ucomm_op_options *with_header = OP(.tag = 1, HEADER(40 * KIB, 2));
    for (size_t client = 0; client < FLOODERS; client++) {
        ucomm_endpoint *endpoint = s->clients[client].near;
        assert_ok(ucomm_write(endpoint, bytes, FLOOD_BYTES, NULL, count_result, sent));
        for (size_t i = 0; i < FLOOD_MESSAGES; i++) {
            assert_ok(ucomm_send(endpoint, bytes + i * FLOOD_SIZE, FLOOD_SIZE, NULL, count_result, sent));
        }
        for (size_t i = 0; i < FLOOD_MESSAGES; i++) {
            assert_ok(ucomm_send(endpoint, bytes, LARGE_SIZE, with_header, count_result, sent));
        }
    }
    star_run_for(s, ALL_CLIENTS, 2 * BOUND);
}

static void drain(star *s, size_t client)
{
    uint8_t *target = scratch_allocate(FLOOD_BYTES);
    outcome step;
    assert_ok(ucomm_read(s->accepted[client], target, FLOOD_BYTES, OP(.flags = UCOMM_READ_EXACT), INTO(&step)));
    star_await(s, ALL_CLIENTS, &step, UCOMM_OK);
    assert_pattern(target, FLOOD_BYTES, 1);
    memset(target, 0, FLOOD_BYTES);
    for (size_t i = 0; i < 2 * (size_t)FLOOD_MESSAGES; i++) {
        bool is_small = i < FLOOD_MESSAGES;
        start_recv(s->accepted[client], is_small ? target + i * FLOOD_SIZE : NULL, is_small ? FLOOD_SIZE : 0,
                   is_small ? NULL : OP(.tag = 1, .flags = UCOMM_RECV_DISCARD), &step);
        star_await(s, ALL_CLIENTS, &step, UCOMM_OK);
        assert_between(reserved(s), 0, 0.5 * LIMIT + FLOORS);
    }
    assert_pattern(target, FLOOD_BYTES, 1);
}

static void floods_stay_within_the_budget_and_lose_nothing(const setup *given)
{
    star s;
    star_open(&s, given, LIMIT_TEXT);
    tally sent = {0};
    flood(&s, &sent);
    assert_int_equal(star_counters(&s).memory_limit, LIMIT);
    assert_between(star_counters(&s).held_bytes, 0.25 * LIMIT, 0.5 * LIMIT);
    assert_between(reserved(&s), 0, 0.5 * LIMIT + FLOORS);
    assert_true(mock_clock_next_alarm() > mock_clock_now() + BOUND); // Waiting senders cost no wake-ups.
    for (size_t client = 0; client < FLOODERS; client++) {
        drain(&s, client);
    }
    star_run_for(&s, ALL_CLIENTS, MS(10));
    assert_int_equal(sent.calls, FLOODERS * (2 * FLOOD_MESSAGES + 1));
    assert_int_equal(sent.failures, 0);
    assert_int_equal(star_counters(&s).held_bytes, 0);
    star_close(&s);
}

static void a_polite_client_is_served_during_a_flood_and_earns_credit(const setup *given)
{
    star s;
    star_open(&s, given, LIMIT_TEXT);
    tally flooded = {0};
    flood(&s, &flooded);
    mailbox *box = mailbox_open(&s.server, ID, NULL);
    ucomm_endpoint *polite = s.clients[FLOODERS].near;
    const size_t sizes[] = {8, FLOOD_SIZE, LARGE_SIZE, 2 * MIB};
    uint8_t *target = scratch_allocate(2 * MIB);
    outcome sent;
    outcome received;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        buffer_list source = list_filled(LIST(sizes[i]), i);
        const ucomm_op_options *options = OP(HEADER(UCOMM_HEADER_MAX, i));
        assert_ok(ucomm_send_to_handler(polite, ID, ALL_OF(source), options, INTO(&sent)));
        star_await(&s, ALL_CLIENTS, &sent, UCOMM_OK);
        assert_placed(&box->messages[i], source, i);
        assert_ok(ucomm_sendv(polite, ALL_OF(source), options, INTO(&sent)));
        start_recv(s.accepted[FLOODERS], target, sizes[i], NULL, &received);
        star_await(&s, ALL_CLIENTS, &sent, UCOMM_OK);
        star_await(&s, ALL_CLIENTS, &received, UCOMM_OK);
        assert_pattern(target, sizes[i], i);
    }
    start_send(polite, target, FLOOD_SIZE, NULL, &sent);
    star_await(&s, ALL_CLIENTS, &sent, UCOMM_OK);
    star_close(&s);
}

static void credit_that_lies_idle_goes_to_a_sender_that_needs_it(const setup *given)
{
    star s;
    star_open(&s, given, LIMIT_TEXT);
    const size_t size = 2 * MIB;
    uint8_t *bytes = scratch_allocate(size);
    outcome step;
    for (size_t client = 0; client < STAR_CLIENTS; client++) {
        assert_ok(ucomm_write(s.clients[client].near, bytes, size, NULL, INTO(&step)));
        star_await(&s, ALL_CLIENTS, &step, UCOMM_OK); // With no read posted.
        assert_ok(ucomm_read(s.accepted[client], bytes, size, OP(.flags = UCOMM_READ_EXACT), INTO(&step)));
        star_await(&s, ALL_CLIENTS, &step, UCOMM_OK);
    }
    star_close(&s);
}

typedef struct watcher {
    const star *star;
    size_t handled;
    size_t most_held;
    size_t wrong;
} watcher;

static void note_held(const ucomm_result *result, void *arg)
{
    watcher *seen = arg;
    ucomm_counters counters = {.struct_size = sizeof counters};
    ucomm_worker_counters(seen->star->server.loop.worker, &counters);
    seen->most_held = counters.held_bytes > seen->most_held ? counters.held_bytes : seen->most_held;
    seen->wrong += !pattern_matches(result->frames[0].data, result->length, 1);
    seen->handled++;
}

static size_t most_held_for(const setup *given, size_t size)
{
    star s;
    star_open(&s, given, LIMIT_TEXT);
    watcher seen = {.star = &s};
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, ID, NULL, note_held, &seen));
    void *bytes = scratch_pattern(size, 1);
    outcome sent[2 * STAR_CLIENTS];
    for (size_t i = 0; i < COUNT(sent); i++) {
        send_to_handler(&s, i % STAR_CLIENTS, bytes, size, &sent[i]);
    }
    for (size_t i = 0; i < COUNT(sent); i++) {
        star_await(&s, ALL_CLIENTS, &sent[i], UCOMM_OK);
    }
    assert_true(seen.handled == COUNT(sent) && seen.wrong == 0);
    assert_int_equal(star_counters(&s).held_bytes, 0);
    star_close(&s);
    return seen.most_held;
}

static void handlers_payloads_wait_for_room(const setup *given)
{
    assert_between(most_held_for(given, 2 * MIB), 2 * MIB, LIMIT);
}

static void a_payload_that_is_longer_than_the_budget_goes_in_alone(const setup *given)
{
    assert_between(most_held_for(given, LIMIT + MIB), LIMIT + MIB, LIMIT + MIB + FLOORS);
}

static void a_short_payload_does_not_wait_for_a_long_one(const setup *given)
{
    star s;
    star_open(&s, given, "16M");
    mailbox_open(&s.server, ID, NULL);
    void *bytes = scratch_allocate(BULK_SIZE);
    outcome sent[2];
    send_to_handler(&s, 0, bytes, BULK_SIZE, &sent[0]);
    star_run_for(&s, NO_CLIENT, MS(5));
    send_to_handler(&s, 1, bytes, 100 * KIB, &sent[1]);
    star_await(&s, CLIENT(1), &sent[1], UCOMM_OK);
    assert_between(star_counters(&s).held_bytes, BULK_SIZE, BULK_SIZE + FLOORS);
    star_close(&s);
}

static void a_stalled_payload_gives_way_and_then_starts_again(const setup *given)
{
    star s;
    star_open(&s, given, LIMIT_TEXT);
    watcher seen = {.star = &s};
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, ID, NULL, note_held, &seen));
    outcome sent[3];
    send_to_handler(&s, 0, scratch_pattern(BULK_SIZE, 1), BULK_SIZE, &sent[0]);
    send_to_handler(&s, 0, scratch_pattern(SMALL_SIZE, 1), SMALL_SIZE, &sent[1]);
    star_run_client(&s, 0);
    star_run_for(&s, NO_CLIENT, MS(5));
    star_run_client(&s, 0);
    star_run_for(&s, NO_CLIENT, 2 * BOUND);
    assert_between(star_counters(&s).held_bytes, BULK_SIZE, BULK_SIZE + FLOORS); // Nobody else needs it.

    send_to_handler(&s, 1, scratch_pattern(LARGE_SIZE, 1), LARGE_SIZE, &sent[2]);
    assert_between(star_run_until(&s, CLIENT(1), &sent[2].calls), 0, BOUND);
    star_run_for(&s, CLIENT(1), BOUND);
    assert_between(star_counters(&s).held_bytes, 0, FLOORS);
    assert_int_equal(seen.handled, 1);
    for (size_t i = 0; i < COUNT(sent); i++) {
        star_await(&s, ALL_CLIENTS, &sent[i], UCOMM_OK);
    }
    assert_true(seen.wrong == 0 && sent[0].order < sent[1].order);
    star_close(&s);
}

static void a_sender_that_waits_for_room_may_give_up_or_go(const setup *given)
{
    star s;
    star_open(&s, given, LIMIT_TEXT);
    mailbox *box = mailbox_open(&s.server, ID, NULL);
    buffer_list source = LIST(LIMIT);
    outcome sent[STAR_CLIENTS];
    ucomm_op_id ids[STAR_CLIENTS];
    for (size_t i = 0; i < STAR_CLIENTS; i++) {
        assert_ok(ucomm_send_to_handler(s.clients[i].near, ID, ALL_OF(source), OP(.id = &ids[i]), INTO(&sent[i])));
        star_run_for(&s, NO_CLIENT, MS(1));
    }
    assert_ok(ucomm_cancel(s.clients[1].loop.worker, ids[1]));
    assert_ok(ucomm_endpoint_close(s.clients[2].near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), NULL, NULL));
    assert_ok(ucomm_endpoint_close(s.accepted[3], NULL, NULL, NULL));
    star_await(&s, CLIENT(1) | CLIENT(2) | CLIENT(3), &sent[3], UCOMM_E_CLOSED);
    assert_true(sent[3].undelivered);
    star_await(&s, ALL_CLIENTS, &sent[0], UCOMM_OK);
    star_await(&s, ALL_CLIENTS, &sent[4], UCOMM_OK);
    star_run_for(&s, ALL_CLIENTS, MS(50));
    assert_int_equal(box->count, 2);
    assert_int_equal(star_counters(&s).held_bytes, 0);
    star_close(&s);
}

static void a_frame_list_that_could_never_fit_fails_at_its_sender(const setup *given)
{
    star s;
    star_open(&s, given, "1M");
    for (size_t excess = 0; excess < 2; excess++) {
        buffer_list source = list_even(MIB / 512 + excess, 100);
        outcome sent;
        assert_ok(ucomm_sendv(s.clients[0].near, ALL_OF(source),
                              OP(.flags = UCOMM_SEND_FRAMES, HEADER(UCOMM_HEADER_MAX, 1)), INTO(&sent)));
        assert_ok(ucomm_recv(s.any, NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), NULL, NULL));
        star_await(&s, ALL_CLIENTS, &sent, excess == 0 ? UCOMM_OK : UCOMM_E_NO_RESOURCE);
    }
    star_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(floods_stay_within_the_budget_and_lose_nothing, EACH_LINK | NO_SPIN),
        TEST(a_polite_client_is_served_during_a_flood_and_earns_credit, EACH_LINK | NO_SPIN),
        TEST(credit_that_lies_idle_goes_to_a_sender_that_needs_it, EACH_LINK | NO_SPIN),
        TEST(handlers_payloads_wait_for_room, EACH_LINK | NO_SPIN),
        TEST(a_payload_that_is_longer_than_the_budget_goes_in_alone, NO_SPIN),
        TEST(a_short_payload_does_not_wait_for_a_long_one, NO_SPIN),
        TEST(a_stalled_payload_gives_way_and_then_starts_again, EACH_LINK | NO_SPIN),
        TEST(a_sender_that_waits_for_room_may_give_up_or_go, EACH_LINK | NO_SPIN),
        TEST(a_frame_list_that_could_never_fit_fails_at_its_sender, NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
