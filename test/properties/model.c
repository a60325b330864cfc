// Seeded random histories of sends, receives and cancels on a real connection, checked after every step against a plain
// model of matching and credit.
#include "support/support.h"

#define STEPS 3000
#define SEEDS 6
#define LONGEST 70000
#define CREDIT_PER_MESSAGE 128
#define RTS_MAX 1024
#define PENDING 1

typedef struct step {
    bool is_send;
    enum {
        GONE,
        AT_SENDER,
        ANNOUNCED,
        QUEUED,
        POSTED
    } where;
    uint64_t tag;
    uint64_t ignore;
    size_t size;
    bool discards;
    uint8_t *buffer;
    ucomm_op_id id;
    outcome actual;
    int expected;
    const struct step *message;
} step;

typedef struct model {
    step steps[STEPS];
    size_t count;
    size_t tags;
    size_t fragment;
    uint64_t limit;
    uint64_t spent;
    uint64_t owed;
    size_t announced;
    size_t most_announced;
    uint64_t random;
} model;

static size_t roll(model *m, size_t bound)
{
    return random_below(&m->random, bound);
}

static bool matches(const step *receive, const step *message)
{
    return ((receive->tag ^ message->tag) & ~receive->ignore) == 0;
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
    if (message->where == ANNOUNCED) {
        m->announced--;
    } else {
        m->owed += message->size + CREDIT_PER_MESSAGE;
    }
    message->where = GONE;
    message->expected = UCOMM_OK;
    receive->expected = UCOMM_OK;
    return true;
}

static void model_return_credit(model *m)
{
    if (m->owed > m->limit / 4) {
        m->spent -= m->owed;
        m->owed = 0;
    }
}

// Returns whether it could leave the sender.
static bool model_transmit(model *m, step *message)
{
    if (message->size <= m->fragment && m->spent + message->size + CREDIT_PER_MESSAGE <= m->limit) {
        m->spent += message->size + CREDIT_PER_MESSAGE;
        message->where = QUEUED;
        message->expected = UCOMM_OK;
    } else if (m->announced < RTS_MAX) {
        message->where = ANNOUNCED;
        m->announced++;
        m->most_announced = m->announced > m->most_announced ? m->announced : m->most_announced;
    } else {
        return false;
    }
    for (step *receive = m->steps; receive < m->steps + m->count; receive++) {
        if (receive->where == POSTED && matches(receive, message) && model_match(m, receive, message)) {
            break;
        }
    }
    return true;
}

static step *first_at_sender(model *m)
{
    for (step *message = m->steps; message < m->steps + m->count; message++) {
        if (message->where == AT_SENDER) {
            return message;
        }
    }
    return NULL;
}

static void model_settle(model *m)
{
    step *message;
    do {
        model_return_credit(m);
        message = first_at_sender(m);
    } while (message != NULL && model_transmit(m, message));
}

static size_t roll_size(model *m)
{
    const size_t bounds[] = {1, 16, 16, 300, 300, 3000, 3000, LONGEST};
    return roll(m, bounds[roll(m, COUNT(bounds))]);
}

static void do_send(model *m, pair *p)
{
    step *s = &m->steps[m->count++];
    *s =
        (step){.is_send = true, .where = AT_SENDER, .tag = roll(m, m->tags), .size = roll_size(m), .expected = PENDING};
    s->buffer = pattern_new(s->size, m->count);
    start_send(p->near, s->buffer, s->size, OP(.tag = s->tag, .id = &s->id), &s->actual);
}

static void do_receive(model *m, pair *p)
{
    const uint64_t masks[] = {0, 0, 1, 6, UINT64_MAX};
    step *s = &m->steps[m->count++];
    *s = (step){.where = POSTED, .tag = roll(m, m->tags), .expected = PENDING};
    s->ignore = masks[roll(m, COUNT(masks))];
    s->size = roll(m, 4) == 0 ? roll_size(m) : LONGEST;
    s->discards = roll(m, 10) == 0;
    s->buffer = allocate(s->size + 1);
    uint32_t flags = s->discards ? UCOMM_RECV_DISCARD : 0;
    start_recv(p->far, s->buffer, s->size, OP(.tag = s->tag, .tag_ignore = s->ignore, .id = &s->id, .flags = flags),
               &s->actual);
    for (step *message = m->steps; message < s; message++) {
        if ((message->where == QUEUED || message->where == ANNOUNCED) && matches(s, message)) {
            model_match(m, s, message);
            break;
        }
    }
}

static void do_cancel(model *m, pair *p)
{
    step *s = &m->steps[roll(m, m->count)];
    assert_status(ucomm_cancel(p->loop.worker, s->id), s->expected == PENDING ? UCOMM_OK : UCOMM_E_NOT_FOUND);
    if (s->expected == PENDING) {
        m->announced -= s->where == ANNOUNCED;
        s->where = GONE;
        s->expected = UCOMM_E_CANCELED;
    }
}

static void compare(model *m, const pair *p, unsigned seed)
{
    uint64_t queued_bytes = 0;
    for (step *s = m->steps; s < m->steps + m->count; s++) {
        int actual = s->actual.calls > 0 ? s->actual.status : PENDING;
        if (actual != s->expected) {
            fail_at(HERE, "seed %u, after %zu steps: step %td has status %d, and %d in the model", seed, m->count,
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
    assert_int_equal(ucomm_endpoint_queued_bytes(p->near), queued_bytes);
}

// Returns the most RTS frames that were ever unanswered at once.
static size_t run_history(uint32_t link, unsigned seed)
{
    const uint64_t limits[] = {1, 2000, 300 * KIB};
    model *m = allocate(sizeof *m);
    m->random = seed;
    m->limit = limits[seed % COUNT(limits)];
    m->tags = seed < SEEDS / 2 ? 8 : 300;
    m->fragment = link == UCOMM_LINK_SHARED_MEMORY ? 32 * KIB : 64 * KIB;
    pair p;
    pair_open(&p, &(setup){.spin_us = UCOMM_SPIN_NONE, .endpoint = {.links = link, .unclaimed_limit = m->limit}});

    // Half of the histories send far more than they receive at first, to reach the cap on RTS frames.
    while (m->count < STEPS) {
        size_t sends_in_100 = seed % 2 == 0 && m->count < STEPS / 2 ? 92 : 45;
        if (m->count > 0 && roll(m, 10) == 0) {
            do_cancel(m, &p);
        } else if (roll(m, 100) < sends_in_100) {
            do_send(m, &p);
        } else {
            do_receive(m, &p);
        }
        model_settle(m);
        loop_run_until_quiet(&p.loop);
        compare(m, &p, seed);
    }
    pair_close(&p);
    for (step *s = m->steps; s < m->steps + m->count; s++) {
        assert_ended(&s->actual, s->expected == PENDING ? UCOMM_E_CANCELED : s->expected);
        free(s->buffer);
    }
    size_t most_announced = m->most_announced;
    free(m);
    return most_announced;
}

static void matching_and_credit_follow_the_model(const setup *given)
{
    size_t histories_at_the_cap = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        histories_at_the_cap += run_history(given->endpoint.links, seed) == RTS_MAX;
    }
    assert_true(histories_at_the_cap > 0);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(matching_and_credit_follow_the_model, EACH_LINK)};
    return RUN_TESTS(tests, argc, argv);
}
