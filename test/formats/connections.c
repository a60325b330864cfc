// The frames of the control socket, and how a release of another version is refused.
#include "recorded_peer.h"

#include <sys/socket.h>

// In a hello's frame.
enum {
    AT_LENGTH = 4,
    AT_VERSION = 16,
    AT_LINKS = 21,
    AT_HEARTBEAT = 36
};

// In the frame of `shm_address`.
enum {
    AT_SUM = 16,
    AT_GEOMETRY = 24,
    AT_RING = 32,
    AT_KEY_SIZE = 40,
    AT_KEY = 42
};

#define REUSE OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE)

static void exchange_messages(wire w, ucomm_endpoint *endpoint, const char *record_name)
{
    char text[8] = "";
    outcome received;
    assert_ok(ucomm_send(endpoint, "hello", 5, OP(.tag = 7), NULL, NULL));
    hear(w, record_name);
    start_recv(endpoint, text, sizeof text, OP(.tag = 7), &received);
    say(w, record_name);
    await(&w.pair->loop, &received, UCOMM_OK);
    assert_string_equal(text, "hello");
}

static void a_client_connects_and_closes(const setup *given)
{
    (void)given;
    pair p;
    plain_port port;
    wire w = open_as_listener(&p, NULL, &port);
    assert_memory_equal(noted("pid"), &(int32_t){getpid()}, 4);
    assert_memory_equal(noted("listener"), &(uint64_t){0}, 8);
    exchange_messages(w, p.near, "message");
    outcome closed;
    start_close(p.near, NULL, &closed);
    hear(w, "close");
    hear(w, "fin");
    say(w, "fin");
    hear(w, "fin_ack");
    say(w, "fin_ack");
    await(&p.loop, &closed, UCOMM_OK);
    close(port.fd);
    wire_close(w);
}

static void a_listener_accepts_and_hears_of_the_close(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    outcome over;
    watch_close(p.near, &over);
    say(w, "heartbeat");
    exchange_messages(w, p.near, "message");
    say(w, "close");
    hear(w, "fin");
    say(w, "fin");
    hear(w, "fin_ack");
    say(w, "fin_ack");
    await(&p.loop, &over, UCOMM_E_CLOSED);
    wire_close(w);
}

static void a_close_can_have_a_reason(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    assert_ok(ucomm_endpoint_close(p.near, OPTIONS(close, .reason = "bye", .code = 7), NULL, NULL));
    hear(w, "goaway");
    hear(w, "close");
    wire_close(w);
}

static void a_drain_waits_for_the_clients_answer(const setup *given)
{
    (void)given;
    pair p;
    outcome over;
    wire w = open_as_client(&p);
    exchange_messages(w, p.near, "message");
    assert_ok(ucomm_listener_drain(p.listener, OPTIONS(close, .reason = "bye", .code = 7), record, fresh(&over)));
    hear(w, "goaway_to_drain");
    say(w, "drained");
    hear(w, "fin");
    say(w, "fin");
    hear(w, "fin_ack");
    say(w, "fin_ack");
    await(&p.loop, &over, UCOMM_OK);
    wire_close(w);
}

static const char *refuse_with_credentials(const ucomm_peer *peer, void *arg)
{
    (void)arg;
    return peer->credentials;
}

static void credentials_follow_the_hello(const setup *given)
{
    (void)given;
    pair p;
    forget_notes();
    pair_prepare(&p, recorded_setup());
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .admit = refuse_with_credentials));
    bytes hello = record_bytes("client_hello");
    memcpy(hello.data + hello.length, "full", sizeof "full");
    hello.data[AT_LENGTH] += 4;
    hello.length += 4;
    wire w = wire_dial(&p, ucomm_listener_port(p.listener));
    say_bytes(w, hello);
    hear(w, "refusal");
    wire_close(w);
}

static void a_hello_can_ask_for_heartbeats(const setup *given)
{
    (void)given;
    pair p;
    pair_listen(&p, recorded_setup());
    forget_notes();
    wire w = wire_dial(&p, ucomm_listener_port(p.listener));
    bytes hello = record_bytes("client_hello");
    hello.data[AT_HEARTBEAT + 1] = 4; // 1,024 ms
    say_bytes(w, hello);
    hear(w, "listener_hello");
    hear(w, "socket_ready");
    say(w, "socket_ready");
    hear(w, "heartbeat");
    wire_close(w);
}

static void a_peer_can_report_a_cut_link(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    outcome over;
    watch_close(p.near, &over);
    say(w, "link_lost");
    await(&p.loop, &over, UCOMM_E_PEER_LOST);
    assert_contains(over.message, "link was cut");
    wire_close(w);
}

// The hello tells the library which port the client has. A relay makes that differ from the one that it sees.
static void only_a_peer_behind_a_relay_gets_heartbeats_without_asking(const setup *given)
{
    (void)given;
    setup quick = *recorded_setup();
    quick.endpoint.partition_timeout_ms = 3000; // A beat every 375 ms.
    for (int is_relayed = 0; is_relayed <= 1; is_relayed++) {
        pair p;
        forget_notes();
        pair_listen(&p, &quick);
        wire w = wire_dial(&p, ucomm_listener_port(p.listener));
        if (is_relayed) {
            note("port", "\0", 2);
        }
        say(w, "client_hello");
        hear_anything(w);
        hear(w, "socket_ready");
        say(w, "socket_ready");
        if (is_relayed) {
            hear(w, "heartbeat");
        } else {
            loop_run_for(&p.loop, 800);
            assert_int_equal(recv(w.fd, &(char){0}, 1, MSG_DONTWAIT), -1);
        }
        wire_close(w);
    }
}

// The reason is for people, and both versions must be in it.
static void assert_version_is_refused(bytes hello, const char *theirs)
{
    pair p;
    pair_listen(&p, recorded_setup());
    wire w = wire_dial(&p, ucomm_listener_port(p.listener));
    say_bytes(w, hello);
    const char *reason = (const char *)hear(w, "refusal_of_version").data + 20;
    assert_contains(reason, "version 2");
    assert_contains(reason, theirs);
    hear_hangup(w);
    assert_int_equal(p.accepted.count, 0);
    pair_close(&p);
}

static void a_client_of_another_version_is_refused(const setup *given)
{
    (void)given;
    forget_notes();
    assert_version_is_refused(record_bytes("hello_of_version_1"), "version 1");

    // A later hello may have any length, and anything after its version.
    bytes later = {scratch_pattern(16 + 64 * KIB, 1), 16 + 64 * KIB};
    memcpy(later.data, record_bytes("client_hello").data, 16);
    memcpy(later.data + AT_LENGTH, (uint8_t[]){0, 0, 1, 0}, 4);
    memcpy(later.data + AT_VERSION, (uint8_t[]){9, 0, 9, 0}, 4);
    assert_version_is_refused(later, "version 9");
}

static void a_frame_of_an_unknown_type_is_a_protocol_error(const setup *given)
{
    (void)given;
    const uint8_t types[] = {31, 40, 49, 50, 91, 106, 255};
    for (size_t i = 0; i < COUNT(types); i++) {
        pair p;
        wire w = open_as_client(&p);
        outcome over;
        watch_close(p.near, &over);
        bytes frame = record_bytes("heartbeat");
        frame.data[0] = types[i];
        say_bytes(w, frame);
        await(&p.loop, &over, UCOMM_E_PROTOCOL);
        wire_close(w);
    }
}

static const char *admit_unless_full(const ucomm_peer *peer, void *accepted)
{
    (void)peer;
    return ((arrivals *)accepted)->count > 0 ? "full" : NULL;
}

static void assert_refusal(pair *p, bytes hello, const char *record_name)
{
    wire w = wire_dial(p, ucomm_listener_port(p->listener));
    say_bytes(w, hello);
    hear(w, record_name);
    hear_hangup(w);
}

static void a_listener_refuses(const setup *given)
{
    (void)given;
    pair p;
    forget_notes();
    pair_prepare(&p, recorded_setup());
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .admit = admit_unless_full));
    bytes too_short = record_bytes("client_hello");
    too_short.data[AT_LENGTH]--;
    too_short.length--;
    assert_refusal(&p, too_short, "refusal_of_version");

    wire w = wire_dial(&p, ucomm_listener_port(p.listener));
    greet_as_client(w);
    await_count(&p.loop, &p.accepted.count, 1);
    assert_refusal(&p, record_bytes("client_hello"), "refusal");
    say(w, "join");
    hear(w, "join_refused");
    note("listener", "another!", 8);
    assert_refusal(&p, record_bytes("client_hello"), "refusal_of_id");
    wire_close(w);
}

static void assert_refused(bytes refusal, int status, const char *reason)
{
    pair p;
    pair_prepare(&p, recorded_setup());
    plain_port port = plain_listen();
    outcome connected;
    start_connect(&p, port.address, NULL, &connected);
    wire w = wire_accept(&p, port.fd);
    hear(w, "client_hello");
    say_bytes(w, refusal);
    await(&p.loop, &connected, status);
    assert_contains(connected.message, reason);
    close(port.fd);
    wire_close(w);
}

static void a_client_is_refused(const setup *given)
{
    (void)given;
    assert_refused(record_bytes("refusal"), UCOMM_E_REFUSED, "full");
    assert_refused(record_bytes("refusal_of_version"), UCOMM_E_PROTOCOL, "too new");
    assert_refused(record_bytes("hello_of_version_1"), UCOMM_E_PROTOCOL, "version 1");
    bytes with_later_status = record_bytes("refusal");
    with_later_status.data[16] = 200;
    assert_refused(with_later_status, UCOMM_E_REFUSED, "full");
}

static void a_client_adds_a_session(const setup *given)
{
    (void)given;
    for (int is_refused = 0; is_refused <= 1; is_refused++) {
        pair p;
        plain_port port;
        wire w = open_as_listener(&p, REUSE, &port);
        outcome connected;
        ucomm_endpoint *second = start_connect(&p, port.address, REUSE, &connected);
        hear(w, "join");
        say(w, is_refused ? "join_refused" : "joined");
        await(&p.loop, &connected, is_refused ? UCOMM_E_REFUSED : UCOMM_OK);
        if (!is_refused) {
            outcome over;
            watch_close(second, &over);
            exchange_messages(w, second, "second_message");
            say(w, "reset");
            await(&p.loop, &over, UCOMM_E_PEER_LOST);
        }
        close(port.fd);
        wire_close(w);
    }
}

static void a_listener_adds_a_session(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    say(w, "join");
    hear(w, "joined");
    await_count(&p.loop, &p.accepted.count, 2);
    exchange_messages(w, p.accepted.last, "second_message");
    bytes unknown = record_bytes("second_message");
    unknown.data[0] = 255;
    say_bytes(w, unknown);
    hear(w, "reset");
    exchange_messages(w, p.near, "message");
    wire_close(w);
}

static void first_credit_is_in_the_hello_or_follows_the_join(const setup *given)
{
    (void)given;
    setup wide = *recorded_setup();
    wide.endpoint.unclaimed_limit = 8 * KIB;
    pair p;
    forget_notes();
    pair_listen(&p, &wide);
    wire w = wire_dial(&p, ucomm_listener_port(p.listener));
    say(w, "client_hello");
    hear(w, "wide_hello");
    hear(w, "socket_ready");
    say(w, "socket_ready");
    say(w, "join");
    hear(w, "joined");
    hear(w, "first_credit");
    hear(w, "first_rts_credit");
    wire_close(w);
}

static void relay(wire client, wire listener, const char *link, const char *step)
{
    char record_name[32];
    snprintf(record_name, sizeof record_name, "%s_%s", link, step);
    bytes from_client = hear(client, record_name);
    say_bytes(client, hear(listener, record_name));
    say_bytes(listener, from_client);
}

// UCX's own address cannot be checked in, so two real endpoints talk through the peer.
static void ucx_links_are_set_up(const setup *given)
{
    (void)given;
    for (int is_tcp = 0; is_tcp <= 1; is_tcp++) {
        const char *link = is_tcp ? "tcp" : "shm";
        pair p;
        pair_listen(&p, &(setup){.endpoint.links = is_tcp ? UCOMM_LINK_TCP : UCOMM_LINK_SHARED_MEMORY});
        plain_port port = plain_listen();
        outcome connected;
        p.near = start_connect(&p, port.address, NULL, &connected);
        wire client = wire_accept(&p, port.fd);
        wire listener = wire_dial(&p, ucomm_listener_port(p.listener));
        say_bytes(listener, hear_anything(client));
        say_bytes(client, hear_anything(listener));
        relay(client, listener, link, "address");
        relay(client, listener, link, "flushed");
        relay(client, listener, link, "ready");
        await(&p.loop, &connected, UCOMM_OK);
        await_count(&p.loop, &p.accepted.count, 1);
        pair_close(&p);
        close(client.fd);
        close(listener.fd);
        close(port.fd);
    }
}

static void a_link_that_fails_gives_way_to_the_next(const setup *given)
{
    (void)given;
    for (int is_damaged = 0; is_damaged <= 1; is_damaged++) {
        pair p;
        pair_prepare(&p, &(setup){.endpoint.links = UCOMM_LINK_TCP | UCOMM_LINK_SOCKET});
        plain_port port = plain_listen();
        outcome connected;
        p.near = start_connect(&p, port.address, NULL, &connected);
        wire w = wire_accept(&p, port.fd);
        bytes hello = hear_anything(w);
        hello.data[AT_LINKS - 1] = 1; // The listener's is the same but for its role.
        say_bytes(w, hello);
        bytes address = hear(w, "tcp_address");
        memmove(address.data + 16, address.data + 24, address.length - 24);
        memcpy(address.data + address.length - 8, noted("sum"), 8);
        assert_checksum((bytes){address.data + 16, address.length - 16});
        if (is_damaged) {
            say(w, "tcp_address");
            hear(w, "tcp_address_is_bad");
        } else {
            say(w, "tcp_failed");
        }
        hear(w, "socket_ready");
        say(w, "socket_ready");
        await(&p.loop, &connected, UCOMM_OK);
        assert_contains(ucomm_endpoint_link_reason(p.near), is_damaged ? "damaged" : "no port");
        close(port.fd);
        wire_close(w);
    }
}

static void set_checksum(bytes address)
{
    uint64_t sum = checksum_of((bytes){address.data + AT_GEOMETRY, address.length - AT_GEOMETRY});
    for (size_t i = 0; i < 8; i++) {
        address.data[AT_SUM + i] = (uint8_t)(sum >> 8 * i);
    }
}

// The client is given its own address back, with one byte changed.
static void a_ring_that_is_described_wrongly_fails_its_link(const setup *given)
{
    (void)given;
    static const struct {
        size_t at;
        uint8_t value;
        const char *reason;
    } rows[] = {{AT_RING, 64, "misaligned"},
                {AT_KEY_SIZE + 1, 0xff, "address & malformed"},
                {AT_KEY, 0, "key & malformed"},
                {AT_KEY + 9, 0xff, "key & malformed"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        pair_prepare(&p, &(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_SOCKET});
        plain_port port = plain_listen();
        outcome connected;
        p.near = start_connect(&p, port.address, NULL, &connected);
        wire w = wire_accept(&p, port.fd);
        bytes hello = hear_anything(w);
        hello.data[AT_LINKS - 1] = 1;
        hello.data[AT_LINKS] = UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_SOCKET; // Without the memfd link.
        say_bytes(w, hello);
        bytes address = hear(w, "shm_address");
        address.data[rows[i].at] = rows[i].value;
        set_checksum(address);
        say_bytes(w, address);
        assert_int_equal(hear_anything(w).data[0], record_bytes("tcp_failed").data[0]);
        hear(w, "socket_ready");
        say(w, "socket_ready");
        await(&p.loop, &connected, UCOMM_OK);
        assert_contains(ucomm_endpoint_link_reason(p.near), rows[i].reason);
        close(port.fd);
        wire_close(w);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_client_connects_and_closes, ONCE),
        TEST(a_listener_accepts_and_hears_of_the_close, ONCE),
        TEST(a_close_can_have_a_reason, ONCE),
        TEST(a_drain_waits_for_the_clients_answer, ONCE),
        TEST(credentials_follow_the_hello, ONCE),
        TEST(a_hello_can_ask_for_heartbeats, ONCE),
        TEST(a_peer_can_report_a_cut_link, ONCE),
        TEST(only_a_peer_behind_a_relay_gets_heartbeats_without_asking, ONCE),
        TEST(a_client_of_another_version_is_refused, ONCE),
        TEST(a_frame_of_an_unknown_type_is_a_protocol_error, ONCE),
        TEST(a_listener_refuses, ONCE),
        TEST(a_client_is_refused, ONCE),
        TEST(a_client_adds_a_session, ONCE),
        TEST(a_listener_adds_a_session, ONCE),
        TEST(first_credit_is_in_the_hello_or_follows_the_join, ONCE),
        TEST(ucx_links_are_set_up, NEEDS_TCP),
        TEST(a_link_that_fails_gives_way_to_the_next, ONCE),
        TEST(a_ring_that_is_described_wrongly_fails_its_link, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
