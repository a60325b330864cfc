// Seeded random histories in which long messages are canceled and time out at any stage, at both ends, while the two
// workers and the clock move separately.
//
// A few topics share the connection, so that transfers interleave. Each has one receive at a time, so that there is
// only one order in which its messages may arrive.
#include "support/mock_clock.h"
#include "support/stepped.h"

#include <sys/mman.h>

#define TOPICS 3
#define TOPIC_BITS 8
#define MESSAGES 40
#define MOST_PENDING_SENDS 5
#define MOST_RECEIVES 1000
#define SHORTEST sizeof(uint64_t)
#define LONGEST (6 * MIB)
#define LONGEST_TIMEOUT_MS 6
#define LEAST_HISTORIES 3
#define MOST_HISTORIES 40

typedef enum role {
    SEND,
    RECEIVE,
    CLAIM_RECEIVE,
    ROLES
} role;

typedef struct attempt {
    struct history *history;
    role role;
    guarded op;
    uint64_t tag;      // Above the topic, a send's has its number, from 1 on. Its payload starts with that too.
    uint64_t deadline; // 0 if it has none.
    bool canceled;
    bool is_judged;
    bool is_received;

    // As its callback found them.
    bool undelivered;
    bool is_intact;
    bool was_moving;
    bool was_early;
} attempt;

typedef struct topic {
    attempt *receive; // NULL while it has none.
    ucomm_claim *claim;
    outcome probe;
    ucomm_op_id probe_id; // 0 while it has none.
    size_t last_received;
} topic;

// What has given up in mid-payload.
typedef struct coverage {
    size_t canceled[ROLES];
    size_t timed_out[ROLES];
    size_t undelivered;
} coverage;

typedef struct history {
    stepped both;
    attempt sends[MESSAGES];
    size_t send_count;
    attempt receives[MOST_RECEIVES];
    size_t receive_count;
    topic topics[TOPICS];
    const uint8_t *pattern;
    bool is_calm; // Nothing new gives up.
    coverage *seen;
    uint64_t random;
} history;

static size_t roll(history *h, size_t bound)
{
    return random_below(&h->random, bound);
}

static uint64_t number_in(uint64_t tag)
{
    return tag >> TOPIC_BITS;
}

static topic *topic_of(history *h, uint64_t tag)
{
    return &h->topics[tag % (1 << TOPIC_BITS)];
}

static bool is_pending(const attempt *a)
{
    return a != NULL && a->op.result.calls == 0;
}

// The number of the message that has begun to land in a pending receive, or 0.
static uint64_t number_landing_in(const attempt *receive)
{
    uint64_t number;
    memcpy(&number, receive->op.buffer, sizeof number);
    return number;
}

static void send_ended(const ucomm_result *result, void *arg)
{
    attempt *send = arg;
    const attempt *receive = topic_of(send->history, send->tag)->receive;
    send->undelivered = result->undelivered != 0;
    send->was_moving = is_pending(receive) && number_landing_in(receive) == number_in(send->tag);
    send->was_early = mock_clock_now() < send->deadline;
    guarded_record(result, &send->op);
}

static void receive_ended(const ucomm_result *result, void *arg)
{
    attempt *receive = arg;
    uint64_t number = number_landing_in(receive);
    receive->was_moving = number != 0;
    receive->was_early = mock_clock_now() < receive->deadline;
    receive->is_intact =
        result->status == UCOMM_OK && number == number_in(result->tag) &&
        memcmp(receive->op.buffer + SHORTEST, receive->history->pattern + number, result->length - SHORTEST) == 0;
    guarded_record(result, &receive->op);
}

// Returns its timeout.
static uint32_t prepare(history *h, attempt *a, role given, uint64_t tag, size_t size)
{
    uint32_t timeout_ms =
        !h->is_calm && roll(h, given == SEND ? 4 : 3) == 0 ? 1 + (uint32_t)roll(h, LONGEST_TIMEOUT_MS) : 0;
    *a = (attempt){
        .history = h, .role = given, .tag = tag, .deadline = timeout_ms != 0 ? mock_clock_now() + MS(timeout_ms) : 0};
    guarded_map(&a->op, size);
    return timeout_ms;
}

static void do_send(history *h)
{
    size_t pending = 0;
    for (size_t i = 0; i < h->send_count; i++) {
        pending += is_pending(&h->sends[i]);
    }
    if (pending == MOST_PENDING_SENDS || h->send_count == MESSAGES) {
        return;
    }
    const size_t bounds[] = {3000, 200 * KIB, MIB, LONGEST, LONGEST};
    size_t size = SHORTEST + roll(h, bounds[roll(h, COUNT(bounds))] - SHORTEST);
    attempt *send = &h->sends[h->send_count++];
    uint64_t number = h->send_count;
    uint32_t timeout_ms = prepare(h, send, SEND, number << TOPIC_BITS | roll(h, TOPICS), size);
    memcpy(send->op.buffer, &number, SHORTEST);
    memcpy(send->op.buffer + SHORTEST, h->pattern + number, size - SHORTEST);
    assert_ok(ucomm_send(h->both.client.near, send->op.buffer, size,
                         OP(.tag = send->tag, .timeout_ms = timeout_ms, .id = &send->op.id), send_ended, send));
}

static void do_receive(history *h, uint64_t tag)
{
    topic *t = topic_of(h, tag);
    const pair *server = &h->both.server;
    ucomm_op_options options = *OP(.tag = tag, .tag_ignore = UINT64_MAX << TOPIC_BITS);
    if (t->receive != NULL || t->probe_id != 0) {
        return;
    }
    if (t->claim == NULL && roll(h, 3) == 0) {
        options.flags = UCOMM_RECV_CLAIM;
        options.id = &t->probe_id;
        assert_ok(ucomm_probe(server->near, &options, record, fresh(&t->probe)));
        return;
    }
    assert_true(h->receive_count < MOST_RECEIVES);
    attempt *receive = t->receive = &h->receives[h->receive_count++];
    options.timeout_ms = prepare(h, receive, t->claim != NULL ? CLAIM_RECEIVE : RECEIVE, tag, LONGEST);
    options.id = &receive->op.id;
    if (t->claim != NULL) {
        assert_ok(ucomm_claim_recv(t->claim, &(ucomm_buffer){.data = receive->op.buffer, .length = LONGEST}, 1,
                                   &options, receive_ended, receive));
        t->claim = NULL;
    } else {
        ucomm_endpoint *from = roll(h, 3) == 0 ? ucomm_worker_any_endpoint(server->loop.worker) : server->near;
        assert_ok(ucomm_recv(from, receive->op.buffer, LONGEST, &options, receive_ended, receive));
    }
}

// It must end without the peer, whose worker does not run meanwhile.
static void cancel(history *h, attempt *a)
{
    if (!is_pending(a)) {
        return;
    }
    pair *side = a->role == SEND ? &h->both.client : &h->both.server;
    int status = ucomm_cancel(side->loop.worker, a->op.id);
    if (status != UCOMM_E_NOT_FOUND) {
        assert_ok(status);
        a->canceled = true;
    }
    if (roll(h, 2) == 0) {
        await_count(&side->loop, &a->op.result.calls, 1);
    }
}

// Mostly one that is moving, since those are few.
static void do_cancel(history *h)
{
    attempt *receive = h->topics[roll(h, TOPICS)].receive;
    uint64_t moving = is_pending(receive) ? number_landing_in(receive) : 0;
    if (moving != 0) {
        cancel(h, roll(h, 3) == 0 ? &h->sends[moving - 1] : receive);
    } else if (h->send_count > 0 && roll(h, 4) == 0) {
        cancel(h,
               roll(h, 2) == 0 ? &h->sends[h->send_count - 1 - roll(h, h->send_count) % MOST_PENDING_SENDS] : receive);
    }
}

static bool is_overdue(const attempt *a)
{
    return is_pending(a) && a->deadline != 0 && a->deadline <= mock_clock_now();
}

// What is overdue must end without the peer too.
static void do_turn(history *h, pair *side)
{
    assert_ok(ucomm_worker_progress(side->loop.worker));
    bool is_sender = side == &h->both.client;
    for (size_t i = 0; i < (is_sender ? h->send_count : TOPICS); i++) {
        attempt *a = is_sender ? &h->sends[i] : h->topics[i].receive;
        if (is_overdue(a)) {
            await_count(&side->loop, &a->op.result.calls, 1);
        }
    }
}

// Returns whether it has ended by its own cancel or timeout.
static bool judge_giving_up(history *h, attempt *a)
{
    a->is_judged = true;
    madvise(a->op.buffer, a->op.size, MADV_DONTNEED);
    if (a->canceled) {
        assert_ended(&a->op.result, UCOMM_E_CANCELED);
        h->seen->canceled[a->role] += a->was_moving;
        return true;
    }
    if (a->op.result.status == UCOMM_E_TIMEOUT) {
        assert_true(a->deadline != 0 && !a->was_early);
        h->seen->timed_out[a->role] += a->was_moving;
        return true;
    }
    return false;
}

static void judge_send(history *h, attempt *send)
{
    if (!judge_giving_up(h, send)) {
        assert_ended(&send->op.result, UCOMM_OK);
        assert_false(send->undelivered);
    }
    h->seen->undelivered += send->undelivered && send->was_moving;
}

// Its callback may be yet to run.
static bool may_have_given_up(const attempt *send)
{
    return send->canceled || is_overdue(send) || send->op.result.status == UCOMM_E_TIMEOUT;
}

static void judge_receive(history *h, topic *t)
{
    attempt *receive = t->receive;
    const outcome *result = &receive->op.result;
    t->receive = NULL;
    t->claim = result->claim;
    if (judge_giving_up(h, receive)) {
        assert_int_equal(result->claim != NULL, receive->role == CLAIM_RECEIVE);
        return;
    }
    assert_null(result->claim);
    assert_between(number_in(result->tag), t->last_received + 1, h->send_count);
    attempt *send = &h->sends[number_in(result->tag) - 1];
    assert_int_equal(result->tag, send->tag);
    assert_ptr_equal(topic_of(h, send->tag), t);
    if (result->status == UCOMM_E_CANCELED) {
        assert_true(may_have_given_up(send));
        return;
    }
    assert_ended(result, UCOMM_OK);
    assert_int_equal(result->length, send->op.size);
    assert_true(receive->is_intact);
    send->is_received = true;
    t->last_received = number_in(send->tag);
}

static void judge_what_has_ended(history *h)
{
    for (attempt *send = h->sends; send < h->sends + h->send_count; send++) {
        if (!is_pending(send) && !send->is_judged) {
            judge_send(h, send);
        }
    }
    for (topic *t = h->topics; t < h->topics + TOPICS; t++) {
        if (t->receive != NULL && !is_pending(t->receive)) {
            judge_receive(h, t);
        }
        if (t->probe_id != 0 && t->probe.calls > 0) {
            assert_ended(&t->probe, UCOMM_OK);
            t->claim = t->probe.claim;
            t->probe_id = 0;
        }
    }
}

static void do_anything(history *h)
{
    size_t choice = roll(h, 20);
    if (choice < 2) {
        do_send(h);
    } else if (choice < 6) {
        do_receive(h, roll(h, TOPICS));
    } else if (choice < 8) {
        do_cancel(h);
    } else if (choice < 9) {
        mock_clock_advance(MS(1 + roll(h, 2)));
    } else {
        do_turn(h, choice < 14 ? &h->both.client : &h->both.server);
    }
}

static bool is_all_delivered(const history *h)
{
    for (const attempt *send = h->sends; send < h->sends + h->send_count; send++) {
        if (is_pending(send) || (send->op.result.status == UCOMM_OK && !send->is_received)) {
            return false;
        }
    }
    return true;
}

static void receive_all_topics(history *h)
{
    for (uint64_t tag = 0; tag < TOPICS; tag++) {
        do_receive(h, tag);
    }
    stepped_turn(&h->both);
    judge_what_has_ended(h);
}

// A message that was lost, or passed over for a later one, is never received.
static void receive_the_rest(history *h)
{
    h->is_calm = true;
    for (double deadline = now_ms() + PATIENCE_MS; !is_all_delivered(h);) {
        assert_true(now_ms() < deadline);
        receive_all_topics(h);
    }
}

// All that the sender has said arrives before the mark, after which nothing may be left.
static void assert_nothing_is_left(history *h)
{
    outcome mark;
    assert_ok(ucomm_send(h->both.client.near, NULL, 0, OP(.tag = TOPICS), NULL, NULL));
    start_recv(h->both.server.near, NULL, 0, OP(.tag = TOPICS), &mark);
    stepped_await(&h->both, &mark, UCOMM_OK);
    for (int turns = 0; turns < 2 * MESSAGES; turns++) {
        receive_all_topics(h);
    }
    assert_int_equal(counters_of(h->both.server.near).held_bytes, 0);
    assert_int_equal(counters_of(h->both.server.near).unclaimed_messages, 0);
    assert_int_equal(counters_of(h->both.client.near).queued_bytes, 0);
}

static void run_history(const setup *given, uint64_t seed, const uint8_t *pattern, coverage *seen)
{
    history *h = allocate(sizeof *h);
    h->pattern = pattern;
    h->seen = seen;
    h->random = seed;
    setup chosen = *given;
    chosen.endpoint.unclaimed_limit = seed % 2 == 0 ? 0 : 4000; // With little, small messages are pushed.
    outcome client_ended;
    outcome server_ended;
    stepped_open(&h->both, &chosen);
    watch_close(h->both.client.near, &client_ended);
    watch_close(h->both.server.near, &server_ended);

    mock_clock_stop();
    for (double deadline = now_ms() + PATIENCE_MS; h->send_count < MESSAGES;) {
        assert_true(now_ms() < deadline);
        do_anything(h);
        judge_what_has_ended(h);
    }
    receive_the_rest(h);
    assert_nothing_is_left(h);
    mock_clock_resume();
    assert_pending(&client_ended);
    assert_pending(&server_ended);
    stepped_close(&h->both);

    for (attempt *send = h->sends; send < h->sends + h->send_count; send++) {
        assert_false(send->undelivered && send->is_received);
        guarded_free(&send->op);
    }
    for (size_t i = 0; i < h->receive_count; i++) {
        guarded_free(&h->receives[i].op);
    }
    free(h);
}

static bool has_all(const coverage *seen)
{
    for (size_t each = 0; each < ROLES; each++) {
        if (seen->canceled[each] == 0 || seen->timed_out[each] == 0) {
            return false;
        }
    }
    return seen->undelivered > 0;
}

// How much moves in a turn depends on the kernel's buffers, and so does the number of histories that it takes.
static void giving_up_ends_only_its_own_operation(const setup *given)
{
    uint8_t *pattern = pattern_new(LONGEST + MESSAGES, 1);
    coverage seen = {0};
    for (uint64_t seed = 0; seed < LEAST_HISTORIES || !has_all(&seen); seed++) {
        assert_true(seed < MOST_HISTORIES);
        run_history(given, seed, pattern, &seen);
    }
    free(pattern);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(giving_up_ends_only_its_own_operation, EACH_LINK | NO_SPIN)};
    return RUN_TESTS(tests, argc, argv);
}
