// However one of the endpoints that share a connection ends, the others go on. The last takes the connection with it.
#include "siblings.h"

// Long enough for the payloads to start moving on a busy machine.
#define TIMEOUT_MS 250

static ucomm_endpoint *end_on(ends e, bool is_client)
{
    return is_client ? e.near : e.far;
}

static void each_has_its_own_close(const setup *given)
{
    stepped s;
    ends siblings[3];
    siblings_open(&s, given, siblings, COUNT(siblings));
    outcome bystander;
    watch_close(siblings[2].far, &bystander);
    for (size_t i = 0; i < 2; i++) {
        ucomm_endpoint *other = end_on(siblings[i], i != 0);
        char word[8] = "";
        outcome step;
        assert_ok(ucomm_send(end_on(siblings[i], i == 0), "bye", 4, NULL, NULL, NULL));
        start_close(end_on(siblings[i], i == 0), NULL, &step);
        stepped_await(&s, &step, UCOMM_OK);
        start_recv(other, word, sizeof word, NULL, &step);
        stepped_await(&s, &step, UCOMM_OK);
        assert_string_equal(word, "bye");
        start_recv(other, word, sizeof word, NULL, &step);
        stepped_await(&s, &step, UCOMM_E_CLOSED);
        assert_works(&s, siblings[2]);
    }
    assert_pending(&bystander);
    assert_true(share_a_socket(siblings[2].near, connect_sibling(&s).near));
    stepped_close(&s);
}

// The control socket's word of the end can overtake the message on the link.
static void a_forced_close_that_drops_nothing_is_a_close(const setup *given)
{
    stepped s;
    ends siblings[2];
    siblings_open(&s, given, siblings, COUNT(siblings));
    outcome step;
    start_send(siblings[0].near, NULL, 0, NULL, &step);
    await(&s.client.loop, &step, UCOMM_OK);
    start_close(siblings[0].near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &step);
    await(&s.client.loop, &step, UCOMM_E_CANCELED);
    watch_close(siblings[0].far, &step);
    stepped_await(&s, &step, UCOMM_E_CLOSED);
    start_recv(siblings[0].far, NULL, 0, NULL, &step);
    stepped_await(&s, &step, UCOMM_OK);
    assert_works(&s, siblings[1]);
    stepped_close(&s);
}

typedef enum interruption {
    TIMEOUT,
    FORCED_CLOSE,
    CLOSE_TIMEOUT
} interruption;

// The other worker does not run meanwhile, as if its process were stopped.
static void interrupt(pair *own, ucomm_endpoint *endpoint, const guarded *op, interruption how)
{
    outcome over;
    if (how == TIMEOUT) {
        await(&own->loop, &op->result, UCOMM_E_TIMEOUT);
    } else {
        start_close(endpoint, OPTIONS(close, .timeout_ms = 5, .flags = how == FORCED_CLOSE ? UCOMM_CLOSE_FORCE : 0),
                    &over);
        await(&own->loop, &over, how == CLOSE_TIMEOUT ? UCOMM_E_TIMEOUT : UCOMM_E_CANCELED);
        assert_ended(&op->result, UCOMM_E_CANCELED);
    }
}

// One side gives up a payload that it is sending and one that it is receiving, while a third sibling's is moving too.
static void interrupt_two_of_three(const setup *given, bool is_client, interruption how)
{
    const size_t spared_size = 8 * MIB;
    stepped s;
    ends siblings[3];
    siblings_open(&s, given, siblings, COUNT(siblings));
    void *source = pattern_new(spared_size, 1);
    void *target = allocate(spared_size);
    outcome spared[2];
    guarded own[2];
    guarded peers[2];
    uint32_t timeout_ms = how == TIMEOUT ? TIMEOUT_MS : 0;
    guarded_send(&own[0], end_on(siblings[0], is_client), BULK_SIZE, timeout_ms);
    guarded_recv(&peers[0], end_on(siblings[0], !is_client), BULK_SIZE, 0);
    guarded_recv(&own[1], end_on(siblings[1], is_client), BULK_SIZE, timeout_ms);
    guarded_send(&peers[1], end_on(siblings[1], !is_client), BULK_SIZE, 0);
    start_send(siblings[2].near, source, spared_size, NULL, &spared[0]);
    start_recv(siblings[2].far, target, spared_size, NULL, &spared[1]);
    stepped_run_until_moving(&s, &peers[0]);
    stepped_run_until_moving(&s, &own[1]);

    for (size_t i = 0; i < 2; i++) {
        interrupt(is_client ? &s.client : &s.server, end_on(siblings[i], is_client), &own[i], how);
    }
    if (how == TIMEOUT) {
        outcome discarded;
        start_recv(end_on(siblings[1], is_client), NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), &discarded);
        stepped_await(&s, &peers[0].result, UCOMM_E_CANCELED);
        stepped_await(&s, &peers[1].result, UCOMM_OK);
        assert_ended(&discarded, UCOMM_OK);
    }
    for (size_t i = 0; i < 2; i++) {
        outcome over;
        if (how == TIMEOUT) {
            assert_works(&s, siblings[i]);
        } else {
            watch_close(end_on(siblings[i], !is_client), &over);
            stepped_await(&s, &peers[i].result, UCOMM_E_PEER_LOST);
            stepped_await(&s, &over, UCOMM_E_PEER_LOST);
        }
        stepped_await(&s, &spared[i], UCOMM_OK);
    }
    assert_pattern(target, spared_size, 1);
    assert_works(&s, siblings[2]);
    assert_true(share_a_socket(siblings[2].near, connect_sibling(&s).near));
    close_ends(&s, siblings[2]);
    stepped_close(&s);
    for (size_t i = 0; i < 2; i++) {
        guarded_free(&own[i]);
        guarded_free(&peers[i]);
    }
    free(source);
    free(target);
}

static void a_timeout_in_mid_transfer_spares_the_others(const setup *given)
{
    interrupt_two_of_three(given, true, TIMEOUT);
}

static void a_forced_close_in_mid_transfer_spares_the_others(const setup *given)
{
    interrupt_two_of_three(given, true, FORCED_CLOSE);
    interrupt_two_of_three(given, false, FORCED_CLOSE);
}

static void a_close_that_times_out_spares_the_others(const setup *given)
{
    interrupt_two_of_three(given, false, CLOSE_TIMEOUT);
}

// The peer has confirmed all that the closing side sent, but has not finished its own send.
static void a_canceled_close_fails_the_send_that_it_was_waiting_for(const setup *given)
{
    stepped s;
    ends siblings[2];
    siblings_open(&s, given, siblings, COUNT(siblings));
    guarded receive;
    guarded send;
    guarded_recv(&receive, siblings[0].near, BULK_SIZE, 0);
    guarded_send(&send, siblings[0].far, BULK_SIZE, 0);
    stepped_run_until_moving(&s, &receive);

    ucomm_op_id id;
    outcome closed;
    start_close(siblings[0].near, OPTIONS(close, .id = &id), &closed);
    loop_run_for(&s.server.loop, 20);
    loop_run_for(&s.client.loop, 20);
    assert_pending(&send.result);
    assert_ok(ucomm_cancel(s.client.loop.worker, id));
    await(&s.client.loop, &closed, UCOMM_E_CANCELED);
    stepped_await(&s, &send.result, UCOMM_E_PEER_LOST);
    assert_works(&s, siblings[1]);
    stepped_close(&s);
    guarded_free(&receive);
    guarded_free(&send);
}

static void all_close_from_both_sides_at_once(const setup *given)
{
    stepped s;
    ends siblings[4];
    siblings_open(&s, given, siblings, 1);
    close_ends(&s, siblings[0]);
    size_t fds = count_fds();
    size_t segments = count_shared_segments();
    for (size_t i = 0; i < COUNT(siblings); i++) {
        siblings[i] = connect_sibling(&s);
    }
    tally closed = {0};
    for (size_t i = 0; i < 2 * COUNT(siblings); i++) {
        ucomm_endpoint *endpoint = end_on(siblings[i / 2], i % 2);
        assert_ok(ucomm_send(endpoint, "", 1, NULL, NULL, NULL));
        assert_ok(ucomm_endpoint_close(endpoint, NULL, count_result, &closed));
    }
    stepped_await_count(&s, &closed.calls, 2 * COUNT(siblings));
    assert_ok(closed.last_failure);
    assert_int_equal(count_fds(), fds);
    assert_int_equal(count_shared_segments(), segments);
    stepped_close(&s);
}

static void crossed_closes_spare_the_others(const setup *given)
{
    static char source[LARGE_SIZE];
    stepped s;
    ends siblings[2];
    siblings_open(&s, given, siblings, COUNT(siblings));
    outcome sent[2];
    outcome closed[2];
    for (size_t side = 0; side < 2; side++) {
        start_send(end_on(siblings[0], side), source, sizeof source, NULL, &sent[side]);
        start_close(end_on(siblings[0], side), NULL, &closed[side]);
    }
    for (size_t side = 0; side < 2; side++) {
        stepped_await(&s, &closed[side], UCOMM_OK);
        assert_ended(&sent[side], UCOMM_E_CLOSED);
    }
    assert_works(&s, siblings[1]);
    stepped_close(&s);
}

// The connect comes after each number of steps of the close, and carries a message from the start.
static void race_with_last_close(stepped *s, bool is_clients, uint64_t flags, int steps)
{
    ends last = connect_sibling(s);
    size_t earlier = s->server.accepted.count;
    outcome closed;
    start_close(end_on(last, is_clients), OPTIONS(close, .flags = flags), &closed);
    for (int step = 0; step < steps; step++) {
        assert_ok(ucomm_worker_progress(step % 2 == is_clients ? s->server.loop.worker : s->client.loop.worker));
    }
    outcome connected;
    outcome sent;
    ends next = {.near = start_sibling(s, NULL, &connected)};
    start_send(next.near, "early", 6, NULL, &sent);
    stepped_await(s, &connected, UCOMM_OK);
    stepped_await(s, &sent, UCOMM_OK);
    stepped_await(s, &closed, flags != 0 ? UCOMM_E_CANCELED : UCOMM_OK);
    stepped_await_count(s, &s->server.accepted.count, earlier + 1);
    next.far = s->server.accepted.last;

    char word[8] = "";
    start_recv(next.far, word, sizeof word, NULL, &sent);
    stepped_await(s, &sent, UCOMM_OK);
    assert_string_equal(word, "early");
    start_close(end_on(last, !is_clients), NULL, &closed);
    stepped_await(s, &closed, UCOMM_OK);
    close_ends(s, next);
}

static void a_connect_that_races_with_the_last_close_succeeds(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    close_ends(&s, connect_sibling(&s));
    size_t fds = count_fds();
    for (int steps = 0; steps < 6; steps++) {
        for (int is_clients = 0; is_clients < 2; is_clients++) {
            race_with_last_close(&s, is_clients, 0, steps);
            race_with_last_close(&s, is_clients, UCOMM_CLOSE_FORCE, steps);
            assert_int_equal(count_fds(), fds);
        }
    }
    stepped_close(&s);
}

#define SIBLINGS 5

static void serve_echoes(pair *p)
{
    static echo_server server;
    echo_server_open(&server, p, LARGE_SIZE);
    echo_server_announce(&server, p);
    idle_peer(p);
}

static void a_killed_peer_ends_them_all(const setup *given)
{
    static char source[LARGE_SIZE];
    pair p;
    pair_open_remote(&p, given, serve_echoes);
    crowd clients = crowd_for_announced_server(&p);
    ucomm_endpoint *endpoints[SIBLINGS];
    outcome connected;
    for (size_t i = 0; i < SIBLINGS; i++) {
        endpoints[i] = start_connect(&p, clients.address, REUSE(), &connected);
        await(&p.loop, &connected, UCOMM_OK);
        assert_true(share_a_socket(endpoints[0], endpoints[i]));
        assert_echo(&p.loop, endpoints[i], LARGE_SIZE);
    }
    process_stop(&p.peer);
    outcome pending[SIBLINGS][3];
    for (size_t i = 0; i < SIBLINGS; i++) {
        start_send(endpoints[i], source, sizeof source, NULL, &pending[i][0]);
        start_recv(endpoints[i], NULL, 0, NULL, &pending[i][1]);
        watch_close(endpoints[i], &pending[i][2]);
    }
    process_kill(&p.peer);
    for (size_t i = 0; i < SIBLINGS * 3; i++) {
        await(&p.loop, &pending[i / 3][i % 3], UCOMM_E_PEER_LOST);
    }

    // The endpoints are still open, but their connection is not offered again. The port is ours first.
    pair_bind(&p, clients.address, NULL);
    start_connect(&p, clients.address, REUSE(), &connected);
    await(&p.loop, &connected, UCOMM_OK);
    pair_close(&p);
}

// The first endpoint's end frees the wildcard receive. That takes the second's message, and so owes it credit.
static void the_end_of_one_can_move_a_message_of_the_next(const setup *given)
{
    enum {
        SMALL = 2000
    };
    static char source[LARGE_SIZE];
    static char target[LARGE_SIZE];
    setup narrow = *given;
    narrow.endpoint.unclaimed_limit = 2 * SMALL;
    pair p;
    pair_open_remote(&p, &narrow, serve_echoes);
    crowd clients = crowd_for_announced_server(&p);
    ucomm_endpoint *endpoints[2];
    outcome step;
    for (size_t i = 0; i < 2; i++) {
        endpoints[i] = start_connect(&p, clients.address, REUSE(), &step);
        await(&p.loop, &step, UCOMM_OK);
        start_send(endpoints[i], source, i == 0 ? LARGE_SIZE : SMALL, NULL, &step);
        await(&p.loop, &step, UCOMM_OK);
        await_true(&p.loop, ucomm_try_probe(endpoints[i], NULL, NULL, NULL, NULL) == UCOMM_OK);
    }
    assert_true(share_a_socket(endpoints[0], endpoints[1]));
    ucomm_endpoint *any = ucomm_worker_any_endpoint(p.loop.worker);
    process_stop(&p.peer);
    outcome received;
    start_recv(any, target, sizeof target, NULL, &received);
    process_kill(&p.peer);
    await(&p.loop, &received, UCOMM_OK);
    assert_int_equal(received.length, SMALL);
    watch_close(endpoints[1], &step);
    await(&p.loop, &step, UCOMM_E_PEER_LOST);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(each_has_its_own_close, EACH_LINK),
        TEST(a_forced_close_that_drops_nothing_is_a_close, EACH_LINK),
        TEST(a_timeout_in_mid_transfer_spares_the_others, EACH_LINK),
        TEST(a_forced_close_in_mid_transfer_spares_the_others, EACH_LINK),
        TEST(a_close_that_times_out_spares_the_others, EACH_LINK),
        TEST(a_canceled_close_fails_the_send_that_it_was_waiting_for, EACH_LINK),
        TEST(all_close_from_both_sides_at_once, EACH_LINK),
        TEST(crossed_closes_spare_the_others, EACH_LINK),
        TEST(a_connect_that_races_with_the_last_close_succeeds, EACH_LINK),
        TEST(a_killed_peer_ends_them_all, EACH_LINK),
        TEST(the_end_of_one_can_move_a_message_of_the_next, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
