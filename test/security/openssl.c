// The library against `openssl s_client` and `openssl s_server`, which carry the checked-in frames.
#include "formats/recorded_peer.h"
#include "sides.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

// printf %s "$THE_SECRET" | sha256sum
#define KEY "1eb627a379437bfc6911b0419dde5aedaa9deac11f9fe4065f655c2b63ba7a83"
#define WITH_KEY(key) "-psk", key, "-psk_identity", "ucomm"
#define WITH_CERTIFICATE(own, ca)                                                                                      \
    "-cert", (own).file, "-key", (own).key_file, "-CAfile", (ca).file, "-verify_return_error"

typedef struct tool {
    pid_t pid;
    wire wire; // Its standard input and output.
} tool;

#define START_TOOL(p, ...) start_tool(p, (const char *[]){"openssl", __VA_ARGS__, NULL})

static tool start_tool(pair *p, const char **arguments)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    tool made = {.wire = {p, ends[0]}};
    int error = posix_spawnp(&made.pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) {
        pair_close(p);
        skip_because("the openssl program is missing");
    }
    forget_notes();
    return made;
}

static void stop_tool(tool t)
{
    kill(t.pid, SIGKILL);
    assert_int_equal(waitpid(t.pid, NULL, 0), t.pid);
    wire_close(t.wire);
}

static void exchange_message(wire w, ucomm_endpoint *endpoint)
{
    char text[8] = "";
    outcome received;
    start_recv(endpoint, text, sizeof text, OP(.tag = 7), &received);
    say(w, "message");
    await(&w.pair->loop, &received, UCOMM_OK);
    assert_string_equal(text, "hello");
    assert_ok(ucomm_send(endpoint, "hello", 5, OP(.tag = 7), NULL, NULL));
    hear(w, "message");
}

#define CLIENT_OF(p) "s_client", "-quiet", "-verify_quiet", "-connect", ucomm_listener_address((p).listener)

static void assert_client_is_served(pair *p, tool t, const char *identity)
{
    hear(t.wire, "proven");
    say(t.wire, "client_hello");
    hear(t.wire, "listener_hello");
    hear(t.wire, "socket_ready");
    say(t.wire, "socket_ready");
    await_count(&p->loop, &p->accepted.count, 1);
    assert_string_equal(ucomm_endpoint_peer_identity(p->accepted.last), identity);
    exchange_message(t.wire, p->accepted.last);
    stop_tool(t);
}

static void assert_client_gets_nothing(pair *p, tool t)
{
    say(t.wire, "client_hello");
    await_true(&p->loop, worker_counters_of(p->loop.worker).connections_denied == 1);
    char byte;
    assert_true(recv(t.wire.fd, &byte, 1, 0) <= 0);
    assert_int_equal(p->accepted.count + worker_counters_of(p->loop.worker).endpoints, 0);
    stop_tool(t);
}

static void s_client_gets_in_only_with_the_key(const setup *given)
{
    (void)given;
    pair p;
    pair_listen_with(&p, recorded_setup(), SECRET);
    assert_client_is_served(&p, START_TOOL(&p, CLIENT_OF(p), WITH_KEY(KEY)), "");
    pair_listen_with(&p, recorded_setup(), WRONG_SECRET);
    assert_client_gets_nothing(&p, START_TOOL(&p, CLIENT_OF(p), WITH_KEY(KEY)));
    pair_listen_with(&p, recorded_setup(), SECRET);
    assert_client_gets_nothing(&p, START_TOOL(&p, CLIENT_OF(p)));
    pair_listen_with(&p, recorded_setup(), SECRET);
    assert_client_gets_nothing(&p, START_TOOL(&p, CLIENT_OF(p), WITH_KEY(KEY), "-tls1_2"));
}

static void s_client_gets_in_only_with_a_certificate(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate server = CERTIFICATE("server", "IP:127.0.0.1", &ca);
    certificate client = CERTIFICATE("client", NULL, &ca);
    pair p;
    pair_listen_with(&p, recorded_setup(), WITH(SHOWING(server, ca)));
    assert_client_is_served(&p, START_TOOL(&p, CLIENT_OF(p), WITH_CERTIFICATE(client, ca), "-verify_ip", "127.0.0.1"),
                            "client");
    pair_listen_with(&p, recorded_setup(), WITH(SHOWING(server, ca)));
    assert_client_gets_nothing(&p, START_TOOL(&p, CLIENT_OF(p)));
}

#define SERVER_AT(port) "s_server", "-quiet", "-verify_quiet", "-accept", (port).address

static ucomm_endpoint *dial(pair *p, plain_port port, outcome *connected)
{
    return start_connect(p, port.address, OPTIONS(connect, .flags = UCOMM_CONNECT_RETRY), connected);
}

// s_server reads its input once a client has come, and holds it back until the handshake is over.
static void assert_server_is_used(pair *p, plain_port port, tool t, const char *identity)
{
    outcome connected;
    ucomm_endpoint *endpoint = dial(p, port, &connected);
    say(t.wire, "proven");
    greet_as_listener(t.wire);
    await(&p->loop, &connected, UCOMM_OK);
    assert_string_equal(ucomm_endpoint_peer_identity(endpoint), identity);
    exchange_message(t.wire, endpoint);
    stop_tool(t);
}

static void assert_server_gets_nothing(pair *p, plain_port port, tool t, const char *facts)
{
    outcome connected;
    dial(p, port, &connected);
    say(t.wire, "proven");
    await(&p->loop, &connected, UCOMM_E_DENIED);
    assert_contains(connected.message, facts);
    assert_true(recv(t.wire.fd, &(char){0}, 1, MSG_DONTWAIT) <= 0);
    stop_tool(t);
}

static void s_server_is_used_only_if_it_proves_itself(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate server = CERTIFICATE("server", "IP:127.0.0.1", &ca);
    certificate client = CERTIFICATE("client", NULL, &ca);
    plain_port port = plain_bind();
    pair p;
    pair_prepare_with(&p, recorded_setup(), SECRET);
    assert_server_is_used(&p, port, START_TOOL(&p, SERVER_AT(port), WITH_KEY(KEY), "-nocert"), "");
    pair_prepare_with(&p, recorded_setup(), WITH(SHOWING(client, ca)));
    assert_server_is_used(&p, port, START_TOOL(&p, SERVER_AT(port), WITH_CERTIFICATE(server, ca), "-Verify", "1"),
                          "server");
    pair_prepare_with(&p, recorded_setup(), WRONG_SECRET);
    assert_server_gets_nothing(&p, port, START_TOOL(&p, SERVER_AT(port), WITH_KEY(KEY), "-nocert"), "another secret");
    pair_prepare_with(&p, recorded_setup(), SECRET);
    assert_server_gets_nothing(&p, port, START_TOOL(&p, SERVER_AT(port), WITH_CERTIFICATE(server, ca)), "certificate");
    close(port.fd);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(s_client_gets_in_only_with_the_key, ONCE),
        TEST(s_client_gets_in_only_with_a_certificate, ONCE),
        TEST(s_server_is_used_only_if_it_proves_itself, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
