// Each connect that asks for reuse succeeds or fails by itself, whatever becomes of the others and of the listener.
#include "siblings.h"

#define FOLLOWERS 8

typedef struct followers {
    ucomm_endpoint *endpoints[FOLLOWERS];
    outcome connected[FOLLOWERS];
} followers;

static void start_followers(stepped *s, followers *f)
{
    for (size_t i = 0; i < FOLLOWERS; i++) {
        f->endpoints[i] = start_sibling(s, NULL, &f->connected[i]);
        assert_ok(ucomm_send(f->endpoints[i], NULL, 0, OP(.tag = i), NULL, NULL));
    }
}

// They come up on one socket, and what each sent while connecting tells the server which it is.
static void await_followers(stepped *s, followers *f)
{
    for (size_t i = 0; i < FOLLOWERS; i++) {
        stepped_await(s, &f->connected[i], UCOMM_OK);
        assert_true(share_a_socket(f->endpoints[0], f->endpoints[i]));
        outcome received;
        start_recv(ucomm_worker_any_endpoint(s->server.loop.worker), NULL, 0, OP(.tag = i), &received);
        stepped_await(s, &received, UCOMM_OK);
        assert_works(s, ((ends){f->endpoints[i], received.endpoint}));
    }
}

static void many_connect_before_the_first_is_up(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    followers f;
    start_followers(&s, &f);
    await_followers(&s, &f);
    assert_int_equal(s.server.accepted.count, FOLLOWERS);
    stepped_close(&s);
}

static void the_first_is_canceled_at_any_stage(const setup *given)
{
    for (int turns = 0; turns < 4; turns++) {
        stepped s;
        stepped_listen(&s, given);
        ucomm_op_id id;
        outcome first;
        followers f;
        start_sibling(&s, REUSE(.id = &id), &first);
        start_followers(&s, &f);
        for (int turn = 0; turn < turns; turn++) {
            stepped_turn(&s);
        }
        bool is_in_time = ucomm_cancel(s.client.loop.worker, id) == UCOMM_OK;
        assert_true(is_in_time || turns > 0);
        stepped_await(&s, &first, is_in_time ? UCOMM_E_CANCELED : UCOMM_OK);
        await_followers(&s, &f);
        stepped_close(&s);
    }
}

// The server does not run until the hasty ones have given up.
static void each_has_its_own_deadline(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    outcome hasty[2];
    followers f;
    start_sibling(&s, REUSE(.timeout_ms = 20), &hasty[0]);
    start_followers(&s, &f);
    start_sibling(&s, REUSE(.timeout_ms = 5), &hasty[1]);
    await(&s.client.loop, &hasty[1], UCOMM_E_TIMEOUT);
    await(&s.client.loop, &hasty[0], UCOMM_E_TIMEOUT);
    await_followers(&s, &f);
    stepped_close(&s);
}

static void one_that_gives_up_joining_leaves_no_live_end(const setup *given)
{
    stepped s;
    ends first;
    siblings_open(&s, given, &first, 1);
    outcome step;
    start_sibling(&s, REUSE(.timeout_ms = 5), &step);
    await(&s.client.loop, &step, UCOMM_E_TIMEOUT);
    assert_works(&s, first);
    // The server may have accepted it before it heard.
    if (s.server.accepted.count > 1) {
        watch_close(s.server.accepted.last, &step);
        stepped_await(&s, &step, UCOMM_E_PEER_LOST);
    }
    ends next = connect_sibling(&s);
    assert_true(share_a_socket(first.near, next.near));
    assert_works(&s, next);
    stepped_close(&s);
}

static void all_are_refused_where_nothing_listens(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    plain_port port = plain_bind();
    outcome connected[3];
    outcome patient;
    for (size_t i = 0; i < COUNT(connected); i++) {
        start_connect(&s.client, port.address, REUSE(), &connected[i]);
    }
    start_connect(&s.client, port.address, OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE | UCOMM_CONNECT_RETRY),
                  &patient);
    for (size_t i = 0; i < COUNT(connected); i++) {
        stepped_await(&s, &connected[i], UCOMM_E_REFUSED);
    }

    // Retrying is each connect's own choice too.
    start_connect(&s.client, port.address, REUSE(), &connected[0]);
    stepped_await(&s, &connected[0], UCOMM_E_REFUSED);
    assert_pending(&patient);
    pair_bind(&s.server, port.address, NULL);
    stepped_await(&s, &patient, UCOMM_OK);
    stepped_close(&s);
    close(port.fd);
}

static void a_closed_listener_takes_no_more_and_its_successor_does(const setup *given)
{
    plain_port port = plain_bind();
    stepped s;
    stepped_listen(&s, given);
    pair_bind(&s.server, port.address, NULL);
    ends first = connect_sibling(&s);
    assert_ok(ucomm_listener_close(s.server.listener));
    outcome connected;
    start_connect(&s.client, port.address, REUSE(), &connected);
    stepped_await(&s, &connected, UCOMM_E_REFUSED);
    assert_int_equal(s.server.accepted.count, 1);

    pair_bind(&s.server, port.address, NULL);
    ends second = connect_sibling(&s);
    assert_ok(ucomm_listener_close(s.server.listener));
    pair_bind(&s.server, port.address, NULL);
    followers f;
    start_followers(&s, &f);
    await_followers(&s, &f);
    assert_works(&s, first);
    assert_works(&s, second);
    stepped_close(&s);
    close(port.fd);
}

static struct {
    size_t asked;
    size_t unwelcome; // Which one is turned away, counting from 1.
} doorman;

static const char *admit(const ucomm_peer *peer, void *arg)
{
    (void)peer, (void)arg;
    return ++doorman.asked == doorman.unwelcome ? "not this one" : NULL;
}

static void the_admit_hook_decides_on_each(const setup *given)
{
    for (size_t unwelcome = 1; unwelcome <= 2; unwelcome++) {
        doorman.asked = 0;
        doorman.unwelcome = unwelcome;
        stepped s;
        stepped_listen(&s, given);
        pair_bind(&s.server, "127.0.0.1:0", OPTIONS(listen, .admit = admit));
        outcome connected[3];
        for (size_t i = 0; i < COUNT(connected); i++) {
            start_sibling(&s, NULL, &connected[i]);
        }
        for (size_t i = 0; i < COUNT(connected); i++) {
            stepped_await(&s, &connected[i], i + 1 == unwelcome ? UCOMM_E_REFUSED : UCOMM_OK);
        }
        assert_contains(connected[unwelcome - 1].message, "not this one");
        assert_int_equal(doorman.asked, COUNT(connected));
        stepped_await_count(&s, &s.server.accepted.count, 2);
        assert_works(&s, ((ends){connected[2].endpoint, s.server.accepted.last}));
        stepped_close(&s);
    }
}

static void each_counts_towards_the_cap(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    pair_bind(&s.server, "127.0.0.1:0", OPTIONS(listen, .max_connections = 2));
    ends siblings[] = {connect_sibling(&s), connect_sibling(&s)};
    outcome connected;
    start_sibling(&s, NULL, &connected);
    stepped_await(&s, &connected, UCOMM_E_REFUSED);
    assert_contains(connected.message, "connections");
    close_ends(&s, siblings[0]);
    assert_true(share_a_socket(siblings[1].near, connect_sibling(&s).near));
    assert_works(&s, siblings[1]);
    stepped_close(&s);
}

static void the_peer_address_of_a_waiting_connect_outlasts_the_one_that_was_dialling(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    const char *address = ucomm_listener_address(p.listener);
    outcome connected[2];
    outcome closed;
    ucomm_endpoint *first = start_connect(&p, address, OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE), &connected[0]);
    ucomm_endpoint *second = start_connect(&p, address, OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE), &connected[1]);
    const char *text = ucomm_endpoint_peer_address(second);
    start_close(first, NULL, &closed);
    await(&p.loop, &connected[1], UCOMM_OK);
    assert_string_equal(text, address);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(many_connect_before_the_first_is_up, EACH_LINK),
        TEST(the_first_is_canceled_at_any_stage, EACH_LINK),
        TEST(each_has_its_own_deadline, EACH_LINK),
        TEST(one_that_gives_up_joining_leaves_no_live_end, EACH_LINK),
        TEST(all_are_refused_where_nothing_listens, ONCE),
        TEST(a_closed_listener_takes_no_more_and_its_successor_does, EACH_LINK),
        TEST(the_admit_hook_decides_on_each, EACH_LINK),
        TEST(each_counts_towards_the_cap, EACH_LINK),
        TEST(the_peer_address_of_a_waiting_connect_outlasts_the_one_that_was_dialling, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
