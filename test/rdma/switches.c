#include "switches.h"

#include "support/settings.h"

#include <poll.h>

#define PLAIN_ADDRESS "198.51.100.1"

static const setup over_network = {
    .spin_us = UCOMM_SPIN_NONE,
    .endpoint = {.links = UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET, .link_timeout_ms = PATIENCE_MS}};

const char *device_address(void)
{
    static char address[UCOMM_ADDRESS_MAX];
    assert_non_null(getenv("ROCE_ADDRESS"));
    snprintf(address, sizeof address, "%s:0", getenv("ROCE_ADDRESS"));
    return address;
}

static void listen_at(pair *p, const char *address, const ucomm_context_options *options)
{
    pair_prepare_with(p, &over_network, options);
    pair_bind(p, address, OPTIONS(listen, .handshake_timeout_ms = 3 * PATIENCE_MS));
}

// UCX names the connection manager among the lanes of an endpoint that was made through it.
static void assert_link(const ucomm_endpoint *endpoint, int link, bool through_rdmacm)
{
    const char *transports = ucomm_endpoint_transports(endpoint);
    if (ucomm_endpoint_link(endpoint) != link || (strstr(transports, "rdmacm") != NULL) != through_rdmacm) {
        fail_at(HERE, "the link is %s: %s", transports, ucomm_endpoint_link_reason(endpoint));
    }
    assert_contains(transports, link == UCOMM_LINK_RDMA ? "rc_verbs/rxe0:1" : "tcp/roce");
}

void each_switch_gives_its_link(const setup *given)
{
    (void)given;
    const struct {
        const ucomm_context_options *options;
        int link;
        bool through_rdmacm;
    } rows[] = {
        {WITH({"tcp", "true"}), UCOMM_LINK_TCP, false},
        {WITH({"infiniband", "true"}), UCOMM_LINK_RDMA, false},
        {WITH({"nvlink", "true"}), UCOMM_LINK_TCP, false},
        {WITH({"infiniband", "true"}, {"rdmacm", "true"}, {"cuda-copy", "true"}), UCOMM_LINK_RDMA, true},
        {WITH({"infiniband", "true"}, {"nvlink", "true"}), UCOMM_LINK_RDMA, false},
        {WITH({"infiniband", "false"}), UCOMM_LINK_TCP, false},
        {WITH({"rdmacm", "true"}), UCOMM_LINK_RDMA, false},
        {WITH({"tcp", "true"}, {"rdmacm", "true"}), UCOMM_LINK_TCP, false},
        {WITH({"SOCKADDR_TLS_PRIORITY", "rdmacm,tcp"}), UCOMM_LINK_RDMA, true},
        {WITH({"infiniband", "true"}, {"net-devices", "roce"}), UCOMM_LINK_TCP, false},
        {WITH({"infiniband", "true"}, {"net-devices", "rxe0:1"}), UCOMM_LINK_RDMA, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        listen_at(&p, device_address(), rows[i].options);
        pair_connect(&p);
        printf("row %zu: %s\n", i, ucomm_endpoint_transports(p.near));
        assert_link(p.near, rows[i].link, rows[i].through_rdmacm);
        assert_link(p.far, rows[i].link, rows[i].through_rdmacm);
        assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
        assert_transfer(&p.loop, p.far, p.near, LARGE_SIZE);
        pair_close(&p);
    }
}

void rdmacm_needs_only_one_side_to_ask(const setup *given)
{
    (void)given;
    setenv("UCOMM_INFINIBAND", "true", 1);
    for (int listener_asks = 0; listener_asks < 2; listener_asks++) {
        pair p;
        outcome closed;
        setenv("UCOMM_RDMACM", listener_asks ? "false" : "true", 1);
        listen_at(&p, device_address(), WITH({"rdmacm", listener_asks ? "true" : "false"}));
        pair_connect_remote(&p, echo_peer);
        assert_link(p.near, UCOMM_LINK_RDMA, true);
        assert_echo(&p.loop, p.near, LARGE_SIZE);
        start_close(p.near, NULL, &closed);
        await(&p.loop, &closed, UCOMM_OK);
        pair_close(&p);
    }
}

void rdmacm_gives_way_to_addresses_off_the_device(const setup *given)
{
    (void)given;
    static const char *const rows[][2] = {{"127.0.0.1:0", "loopback"}, {PLAIN_ADDRESS ":0", "address & RDMA device"}};
    // NOLINTNEXTLINE(cert-env33-c): a fixed command, in a machine of the test's own
    assert_int_equal(system("ip link add plain up type dummy && ip addr add " PLAIN_ADDRESS "/24 dev plain"), 0);
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        log_book_open(UCOMM_LOG_WARNING);
        listen_at(&p, rows[i][0], WITH({"infiniband", "true"}, {"rdmacm", "true"}));
        pair_connect(&p);
        assert_link(p.near, UCOMM_LINK_RDMA, false);
        assert_contains(ucomm_endpoint_link_reason(p.near), rows[i][1]);
        assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "rdmacm link"), 2);
        log_book_close();
        assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
        pair_close(&p);
    }
}

// Each connect is given up one turn of the loop later than the last, until one gets through.
static void abandon_connects(bool through_rdmacm)
{
    pair p;
    outcome connected = {.status = UCOMM_E_CANCELED};
    outcome closed;
    listen_at(&p, device_address(), WITH({"infiniband", "true"}, {"rdmacm", through_rdmacm ? "true" : "false"}));
    size_t turns = 0;
    for (; connected.status != UCOMM_OK; turns++) {
        assert_between(turns, 0, 200);
        ucomm_endpoint *endpoint = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
        for (size_t turn = 0; turn < turns && connected.calls == 0; turn++) {
            assert_int_equal(poll(&(struct pollfd){ucomm_worker_fd(p.loop.worker), POLLIN, 0}, 1, PATIENCE_MS), 1);
            assert_ok(ucomm_worker_progress(p.loop.worker));
        }
        start_close(endpoint, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
        await(&p.loop, &closed, UCOMM_E_CANCELED);
        loop_run_for(&p.loop, 200);
    }
    printf("%zu connects were abandoned\n", turns - 1);
    pair_connect(&p);
    assert_link(p.near, UCOMM_LINK_RDMA, through_rdmacm);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

void abandoned_connects_are_survived(const setup *given)
{
    (void)given;
    abandon_connects(false);
}

void rdmacm_survives_abandoned_connects(const setup *given)
{
    (void)given;
    abandon_connects(true);
}

// UCX refuses a send queue this short, and the library's own value for it works.
void a_key_of_the_rdma_transport_takes_effect(const setup *given)
{
    (void)given;
    static const struct {
        const char *key;
        int link;
    } rows[] = {{"ud-verbs-tx-queue-len", UCOMM_LINK_TCP},
                {"UD_TX_QUEUE_LEN", UCOMM_LINK_TCP},
                {"UD_MLX5_TX_QUEUE_LEN", UCOMM_LINK_RDMA}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        listen_at(&p, device_address(), WITH({rows[i].key, "64"}));
        pair_connect(&p);
        assert_link(p.near, rows[i].link, false);
        pair_close(&p);
    }
}
