// Seeded random histories of many endpoints and the wildcard endpoint, checked at every step against what is promised:
// a match is found if there is one, it is its endpoint's earliest, and the endpoints take turns.
#include "support/messages.h"
#include "support/settings.h"

#define PEERS 48
#define QUEUE_MAX 20 // So many short messages need no more than the least credit.
#define ANNOUNCED_MAX 3
#define LONG (64 * KIB + 1)
#define STEPS 4000
#define TAGS 16

// More than the library keeps an index for.
static const uint64_t masks[] = {0, 0, 0, UINT64_MAX, UINT64_MAX, 1, 2, 3, 4, 6, 8, 9, 12};
#define SELECTORS (2 * TAGS * TAGS)

typedef struct selector {
    uint64_t tag;
    uint64_t ignore;
} selector;

typedef struct message {
    uint64_t tag;
    size_t length;
    size_t step;
} message;

typedef struct peer {
    ucomm_endpoint *near;
    ucomm_endpoint *far;
    message queue[QUEUE_MAX];
    size_t count;
    size_t served_at;                // The step at which any wildcard receive last matched it.
    size_t served_for_at[SELECTORS]; // The same, for each tag and mask.
} peer;

typedef struct model {
    pair p;
    ucomm_endpoint *any;
    peer peers[PEERS];
    size_t step;
    uint64_t random;
    uint8_t payloads[LONG + STEPS + 1]; // Each message's starts at its step.
    uint8_t buffer[LONG];
} model;

static size_t roll(model *m, size_t bound)
{
    return random_below(&m->random, bound);
}

static selector roll_selector(model *m)
{
    return (selector){roll(m, TAGS), masks[roll(m, COUNT(masks))]};
}

static size_t number_of(selector wanted)
{
    return wanted.ignore == UINT64_MAX ? SELECTORS - 1 : wanted.ignore * TAGS + (wanted.tag & ~wanted.ignore);
}

static message *earliest_match(peer *from, selector wanted)
{
    for (size_t i = 0; i < from->count; i++) {
        if (((from->queue[i].tag ^ wanted.tag) & ~wanted.ignore) == 0) {
            return &from->queue[i];
        }
    }
    return NULL;
}

static bool has_match(model *m, selector wanted)
{
    bool found = false;
    for (size_t i = 0; i < PEERS; i++) {
        found |= earliest_match(&m->peers[i], wanted) != NULL;
    }
    return found;
}

static peer *peer_of(model *m, const ucomm_endpoint *endpoint)
{
    for (size_t i = 0; i < PEERS; i++) {
        if (m->peers[i].far == endpoint) {
            return &m->peers[i];
        }
    }
    fail_at(HERE, "step %zu: the result names no open endpoint", m->step);
}

static void connect_peer(model *m, peer *made)
{
    outcome connected;
    size_t before = m->p.accepted.count;
    const ucomm_connect_options *options = OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE);
    *made = (peer){.near = start_connect(&m->p, ucomm_listener_address(m->p.listener), options, &connected)};
    await(&m->p.loop, &connected, UCOMM_OK);
    await_count(&m->p.loop, &m->p.accepted.count, before + 1);
    made->far = m->p.accepted.last;
}

static void do_send(model *m, peer *from, uint64_t tag)
{
    size_t announced = 0;
    for (size_t i = 0; i < from->count; i++) {
        announced += from->queue[i].length == LONG;
    }
    size_t length = announced < ANNOUNCED_MAX && roll(m, 10) == 0 ? LONG : 8;
    from->queue[from->count++] = (message){tag, length, m->step};
    assert_ok(ucomm_send(from->near, m->payloads + m->step, length, OP(.tag = tag), NULL, NULL));
    loop_run_until_quiet(&m->p.loop);
}

// Returns the peer.
static peer *check_receipt(model *m, outcome *received, selector wanted)
{
    await(&m->p.loop, received, UCOMM_OK);
    peer *from = peer_of(m, received->endpoint);
    message *expected = earliest_match(from, wanted);
    if (expected == NULL) {
        fail_at(HERE, "step %zu: peer %td has no such message", m->step, from - m->peers);
    }
    assert_int_equal(received->length, expected->length);
    assert_memory_equal(m->buffer, m->payloads + expected->step, expected->length);
    from->count--;
    memmove(expected, expected + 1, (size_t)(from->queue + from->count - expected) * sizeof *expected);
    return from;
}

// No endpoint has two turns while another waits with a match, and has none.
static void check_turn(model *m, peer *served, selector wanted)
{
    size_t *last = &served->served_for_at[number_of(wanted)];
    for (peer *other = m->peers; other < m->peers + PEERS; other++) {
        const message *waiting = earliest_match(other, wanted);
        if (other != served && waiting != NULL && waiting->step < *last && other->served_at < *last) {
            fail_at(HERE, "step %zu: peer %td was served again before peer %td", m->step, served - m->peers,
                    other - m->peers);
        }
    }
    *last = served->served_at = m->step;
}

static const ucomm_op_options *options_for(selector wanted, uint32_t flags)
{
    return scratch_copy(OP(.tag = wanted.tag, .tag_ignore = wanted.ignore, .flags = flags), sizeof(ucomm_op_options));
}

// The receive is canceled, or gets the next message to arrive.
static void receive_without_match(model *m, selector wanted)
{
    outcome received;
    ucomm_op_id id;
    assert_status(ucomm_try_probe(m->any, options_for(wanted, 0), NULL, NULL, NULL), UCOMM_E_NOT_FOUND);
    start_recv(m->any, m->buffer, LONG, OP(.tag = wanted.tag, .tag_ignore = wanted.ignore, .id = &id), &received);
    peer *from = &m->peers[roll(m, PEERS)];
    if (from->count < QUEUE_MAX && roll(m, 2) == 0) {
        do_send(m, from, wanted.tag);
        check_turn(m, check_receipt(m, &received, wanted), wanted);
    } else {
        assert_ok(ucomm_cancel(m->p.loop.worker, id));
        await(&m->p.loop, &received, UCOMM_E_CANCELED);
    }
}

static void receive_from_any(model *m, selector wanted)
{
    outcome received;
    ucomm_endpoint *probed = NULL;
    size_t way = roll(m, 6);
    if (way == 0) {
        assert_ok(ucomm_probe(m->any, options_for(wanted, UCOMM_RECV_CLAIM), record, fresh(&received)));
        await(&m->p.loop, &received, UCOMM_OK);
        ucomm_claim *claim = received.claim;
        ucomm_buffer whole = {.data = m->buffer, .length = LONG};
        assert_ok(ucomm_claim_recv(claim, &whole, 1, NULL, record, fresh(&received)));
    } else if (way == 1) {
        selector reported = {0};
        assert_ok(ucomm_try_probe(m->any, options_for(wanted, 0), NULL, &reported.tag, &probed));
        start_recv(m->any, m->buffer, LONG, options_for(reported, 0), &received);
    } else {
        start_recv(m->any, m->buffer, LONG, options_for(wanted, 0), &received);
    }
    check_turn(m, check_receipt(m, &received, wanted), wanted);
    assert_true(probed == NULL || received.endpoint == probed);
}

static void replace_peer(model *m, peer *old)
{
    const ucomm_close_options *forced = OPTIONS(close, .flags = UCOMM_CLOSE_FORCE);
    peer closing = *old;
    connect_peer(m, old);
    assert_ok(ucomm_endpoint_close(closing.far, forced, NULL, NULL));
    assert_ok(ucomm_endpoint_close(closing.near, forced, NULL, NULL));
}

static void take_step(model *m, size_t sends_in_100)
{
    peer *one = &m->peers[roll(m, PEERS)];
    selector wanted = roll_selector(m);
    if (roll(m, 200) == 0) {
        replace_peer(m, one);
    } else if (one->count < QUEUE_MAX && roll(m, 100) < sends_in_100) {
        do_send(m, one, roll(m, 1 + roll(m, TAGS))); // High tags are rare, so some searches pass many endpoints.
    } else if (earliest_match(one, wanted) != NULL && roll(m, 8) == 0) {
        outcome received;
        start_recv(one->far, m->buffer, LONG, options_for(wanted, 0), &received);
        check_receipt(m, &received, wanted);
    } else if (has_match(m, wanted)) {
        receive_from_any(m, wanted);
    } else {
        receive_without_match(m, wanted);
    }
}

static void run_history(const setup *given, const char *memory_limit, uint64_t seed)
{
    model *m = scratch_allocate(sizeof *m);
    m->random = seed;
    pattern_fill(m->payloads, sizeof m->payloads, seed);
    pair_listen_with(&m->p, given, WITH({"memory-limit", memory_limit}));
    m->any = ucomm_worker_any_endpoint(m->p.loop.worker);
    for (size_t i = 0; i < PEERS; i++) {
        connect_peer(m, &m->peers[i]);
    }

    // Twice over, the queues fill while nothing is received, stay long, and run dry.
    static const size_t sends_in_100[] = {100, 55, 50, 0};
    for (m->step = 1; m->step <= STEPS; m->step++) {
        take_step(m, sends_in_100[m->step / (STEPS / 8) % COUNT(sends_in_100)]);
    }
    pair_close(&m->p);
}

static void wildcard_receives_follow_the_model(const setup *given)
{
    run_history(given, "auto", 1);
    run_history(given, "auto", 2);
}

static void they_do_so_when_the_budget_has_no_room_to_index_every_endpoint(const setup *given)
{
    run_history(given, "1M", 3);
    run_history(given, "1M", 4);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(wildcard_receives_follow_the_model, NO_SPIN),
        TEST(they_do_so_when_the_budget_has_no_room_to_index_every_endpoint, NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
