// Which address, family and interface a connection between hosts uses.
#include "node.h"

static attempt try_addresses(const network *net, const char *listen_at, const char *connect_to)
{
    node_plan server = {.host = net->server};
    node_plan client = {.host = net->client};
    snprintf(server.address, sizeof server.address, "%s", listen_at);
    snprintf(client.address, sizeof client.address, "%s", connect_to);
    return try_connection(&server, &client);
}

static void assert_tcp_on_eth0(const attempt *tried)
{
    assert_link(tried, UCOMM_LINK_TCP, "shared memory");
    assert_string_equal(tried->client.transports, "tcp/eth0");
    assert_string_equal(tried->server.transports, "tcp/eth0");
}

static void two_hosts_use_tcp_in_either_family(const setup *given)
{
    (void)given;
    static const struct {
        const char *listen_at, *connect_to, *client_seen_as;
    } cases[] = {{SERVER_ADDRESS, SERVER_ADDRESS, "192.0.2.2:"},
                 {"[2001:db8::1]:7000", "[2001:db8::1]:7000", "[2001:db8::2]:"},
                 {":7000", SERVER_ADDRESS, "192.0.2.2:"},
                 {":7000", "[2001:db8::1]:7000", "[2001:db8::2]:"}};
    network net = network_create();
    for (size_t i = 0; i < COUNT(cases); i++) {
        attempt tried = try_addresses(&net, cases[i].listen_at, cases[i].connect_to);
        assert_tcp_on_eth0(&tried);
        assert_string_equal(tried.client.peer_address, cases[i].connect_to);
        assert_contains(tried.server.peer_address, cases[i].client_seen_as);
    }
}

static void hosts_without_ipv4_use_tcp(const setup *given)
{
    (void)given;
    network net = network_create();
    host_run(net.server, "ip -4 address flush dev eth0");
    host_run(net.client, "ip -4 address flush dev eth0");
    attempt tried = try_addresses(&net, ":7000", "[2001:db8::1]:7000");
    assert_tcp_on_eth0(&tried);
}

// It is not a bridge, because newer versions of UCX pass over those by themselves.
static void add_docker0(test_host host)
{
    host_cable(host, "docker0", host_create(), "eth0");
    host_run(host, "ip address add 172.17.0.1/16 dev docker0");
}

static void a_docker0_on_both_hosts_is_passed_over(const setup *given)
{
    (void)given;
    network net = network_create();
    add_docker0(net.server);
    add_docker0(net.client);
    attempt tried = try_addresses(&net, ":7000", SERVER_ADDRESS);
    assert_tcp_on_eth0(&tried);
}

static void a_host_with_only_loopback_has_every_link(const setup *given)
{
    require_hosts();
    node_plan plan = {.host = host_create(), .address = ":7000", .endpoint = given->endpoint};
    attempt tried = try_connection(&plan, &plan);
    assert_link(&tried, (int)given->endpoint.links, "");
}

// The mock resolver gives 203.0.113.1 and then loopback. The switch has nobody to hand the first one's packets to.
static void a_black_holed_first_address_is_given_up(const setup *given)
{
    (void)given;
    network net = network_create();
    host_run(net.server,
             "ip route add 203.0.113.1 dev eth0; ip neighbour add 203.0.113.1 lladdr 02:00:00:00:00:99 dev eth0");
    attempt tried = try_connection(&(node_plan){.host = net.server},
                                   &(node_plan){.host = net.server, .address = "foreign.test:7000"});
    assert_ended(&tried.connected, UCOMM_OK);
    assert_string_equal(tried.client.peer_address, "127.0.0.1:7000");
}

static void an_address_without_a_route_is_unreachable(const setup *given)
{
    (void)given;
    network net = network_create();
    attempt tried = try_addresses(&net, ":7000", "198.51.100.1:7000");
    assert_ended(&tried.connected, UCOMM_E_UNREACHABLE);
    assert_contains(tried.connected.message, "198.51.100.1");
}

static void ucx_tls_of_shared_memory_alone_is_explained(const setup *given)
{
    (void)given;
    network net = network_create();
    setenv("UCX_TLS", "sm", 1);
    node_plan server = {.host = net.server};
    attempt tried = try_connection(&server, &(node_plan){.host = net.client});
    assert_link(&tried, UCOMM_LINK_SOCKET, "UCX_TLS");

    tried = try_connection(
        &server, &(node_plan){.host = net.client, .endpoint.links = UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_TCP});
    assert_ended(&tried.connected, UCOMM_E_UNREACHABLE);
    assert_contains(tried.connected.message, "UCX_TLS");
}

// The plan's address is the name of the interface to ask about.
static void tell_host_address(pair *p, const node_plan *plan)
{
    outcome answer = {0};
    answer.status = ucomm_host_address(plan->address[0] ? plan->address : NULL, answer.message, UCOMM_ADDRESS_MAX);
    process_tell(&p->peer, &answer, sizeof answer);
}

static const char *host_address(test_host host, const char *interface_name)
{
    static outcome answer;
    node_plan plan = {.host = host};
    snprintf(plan.address, sizeof plan.address, "%s", interface_name);
    process node;
    node_start(&node, &plan, tell_host_address);
    process_hear(&node, &answer, sizeof answer);
    assert_int_equal(process_wait(&node), 0);
    return answer.status == UCOMM_OK ? answer.message : ucomm_strerror(answer.status);
}

static void the_host_address_follows_the_default_route(const setup *given)
{
    (void)given;
    require_hosts();
    test_host host = host_create();
    assert_string_equal(host_address(host, ""), "127.0.0.1");

    host_plug(host, switch_create(), 1);
    assert_string_equal(host_address(host, ""), "192.0.2.1");

    add_docker0(host);
    host_run(host, "ip route add default via 172.17.0.254");
    assert_string_equal(host_address(host, ""), "172.17.0.1");
    assert_string_equal(host_address(host, "eth0"), "192.0.2.1");
    host_run(host, "ip route replace default via 192.0.2.254");
    assert_string_equal(host_address(host, ""), "192.0.2.1");

    host_run(host, "ip -4 address flush dev eth0; ip link set dev docker0 down");
    assert_string_equal(host_address(host, ""), "[2001:db8::1]");
    assert_string_equal(host_address(host, "docker0"), ucomm_strerror(UCOMM_E_NOT_FOUND));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(two_hosts_use_tcp_in_either_family, ONCE),
        TEST(hosts_without_ipv4_use_tcp, ONCE),
        TEST(a_docker0_on_both_hosts_is_passed_over, ONCE),
        TEST(a_host_with_only_loopback_has_every_link, EACH_LINK),
        TEST(a_black_holed_first_address_is_given_up, ONCE),
        TEST(an_address_without_a_route_is_unreachable, ONCE),
        TEST(ucx_tls_of_shared_memory_alone_is_explained, ONCE),
        TEST(the_host_address_follows_the_default_route, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
