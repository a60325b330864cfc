// The contract, for each kind of operation while it waits: one callback, from the loop, however it is ended.
#include "support/messages.h"

#define HOLDER 1 // The peer's handler, which claims each message and then does nothing.

// The operations' buffers, and the allocator. The peer sends, receives and reads nothing.
static buffer_list large;
static ledger book;

typedef int (*starter)(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result);

static int start_recvv(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    options->host_allocator = options->flags & UCOMM_RECV_ALLOCATE ? book.allocator : NULL;
    return options->host_allocator ? ucomm_recv(endpoint, NULL, 0, options, INTO(result))
                                   : ucomm_recvv(endpoint, ALL_OF(large), options, INTO(result));
}

static int start_probe(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    return ucomm_probe(endpoint, options, INTO(result));
}

static int start_read(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    return ucomm_read(endpoint, large.buffers[0].data, large.buffers[0].length, options, INTO(result));
}

static int start_call(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    options->host_allocator = options->flags & UCOMM_RECV_ALLOCATE ? book.allocator : NULL;
    size_t count = options->flags & UCOMM_SEND_FRAMES ? large.count : 0;
    return ucomm_call(endpoint, HOLDER, large.buffers, count, NULL, 0, options, INTO(result));
}

static int start_sendv(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    options->header = "header";
    options->header_length = 6;
    return ucomm_sendv(endpoint, ALL_OF(large), options, INTO(result));
}

static int start_small_to_handler(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    return ucomm_send_to_handler(endpoint, HOLDER, NULL, 0, options, INTO(result));
}

static int start_large_to_handler(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    return ucomm_send_to_handler(endpoint, HOLDER, ALL_OF(large), options, INTO(result));
}

static int start_write(ucomm_endpoint *endpoint, ucomm_op_options *options, outcome *result)
{
    return ucomm_write(endpoint, "x", 1, options, INTO(result));
}

static const struct {
    const char *name;
    starter start;
    uint32_t flags;
    bool is_send; // An orderly close lets it finish.
} kinds[] = {
    {"a scattering receive", start_recvv, 0, false},
    {"an allocating receive", start_recvv, UCOMM_RECV_ALLOCATE, false},
    {"a probe", start_probe, 0, false},
    {"a claiming probe", start_probe, UCOMM_RECV_CLAIM, false},
    {"a read", start_read, 0, false},
    {"an exact read", start_read, UCOMM_READ_EXACT, false},
    {"a call that awaits its reply", start_call, UCOMM_RECV_ALLOCATE, false},
    {"a call whose request waits", start_call, UCOMM_SEND_FRAMES, false},
    {"a gathering send", start_sendv, 0, true},
    {"a send of frames", start_sendv, UCOMM_SEND_FRAMES, true},
    {"a small send to a handler", start_small_to_handler, 0, true},
    {"a large send to a handler", start_large_to_handler, 0, true},
    {"a write", start_write, 0, true},
};

// One operation of each kind on `near`.
typedef struct scene {
    pair p;
    ucomm_op_id ids[COUNT(kinds)];
    outcome results[COUNT(kinds)];
} scene;

static void hold_everything(pair *p)
{
    mailbox_open(p, HOLDER, OP(.flags = UCOMM_RECV_CLAIM));
    process_meet(&p->peer, NULL);
    idle_peer(p);
}

static void scene_listen(scene *s, const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = 300; // Room for one small message, and few bytes to fill.
    limited.spin_us = UCOMM_SPIN_NONE;
    pair_listen(&s->p, &limited);
    large = LIST(LARGE_SIZE, 1);
    ledger_open(&book);
    mailbox_open(&s->p, HOLDER, OP(.flags = UCOMM_RECV_CLAIM));
}

// So that the next write waits with none of it gone.
static void fill_stream(pair *p)
{
    outcome written;
    size_t room = p->setup.endpoint.unclaimed_limit;
    assert_ok(ucomm_write(p->near, scratch_allocate(room), room, NULL, INTO(&written)));
    await(&p->loop, &written, UCOMM_OK);
}

static void scene_open(scene *s, const setup *given)
{
    scene_listen(s, given);
    pair_connect(&s->p);
    fill_stream(&s->p);
}

static void start_all(scene *s, uint32_t timeout_ms)
{
    for (size_t i = 0; i < COUNT(kinds); i++) {
        assert_ok(kinds[i].start(s->p.near, OP(.flags = kinds[i].flags, .timeout_ms = timeout_ms, .id = &s->ids[i]),
                                 &s->results[i]));
    }
    for (size_t i = 0; i < COUNT(kinds); i++) {
        assert_pending(&s->results[i]);
    }
}

static void start_all_and_let_them_wait(scene *s)
{
    start_all(s, 0);
    loop_run_until_quiet(&s->p.loop);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        assert_pending(&s->results[i]);
    }
}

static void check_kind(const scene *s, size_t kind, int expected)
{
    const outcome *result = &s->results[kind];
    if (result->calls != 1 || result->status != expected || result->endpoint != s->p.near || result->claim ||
        !strstr(result->message, "127.0.0.1")) {
        fail_at(HERE, "%s should end \"%s\" once and name its peer, but had %zu callbacks: \"%s\" (%s)",
                kinds[kind].name, ucomm_strerror(expected), result->calls, ucomm_strerror(result->status),
                result->message);
    }
}

static void await_kind(scene *s, size_t kind, int expected)
{
    loop_run_until(&s->p.loop, &s->results[kind].calls, 1, PATIENCE_MS);
    check_kind(s, kind, expected);
    assert_status(ucomm_cancel(s->p.loop.worker, s->ids[kind]), UCOMM_E_NOT_FOUND);
}

static void await_all(scene *s, int expected)
{
    for (size_t i = 0; i < COUNT(kinds); i++) {
        await_kind(s, i, expected);
    }
}

static void scene_close(scene *s)
{
    pair_close(&s->p);
    ledger_close(&book);
    assert_list_blank(large);
}

static void assert_none_left_a_trace(scene *s)
{
    assert_no_message(&s->p.loop, s->p.far);
    assert_int_equal(ucomm_endpoint_queued_bytes(s->p.near), 0);
    assert_transfer(&s->p.loop, s->p.near, s->p.far, LARGE_SIZE);
    assert_ok(ucomm_send(s->p.far, scratch_pattern(8, 1), 8, NULL, NULL, NULL));
    assert_next_message(&s->p.loop, s->p.near, 8, 1);
}

static void each_times_out_alone_and_not_early(const setup *given)
{
    scene s;
    scene_open(&s, given);
    double start = now_ms();
    start_all(&s, 30);
    await_all(&s, UCOMM_E_TIMEOUT);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        assert_true(s.results[i].at_ms >= start + 30);
    }
    assert_none_left_a_trace(&s);
    scene_close(&s);
}

static void each_is_canceled_alone(const setup *given)
{
    scene s;
    scene_open(&s, given);
    start_all_and_let_them_wait(&s);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        assert_ok(ucomm_cancel(s.p.loop.worker, s.ids[i]));
        assert_pending(&s.results[i]);
        await_kind(&s, i, UCOMM_E_CANCELED);
    }
    assert_none_left_a_trace(&s);
    scene_close(&s);
}

static void a_close_cancels_all_but_sends_and_waits_for_those(const setup *given)
{
    scene s;
    scene_open(&s, given);
    start_all_and_let_them_wait(&s);
    outcome closed;
    start_close(s.p.near, NULL, &closed);
    loop_run_until_quiet(&s.p.loop);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        outcome refused;
        assert_fails(kinds[i].start(s.p.near, OP(.flags = kinds[i].flags), &refused), UCOMM_E_STATE, "clos");
        if (kinds[i].is_send) {
            assert_int_equal(s.results[i].calls + closed.calls, 0);
            assert_ok(ucomm_cancel(s.p.loop.worker, s.ids[i]));
        }
        await_kind(&s, i, UCOMM_E_CANCELED);
    }
    await(&s.p.loop, &closed, UCOMM_OK);
    scene_close(&s);
}

static void a_forced_close_cancels_each_and_reports_last(const setup *given)
{
    scene s;
    scene_open(&s, given);
    start_all_and_let_them_wait(&s);
    outcome closed;
    start_close(s.p.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await(&s.p.loop, &closed, UCOMM_E_CANCELED);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        check_kind(&s, i, UCOMM_E_CANCELED);
        assert_true(s.results[i].order < closed.order);
    }
    scene_close(&s);
}

static void the_peers_close_ends_each_and_those_that_follow(const setup *given)
{
    scene s;
    scene_open(&s, given);
    start_all_and_let_them_wait(&s);
    outcome closed;
    start_close(s.p.far, NULL, &closed);
    await_all(&s, UCOMM_E_CLOSED);
    await(&s.p.loop, &closed, UCOMM_OK);
    start_all(&s, 0);
    await_all(&s, UCOMM_E_CLOSED);
    assert_status(ucomm_try_probe(s.p.near, NULL, NULL, NULL, NULL), UCOMM_E_CLOSED);
    scene_close(&s);
}

static void the_peers_death_ends_each_and_those_that_follow(const setup *given)
{
    scene s;
    scene_listen(&s, given);
    pair_connect_remote(&s.p, hold_everything);
    process_meet(&s.p.peer, NULL);
    fill_stream(&s.p);
    start_all_and_let_them_wait(&s);
    process_kill(&s.p.peer);
    await_all(&s, UCOMM_E_PEER_LOST);
    start_all(&s, 0);
    await_all(&s, UCOMM_E_PEER_LOST);
    assert_status(ucomm_try_probe(s.p.near, NULL, NULL, NULL, NULL), UCOMM_E_PEER_LOST);
    scene_close(&s);
}

static void start_each_again(const ucomm_result *result, void *refusals)
{
    for (size_t i = 0; i < COUNT(kinds); i++) {
        static outcome never;
        *(size_t *)refusals += kinds[i].start(result->endpoint, OP(.flags = kinds[i].flags), &never) == UCOMM_E_STATE;
    }
}

static void destroying_the_worker_cancels_each_and_refuses_new_ones(const setup *given)
{
    scene s;
    scene_open(&s, given);
    start_all_and_let_them_wait(&s);
    size_t refusals = 0;
    assert_ok(ucomm_probe(s.p.near, NULL, start_each_again, &refusals));
    scene_close(&s);
    assert_int_equal(refusals, COUNT(kinds));
    for (size_t i = 0; i < COUNT(kinds); i++) {
        check_kind(&s, i, UCOMM_E_CANCELED);
    }
}

static void before_the_connection_is_up_each_times_out_or_shares_its_failure(const setup *given)
{
    scene s;
    scene_listen(&s, given);
    plain_port silent = plain_listen();
    ucomm_op_id id;
    outcome connected;
    s.p.near = start_connect(&s.p, silent.address, OPTIONS(connect, .id = &id), &connected);
    start_all(&s, 5);
    await_all(&s, UCOMM_E_TIMEOUT);
    start_all_and_let_them_wait(&s);
    assert_ok(ucomm_cancel(s.p.loop.worker, id));
    await_all(&s, UCOMM_E_CANCELED);
    scene_close(&s);
    close(silent.fd);
}

// A caller accepts a reply as soon as it runs, so here it is stopped.
static void call_four_times(pair *p)
{
    process_meet(&p->peer, NULL);
    for (int i = 0; i < 4; i++) {
        assert_ok(ucomm_call(p->near, HOLDER + 1, NULL, 0, NULL, 0, NULL, NULL, NULL));
    }
    idle_peer(p);
}

static void a_reply_that_waits_times_out_is_canceled_or_ends_with_its_caller(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, call_four_times);
    mailbox *requests = mailbox_open(&p, HOLDER + 1, NULL);
    process_meet(&p.peer, NULL);
    await_count(&p.loop, &requests->count, 4);
    process_stop(&p.peer);
    const outcome *held = requests->messages;
    buffer_list reply = LIST(LARGE_SIZE);
    ucomm_op_id id;
    outcome replied[3];
    assert_ok(ucomm_reply(p.loop.worker, held[0].call, ALL_OF(reply), OP(.timeout_ms = 10), INTO(&replied[0])));
    assert_ok(ucomm_reply(p.loop.worker, held[1].call, ALL_OF(reply), OP(.id = &id), INTO(&replied[1])));
    assert_ok(ucomm_reply(p.loop.worker, held[2].call, ALL_OF(reply), NULL, INTO(&replied[2])));
    await(&p.loop, &replied[0], UCOMM_E_TIMEOUT);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await(&p.loop, &replied[1], UCOMM_E_CANCELED);
    process_kill(&p.peer);
    await(&p.loop, &replied[2], UCOMM_E_PEER_LOST);
    assert_ok(ucomm_endpoint_close(p.near, NULL, NULL, NULL));
    assert_fails(ucomm_reply(p.loop.worker, held[3].call, NULL, 0, NULL, NULL, NULL), UCOMM_E_NOT_FOUND, "clos");
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(each_times_out_alone_and_not_early, EACH_LINK),
        TEST(each_is_canceled_alone, EACH_LINK),
        TEST(a_close_cancels_all_but_sends_and_waits_for_those, EACH_LINK),
        TEST(a_forced_close_cancels_each_and_reports_last, EACH_LINK),
        TEST(the_peers_close_ends_each_and_those_that_follow, EACH_LINK),
        TEST(the_peers_death_ends_each_and_those_that_follow, EACH_LINK),
        TEST(destroying_the_worker_cancels_each_and_refuses_new_ones, EACH_LINK),
        TEST(before_the_connection_is_up_each_times_out_or_shares_its_failure, ONCE),
        TEST(a_reply_that_waits_times_out_is_canceled_or_ends_with_its_caller, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
