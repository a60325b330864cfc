// No transfer waits for a much longer one, and a burst needs no round trip for each message. These count bytes and
// round trips, not time.
#include "support/messages.h"
#include "support/stepped.h"

#define ID 1
#define LONG_SIZE (4 * BULK_SIZE)

static const size_t short_sizes[] = {32 * KIB + 1, 64 * KIB + 1, MIB};

typedef struct race {
    stepped s;
    uint8_t *source;
    uint8_t *target;
    outcome long_one;
    mailbox *box;
} race;

static void race_open(race *r, const setup *given)
{
    stepped_open(&r->s, given);
    r->source = memset(allocate(LONG_SIZE), 1, LONG_SIZE);
    r->target = allocate(LONG_SIZE);
    r->box = mailbox_open(&r->s.client, ID, NULL);
}

static void race_run(race *r, void (*start_short)(race *r, size_t size, outcome *ended))
{
    for (double deadline = now_ms() + PATIENCE_MS; r->target[0] == 0; stepped_turn(&r->s)) {
        assert_true(now_ms() < deadline);
    }
    for (size_t i = 0; i < COUNT(short_sizes); i++) {
        size_t before = count_arrived(r->target, LONG_SIZE);
        outcome ended;
        start_short(r, short_sizes[i], &ended);
        stepped_await(&r->s, &ended, UCOMM_OK);
        assert_between(count_arrived(r->target, LONG_SIZE) - before, 0, LONG_SIZE / 8.0);
    }
    stepped_await(&r->s, &r->long_one, UCOMM_OK);
    stepped_close(&r->s);
    free(r->source);
    free(r->target);
}

static void start_message(race *r, size_t size, outcome *ended)
{
    assert_ok(ucomm_send(r->s.client.near, r->source, size, NULL, NULL, NULL));
    start_recv(r->s.server.near, scratch_allocate(size), size, NULL, ended);
}

static void a_message_passes_a_long_one(const setup *given)
{
    race r;
    race_open(&r, given);
    assert_ok(ucomm_send(r.s.client.near, r.source, LONG_SIZE, NULL, NULL, NULL));
    start_recv(r.s.server.near, r.target, LONG_SIZE, NULL, &r.long_one);
    race_run(&r, start_message);
}

static void call_for(race *r, void *target, size_t size, outcome *ended)
{
    size_t number = r->box->count;
    assert_ok(ucomm_call(r->s.server.near, ID, NULL, 0, target, size, NULL, record, fresh(ended)));
    stepped_run_until(&r->s, &r->box->messages[number].calls);
    assert_ok(ucomm_reply(r->s.client.loop.worker, r->box->messages[number].call,
                          &(ucomm_buffer){.data = r->source, .length = size}, 1, NULL, NULL, NULL));
}

static void start_call(race *r, size_t size, outcome *ended)
{
    call_for(r, scratch_allocate(size), size, ended);
}

static void a_reply_passes_a_long_one(const setup *given)
{
    race r;
    race_open(&r, given);
    call_for(&r, r.target, LONG_SIZE, &r.long_one);
    race_run(&r, start_call);
}

static void start_request(race *r, size_t size, outcome *ended)
{
    assert_ok(ucomm_send_to_handler(r->s.client.near, ID, &(ucomm_buffer){.data = r->source, .length = size}, 1, NULL,
                                    INTO(ended)));
}

static void a_request_passes_a_long_one_that_was_claimed(const setup *given)
{
    race r;
    race_open(&r, given);
    mailbox *claims = mailbox_open(&r.s.server, ID + 1, OP(.flags = UCOMM_RECV_CLAIM));
    mailbox_open(&r.s.server, ID, NULL);
    assert_ok(ucomm_send_to_handler(r.s.client.near, ID + 1, &(ucomm_buffer){.data = r.source, .length = LONG_SIZE}, 1,
                                    NULL, NULL, NULL));
    stepped_run_until(&r.s, &claims->count);
    assert_ok(ucomm_claim_recv(claims->messages[0].claim, &(ucomm_buffer){.data = r.target, .length = LONG_SIZE}, 1,
                               NULL, record, fresh(&r.long_one)));
    race_run(&r, start_request);
}

static void messages_of_one_size_finish_one_after_another(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded sends[2];
    guarded receives[2];
    for (size_t i = 0; i < 2; i++) {
        guarded_send(&sends[i], s.client.near, BULK_SIZE, 0);
        sends[i].buffer[BULK_SIZE / 2] = 1;
        guarded_recv(&receives[i], s.server.near, BULK_SIZE, 0);
    }
    stepped_await(&s, &receives[0].result, UCOMM_OK);
    assert_int_equal(receives[1].buffer[BULK_SIZE / 2], 0);
    stepped_await(&s, &sends[1].result, UCOMM_OK);
    stepped_close(&s);
    for (size_t i = 0; i < 2; i++) {
        guarded_free(&sends[i]);
        guarded_free(&receives[i]);
    }
}

typedef struct burst {
    size_t size;
    size_t count;
    const uint8_t *bytes; // Message i starts at byte i.
    uint8_t *target;
    size_t taken;
    size_t wrong;
} burst;

static void take_next(const ucomm_result *result, void *arg)
{
    burst *b = arg;
    const void *bytes = result->frames != NULL ? result->frames[0].data : b->target;
    b->wrong += result->status != UCOMM_OK || memcmp(bytes, b->bytes + b->taken, b->size) != 0;
    if (++b->taken < b->count && result->frames == NULL) {
        b->wrong += ucomm_recv(result->endpoint, b->target, b->size, NULL, take_next, b) != UCOMM_OK;
    }
}

// Each side runs until it has nothing to do, so each round is a round trip. Shared memory moves at most 48 packets in
// one.
static size_t count_round_trips(const setup *given, size_t size, size_t count, bool to_handler)
{
    stepped s;
    stepped_open(&s, given);
    burst b = {size, count, scratch_pattern(size + count, 1), scratch_allocate(size), 0, 0};
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, ID, NULL, take_next, &b));
    assert_ok(to_handler ? UCOMM_OK : ucomm_recv(s.server.near, b.target, size, NULL, take_next, &b));
    for (size_t i = 0; i < count; i++) {
        ucomm_buffer buffer = {.data = (void *)(b.bytes + i), .length = size};
        assert_ok(to_handler ? ucomm_send_to_handler(s.client.near, ID, &buffer, 1, NULL, NULL, NULL)
                             : ucomm_sendv(s.client.near, &buffer, 1, NULL, NULL, NULL));
    }
    size_t rounds = 0;
    for (; b.taken < count && rounds <= count; rounds++) {
        loop_run_until_quiet(&s.client.loop);
        loop_run_until_quiet(&s.server.loop);
    }
    assert_true(b.taken == count && b.wrong == 0);
    stepped_close(&s);
    return rounds;
}

static void a_burst_past_the_credit_has_no_cliff(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = 128 * KIB; // A thirtieth of the burst, and less than the link takes at once.
    assert_between(count_round_trips(&limited, 1000, 3500, false), 1, 70);
    assert_between(count_round_trips(&limited, 1000, 3500, true), 1, 70);
}

static void long_requests_are_fetched_ahead(const setup *given)
{
    assert_between(count_round_trips(given, 128 * KIB, 200, true), 1, 40);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_message_passes_a_long_one, EACH_LINK),
        TEST(a_reply_passes_a_long_one, EACH_LINK),
        TEST(a_request_passes_a_long_one_that_was_claimed, EACH_LINK),
        TEST(messages_of_one_size_finish_one_after_another, EACH_LINK),
        TEST(a_burst_past_the_credit_has_no_cliff, ONCE),
        TEST(long_requests_are_fetched_ahead, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
