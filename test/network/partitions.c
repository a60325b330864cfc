// A host that is cut off is reported in time, and a process that is only stopped is not. These tests mostly wait, so
// each has all its kinds of connection open at once.
#include "node.h"

#define PARTITION_TIMEOUT_MS 3000
#define MARGIN_MS 500 // For a process that has to wait for a core.

static const uint32_t links[] = {UCOMM_LINK_TCP, UCOMM_LINK_SOCKET};
static const ucomm_endpoint_options settings = {.partition_timeout_ms = PARTITION_TIMEOUT_MS,
                                                .unclaimed_limit = 256 * MIB};

static ucomm_endpoint *connect_on(pair *p, const node_plan *plan, uint32_t link)
{
    outcome connected;
    p->setup.endpoint.links = link;
    ucomm_endpoint *endpoint = node_connect(p, plan, &connected);
    await(&p->loop, &connected, UCOMM_OK);
    assert_transfer(&p->loop, endpoint, endpoint, SMALL_SIZE);
    return endpoint;
}

// Connections alternate between the links.
static void connect_all(pair *p, const node_plan *plan, ucomm_endpoint **endpoints, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        endpoints[i] = connect_on(p, plan, links[i % COUNT(links)]);
    }
}

// The echo keeps the client from connecting again before this side has noted the endpoint.
static void accept_all(pair *p, ucomm_endpoint **endpoints, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char bytes[SMALL_SIZE];
        outcome step;
        await_count(&p->loop, &p->accepted.count, i + 1);
        endpoints[i] = p->accepted.last;
        start_recv(endpoints[i], bytes, sizeof bytes, OP(.tag_ignore = UINT64_MAX), &step);
        await(&p->loop, &step, UCOMM_OK);
        uint64_t tag = step.tag;
        start_send(endpoints[i], bytes, sizeof bytes, OP(.tag = tag), &step);
        await(&p->loop, &step, UCOMM_OK);
    }
}

// Returns once the test has cut the network, with the time at which it did.
static double await_cut(pair *p)
{
    double cut_ms = 0;
    process_meet(&p->peer, &p->loop);
    process_meet(&p->peer, &p->loop);
    process_hear(&p->peer, &cut_ms, sizeof cut_ms);
    return cut_ms;
}

static void cut_with(void (*cut)(const network *net), const network *net, process *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        process_meet(&nodes[i], NULL);
    }
    cut(net);
    double cut_ms = now_ms();
    for (size_t i = 0; i < count; i++) {
        process_meet(&nodes[i], NULL);
        process_tell(&nodes[i], &cut_ms, sizeof cut_ms);
    }
}

static void unplug_client(const network *net)
{
    switch_cut(net->network_switch, 2);
}

static void cut_client(const network *net, process *nodes, size_t count)
{
    cut_with(unplug_client, net, nodes, count);
}

static void assert_lost_in_time(pair *p, const outcome *over, double cut_ms, const char *kind)
{
    await(&p->loop, over, UCOMM_E_PEER_LOST);
    double delay_ms = over->at_ms - cut_ms;
    printf("%s connection on %s: lost after %.0f ms\n", kind, ucomm_endpoint_transports(over->endpoint), delay_ms);
    assert_between(delay_ms, 0, PARTITION_TIMEOUT_MS + MARGIN_MS);
}

// Sends or receives one large message after another, until one fails.
typedef struct stream {
    tally ended;
    bool sends;
    char bytes[LARGE_SIZE];
} stream;

static void continue_stream(const ucomm_result *result, void *arg)
{
    stream *s = arg;
    count_result(result, &s->ended);
    if (result->status == UCOMM_OK && s->sends) {
        ucomm_send(result->endpoint, s->bytes, sizeof s->bytes, NULL, continue_stream, s);
    } else if (result->status == UCOMM_OK) {
        ucomm_recv(result->endpoint, s->bytes, sizeof s->bytes, NULL, continue_stream, s);
    }
}

// A first send late in the partition restarts the kernel's timer, which must not put off the report.
enum {
    IDLE,
    BUSY,
    LATE_SENDER,
    KINDS
};
#define CONNECTIONS (KINDS * COUNT(links))

static void endure_partition(pair *p, ucomm_endpoint **endpoints, ucomm_endpoint *bystander)
{
    static const char *const kind_names[] = {[IDLE] = "idle", [BUSY] = "busy", [LATE_SENDER] = "late-sending"};
    static stream streams[2 * COUNT(links)];
    outcome over[CONNECTIONS];
    for (size_t i = 0; i < CONNECTIONS; i++) {
        watch_close(endpoints[i], &over[i]);
    }
    for (size_t i = 0; i < COUNT(streams); i++) {
        streams[i].sends = i < COUNT(links);
        continue_stream(&(ucomm_result){.endpoint = endpoints[BUSY * COUNT(links) + i % COUNT(links)]}, &streams[i]);
    }
    for (size_t i = 0; i < COUNT(streams); i++) {
        assert_true(loop_run_until(&p->loop, &streams[i].ended.calls, 10, PATIENCE_MS));
    }

    double cut_ms = await_cut(p);
    while (now_ms() < cut_ms + PARTITION_TIMEOUT_MS / 2.0) {
        if (bystander) {
            assert_echo(&p->loop, bystander, LARGE_SIZE);
        }
        loop_run_for(&p->loop, 50);
    }
    for (size_t i = 0; i < COUNT(links); i++) {
        assert_ok(ucomm_send(endpoints[LATE_SENDER * COUNT(links) + i], "late", 4, NULL, NULL, NULL));
    }
    for (size_t i = 0; i < CONNECTIONS; i++) {
        assert_lost_in_time(p, &over[i], cut_ms, kind_names[i / COUNT(links)]);
        assert_contains(over[i].message, "host stopped answering");
    }
    for (size_t i = 0; i < COUNT(streams); i++) {
        await_count(&p->loop, &streams[i].ended.failures, 1);
        assert_status(streams[i].ended.last_failure, UCOMM_E_PEER_LOST);
    }
}

static void server_with_bystander(pair *p, const node_plan *plan)
{
    ucomm_endpoint *endpoints[CONNECTIONS];
    node_listen(p, plan);
    await_count(&p->loop, &p->accepted.count, 1);
    ucomm_endpoint *bystander = p->accepted.last;
    p->accepted.count = 0;
    process_meet(&p->peer, NULL);
    accept_all(p, endpoints, CONNECTIONS);
    endure_partition(p, endpoints, bystander);

    outcome closed;
    assert_echo(&p->loop, bystander, LARGE_SIZE);
    start_close(bystander, NULL, &closed);
    await(&p->loop, &closed, UCOMM_OK);
}

static void client_to_cut_off(pair *p, const node_plan *plan)
{
    ucomm_endpoint *endpoints[CONNECTIONS];
    connect_all(p, plan, endpoints, CONNECTIONS);
    endure_partition(p, endpoints, NULL);
}

static void echoing_bystander(pair *p, const node_plan *plan)
{
    outcome connected;
    p->near = node_connect(p, plan, &connected);
    await(&p->loop, &connected, UCOMM_OK);
    echo_peer(p);
}

static void a_partition_is_reported_on_both_sides_only(const setup *given)
{
    (void)given;
    network net = network_create();
    test_host third = host_create();
    host_plug(third, net.network_switch, 3);
    process nodes[3];
    node_start(&nodes[0], &(node_plan){.host = net.server, .endpoint = settings}, server_with_bystander);
    process_meet(&nodes[0], NULL);
    node_start(&nodes[2], &(node_plan){.host = third, .endpoint = settings}, echoing_bystander);
    process_meet(&nodes[0], NULL);
    node_start(&nodes[1], &(node_plan){.host = net.client, .endpoint = settings}, client_to_cut_off);
    cut_client(&net, nodes, 2);
    for (size_t i = 0; i < COUNT(nodes); i++) {
        assert_int_equal(process_wait(&nodes[i]), 0);
    }
}

// The client gives the last tcp connection a long timeout, so it can learn of the cut in time only from the server.
enum {
    IDLE_TCP,
    BUSY_TCP,
    PATIENT_TCP,
    TCP_CONNECTIONS
};

static void endure_cut_of_links(pair *p, ucomm_endpoint **endpoints, bool is_server)
{
    static const char *const kind_names[] = {[IDLE_TCP] = "idle", [BUSY_TCP] = "busy", [PATIENT_TCP] = "patient"};
    static stream moving;
    outcome over[TCP_CONNECTIONS];
    for (size_t i = 0; i < TCP_CONNECTIONS; i++) {
        watch_close(endpoints[i], &over[i]);
    }
    moving.sends = is_server;
    continue_stream(&(ucomm_result){.endpoint = endpoints[BUSY_TCP]}, &moving);
    assert_true(loop_run_until(&p->loop, &moving.ended.calls, 3, PATIENCE_MS));

    double cut_ms = await_cut(p);
    for (size_t i = 0; i < TCP_CONNECTIONS; i++) {
        assert_lost_in_time(p, &over[i], cut_ms, kind_names[i]);
        assert_contains(over[i].message, "the tcp link was cut");
    }
    await_count(&p->loop, &moving.ended.failures, 1);
    assert_status(moving.ended.last_failure, UCOMM_E_PEER_LOST);
}

static void serve_until_links_are_cut(pair *p, const node_plan *plan)
{
    ucomm_endpoint *endpoints[TCP_CONNECTIONS + 1];
    node_listen(p, plan);
    accept_all(p, endpoints, TCP_CONNECTIONS + 1);
    endure_cut_of_links(p, endpoints, true);
    p->near = endpoints[TCP_CONNECTIONS];
    echo_peer(p);
}

static void connect_until_links_are_cut(pair *p, const node_plan *plan)
{
    ucomm_endpoint *endpoints[TCP_CONNECTIONS];
    for (size_t i = 0; i < TCP_CONNECTIONS; i++) {
        p->setup.endpoint.partition_timeout_ms = i == PATIENT_TCP ? 100 * PARTITION_TIMEOUT_MS : PARTITION_TIMEOUT_MS;
        endpoints[i] = connect_on(p, plan, UCOMM_LINK_TCP);
    }
    ucomm_endpoint *on_socket = connect_on(p, plan, UCOMM_LINK_SOCKET);
    endure_cut_of_links(p, endpoints, false);

    outcome closed;
    assert_echo(&p->loop, on_socket, SMALL_SIZE);
    start_close(on_socket, NULL, &closed);
    await(&p->loop, &closed, UCOMM_OK);
}

// Each host drops what arrives, so that no sender gets an error from its own kernel.
static void drop_all_but_control_sockets(const network *net)
{
    const test_host hosts[] = {net->server, net->client};
    for (size_t i = 0; i < COUNT(hosts); i++) {
        host_run(hosts[i], "nft 'table inet wall { chain in { type filter hook input priority 0; "
                           "tcp sport 7000 accept; tcp dport 7000 accept; meta l4proto tcp drop; }; }'");
    }
}

static void a_cut_of_the_tcp_link_alone_is_reported_on_both_sides(const setup *given)
{
    (void)given;
    network net = network_create();
    process nodes[2];
    node_start(&nodes[0], &(node_plan){.host = net.server, .endpoint = settings}, serve_until_links_are_cut);
    process_meet(&nodes[0], NULL);
    node_start(&nodes[1], &(node_plan){.host = net.client, .endpoint = settings}, connect_until_links_are_cut);
    cut_with(drop_all_but_control_sockets, &net, nodes, COUNT(nodes));
    for (size_t i = 0; i < COUNT(nodes); i++) {
        assert_int_equal(process_wait(&nodes[i]), 0);
    }
}

// Small messages go without waiting for the peer, and this many are more than the kernel buffers.
#define FLOOD_MESSAGES 2000
#define FLOOD_SIZE (32 * KIB)

typedef struct flood {
    ucomm_endpoint *endpoints[COUNT(links)];
    outcome over[COUNT(links)];
    tally sent;
} flood;

// Fills the sockets to a client that the test has stopped, and waits for longer than a partition may go unreported.
static void flood_stopped_client(pair *p, const node_plan *plan, flood *f)
{
    static char bytes[FLOOD_SIZE];
    pattern_fill(bytes, sizeof bytes, 1);
    node_listen(p, plan);
    accept_all(p, f->endpoints, COUNT(links));
    process_meet(&p->peer, &p->loop);
    for (size_t i = 0; i < COUNT(links); i++) {
        watch_close(f->endpoints[i], &f->over[i]);
        for (uint64_t tag = 0; tag < FLOOD_MESSAGES; tag++) {
            assert_ok(ucomm_send(f->endpoints[i], bytes, sizeof bytes, OP(.tag = tag), count_result, &f->sent));
        }
    }
    loop_run_for(&p->loop, PARTITION_TIMEOUT_MS * 1.5);
    for (size_t i = 0; i < COUNT(links); i++) {
        assert_string_equal(f->over[i].message, ""); // It is pending, and a failure says why it is not.
        assert_true(ucomm_endpoint_queued_bytes(f->endpoints[i]) > 0);
    }
}

static void flood_until_resumed(pair *p, const node_plan *plan)
{
    flood f = {0};
    flood_stopped_client(p, plan, &f);
    process_meet(&p->peer, &p->loop);
    await_count(&p->loop, &f.sent.calls, FLOOD_MESSAGES * COUNT(links));
    assert_int_equal(f.sent.failures, 0);
    for (size_t i = 0; i < COUNT(links); i++) {
        await(&p->loop, &f.over[i], UCOMM_E_CLOSED);
    }
}

static void flood_until_cut(pair *p, const node_plan *plan)
{
    flood f = {0};
    flood_stopped_client(p, plan, &f);
    double cut_ms = await_cut(p);
    for (size_t i = 0; i < COUNT(links); i++) {
        assert_lost_in_time(p, &f.over[i], cut_ms, "full");
    }
    await_count(&p->loop, &f.sent.calls, FLOOD_MESSAGES * COUNT(links));
}

static void receive_flood(pair *p, const node_plan *plan)
{
    static char bytes[FLOOD_SIZE];
    ucomm_endpoint *endpoints[COUNT(links)];
    connect_all(p, plan, endpoints, COUNT(links));
    process_meet(&p->peer, NULL);
    for (size_t i = 0; i < COUNT(links); i++) {
        outcome step;
        for (uint64_t tag = 0; tag < FLOOD_MESSAGES; tag++) {
            start_recv(endpoints[i], bytes, sizeof bytes, OP(.tag_ignore = UINT64_MAX), &step);
            await(&p->loop, &step, UCOMM_OK);
            assert_int_equal(step.tag, tag);
            assert_pattern(bytes, sizeof bytes, 1);
        }
        start_close(endpoints[i], NULL, &step);
        await(&p->loop, &step, UCOMM_OK);
    }
}

static void start_flood(const network *net, process *server, node_body body, process *client)
{
    node_start(server, &(node_plan){.host = net->server, .endpoint = settings}, body);
    process_meet(server, NULL);
    node_start(client, &(node_plan){.host = net->client, .endpoint = settings}, receive_flood);
    process_meet(client, NULL);
    process_stop(client);
    process_meet(server, NULL);
}

static void a_stopped_peer_with_a_full_socket_is_not_lost(const setup *given)
{
    (void)given;
    network net = network_create();
    process server;
    process client;
    start_flood(&net, &server, flood_until_resumed, &client);
    process_meet(&server, NULL);
    process_resume(&client);
    assert_int_equal(process_wait(&client), 0);
    assert_int_equal(process_wait(&server), 0);
}

// The kernel probes a full socket ever more rarely, and sends no keepalive on it.
static void a_partition_behind_a_full_socket_is_reported(const setup *given)
{
    (void)given;
    network net = network_create();
    process server;
    process client;
    start_flood(&net, &server, flood_until_cut, &client);
    cut_client(&net, &server, 1);
    assert_int_equal(process_wait(&server), 0);
    process_kill(&client);
}

static void cut_off_idle_client(const network *net, process *server, node_body client_body)
{
    process client;
    process_meet(server, NULL);
    node_start(&client, &(node_plan){.host = net->client, .endpoint = settings}, client_body);
    process_meet(&client, NULL);
    cut_client(net, server, 1);
    assert_int_equal(process_wait(server), 0);
    assert_int_equal(process_wait(&client), 0);
}

// UCX waits for room to say goodbye if the kernel has taken all of its last write and will take no more. Which size
// leaves a socket so depends on the kernel, hence several.
static const size_t last_sizes[] = {2 * KIB, 4 * KIB, 6 * KIB, 8 * KIB, 10 * KIB, 12 * KIB};
#define BRIMFUL_CONNECTIONS (2 * COUNT(last_sizes))

static void connect_over_tcp_and_idle(pair *p, const node_plan *plan)
{
    for (size_t i = 0; i < BRIMFUL_CONNECTIONS; i++) {
        p->near = connect_on(p, plan, UCOMM_LINK_TCP);
    }
    process_meet(&p->peer, NULL);
    idle_peer(p);
}

// Half of the connections are closed by force, and the others are left to the partition.
static void fill_sockets_to_the_brim(pair *p, const node_plan *plan)
{
    static char bytes[12 * KIB];
    ucomm_endpoint *endpoints[BRIMFUL_CONNECTIONS];
    outcome over[COUNT(last_sizes)];
    node_listen(p, plan);
    accept_all(p, endpoints, BRIMFUL_CONNECTIONS);
    double cut_ms = await_cut(p);
    for (size_t i = 0; i < BRIMFUL_CONNECTIONS; i++) {
        assert_ok(ucomm_send(endpoints[i], bytes, last_sizes[i / 2], NULL, NULL, NULL));
    }
    loop_run_for(&p->loop, 50);
    for (size_t i = 0; i < COUNT(last_sizes); i++) {
        outcome closed;
        watch_close(endpoints[2 * i], &over[i]);
        start_close(endpoints[2 * i + 1], OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
        await(&p->loop, &closed, UCOMM_E_CANCELED);
    }
    for (size_t i = 0; i < COUNT(last_sizes); i++) {
        assert_lost_in_time(p, &over[i], cut_ms, "brimful");
    }
}

static void a_socket_that_is_just_full_does_not_hold_up_the_end(const setup *given)
{
    (void)given;
    network net = network_create();
    process server;
    setenv("UCX_TCP_SNDBUF", "4k", 1);
    node_start(&server, &(node_plan){.host = net.server, .endpoint = settings}, fill_sockets_to_the_brim);
    unsetenv("UCX_TCP_SNDBUF");
    cut_off_idle_client(&net, &server, connect_over_tcp_and_idle);
}

// The kernel goes on counting while the program is busy elsewhere, so the first turn after the timeout can report it.
static void look_rarely(pair *p, const node_plan *plan)
{
    outcome over;
    node_listen(p, plan);
    accept_all(p, &p->near, 1);
    watch_close(p->near, &over);
    await_cut(p);
    loop_run_for(&p->loop, PARTITION_TIMEOUT_MS / 4.0);
    usleep(PARTITION_TIMEOUT_MS * 1000);
    loop_run_for(&p->loop, PARTITION_TIMEOUT_MS / 10.0);
    assert_ended(&over, UCOMM_E_PEER_LOST);
}

static void connect_and_idle(pair *p, const node_plan *plan)
{
    connect_all(p, plan, &p->near, 1);
    process_meet(&p->peer, NULL);
    idle_peer(p);
}

static void a_loop_that_rarely_runs_does_not_put_off_the_report(const setup *given)
{
    (void)given;
    network net = network_create();
    process server;
    node_start(&server, &(node_plan){.host = net.server, .endpoint = settings}, look_rarely);
    cut_off_idle_client(&net, &server, connect_and_idle);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_partition_is_reported_on_both_sides_only, ONCE),
        TEST(a_cut_of_the_tcp_link_alone_is_reported_on_both_sides, ONCE),
        TEST(a_loop_that_rarely_runs_does_not_put_off_the_report, ONCE),
        TEST(a_stopped_peer_with_a_full_socket_is_not_lost, ONCE),
        TEST(a_partition_behind_a_full_socket_is_reported, ONCE),
        TEST(a_socket_that_is_just_full_does_not_hold_up_the_end, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
