// Programs that are not this libucomm, at either end of the control socket.
#include "support/support.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <ucp/api/ucp.h>

#define BYTES(text) text, sizeof(text) - 1
#define HELLO_HEADER(length) "\1\0\0\0" length "libucomm"

static const struct {
    const char *bytes;
    size_t length;
} junk[] = {
    {BYTES("")},
    {BYTES("\1")},
    {BYTES("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")},
    {BYTES("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")},
    {BYTES(HELLO_HEADER("\xff\xff\xff\xff"))},
    {BYTES(HELLO_HEADER("\0\0\0\0"))},
    {BYTES(HELLO_HEADER("\4\0\0\0") "\2\0\2\0")},
    {BYTES(HELLO_HEADER("\x40\0\0\0") "\2\0\2\0")},
    {BYTES("\xee\0\0\0\0\0\0\0libucomm")},
};

// Runs the loop until the library has closed its end.
static void await_hangup(pair *p, int fd)
{
    char reply[1024];
    for (double deadline = now_ms() + PATIENCE_MS; now_ms() < deadline; loop_run_for(&p->loop, 1)) {
        ssize_t got = recv(fd, reply, sizeof reply, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno == ECONNRESET)) {
            close(fd);
            return;
        }
    }
    fail_at(HERE, "the socket was never dropped");
}

static void junk_and_silence_never_reach_the_accept_callback(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = 600));
    pair_connect(&p);
    size_t fds = count_fds();
    int lingering[COUNT(junk)];
    for (size_t i = 0; i < COUNT(junk); i++) {
        int fleeting = plain_connect(ucomm_listener_port(p.listener));
        lingering[i] = plain_connect(ucomm_listener_port(p.listener));
        assert_int_equal(send(fleeting, junk[i].bytes, junk[i].length, MSG_NOSIGNAL), junk[i].length);
        assert_int_equal(send(lingering[i], junk[i].bytes, junk[i].length, MSG_NOSIGNAL), junk[i].length);
        close(fleeting);
    }
    double cpu = cpu_ms();
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    loop_run_for(&p.loop, 500);
    assert_between(cpu_ms() - cpu, 0, 50);
    for (size_t i = 0; i < COUNT(junk); i++) {
        await_hangup(&p, lingering[i]);
    }
    assert_int_equal(p.accepted.count, 1);
    assert_int_equal(count_fds(), fds);
    pair_connect(&p);
    pair_close(&p);
}

static void silent_sockets_neither_delay_clients_nor_count_as_connections(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = 60000, .max_connections = 1));
    int silent[100];
    for (size_t i = 0; i < COUNT(silent); i++) {
        silent[i] = plain_connect(ucomm_listener_port(p.listener));
    }
    pair_connect(&p);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
    for (size_t i = 0; i < COUNT(silent); i++) {
        close(silent[i]);
    }
}

// Copies what has arrived from one socket to another. A hello that passes is made to ask for wire version 999.
static void relay_as_another_version(int from, int to)
{
    static const char header_end[] = "libucomm\2\0\2";
    char bytes[4096];
    ssize_t length = recv(from, bytes, sizeof bytes, MSG_DONTWAIT);
    if (length >= 20 && bytes[0] == 1 && memcmp(bytes + 8, header_end, sizeof header_end) == 0) {
        memcpy(bytes + 16, (unsigned char[]){0xe7, 3, 0xe7, 3}, 4);
    }
    if (length > 0) {
        assert_int_equal(send(to, bytes, (size_t)length, MSG_NOSIGNAL), length);
    }
}

static int accept_from_library(pair *p, const plain_port *port)
{
    for (double deadline = now_ms() + PATIENCE_MS; now_ms() < deadline; loop_run_for(&p->loop, 1)) {
        if (poll(&(struct pollfd){.fd = port->fd, .events = POLLIN}, 1, 0) == 1) {
            return accept4(port->fd, NULL, NULL, SOCK_CLOEXEC);
        }
    }
    fail_at(HERE, "the library never connected");
}

static void another_wire_version_is_refused_clearly(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    plain_port relay = plain_listen();
    outcome connected;
    start_connect(&p, relay.address, NULL, &connected);
    int client = accept_from_library(&p, &relay);
    int server = plain_connect(ucomm_listener_port(p.listener));
    while (connected.calls == 0) { // The connect has a deadline.
        relay_as_another_version(client, server);
        relay_as_another_version(server, client);
        loop_run_for(&p.loop, 1);
    }
    assert_ended(&connected, UCOMM_E_PROTOCOL);
    assert_contains(connected.message, "version");
    await_hangup(&p, server);
    assert_int_equal(p.accepted.count, 0);
    pair_close(&p);
    close(client);
    close(relay.fd);
}

static void a_server_that_is_not_libucomm_is_a_protocol_error(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port port = plain_listen();
    for (size_t i = 2; i <= 4; i++) { // Text, zeros, and an impossible length.
        outcome connected;
        start_connect(&p, port.address, NULL, &connected);
        int server = accept_from_library(&p, &port);
        assert_int_equal(send(server, junk[i].bytes, junk[i].length, MSG_NOSIGNAL), junk[i].length);
        await(&p.loop, &connected, UCOMM_E_PROTOCOL);
        assert_contains(connected.message, port.address);
        close(server);
    }
    pair_close(&p);
    close(port.fd);
}

static void note_failure(void *has_failed, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint, (void)status;
    *(bool *)has_failed = true;
}

static void connect_with_raw_ucx(process *parent)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    process_hear(parent, &address.sin_port, sizeof address.sin_port);
    setenv("UCX_TLS", "tcp", 1);
    setenv("UCX_NET_DEVICES", "lo", 1);
    setenv("UCX_SOCKADDR_TLS_PRIORITY", "tcp", 1);
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h endpoint;
    bool has_failed = false;
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_ERR_HANDLER |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
        .sockaddr = {(struct sockaddr *)&address, sizeof address},
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {note_failure, &has_failed},
    };
    assert_int_equal(
        ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG}, NULL, &context),
        UCS_OK);
    assert_int_equal(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), UCS_OK);
    assert_int_equal(ucp_ep_create(worker, &params, &endpoint), UCS_OK);
    while (!has_failed) { // The parent limits the wait.
        ucp_worker_progress(worker);
        usleep(100);
    }
    process_meet(parent, NULL);
    _exit(0);
}

static void a_raw_ucx_client_is_turned_away(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    uint16_t port = htons(ucomm_listener_port(p.listener));
    process_start(&p.peer, connect_with_raw_ucx);
    process_tell(&p.peer, &port, sizeof port);
    process_meet(&p.peer, &p.loop);
    assert_int_equal(p.accepted.count, 0);
    pair_connect(&p);
    pair_close(&p);
}

static void say_link_failed(void *fd)
{
    const uint8_t frame[16] = {6, [8] = UCOMM_LINK_SOCKET};
    send(*(int *)fd, frame, sizeof frame, MSG_NOSIGNAL);
}

// The frame comes in the middle of a turn, when only a link that polled the socket too early would read it.
static void a_peer_that_gives_up_the_last_link_is_dropped(const setup *given)
{
    const uint8_t hello[16 + 100] = {1,
                                     [4] = 100,
                                     [8] = 'l',
                                     'i',
                                     'b',
                                     'u',
                                     'c',
                                     'o',
                                     'm',
                                     'm',
                                     [16] = 2,
                                     [18] = 2,
                                     [21] = UCOMM_LINK_SOCKET,
                                     [33] = 100};
    const uint8_t stale[16] = {4};
    setup spinning = *given;
    spinning.spin_us = UCOMM_SPIN_FOREVER;
    pair p;
    pair_listen(&p, &spinning);
    size_t fds = count_fds();
    int fd = plain_connect(ucomm_listener_port(p.listener));
    assert_int_equal(write(fd, hello, sizeof hello), sizeof hello);
    loop_run_for(&p.loop, 20);
    assert_int_equal(write(fd, stale, sizeof stale), sizeof stale);
    loop_run_for(&p.loop, 50);
    assert_int_equal(count_fds(), fds + 2);
    assert_ok(ucomm_worker_post(p.loop.worker, say_link_failed, &fd));
    loop_run_for(&p.loop, 50);
    assert_int_equal(count_fds(), fds + 1);
    assert_int_equal(p.accepted.count, 0);
    close(fd);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(junk_and_silence_never_reach_the_accept_callback, ONCE),
        TEST(silent_sockets_neither_delay_clients_nor_count_as_connections, EACH_LINK),
        TEST(another_wire_version_is_refused_clearly, ONCE),
        TEST(a_server_that_is_not_libucomm_is_a_protocol_error, ONCE),
        TEST(a_raw_ucx_client_is_turned_away, ONCE),
        TEST(a_peer_that_gives_up_the_last_link_is_dropped, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
