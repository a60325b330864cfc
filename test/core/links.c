// Which link a connection gets, from the options of both sides and from UCX's variables.
#include "support/support.h"

#include <netinet/in.h>
#include <sys/socket.h>

static void ucx_tls_picks_the_transport(const setup *given)
{
    static const struct {
        const char *value;
        int link;
        const char *transport;
    } rows[] = {
        {"tcp", UCOMM_LINK_TCP, "tcp/lo"},
        {"^sm", UCOMM_LINK_TCP, "tcp/lo"},
        {"sm", UCOMM_LINK_SHARED_MEMORY, "/memory"},
        {"all", UCOMM_LINK_SHARED_MEMORY, "/memory"},
        {"^tcp", UCOMM_LINK_SHARED_MEMORY, "/memory"},
        {"posix", UCOMM_LINK_SHARED_MEMORY, "posix/memory"},
        {"sysv", UCOMM_LINK_SHARED_MEMORY, "sysv/memory"},
        {"^sysv", UCOMM_LINK_SHARED_MEMORY, "posix/memory"},
        {"tcp,posix", UCOMM_LINK_SHARED_MEMORY, "posix/memory"},
        {"rc,tcp,cuda_copy", UCOMM_LINK_TCP, "tcp/lo"},
        {"self", UCOMM_LINK_SOCKET, "socket"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        print_message("UCX_TLS=%s\n", rows[i].value);
        setenv("UCX_TLS", rows[i].value, 1);
        pair p;
        pair_open_remote(&p, given, echo_peer);
        assert_contains(ucomm_endpoint_transports(p.near), rows[i].transport);
        assert_int_equal(ucomm_endpoint_link(p.near), rows[i].link);
        if (rows[i].link != UCOMM_LINK_SHARED_MEMORY) {
            assert_contains(ucomm_endpoint_link_reason(p.near), "UCX_TLS");
        }
        assert_echo(&p.loop, p.near, LARGE_SIZE);
        pair_close(&p);
    }
}

static void an_impossible_variable_is_explained(const setup *given)
{
    (void)given;
    static const struct {
        const char *name;
        const char *value;
        int status;
    } rows[] = {
        {"UCX_TLS", "nonsense", UCOMM_E_UNSUPPORTED},
        {"UCX_RNDV_THRESH", "plenty", UCOMM_E_INVALID},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        setenv(rows[i].name, rows[i].value, 1);
        ucomm_context *context;
        ucomm_worker *worker;
        assert_fails(ucomm_context_create(NULL, &context), rows[i].status, rows[i].name + strlen("UCX_"));
        assert_fails(ucomm_worker_create(NULL, NULL, &worker), rows[i].status, rows[i].value);
        unsetenv(rows[i].name);
    }
}

static void ucx_net_devices_is_obeyed(const setup *given)
{
    setup over_network = *given;
    over_network.endpoint.links = UCOMM_LINK_TCP | UCOMM_LINK_SOCKET;
    pair p;
    setenv("UCX_NET_DEVICES", "lo", 1);
    pair_open(&p, &over_network);
    assert_string_equal(ucomm_endpoint_transports(p.near), "tcp/lo");
    pair_close(&p);

    setenv("UCX_NET_DEVICES", "absent0", 1);
    pair_open(&p, &over_network);
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SOCKET);
    assert_contains(ucomm_endpoint_link_reason(p.near), "UCX_NET_DEVICES");
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

static size_t count_listening_sockets(unsigned first_port, unsigned last_port)
{
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        struct sockaddr_in address = {0};
        int is_listening = 0;
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &(socklen_t){sizeof is_listening});
        unsigned port = ntohs(address.sin_port);
        count += is_listening && address.sin_family == AF_INET && port >= first_port && port <= last_port;
    }
    return count;
}

static void ucx_tcp_port_range_is_obeyed(const setup *given)
{
    // Below the ports that the kernel hands out, so that none lands here by chance.
    setenv("UCX_TCP_PORT_RANGE", "23100-23199", 1);
    setup over_tcp = *given;
    over_tcp.endpoint.links = UCOMM_LINK_TCP;
    pair p;
    pair_open(&p, &over_tcp);
    assert_int_equal(count_listening_sockets(23100, 23199), 2);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

static void both_sides_must_permit_the_link(const setup *given)
{
    enum {
        SHM = UCOMM_LINK_SHARED_MEMORY,
        TCP = UCOMM_LINK_TCP,
        SOCKET = UCOMM_LINK_SOCKET
    };
    static const struct {
        uint32_t server;
        uint32_t client;
        int link;
    } rows[] = {
        {0, TCP | SOCKET, TCP}, {TCP | SOCKET, 0, TCP}, {SHM | SOCKET, TCP | SOCKET, SOCKET},
        {SHM, TCP, 0},          {SOCKET, SHM | TCP, 0}, {0, UCOMM_LINK_RDMA, 0},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        pair_prepare(&p, given);
        p.setup.endpoint.links = rows[i].server;
        pair_bind(&p, "127.0.0.1:0", NULL);
        p.setup.endpoint.links = rows[i].client;
        outcome connected;
        p.near = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
        await(&p.loop, &connected, rows[i].link ? UCOMM_OK : UCOMM_E_UNREACHABLE);
        await_count(&p.loop, &p.accepted.count, rows[i].link ? 1 : 0);
        assert_int_equal(ucomm_endpoint_link(p.near), rows[i].link);
        assert_int_equal(ucomm_endpoint_link(p.accepted.last), rows[i].link);
        assert_contains(rows[i].link ? ucomm_endpoint_link_reason(p.near) : connected.message, "shared memory");
        pair_close(&p);
    }
}

static void past_the_cap_connections_use_a_cheap_link(const setup *given)
{
    setup capped = *given;
    capped.max_ucx_links = 2; // Both ends of one connection.
    pair p;
    pair_open(&p, &capped);
    ucomm_endpoint *first[] = {p.near, p.far};
    assert_string_equal(ucomm_endpoint_transports(p.near), "sysv/memory");
    pair_connect(&p);
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SHARED_MEMORY);
    assert_string_equal(ucomm_endpoint_transports(p.near), "memfd/memory");
    assert_string_equal(ucomm_endpoint_link_reason(p.near), "");
    assert_null(ucomm_endpoint_ucp_ep(p.near));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);

    p.setup.endpoint.links = UCOMM_LINK_TCP | UCOMM_LINK_SOCKET;
    pair_connect(&p);
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SOCKET);
    assert_contains(ucomm_endpoint_link_reason(p.near), "max_ucx_links");
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);

    for (size_t i = 0; i < 2; i++) {
        outcome closed;
        start_close(first[i], NULL, &closed);
        await(&p.loop, &closed, UCOMM_OK);
    }
    p.setup.endpoint.links = 0;
    pair_connect(&p);
    assert_string_equal(ucomm_endpoint_transports(p.near), "sysv/memory");
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(ucx_tls_picks_the_transport, NEEDS_TCP),     TEST(an_impossible_variable_is_explained, ONCE),
        TEST(ucx_net_devices_is_obeyed, NEEDS_TCP),       TEST(ucx_tcp_port_range_is_obeyed, NEEDS_TCP),
        TEST(both_sides_must_permit_the_link, NEEDS_TCP), TEST(past_the_cap_connections_use_a_cheap_link, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
