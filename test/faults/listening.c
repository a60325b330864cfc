// A listener's port, its cap and its admit hook, and what outlives it.
#include "support/support.h"

static void a_port_can_be_bound_again_at_once(const setup *given)
{
    char address[UCOMM_ADDRESS_MAX] = "127.0.0.1:0";
    for (int round = 0; round < 3; round++) {
        pair p;
        pair_prepare(&p, given);
        pair_bind(&p, address, NULL);
        snprintf(address, sizeof address, "%s", ucomm_listener_address(p.listener));
        pair_connect(&p);
        // The side that closes first is left in TIME_WAIT.
        outcome closed;
        start_close(p.far, NULL, &closed);
        await(&p.loop, &closed, UCOMM_OK);
        pair_close(&p);
    }
}

static void accepted_endpoints_outlive_their_listener(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port port = plain_bind();
    pair_bind(&p, port.address, OPTIONS(listen, .max_connections = 5));
    pair_connect(&p);
    assert_ok(ucomm_listener_close(p.listener));
    outcome step;
    start_connect(&p, port.address, NULL, &step);
    await(&p.loop, &step, UCOMM_E_REFUSED);
    pair_bind(&p, port.address, NULL);
    assert_transfer(&p.loop, p.near, p.far, given->size);
    start_close(p.far, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    pair_close(&p);
    close(port.fd);
}

static void close_listener_on_accept(ucomm_endpoint *endpoint, void *arg)
{
    pair *p = arg;
    record_arrival(endpoint, &p->accepted);
    ucomm_listener_close(p->listener);
}

static const char *close_listener_on_admit(const ucomm_peer *peer, void *arg)
{
    (void)peer;
    ucomm_listener_close(((pair *)arg)->listener);
    return NULL;
}

static void a_listener_can_be_closed_from_its_callbacks(const setup *given)
{
    for (size_t expected = 0; expected <= 1; expected++) {
        pair p;
        pair_prepare(&p, given);
        assert_ok(ucomm_listen(p.loop.worker, "127.0.0.1:0",
                               OPTIONS(listen, .admit = expected == 0 ? close_listener_on_admit : NULL),
                               close_listener_on_accept, &p, &p.listener));
        outcome connected[4];
        tally over = {0};
        for (size_t i = 0; i < COUNT(connected); i++) {
            ucomm_endpoint *endpoint = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected[i]);
            assert_ok(ucomm_endpoint_on_close(endpoint, count_result, &over));
        }
        await_count(&p.loop, &over.calls, COUNT(connected) - expected);
        assert_int_not_equal(over.last_failure, UCOMM_E_TIMEOUT);
        assert_int_equal(p.accepted.count, expected);
        pair_close(&p);
    }
}

static void the_cap_refuses_peers_until_one_leaves(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .max_connections = 2));
    pair_connect(&p);
    pair_connect(&p);
    outcome step;
    start_connect(&p, ucomm_listener_address(p.listener), NULL, &step);
    await(&p.loop, &step, UCOMM_E_REFUSED);
    assert_contains(step.message, "connections");
    assert_int_equal(p.accepted.count, 2);
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    start_close(p.far, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    pair_connect(&p);
    pair_close(&p);
}

static void the_cap_holds_when_peers_come_at_once(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .max_connections = 3));
    crowd clients = {.pair = &p};
    snprintf(clients.address, sizeof clients.address, "%s", ucomm_listener_address(p.listener));
    assert_int_equal(crowd_connect(&clients, 10), 3);
    await_count(&p.loop, &p.accepted.count, 3);
    crowd_close(&clients);
    pair_close(&p);
}

static struct {
    const char *reason;
    char address[UCOMM_ADDRESS_MAX];
} doorman;

static const char *admit(const ucomm_peer *peer, void *arg)
{
    (void)arg;
    snprintf(doorman.address, sizeof doorman.address, "%s", peer->address);
    return doorman.reason;
}

static void the_admit_hook_refuses_with_a_reason_that_the_peer_sees(const setup *given)
{
    char long_reason[5000] = "";
    memset(long_reason, 'x', sizeof long_reason - 1);
    long_reason[199] = '!';
    long_reason[200] = '#';
    const char *const reasons[] = {"100%s full %n", "", long_reason};
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .admit = admit));
    for (size_t i = 0; i < COUNT(reasons); i++) {
        doorman.reason = reasons[i];
        outcome connected;
        start_connect(&p, ucomm_listener_address(p.listener), OPTIONS(connect, .flags = UCOMM_CONNECT_RETRY),
                      &connected);
        await(&p.loop, &connected, UCOMM_E_REFUSED);
        char expected[201];
        snprintf(expected, sizeof expected, "%.200s", reasons[i]);
        assert_contains(connected.message, expected);
        assert_null(strchr(connected.message, '#'));
    }
    assert_int_equal(p.accepted.count, 0);
    doorman.reason = NULL;
    pair_connect(&p);
    assert_string_equal(doorman.address, ucomm_endpoint_local_address(p.near));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_port_can_be_bound_again_at_once, EACH_LINK),
        TEST(accepted_endpoints_outlive_their_listener, EACH_LINK | EACH_SIZE),
        TEST(a_listener_can_be_closed_from_its_callbacks, EACH_LINK),
        TEST(the_cap_refuses_peers_until_one_leaves, EACH_LINK),
        TEST(the_cap_holds_when_peers_come_at_once, EACH_LINK),
        TEST(the_admit_hook_refuses_with_a_reason_that_the_peer_sees, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
