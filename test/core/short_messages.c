// A short send or receive without options has a path of its own. It must keep the rules beside the ordinary one.
#include "support/messages.h"

#define OVERHEAD 128 // What the unclaimed limit counts for each message on top of its length.
#define CAPACITY 300
#define UNTOUCHED 0xa5

typedef struct message {
    size_t length;
    uint8_t source[CAPACITY];
    uint8_t target[CAPACITY + 1];
    outcome received;
} message;

static void send_some_way(pair *p, message *next, uint64_t tag, uint64_t *random, tally *sent)
{
    next->length = random_below(random, 4) > 0 ? random_below(random, 140) : random_below(random, CAPACITY + 1);
    pattern_fill(next->source, next->length, tag);
    size_t way = random_below(random, 8);
    const ucomm_op_options *options =
        OP(.tag = tag, .timeout_ms = way == 0 ? PATIENCE_MS : 0, .header = "h", .header_length = way == 1);
    const ucomm_buffer whole = {.data = next->source, .length = next->length};
    assert_ok(way == 2 ? ucomm_sendv(p->near, &whole, 1, options, count_result, sent)
                       : ucomm_send(p->near, next->source, next->length, options, count_result, sent));
}

static void receive_some_way(pair *p, message *next, uint64_t *random)
{
    memset(next->target, UNTOUCHED, sizeof next->target);
    size_t way = random_below(random, 8);
    const ucomm_op_options *options = OP(.tag_ignore = UINT64_MAX, .timeout_ms = way == 0 ? PATIENCE_MS : 0);
    const ucomm_buffer parts[] = {{.data = next->target, .length = 9},
                                  {.data = next->target + 9, .length = CAPACITY - 9}};
    assert_ok(way == 1 ? ucomm_recvv(p->far, parts, COUNT(parts), options, record, &next->received)
                       : ucomm_recv(p->far, next->target, CAPACITY, options, record, &next->received));
}

// The receives are ahead in some stretches, and in others so far behind that the sender runs out of credit.
static void order_holds_across_paths(const setup *given)
{
    enum {
        MESSAGES = 4000,
        STRETCH = 200
    };
    setup limited = *given;
    limited.endpoint.unclaimed_limit = 4 * KIB;
    pair p;
    pair_open(&p, &limited);
    message *messages = scratch_allocate(MESSAGES * sizeof *messages);
    tally sent = {0};
    uint64_t random = 1;
    for (size_t sends = 0, receives = 0; sends < MESSAGES || receives < MESSAGES;) {
        bool is_send = random_below(&random, 4) < ((sends + receives) / STRETCH % 4 < 2 ? 1U : 3U);
        if (is_send && sends < MESSAGES) {
            send_some_way(&p, &messages[sends], sends, &random, &sent);
            sends++;
        } else if (receives < MESSAGES) {
            receive_some_way(&p, &messages[receives++], &random);
        }
        if (random_below(&random, 3) == 0) {
            assert_ok(ucomm_worker_progress(p.loop.worker));
        }
    }
    await_count(&p.loop, &sent.calls, MESSAGES);
    assert_int_equal(sent.failures, 0);
    for (size_t i = 0; i < MESSAGES; i++) {
        await(&p.loop, &messages[i].received, UCOMM_OK);
        assert_int_equal(messages[i].received.tag, i);
        assert_int_equal(messages[i].received.length, messages[i].length);
        assert_pattern(messages[i].target, messages[i].length, i);
        assert_int_equal(messages[i].target[messages[i].length], UNTOUCHED);
    }
    pair_close(&p);
}

// There are more long sends than may be announced, while the link has room and the short send has credit.
static void a_short_send_stays_behind_sends_that_wait(const setup *given)
{
    enum {
        LONG_SENDS = 6000
    };
    pair p;
    pair_open(&p, given);
    const void *source = scratch_allocate(LARGE_SIZE);
    for (uint64_t tag = 0; tag < LONG_SENDS; tag++) {
        assert_ok(ucomm_send(p.near, source, LARGE_SIZE, OP(.tag = tag), NULL, NULL));
    }
    loop_run_until_quiet(&p.loop);
    outcome sent;
    start_send(p.near, source, 8, OP(.tag = LONG_SENDS), &sent);
    loop_run_until_quiet(&p.loop);
    assert_pending(&sent);
    for (uint64_t tag = 0; tag <= LONG_SENDS; tag++) {
        outcome received;
        start_recv(p.far, NULL, 0, OP(.tag_ignore = UINT64_MAX, .flags = UCOMM_RECV_DISCARD), &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_int_equal(received.tag, tag);
    }
    await(&p.loop, &sent, UCOMM_OK);
    pair_close(&p);
}

// Returns how many complete without a receive. Then it receives them all.
static size_t count_eager_sends(pair *p, size_t attempts)
{
    tally sent = {0};
    for (uint64_t i = 0; i < attempts; i++) {
        assert_ok(ucomm_send(p->near, scratch_pattern(8, i), 8, NULL, count_result, &sent));
        loop_run_until_quiet(&p->loop);
    }
    size_t eager = sent.calls;
    for (uint64_t i = 0; i < attempts; i++) {
        assert_next_message(&p->loop, p->far, 8, i);
    }
    await_count(&p->loop, &sent.calls, attempts);
    return eager;
}

static void credit_is_spent_and_comes_back(const setup *given)
{
    enum {
        FITTING = 40
    };
    setup limited = *given;
    limited.endpoint.links = UCOMM_LINK_SHARED_MEMORY;
    limited.endpoint.unclaimed_limit = FITTING * (8 + OVERHEAD);
    pair p;
    pair_open(&p, &limited);
    assert_int_equal(count_eager_sends(&p, 2 * FITTING), FITTING);
    for (size_t i = 0; i < 10 * FITTING; i++) {
        assert_transfer(&p.loop, p.near, p.far, 8);
    }
    assert_between(count_eager_sends(&p, 2 * FITTING), FITTING * 0.75, FITTING); // A quarter may still be owed.
    pair_close(&p);
}

static void only_a_receive_that_matches_and_has_room_takes_a_message(const setup *given)
{
    pair p;
    pair_open(&p, given);
    char targets[3][8] = {""};
    outcome other_tag;
    outcome too_small;
    outcome received;
    start_recv(p.far, targets[0], 8, OP(.tag = 1), &other_tag);
    start_recv(p.far, targets[1], 8, OP(.tag = 2), &received);
    assert_ok(ucomm_send(p.near, "first", 6, OP(.tag = 2), NULL, NULL));
    await(&p.loop, &received, UCOMM_OK);
    assert_string_equal(targets[1], "first");

    start_recv(p.near, targets[2], 6, NULL, &too_small);
    assert_ok(ucomm_send(p.far, "second", 7, NULL, NULL, NULL));
    await(&p.loop, &too_small, UCOMM_E_TOO_SMALL);
    assert_true(targets[0][0] == '\0' && targets[2][0] == '\0');
    assert_pending(&other_tag);
    pair_close(&p);
}

typedef struct forking {
    process child;
    ucomm_waiter *waiter;
    int statuses[2];
} forking;

static void fork_and_answer(const ucomm_result *result, void *arg)
{
    static char unused[8];
    forking *state = arg;
    state->child.pid = fork();
    state->statuses[0] = ucomm_send(result->endpoint, scratch_pattern(8, 1), 8, NULL, NULL, NULL);
    state->statuses[1] = ucomm_recv(result->endpoint, unused, sizeof unused, NULL, NULL, NULL);
    ucomm_waiter_callback(result, state->waiter);
}

// The child shares the rings, so anything that it did to them would show in the parent.
static void a_child_forked_by_a_receive_leaves_the_link_alone(const setup *given)
{
    for (int is_waited = 0; is_waited <= 1; is_waited++) {
        pair p;
        pair_open(&p, given);
        forking state = {.child = {.pid = -1, .channel = -1}};
        assert_ok(ucomm_waiter_create(p.loop.worker, &state.waiter));
        assert_ok(ucomm_recv(p.far, scratch_allocate(8), 8, NULL, fork_and_answer, &state));
        for (uint64_t i = 0; i < 3; i++) {
            assert_ok(ucomm_send(p.near, scratch_pattern(8, i), 8, NULL, NULL, NULL));
        }
        int status = UCOMM_OK;
        for (double deadline = now_ms() + PATIENCE_MS; state.child.pid < 0 && now_ms() < deadline;) {
            status = is_waited ? ucomm_wait(state.waiter, PATIENCE_MS, NULL) : ucomm_worker_progress(p.loop.worker);
        }
        if (state.child.pid == 0) {
            _exit(state.statuses[0] != UCOMM_E_STATE || state.statuses[1] != UCOMM_E_STATE ||
                  (is_waited && status != UCOMM_E_STATE));
        }
        assert_true(state.child.pid > 0);
        assert_int_equal(process_wait(&state.child), 0);
        assert_true(status == UCOMM_OK && state.statuses[0] == UCOMM_OK && state.statuses[1] == UCOMM_OK);
        assert_next_message(&p.loop, p.far, 8, 2);
        assert_next_message(&p.loop, p.near, 8, 1);
        assert_no_message(&p.loop, p.near);
        assert_transfer(&p.loop, p.far, p.near, LARGE_SIZE);
        pair_close(&p);
        assert_ok(ucomm_waiter_destroy(state.waiter));
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(order_holds_across_paths, EACH_LINK | NO_SPIN),
        TEST(a_short_send_stays_behind_sends_that_wait, NO_SPIN),
        TEST(credit_is_spent_and_comes_back, NO_SPIN),
        TEST(only_a_receive_that_matches_and_has_room_takes_a_message, EACH_LINK),
        TEST(a_child_forked_by_a_receive_leaves_the_link_alone, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
