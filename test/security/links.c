// Which link a secured connection gets, and what happens to one that is tampered with.
#include "relay.h"
#include "sides.h"
#include "support/messages.h"

#include <sys/socket.h>
#include <sys/un.h>

#define TRUSTING WITH({"secret", THE_SECRET}, {"trusted-fabric", "true"})

static void assert_protection(stepped *s, int link, int security, const char *facts)
{
    ucomm_endpoint *ends[] = {s->client.near, s->server.near};
    for (size_t i = 0; i < 2; i++) {
        const char *reason;
        assert_int_equal(ucomm_endpoint_link(ends[i]), link);
        assert_int_equal(ucomm_endpoint_security(ends[i], &reason), security);
        assert_contains(reason, facts);
    }
    sides_assert_transfers(s, LARGE_SIZE);
}

static void open_between_hosts(stepped *s, const ucomm_context_options *client, const ucomm_context_options *server)
{
    sides_listen(s, &(setup){.endpoint.links = UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET}, client, server);
    stepped_connect(s);
}

static void the_data_is_private_unless_both_sides_trust_the_fabric(const setup *given)
{
    (void)given;
    stepped s;
    log_book_open(UCOMM_LOG_WARNING);
    open_between_hosts(&s, SECRET, TRUSTING);
    assert_protection(&s, UCOMM_LINK_SOCKET, UCOMM_SECURITY_PRIVATE, "socket");
    assert_contains(ucomm_endpoint_link_reason(s.client.near), "RDMA: it is not encrypted & tcp: it is not encrypted");
    assert_contains(ucomm_endpoint_link_reason(s.server.near), "peer & trusted-fabric");
    assert_int_equal(counters_of(s.client.near).link_fallbacks, 0);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "not encrypted"), 0);
    log_book_close();
    stepped_close(&s);

    open_between_hosts(&s, TRUSTING, TRUSTING);
    assert_protection(&s, UCOMM_LINK_TCP, UCOMM_SECURITY_AUTHENTICATED, "in clear & trusted-fabric");
    stepped_close(&s);

    open_between_hosts(&s, NO_SECRET, NO_SECRET);
    assert_protection(&s, UCOMM_LINK_TCP, UCOMM_SECURITY_NONE, "no secret");
    stepped_close(&s);
}

static void a_link_in_clear_is_not_even_a_last_resort(const setup *given)
{
    (void)given;
    stepped s;
    outcome connected;
    log_book_open(UCOMM_LOG_WARNING);
    sides_listen(&s, &(setup){0}, WITH({"secret", THE_SECRET}, {"links", "tcp"}), SECRET);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "links & trusted-fabric"), 1);
    log_book_close();
    ucomm_endpoint *endpoint = start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
    stepped_await(&s, &connected, UCOMM_E_UNREACHABLE);
    assert_contains(connected.message, "trusted-fabric");
    assert_int_equal(ucomm_endpoint_security(endpoint, NULL), UCOMM_SECURITY_NONE);
    assert_fails(ucomm_endpoint_security(NULL, NULL), UCOMM_E_INVALID, "NULL");
    stepped_close(&s);
}

static void one_host_gets_shared_memory(const setup *given)
{
    const char *const addresses[] = {"127.0.0.1:0", "unix:@"};
    for (size_t i = 0; i < 2 * COUNT(addresses); i++) {
        bool is_memfd = i >= COUNT(addresses);
        const ucomm_context_options *settings =
            WITH({"secret", THE_SECRET}, {"max-ucx-links", is_memfd ? "0" : "auto"});
        stepped s;
        sides_prepare(&s, given, settings, settings);
        pair_bind(&s.server, addresses[i % COUNT(addresses)], NULL);
        stepped_connect(&s);
        assert_protection(&s, UCOMM_LINK_SHARED_MEMORY, UCOMM_SECURITY_PRIVATE, "memory");
        assert_contains(ucomm_endpoint_transports(s.client.near), is_memfd ? "memfd" : "sysv");
        stepped_close(&s);
    }
}

static void a_changed_bit_ends_the_connection_and_is_never_delivered(const setup *given)
{
    (void)given;
    stepped s;
    relay r;
    plain_port port = plain_listen();
    sides_listen(&s, &(setup){.endpoint.links = UCOMM_LINK_SOCKET}, SECRET, SECRET);
    relay_start(&r, port.fd, plain_connect(ucomm_listener_port(s.server.listener)));
    sides_connect_to(&s, port.address);
    sides_assert_transfers(&s, SMALL_SIZE);
    outcome received;
    char target[8] = "";
    start_recv(s.server.near, target, sizeof target, NULL, &received);
    r.damages = true;
    assert_ok(ucomm_send(s.client.near, "payload", 8, NULL, NULL, NULL));
    stepped_await(&s, &received, UCOMM_E_PEER_LOST);
    assert_contains(received.message, "TLS & damaged");
    assert_string_equal(target, "");
    stepped_close(&s);
    relay_finish(&r);
}

static socklen_t name_socket(struct sockaddr_un *address, const char *text)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", text + strlen("unix:@"));
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

// Tells its own address, and at the end how many descriptors have come by.
static void relay_unix_socket(process *parent)
{
    char text[UCOMM_WORKER_ADDRESS_MAX];
    struct sockaddr_un address;
    int onward = socket(AF_UNIX, SOCK_STREAM, 0);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    process_hear(parent, text, sizeof text);
    assert_int_equal(connect(onward, (struct sockaddr *)&address, name_socket(&address, text)), 0);
    snprintf(text, sizeof text, "unix:@ucomm-test-relay-%d", getpid());
    assert_int_equal(bind(listener, (struct sockaddr *)&address, name_socket(&address, text)), 0);
    assert_int_equal(listen(listener, 1), 0);
    process_tell(parent, text, sizeof text);
    relay r;
    relay_start(&r, listener, onward);
    relay_finish(&r);
    process_tell(parent, &(size_t){r.descriptors}, sizeof(size_t));
}

// TLS does not cover a descriptor, so the relay would have the rings.
static void a_relay_of_a_unix_socket_gets_no_shared_memory(const setup *given)
{
    setenv("UCOMM_MAX_UCX_LINKS", "0", 1);
    for (int is_secured = 0; is_secured < 2; is_secured++) {
        stepped s;
        process between;
        char address[UCOMM_WORKER_ADDRESS_MAX] = "";
        size_t descriptors;
        sides_prepare(&s, given, is_secured ? SECRET : NO_SECRET, is_secured ? SECRET : NO_SECRET);
        pair_bind(&s.server, "unix:@", NULL);
        snprintf(address, sizeof address, "%s", ucomm_listener_address(s.server.listener));
        process_start(&between, relay_unix_socket);
        process_tell(&between, address, sizeof address);
        process_hear(&between, address, sizeof address);
        sides_connect_to(&s, address);
        sides_assert_transfers(&s, SMALL_SIZE);
        assert_int_equal(ucomm_endpoint_link(s.client.near), is_secured ? UCOMM_LINK_SOCKET : UCOMM_LINK_SHARED_MEMORY);
        assert_true(contains(ucomm_endpoint_link_reason(s.client.near), "relays") == is_secured);
        stepped_close(&s);
        process_hear(&between, &descriptors, sizeof descriptors);
        assert_int_equal(descriptors, !is_secured);
        assert_int_equal(process_wait(&between), 0);
    }
}

// A key serves for 1 GiB.
static void a_long_stream_outlasts_its_first_key(const setup *given)
{
    (void)given;
    const size_t size = 4 * MIB;
    pair p;
    pair_open_with(&p, &(setup){.endpoint.links = UCOMM_LINK_SOCKET}, SECRET);
    void *source = scratch_pattern(size, 1);
    void *target = scratch_allocate(size);
    for (size_t total = 0; total <= 1024 * MIB; total += size) {
        outcome received;
        start_recv(p.far, target, size, NULL, &received);
        assert_ok(ucomm_send(p.near, source, size, NULL, NULL, NULL));
        await(&p.loop, &received, UCOMM_OK);
    }
    assert_transfer(&p.loop, p.near, p.far, size);
    assert_transfer(&p.loop, p.far, p.near, size);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_data_is_private_unless_both_sides_trust_the_fabric, NEEDS_TCP),
        TEST(a_link_in_clear_is_not_even_a_last_resort, ONCE),
        TEST(one_host_gets_shared_memory, ONCE),
        TEST(a_changed_bit_ends_the_connection_and_is_never_delivered, ONCE),
        TEST(a_relay_of_a_unix_socket_gets_no_shared_memory, ONCE),
        TEST(a_long_stream_outlasts_its_first_key, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
