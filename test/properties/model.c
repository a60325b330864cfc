// Seeded random histories of sends, receives and cancels on a real connection, checked after every step against a plain
// model of matching and credit.
//
// The two workers take turns, each until it has no work, so that frames cross in the same way each time. The model has
// the account for data to the byte. Of that for announcements it has only the limit, since a sender gets the rest by
// asking. Both hold only while the budget has room, which it has here.
#include "support/settings.h"
#include "support/stepped.h"

#include <poll.h>

#define LONGEST 70000
#define LONGEST_HEADER 200
#define MOST_FRAMES 3
#define PENDING 1

#define CREDIT_PER_MESSAGE 128
#define CREDIT_PER_ENVELOPE 96
#define CREDIT_PER_FRAME 32
#define CREDIT_PER_ANNOUNCEMENT 256
#define ANNOUNCEMENTS_LIMIT (1280 * KIB)
#define ANNOUNCEMENTS_MAX (ANNOUNCEMENTS_LIMIT / CREDIT_PER_ANNOUNCEMENT)
#define WINDOW_FLOOR (4 * KIB)
#define WINDOW_GROWTH 8

// A lone connection's first window has a thirty-second of the budget, on top of the floor.
#define MEMORY_LIMIT "32M"
#define FIRST_CREDIT MIB

#define MOST_STEPS (ANNOUNCEMENTS_MAX + 3000)

typedef struct history {
    uint64_t unclaimed_limit;
    size_t tags;
    size_t steps;
    size_t early_sends_in_100; // In the first half. Later it receives more than it sends.

    // It starts just short of the most announcements. Those that wait then leave in bursts, which a link may cut
    // anywhere, so such a history must have either no credit for data or plenty.
    bool starts_full;
} history;

typedef struct step {
    bool is_send;
    enum {
        GONE,
        AT_SENDER,
        ANNOUNCED,
        QUEUED,
        POSTED
    } where;
    bool awaits_credit; // It was announced, and is to be pushed.
    bool discards;
    uint64_t tag;
    uint64_t ignore;
    size_t size;
    size_t header_length;
    size_t frames; // 0 unless it is sent as frames.
    uint64_t data_held;
    uint64_t announcement_held;
    uint8_t *buffer;
    ucomm_op_id id;
    int expected;
    const struct step *message;
    outcome actual;
} step;

// Each byte of the window is left to the sender, held by a message, or owed back.
typedef struct account {
    uint64_t limit;
    uint64_t window;
    uint64_t left;
    uint64_t held;
    uint64_t owed;
    uint64_t asked; // What the sender has last asked for, until it gets any credit.
    uint64_t need;  // The same, as the receiver knows it.
    bool is_due;
} account;

// How often the rules that only some histories reach have applied.
typedef struct coverage {
    size_t pushes;
    size_t passed_a_push;
    size_t growths;
    size_t refusals;
    size_t blocked_small;
} coverage;

typedef struct model {
    step steps[MOST_STEPS];
    size_t count;
    size_t first_at_sender;
    uint8_t payloads[LONGEST + MOST_STEPS]; // Each send's starts at the index of its step.
    history history;
    size_t eager_limit;
    account data;
    uint64_t announcements_held;
    coverage *seen;
    uint64_t random;
} model;

static size_t roll(model *m, size_t bound)
{
    return random_below(&m->random, bound);
}

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static bool matches(const step *receive, const step *message)
{
    return ((receive->tag ^ message->tag) & ~receive->ignore) == 0;
}

static bool has_envelope(const step *message)
{
    return message->header_length > 0 || message->frames > 0;
}

static uint64_t eager_cost(const step *message)
{
    return CREDIT_PER_MESSAGE + message->size + CREDIT_PER_FRAME * message->frames + message->header_length +
           (has_envelope(message) ? CREDIT_PER_ENVELOPE : 0);
}

// An envelope lists at least one frame.
static uint64_t announcement_cost(const step *message)
{
    size_t listed = message->frames > 0 ? message->frames : has_envelope(message);
    return CREDIT_PER_ANNOUNCEMENT + message->header_length + CREDIT_PER_FRAME * listed;
}

static bool is_small(const model *m, const step *message)
{
    size_t prefix = message->frames > 0 ? 8 + 4 * message->frames : has_envelope(message) ? 4 : 0;
    return prefix + message->header_length + message->size <= m->eager_limit;
}

// The receiver answers a need once the window, which it widens if it can, has room for it. It gives no sliver.
static void model_consider_need(model *m)
{
    account *data = &m->data;
    uint64_t wanted = data->held + data->need;
    if (wanted > data->limit) {
        m->seen->refusals++;
        return;
    }
    uint64_t window = least(data->limit, WINDOW_GROWTH * data->window);
    m->seen->growths += window > data->window;
    data->owed += window - data->window;
    data->window = window;
    data->is_due = window < data->limit || data->held == 0 || data->owed > window / 4;
}

static void model_release(model *m, step *message)
{
    account *data = &m->data;
    m->announcements_held -= message->announcement_held;
    data->held -= message->data_held;
    data->owed += message->data_held;
    if (message->data_held > 0 && data->need > 0) {
        model_consider_need(m);
    } else if (message->data_held > 0) {
        data->is_due |= data->owed > data->window / 4;
    }
    message->where = GONE;
    message->awaits_credit = false;
}

// Returns whether the receive took the message.
static bool model_match(model *m, step *receive, step *message)
{
    receive->where = GONE;
    receive->message = message;
    if (message->size > receive->size && !receive->discards) {
        receive->expected = UCOMM_E_TOO_SMALL;
        return false;
    }
    model_release(m, message);
    message->expected = UCOMM_OK;
    receive->expected = UCOMM_OK;
    return true;
}

static void model_send_whole(model *m, step *message, uint64_t cost)
{
    m->data.left -= cost;
    m->data.held += cost;
    message->data_held = cost;
    message->where = QUEUED;
    message->awaits_credit = false;
    message->expected = UCOMM_OK;
}

// Pushes in order as far as the credit goes, and asks for the next one's.
static void model_push(model *m)
{
    account *data = &m->data;
    for (step *message = m->steps; message < m->steps + m->first_at_sender; message++) {
        if (!message->awaits_credit) {
            continue;
        }
        uint64_t cost = CREDIT_PER_MESSAGE + message->size; // Its envelope has been paid for.
        if (cost > data->left) {
            if (data->asked == 0 || cost < data->asked) {
                data->asked = data->need = cost;
                model_consider_need(m);
            }
            return;
        }
        model_send_whole(m, message, cost);
        if (!has_envelope(message)) {
            m->announcements_held -= message->announcement_held;
            message->announcement_held = 0;
        }
        m->seen->pushes++;
    }
}

// Returns whether it could leave the sender.
static bool model_transmit(model *m, step *message)
{
    if (is_small(m, message) && eager_cost(message) <= m->data.left) {
        model_send_whole(m, message, eager_cost(message));
        m->seen->passed_a_push += m->data.asked > 0;
    } else if (m->announcements_held < ANNOUNCEMENTS_LIMIT) {
        message->where = ANNOUNCED;
        message->awaits_credit = is_small(m, message) && eager_cost(message) <= m->data.limit;
        message->announcement_held = announcement_cost(message);
        m->announcements_held += message->announcement_held;
    } else {
        return false;
    }
    m->first_at_sender++;
    if (message->awaits_credit) {
        model_push(m); // It asks before it can know of a receive.
    }
    for (step *receive = m->steps; receive < m->steps + m->count; receive++) {
        if (receive->where == POSTED && matches(receive, message) && model_match(m, receive, message)) {
            break;
        }
    }
    return true;
}

// Returns whether a send has left.
static bool model_transmit_next(model *m)
{
    while (m->first_at_sender < m->count && m->steps[m->first_at_sender].where != AT_SENDER) {
        m->first_at_sender++;
    }
    return m->first_at_sender < m->count && model_transmit(m, &m->steps[m->first_at_sender]);
}

static void model_settle(model *m)
{
    account *data = &m->data;
    do {
        if (data->is_due) {
            data->left += data->owed;
            data->owed = data->asked = data->need = 0;
            data->is_due = false;
        }
        model_push(m);
    } while (data->is_due || model_transmit_next(m));
}

static size_t roll_size(model *m)
{
    const size_t bounds[] = {1, 16, 16, 300, 300, 3000, 3000, LONGEST};
    if (m->history.starts_full) {
        return roll(m, 2) == 0 ? roll(m, 16) : LONGEST - roll(m, 3000);
    }
    return roll(m, 30) == 0 ? m->eager_limit - roll(m, 30) : roll(m, bounds[roll(m, COUNT(bounds))]);
}

static void do_send(model *m, ucomm_endpoint *endpoint, size_t size)
{
    step *s = &m->steps[m->count++];
    *s =
        (step){.is_send = true, .where = AT_SENDER, .tag = roll(m, m->history.tags), .size = size, .expected = PENDING};
    s->buffer = m->payloads + m->count;
    if (!m->history.starts_full) {
        s->header_length = roll(m, 6) == 0 ? roll(m, LONGEST_HEADER) : 0;
        s->frames = roll(m, 6) == 0 ? 1 + roll(m, MOST_FRAMES) : 0;
    }
    m->seen->blocked_small += m->first_at_sender + 1 < m->count && is_small(m, s) && eager_cost(s) <= m->data.left;

    ucomm_buffer pieces[MOST_FRAMES];
    size_t count = s->frames > 0 ? s->frames : 1;
    for (size_t i = 0; i < count; i++) {
        size_t start = size * i / count;
        pieces[i] = (ucomm_buffer){.data = s->buffer + start, .length = size * (i + 1) / count - start};
    }
    assert_ok(ucomm_sendv(endpoint, pieces, count,
                          OP(.tag = s->tag, .id = &s->id, .flags = s->frames > 0 ? UCOMM_SEND_FRAMES : 0,
                             .header = m->payloads, .header_length = s->header_length),
                          record, &s->actual));
}

static void do_receive(model *m, ucomm_endpoint *endpoint)
{
    const uint64_t masks[] = {0, 0, 1, 6, UINT64_MAX};
    step *s = &m->steps[m->count++];
    *s = (step){.where = POSTED, .tag = roll(m, m->history.tags), .expected = PENDING};
    s->ignore = masks[roll(m, COUNT(masks))];
    s->size = roll(m, 4) == 0 ? roll_size(m) : LONGEST;
    s->discards = roll(m, 10) == 0;
    s->buffer = allocate(s->size + 1);
    uint32_t flags = s->discards ? UCOMM_RECV_DISCARD : 0;
    start_recv(endpoint, s->buffer, s->size, OP(.tag = s->tag, .tag_ignore = s->ignore, .id = &s->id, .flags = flags),
               &s->actual);
    for (step *message = m->steps; message < s; message++) {
        if ((message->where == QUEUED || message->where == ANNOUNCED) && matches(s, message)) {
            model_match(m, s, message);
            break;
        }
    }
}

static void do_cancel(model *m, const stepped *both)
{
    step *s = &m->steps[roll(m, m->count)];
    const pair *side = s->is_send ? &both->client : &both->server;
    assert_status(ucomm_cancel(side->loop.worker, s->id), s->expected == PENDING ? UCOMM_OK : UCOMM_E_NOT_FOUND);
    if (s->expected == PENDING) {
        model_release(m, s);
        s->expected = UCOMM_E_CANCELED;
    }
}

static void run_until_quiet(stepped *both)
{
    struct pollfd client = {.fd = ucomm_worker_fd(both->client.loop.worker), .events = POLLIN};
    do {
        loop_run_until_quiet(&both->client.loop);
        loop_run_until_quiet(&both->server.loop);
    } while (poll(&client, 1, 0) != 0);
}

static void compare(model *m, const stepped *both, size_t seed)
{
    uint64_t queued_bytes = 0;
    for (step *s = m->steps; s < m->steps + m->count; s++) {
        int actual = s->actual.calls > 0 ? s->actual.status : PENDING;
        if (actual != s->expected) {
            fail_at(HERE, "history %zu, after %zu steps: step %td has status %d, and %d in the model", seed, m->count,
                    s - m->steps, actual, s->expected);
        }
        queued_bytes += s->is_send && actual == PENDING ? s->size : 0;
        if (s->message != NULL) {
            assert_int_equal(s->actual.tag, s->message->tag);
            assert_int_equal(s->actual.length, s->message->size);
            if (actual == UCOMM_OK && !s->discards) {
                assert_memory_equal(s->buffer, s->message->buffer, s->message->size);
            }
            s->message = NULL;
        }
    }
    assert_int_equal(ucomm_endpoint_queued_bytes(both->client.near), queued_bytes);
    assert_int_equal(counters_of(both->server.near).held_bytes, m->data.held + m->announcements_held);
}

static void open_both(stepped *both, uint32_t link, uint64_t unclaimed_limit)
{
    setup given = {.spin_us = UCOMM_SPIN_NONE, .endpoint = {.links = link, .unclaimed_limit = unclaimed_limit}};
    pair_prepare(&both->client, &given);
    pair_listen_with(&both->server, &given, WITH({"memory-limit", MEMORY_LIMIT}));
    stepped_connect(both);
    run_until_quiet(both);
}

static void run_history(uint32_t link, history given, size_t seed, coverage *seen)
{
    model *m = allocate(sizeof *m);
    uint64_t window = least(given.unclaimed_limit, WINDOW_FLOOR + FIRST_CREDIT);
    m->history = given;
    m->seen = seen;
    m->random = seed;
    m->data = (account){.limit = given.unclaimed_limit, .window = window, .left = window};
    m->eager_limit = link == UCOMM_LINK_SHARED_MEMORY ? 32 * KIB : 64 * KIB;
    pattern_fill(m->payloads, sizeof m->payloads, seed);
    stepped both;
    open_both(&both, link, given.unclaimed_limit);
    assert_int_equal(ucomm_endpoint_eager_limit(both.client.near),
                     least(m->eager_limit, given.unclaimed_limit - least(given.unclaimed_limit, CREDIT_PER_MESSAGE)));

    while (given.starts_full && m->count < ANNOUNCEMENTS_MAX - 20) {
        do_send(m, both.client.near, LONGEST);
    }
    model_settle(m);
    run_until_quiet(&both);
    for (size_t done = 0; done < given.steps; done++) {
        if (m->count > 0 && roll(m, 10) == 0) {
            do_cancel(m, &both);
        } else if (roll(m, 100) < (done < given.steps / 2 ? given.early_sends_in_100 : 45)) {
            do_send(m, both.client.near, roll_size(m));
        } else {
            do_receive(m, both.server.near);
        }
        model_settle(m);
        run_until_quiet(&both);
        compare(m, &both, seed);
    }
    pair_close(&both.client);
    pair_close(&both.server);
    for (step *s = m->steps; s < m->steps + m->count; s++) {
        assert_ended(&s->actual, s->expected == PENDING ? UCOMM_E_CANCELED : s->expected);
        if (!s->is_send) {
            free(s->buffer);
        }
    }
    free(m);
}

static void matching_and_credit_follow_the_model(const setup *given)
{
    const history histories[] = {
        {.unclaimed_limit = 1, .tags = 8, .steps = 1000, .early_sends_in_100 = 45},
        {.unclaimed_limit = 2000, .tags = 8, .steps = 2000, .early_sends_in_100 = 50},
        {.unclaimed_limit = 2000, .tags = 300, .steps = 2000, .early_sends_in_100 = 70},
        {.unclaimed_limit = 300 * KIB, .tags = 8, .steps = 2000, .early_sends_in_100 = 65},
        {.unclaimed_limit = 300 * KIB, .tags = 300, .steps = 2000, .early_sends_in_100 = 45},
        {.unclaimed_limit = 2 * MIB, .tags = 300, .steps = 2500, .early_sends_in_100 = 92},
        {.unclaimed_limit = 1, .tags = 8, .steps = 400, .early_sends_in_100 = 80, .starts_full = true},
        {.unclaimed_limit = MIB, .tags = 300, .steps = 400, .early_sends_in_100 = 95, .starts_full = true}};
    coverage seen = {0};
    for (size_t seed = 0; seed < COUNT(histories); seed++) {
        run_history(given->endpoint.links, histories[seed], seed, &seen);
    }
    assert_true(seen.pushes > 0);
    assert_true(seen.passed_a_push > 0);
    assert_true(seen.growths > 0);
    assert_true(seen.refusals > 0);
    assert_true(seen.blocked_small > 0);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(matching_and_credit_follow_the_model, EACH_LINK)};
    return RUN_TESTS(tests, argc, argv);
}
