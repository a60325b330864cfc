// One server, many clients at once.
#include "support/support.h"

static void serve(pair *p)
{
    echo_server server;
    size_t expected;
    echo_server_open(&server, p, LARGE_SIZE);
    echo_server_announce(&server, p);
    process_hear(&p->peer, &expected, sizeof expected);
    process_meet(&p->peer, &p->loop);
    await_count(&p->loop, &server.closed, expected);
    assert_int_equal(server.accepted, expected);
}

static void echo_with_clients(const setup *given, size_t count, size_t size)
{
    require_fds(4096);
    pair p;
    pair_open_remote(&p, given, serve);
    crowd clients = crowd_for_announced_server(&p);
    process_tell(&p.peer, &count, sizeof count);
    size_t connected = crowd_connect(&clients, count);
    for (size_t i = 0; connected < count && i < count; i++) {
        assert_ended(&clients.connects[i], UCOMM_OK);
    }
    crowd_echo(&clients, SMALL_SIZE);
    crowd_echo(&clients, size);
    crowd_close(&clients);
    process_meet(&p.peer, NULL);
    pair_close(&p);
}

static void a_server_serves_100_clients_at_once(const setup *given)
{
    echo_with_clients(given, 100, LARGE_SIZE);
}

static void five_hundred_clients_connect_at_once(const setup *given)
{
    echo_with_clients(given, 500, 70 * KIB);
}

static void one_worker_serves_several_listeners(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    echo_server servers[4];
    crowd crowds[COUNT(servers)];
    for (size_t i = 0; i < COUNT(servers); i++) {
        echo_server_open(&servers[i], &p, SMALL_SIZE);
        crowds[i] = (crowd){.pair = &p};
        snprintf(crowds[i].address, sizeof crowds[i].address, "%s", ucomm_listener_address(servers[i].listener));
        assert_int_equal(crowd_connect(&crowds[i], i + 1), i + 1);
    }
    for (size_t i = 0; i < COUNT(servers); i++) {
        crowd_echo(&crowds[i], SMALL_SIZE);
        crowd_close(&crowds[i]);
        await_count(&p.loop, &servers[i].closed, i + 1);
    }
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_server_serves_100_clients_at_once, EACH_LINK),
        TEST(five_hundred_clients_connect_at_once, ONCE),
        TEST(one_worker_serves_several_listeners, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
