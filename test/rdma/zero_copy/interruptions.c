// A long message whose key the receiver already has, and whose send or receive then gives up alone.
#include "suite.h"

#define TIMEOUT_MS 300

// What the sender's program does with its buffer once it has it back.
typedef enum reuse {
    OVERWRITES,
    UNMAPS
} reuse;

typedef struct attempt {
    stepped *s;
    span source;
    span target;
    span next; // The source of later messages.
    ucomm_op_id id;
    outcome sent;
    outcome received;
} attempt;

// Returns once the server has the RTS. The client has not run since it sent that.
static void announce(attempt *a, stepped *s, uint32_t timeout_ms)
{
    *a = (attempt){
        .s = s, .source = span_filled(LONG_LENGTH, 1), .target = span_map(LONG_LENGTH), .next = span_map(LONG_LENGTH)};
    spied_settle(s);
    start_send(s->client.near, a->source.data, LONG_LENGTH, OP(.id = &a->id, .timeout_ms = timeout_ms), &a->sent);
    assert_ok(ucomm_worker_progress(s->client.loop.worker));
    await_true(&s->server.loop, counters_of(s->server.near).unclaimed_messages == 1);
}

// Only the client runs.
static void withdraw(attempt *a, int status, reuse then)
{
    if (status == UCOMM_E_CANCELED) {
        assert_ok(ucomm_cancel(a->s->client.loop.worker, a->id));
    }
    await(&a->s->client.loop, &a->sent, status);
    assert_true(a->sent.undelivered);
    if (then == OVERWRITES) {
        pattern_fill(a->source.data, LONG_LENGTH, 2);
    } else {
        span_unmap(a->source);
    }
}

// The receive must fail, the connection must carry the next message, and the first one's pages must not stay pinned.
static void assert_withdrawn(attempt *a, reuse then)
{
    stepped_await(a->s, &a->received, UCOMM_E_CANCELED);
    assert_true(spy_reads(a->source, a->target).requests > 0);
    spied_settle(a->s);
    if (then == OVERWRITES) {
        span_unmap(a->source);
    }
    assert_zero_copy(a->s, a->next, a->target);
    assert_int_equal(spy_pinned_bytes(a->source), 0);
    span_unmap(a->target);
    span_unmap(a->next);
}

// The receive is posted before the server has seen the withdrawal, so it reads a buffer that is no longer lent.
static void a_withdrawn_message_is_read_but_never_delivered(const setup *given)
{
    (void)given;
    static const int endings[] = {UCOMM_E_CANCELED, UCOMM_E_TIMEOUT};
    stepped *s = standing_connection();
    for (size_t i = 0; i < COUNT(endings); i++) {
        for (reuse then = OVERWRITES; then <= UNMAPS; then++) {
            attempt a;
            announce(&a, s, endings[i] == UCOMM_E_TIMEOUT ? TIMEOUT_MS : 0);
            withdraw(&a, endings[i], then);
            start_recv(s->server.near, a.target.data, LONG_LENGTH, NULL, &a.received);
            assert_withdrawn(&a, then);
        }
    }
    standing_finish();
}

static void a_withdrawal_can_cross_the_cts(const setup *given)
{
    (void)given;
    stepped *s = standing_connection();
    for (reuse then = OVERWRITES; then <= UNMAPS; then++) {
        attempt a;
        announce(&a, s, 0);
        start_recv(s->server.near, a.target.data, LONG_LENGTH, NULL, &a.received);
        await_true(&s->server.loop, pattern_matches(a.target.data, LONG_LENGTH, 1));
        assert_pending(&a.received);
        withdraw(&a, UCOMM_E_CANCELED, then);
        assert_withdrawn(&a, then);
    }
    standing_finish();
}

static void a_receive_times_out_alone_while_its_sender_is_stopped_before_the_seal(const setup *given)
{
    (void)given;
    attempt a;
    stepped *s = standing_connection();
    announce(&a, s, 0);
    // A timeout while the adapter still has the buffer would break the connection, so there is ample time to read.
    start_recv(s->server.near, a.target.data, LONG_LENGTH, OP(.timeout_ms = 3 * TIMEOUT_MS), &a.received);
    await(&s->server.loop, &a.received, UCOMM_E_TIMEOUT);
    assert_int_equal(spy_reads(a.source, a.target).bytes, LONG_LENGTH);
    memset(a.target.data, 0, LONG_LENGTH);

    spied_settle(s);
    assert_pending(&a.sent);
    start_recv(s->server.near, a.next.data, LONG_LENGTH, NULL, &a.received);
    stepped_await(s, &a.received, UCOMM_OK);
    stepped_await(s, &a.sent, UCOMM_OK);
    assert_pattern(a.next.data, LONG_LENGTH, 1);
    assert_int_equal(spy_reads(a.source, a.next).bytes, LONG_LENGTH);
    assert_true(is_all(a.target.data, LONG_LENGTH, 0));
    standing_finish();
    span_unmap(a.source);
    span_unmap(a.target);
    span_unmap(a.next);
}

void add_interruption_tests(void)
{
    const test_case tests[] = {
        TEST(a_withdrawn_message_is_read_but_never_delivered, ONCE),
        TEST(a_withdrawal_can_cross_the_cts, ONCE),
        TEST(a_receive_times_out_alone_while_its_sender_is_stopped_before_the_seal, ONCE),
    };
    add_tests(tests, COUNT(tests));
}
