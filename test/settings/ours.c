// Each of our settings changes the default that it stands for, and the options field still wins.
#include "support/settings.h"
#include "support/stepped.h"
#include "support/timing.h"

#include <netinet/tcp.h>
#include <poll.h>

#define SHORT_MS 100
#define SHORT "100ms"

// Well under each default, with room for a busy machine.
#define assert_took_short(start_ms) assert_between(now_ms() - (start_ms), SHORT_MS, 2500)

static void links_narrows_them(const setup *given)
{
    pair p;
    pair_open_with(&p, given, WITH({"links", "^shared-memory"}));
    assert_int_equal(ucomm_endpoint_link(p.near) & UCOMM_LINK_SHARED_MEMORY, 0);
    assert_contains(ucomm_endpoint_link_reason(p.near), "links & setting");
    pair_close(&p);

    pair_open_with(&p, &(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY}, WITH({"links", "socket"}));
    assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SHARED_MEMORY);
    pair_close(&p);
}

static void max_ucx_links_caps_them(const setup *given)
{
    pair p;
    pair_open_with(&p, given, WITH({"max-ucx-links", "2"}));
    assert_non_null(ucomm_endpoint_ucp_ep(p.near));
    pair_connect(&p);
    assert_null(ucomm_endpoint_ucp_ep(p.near));
    pair_close(&p);
}

// A worker that spins has work, so its descriptor stays readable.
static bool still_spins(int32_t spin_us, const char *spin)
{
    pair p;
    pair_open_with(&p, &(setup){.spin_us = spin_us}, WITH({"spin", spin}));
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    loop_run_for(&p.loop, 20);
    struct pollfd watched = {.fd = ucomm_worker_fd(p.loop.worker), .events = POLLIN};
    int turns = 0;
    for (; turns < 20 && poll(&watched, 1, 0) == 1; turns++) {
        assert_ok(ucomm_worker_progress(p.loop.worker));
    }
    pair_close(&p);
    return turns == 20;
}

static void spin_keeps_the_worker_polling(const setup *given)
{
    (void)given;
    assert_true(still_spins(0, "forever"));
    assert_true(still_spins(0, "1 min"));
    assert_false(still_spins(0, "none"));
    assert_false(still_spins(UCOMM_SPIN_NONE, "forever"));
}

static void unclaimed_limit_makes_sends_wait(const setup *given)
{
    (void)given;
    static const char bytes[4 * KIB];
    for (uint64_t field = 0; field <= MIB; field += MIB) {
        pair p;
        outcome sent;
        pair_open_with(&p, &(setup){.endpoint.unclaimed_limit = field}, WITH({"unclaimed-limit", "1k"}));
        start_send(p.near, bytes, sizeof bytes, OP(.timeout_ms = SHORT_MS), &sent);
        await(&p.loop, &sent, field == 0 ? UCOMM_E_TIMEOUT : UCOMM_OK);
        pair_close(&p);
    }
}

static void max_length_and_max_frames_refuse_a_message(const setup *given)
{
    static char bytes[KIB + 1];
    const ucomm_buffer frames[3] = {{.data = bytes, .length = 1}};
    pair p;
    outcome sent;
    pair_open_with(&p, given, WITH({"max-length", "1k"}, {"max-frames", "2"}));
    assert_transfer(&p.loop, p.near, p.far, KIB);
    start_send(p.near, bytes, sizeof bytes, NULL, &sent);
    await(&p.loop, &sent, UCOMM_E_NO_RESOURCE);
    assert_ok(ucomm_sendv(p.near, frames, COUNT(frames), OP(.flags = UCOMM_SEND_FRAMES), record, fresh(&sent)));
    await(&p.loop, &sent, UCOMM_E_NO_RESOURCE);
    pair_close(&p);

    pair_open_with(&p, &(setup){.endpoint.max_length = MIB}, WITH({"max-length", "1k"}));
    assert_transfer(&p.loop, p.near, p.far, sizeof bytes);
    pair_close(&p);
}

static void max_connections_refuses_a_peer(const setup *given)
{
    for (uint64_t field = 0; field <= 2; field += 2) {
        pair p;
        outcome connected;
        pair_prepare_with(&p, given, WITH({"max-connections", "1"}));
        pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .max_connections = field));
        pair_connect(&p);
        start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
        await(&p.loop, &connected, field == 0 ? UCOMM_E_REFUSED : UCOMM_OK);
        pair_close(&p);
    }
}

static void connect_timeout_ends_a_connect(const setup *given)
{
    pair p;
    outcome usual;
    outcome patient;
    plain_port silent = plain_listen();
    pair_prepare_with(&p, given, WITH({"connect-timeout", SHORT}));
    mock_clock_stop();
    start_connect(&p, silent.address, OPTIONS(connect, .timeout_ms = PATIENCE_MS), &patient);
    start_connect(&p, silent.address, OPTIONS(connect, .timeout_ms = 0), &usual);
    assert_ends_after(&p.loop, &usual, UCOMM_E_TIMEOUT, MS(SHORT_MS));
    assert_pending(&patient);
    pair_close(&p);
    close(silent.fd);
}

static void handshake_timeout_drops_a_silent_socket(const setup *given)
{
    pair p;
    pair_listen_with(&p, given, WITH({"handshake-timeout", SHORT}));
    mock_clock_stop();
    struct pollfd silent = {.fd = plain_connect(ucomm_listener_port(p.listener)), .events = POLLRDHUP};
    run_clock_for(LOOPS(&p.loop), MS(SHORT_MS) - 1);
    assert_int_equal(poll(&silent, 1, 0), 0);
    run_clock_for(LOOPS(&p.loop), 1);
    assert_int_equal(poll(&silent, 1, PATIENCE_MS), 1);
    close(silent.fd);
    pair_close(&p);
}

static void stepped_listen_with(stepped *s, const setup *given, const ucomm_context_options *options)
{
    pair_prepare_with(&s->client, given, options);
    pair_listen_with(&s->server, given, options);
}

// The client says hello, and then stands still until the listener has given tcp up.
static void link_timeout_moves_on_to_the_next_link(const setup *given)
{
    stepped s;
    outcome connected;
    stepped_listen_with(&s, given, WITH({"link-timeout", SHORT}, {"links", "tcp,socket"}));
    log_book_open(UCOMM_LOG_WARNING);
    ucomm_endpoint *endpoint = start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
    double start = now_ms();
    while (ucomm_endpoint_local_address(endpoint)[0] == '\0' && now_ms() < start + PATIENCE_MS) {
        loop_run_for(&s.client.loop, 1);
    }
    while (log_book_count(UCOMM_LOG_WARNING, "link & time") == 0 && now_ms() < start + PATIENCE_MS) {
        loop_run_for(&s.server.loop, 5);
    }
    assert_took_short(start);
    log_book_close();
    stepped_await(&s, &connected, UCOMM_OK);
    assert_int_equal(ucomm_endpoint_link(endpoint), UCOMM_LINK_SOCKET);
    stepped_close(&s);
}

static void close_timeout_forces_a_close(const setup *given)
{
    stepped s;
    outcome closed;
    stepped_listen_with(&s, given, WITH({"close-timeout", SHORT}));
    stepped_connect(&s);
    assert_ok(ucomm_send(s.client.near, "unread", 6, NULL, NULL, NULL));
    mock_clock_stop();
    start_close(s.client.near, NULL, &closed);
    assert_ends_after(&s.client.loop, &closed, UCOMM_E_TIMEOUT, MS(SHORT_MS));
    stepped_close(&s);
}

static void heartbeat_timeout_finds_a_frozen_peer(const setup *given)
{
    stepped s;
    outcome over;
    stepped_listen_with(&s, given, WITH({"heartbeat-timeout", "300ms"}));
    stepped_connect(&s);
    watch_close(s.client.near, &over);
    mock_clock_stop();
    run_clock_for(LOOPS(&s.server.loop, &s.client.loop), MS(300));
    assert_between(run_clock_until(LOOPS(&s.client.loop), &over.calls, MS(1000)), MS(300), MS(420));
    assert_ended(&over, UCOMM_E_PEER_LOST);
    stepped_close(&s);
}

static int keepalive_interval(uint32_t field_ms, const char *setting)
{
    pair p;
    pair_open_with(&p, &(setup){.endpoint = {.links = UCOMM_LINK_SOCKET, .partition_timeout_ms = field_ms}},
                   WITH({"partition-timeout", setting}));
    int seconds = largest_tcp_socket_option(TCP_KEEPINTVL);
    pair_close(&p);
    return seconds;
}

// test/network shows that these probes then find a partition. Their interval is above the kernel's default here.
static void partition_timeout_paces_the_probes_of_the_kernel(const setup *given)
{
    (void)given;
    int of_an_hour = keepalive_interval(0, "1h");
    assert_true(of_an_hour > keepalive_interval(0, "30min"));
    assert_int_equal(keepalive_interval(3600000, "5s"), of_an_hour);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(links_narrows_them, ONCE),
        TEST(max_ucx_links_caps_them, ONCE),
        TEST(spin_keeps_the_worker_polling, ONCE),
        TEST(unclaimed_limit_makes_sends_wait, ONCE),
        TEST(max_length_and_max_frames_refuse_a_message, ONCE),
        TEST(max_connections_refuses_a_peer, ONCE),
        TEST(connect_timeout_ends_a_connect, NO_SPIN),
        TEST(handshake_timeout_drops_a_silent_socket, NO_SPIN),
        TEST(link_timeout_moves_on_to_the_next_link, ONCE),
        TEST(close_timeout_forces_a_close, NO_SPIN),
        TEST(heartbeat_timeout_finds_a_frozen_peer, NO_SPIN),
        TEST(partition_timeout_paces_the_probes_of_the_kernel, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
