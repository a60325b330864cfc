// Many peers under ordinary limits: what the library leaves to the program, and what it gives back.
#include "support/settings.h"
#include "support/support.h"
#include "support/timing.h"

#include <fcntl.h>

#define USUAL_LIMIT 1024
#define RESERVE 64
#define CLIENTS 900
#define BATCH 6 // So few that each could have a UCX link, were it not for the budget.

static void assert_can_open_files(size_t count)
{
    int *fds = allocate(count * sizeof *fds);
    for (size_t i = 0; i < count; i++) {
        fds[i] = open("/dev/null", O_RDONLY | O_CLOEXEC);
        assert_true(fds[i] >= 0);
    }
    for (size_t i = 0; i < count; i++) {
        close(fds[i]);
    }
    free(fds);
}

static void serve_under_the_usual_limit(pair *p)
{
    static echo_server server;
    set_limit(RLIMIT_NOFILE, USUAL_LIMIT);
    echo_server_open(&server, p, SMALL_SIZE);
    echo_server_announce(&server, p);
    process_meet(&p->peer, &p->loop);
    assert_can_open_files(RESERVE);
    process_meet(&p->peer, &p->loop);
}

static size_t count_links(const crowd *clients, int link)
{
    size_t count = 0;
    for (size_t i = 0; i < clients->count; i++) {
        count += ucomm_endpoint_link(clients->endpoints[i]) == link;
    }
    return count;
}

static void drop(crowd *clients)
{
    free((void *)clients->endpoints);
    free(clients->connects);
}

static void fill_the_server(const setup *given, uint32_t links, int cheap_link)
{
    require_fds((size_t)4 * USUAL_LIMIT);
    setup chosen = *given;
    chosen.endpoint.links = links;
    pair p;
    pair_open_remote(&p, &chosen, serve_under_the_usual_limit);
    const crowd empty = crowd_for_announced_server(&p);
    size_t connected = 0;
    for (; connected < (size_t)10 * BATCH; connected += BATCH) {
        crowd few = empty;
        assert_int_equal(crowd_connect(&few, BATCH), BATCH);
        drop(&few);
    }
    crowd rest = empty;
    assert_int_equal(crowd_connect(&rest, CLIENTS - connected), CLIENTS - connected);
    assert_int_equal(count_links(&rest, cheap_link), rest.count);
    crowd_echo(&rest, SMALL_SIZE);

    crowd too_many = empty;
    assert_true(crowd_connect(&too_many, USUAL_LIMIT - CLIENTS) < USUAL_LIMIT - CLIENTS - RESERVE);
    const outcome *last = &too_many.connects[too_many.count - 1];
    assert_ended(last, UCOMM_E_REFUSED);
    assert_contains(last->message, "descriptors");
    process_meet(&p.peer, &p.loop);
    process_meet(&p.peer, &p.loop);
    pair_close(&p);
    drop(&rest);
    drop(&too_many);
}

static void the_usual_limit_lets_900_clients_in_on_shared_memory(const setup *given)
{
    fill_the_server(given, 0, UCOMM_LINK_SHARED_MEMORY);
}

static void and_as_many_from_other_hosts(const setup *given)
{
    fill_the_server(given, UCOMM_LINK_TCP | UCOMM_LINK_SOCKET, UCOMM_LINK_SOCKET);
}

static size_t count_ucx_links(const crowd *clients)
{
    size_t count = 0;
    for (size_t i = 0; i < clients->count; i++) {
        count += ucomm_endpoint_ucp_ep(clients->endpoints[i]) != NULL;
    }
    return count;
}

static crowd crowd_for_own_listener(pair *p)
{
    crowd clients = {.pair = p};
    snprintf(clients.address, sizeof clients.address, "%s", ucomm_listener_address(p->listener));
    return clients;
}

OWN_PROCESS_TEST(the_budget_yields_if_no_cheap_link_is_permitted)
{
    set_limit(RLIMIT_NOFILE, 256);
    pair p;
    pair_listen(&p, &(setup){.endpoint.links = UCOMM_LINK_TCP});
    crowd clients = crowd_for_own_listener(&p);
    assert_int_equal(crowd_connect(&clients, 12), 12);
    assert_int_equal(count_ucx_links(&clients), 12);
    pair_close(&p);
    drop(&clients);
}

#define STORM 200

static void connect_and_stay(pair *p)
{
    crowd clients = crowd_for_announced_server(p);
    assert_int_equal(crowd_connect(&clients, STORM), STORM);
    assert_between(count_ucx_links(&clients), 0, 8);
    process_meet(&p->peer, &p->loop);
    idle_peer(p);
}

// The message's callback would come after all the others, if it waited its turn behind the dead peers'.
static void a_storm_takes_cheap_links_and_holds_up_no_message(const setup *given)
{
    require_fds((size_t)4 * USUAL_LIMIT);
    pair p;
    pair_open_remote(&p, given, connect_and_stay);
    echo_server server;
    echo_server_open(&server, &p, SMALL_SIZE);
    echo_server_announce(&server, &p);
    process_meet(&p.peer, &p.loop);
    await_count(&p.loop, &server.accepted, STORM);
    pair_connect(&p);
    loop_run_until_quiet(&p.loop);

    process_kill(&p.peer);
    assert_ok(ucomm_worker_progress(p.loop.worker));
    outcome received;
    start_recv(p.far, &(char){0}, 1, NULL, &received);
    assert_ok(ucomm_send(p.near, "x", 1, NULL, NULL, NULL));
    while (received.calls == 0) {
        assert_ok(ucomm_worker_progress(p.loop.worker));
        assert_between(server.closed, 0, STORM / 2.0);
    }
    await_count(&p.loop, &server.closed, STORM);
    pair_close(&p);
}

static void connect_all_at_once_under_the_usual_limit(pair *p)
{
    set_limit(RLIMIT_NOFILE, USUAL_LIMIT);
    crowd clients = crowd_for_announced_server(p);
    assert_int_equal(crowd_connect(&clients, CLIENTS), CLIENTS);
    assert_int_equal(count_links(&clients, UCOMM_LINK_SHARED_MEMORY), CLIENTS);
    assert_can_open_files(RESERVE);
    drop(&clients);
    process_meet(&p->peer, &p->loop);
}

static const char *pause_at_the_last(const ucomm_peer *peer, void *greeted)
{
    (void)peer;
    if (++*(size_t *)greeted == CLIENTS) {
        usleep(400000);
    }
    return NULL;
}

static void ignore_arrival(ucomm_endpoint *endpoint, void *arg)
{
    (void)endpoint, (void)arg;
}

// Each move has a second descriptor until the listener answers.
static void a_listener_that_pauses_costs_no_connect_its_shared_memory(const setup *given)
{
    require_fds((size_t)4 * USUAL_LIMIT);
    pair p;
    pair_open_remote(&p, given, connect_all_at_once_under_the_usual_limit);
    size_t greeted = 0;
    ucomm_listener *listener;
    assert_ok(ucomm_listen(p.loop.worker, "127.0.0.1:0", OPTIONS(listen, .admit = pause_at_the_last), ignore_arrival,
                           &greeted, &listener));
    echo_server_announce(&(echo_server){.listener = listener}, &p);
    process_meet(&p.peer, &p.loop);
    pair_close(&p);
}

static void post_again(void *worker)
{
    ucomm_worker_post(worker, post_again, worker); // Until the worker is destroyed.
}

// The server always has more callbacks due than a batch of them.
static void a_busy_server_takes_a_burst_from_one_client(const setup *given)
{
    require_fds((size_t)4 * USUAL_LIMIT);
    pair p;
    pair_open_remote(&p, given, connect_all_at_once_under_the_usual_limit);
    for (int i = 0; i < 200; i++) {
        post_again(p.loop.worker);
    }
    echo_server server;
    echo_server_open(&server, &p, SMALL_SIZE);
    echo_server_announce(&server, &p);
    await_count(&p.loop, &server.accepted, CLIENTS);
    process_meet(&p.peer, &p.loop);
    pair_close(&p);
}

static size_t read_status(const char *key)
{
    char line[128];
    FILE *status = fopen("/proc/self/status", "re");
    assert_non_null(status);
    while (fgets(line, sizeof line, status) != NULL && strncmp(line, key, strlen(key)) != 0) {
    }
    fclose(status);
    return strtoul(line + strlen(key), NULL, 10);
}

// Growing it later would stall the loop in accept.
OWN_PROCESS_TEST(the_table_of_descriptors_is_grown_beforehand)
{
    set_limit(RLIMIT_NOFILE, USUAL_LIMIT);
    pair p;
    pair_prepare(&p, given);
    assert_true(read_status("FDSize:") >= USUAL_LIMIT);
    pair_close(&p);
}

static size_t shared_resident_bytes(void)
{
    return read_status("RssShmem:") * KIB;
}

static void an_idle_ring_gives_its_memory_back(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t idle = shared_resident_bytes();
    for (int round = 0; round < 2; round++) {
        assert_transfer(&p.loop, p.near, p.far, 4 * MIB);
        if (ucomm_endpoint_link(p.near) == UCOMM_LINK_SHARED_MEMORY) {
            assert_true(shared_resident_bytes() >= idle + 256 * KIB);
        }
        mock_clock_stop();
        run_clock_for(LOOPS(&p.loop), MS(4000));
        assert_between(shared_resident_bytes(), 0, idle + 128 * KIB);
        mock_clock_resume();
    }
    pair_close(&p);
}

static void and_so_does_one_that_never_sleeps(const setup *given)
{
    setup spinning = *given;
    spinning.spin_us = UCOMM_SPIN_FOREVER;
    pair p;
    pair_open(&p, &spinning);
    size_t idle = shared_resident_bytes();
    assert_transfer(&p.loop, p.near, p.far, 4 * MIB);
    for (int period = 0; period < 2; period++) {
        mock_clock_advance(MS(2000));
        loop_run_for(&p.loop, 5);
    }
    await_true(&p.loop, shared_resident_bytes() <= idle + 128 * KIB);
    pair_close(&p);
}

OWN_PROCESS_TEST(a_limit_on_file_size_raises_no_signal)
{
    pair p;
    pair_listen_with(&p, given, WITH({"max-ucx-links", "0"}));
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    set_limit(RLIMIT_FSIZE, MIB);
    pair_connect(&p);
    set_limit(RLIMIT_FSIZE, before.rlim_cur);
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SOCKET);
    assert_contains(ucomm_endpoint_link_reason(p.near), "ulimit -f");
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_usual_limit_lets_900_clients_in_on_shared_memory, ONCE),
        TEST(and_as_many_from_other_hosts, NEEDS_TCP),
        TEST(the_budget_yields_if_no_cheap_link_is_permitted, NEEDS_TCP),
        TEST(a_storm_takes_cheap_links_and_holds_up_no_message, ONCE),
        TEST(a_listener_that_pauses_costs_no_connect_its_shared_memory, ONCE),
        TEST(a_busy_server_takes_a_burst_from_one_client, ONCE),
        TEST(the_table_of_descriptors_is_grown_beforehand, ONCE),
        TEST(an_idle_ring_gives_its_memory_back, EACH_LINK | NO_SPIN),
        TEST(and_so_does_one_that_never_sleeps, ONCE),
        TEST(a_limit_on_file_size_raises_no_signal, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
