// A thousand callers that never prove themselves, and the good client among them. Each case prints what it has
// measured.
#include "sides.h"

#include <sys/socket.h>

#define STRANGERS 1000
#define HELLO_MAX 2048

enum manner {
    SILENT,
    IN_CLEAR,
    WRONG,   // It sends a ClientHello that has another secret.
    STALLED, // It sends one that it has captured, and so cannot go on.
    MANNERS
};

typedef struct orders {
    uint16_t port;
    size_t length;
    char words[HELLO_MAX];
} orders;

static void be_strangers(process *parent)
{
    orders told;
    int fds[STRANGERS];
    require_fds(STRANGERS + 100);
    while (process_hear(parent, &told, sizeof told), told.port != 0) {
        for (size_t i = 0; i < STRANGERS; i++) {
            fds[i] = plain_connect(told.port);
            assert_int_equal(send(fds[i], told.words, told.length, MSG_NOSIGNAL), told.length);
        }
        process_meet(parent, NULL);
        process_meet(parent, NULL);
        for (size_t i = 0; i < STRANGERS; i++) {
            close(fds[i]);
        }
    }
}

static orders capture_hello(const ucomm_context_options *settings)
{
    pair p;
    outcome connected;
    orders captured;
    plain_port port = plain_listen();
    pair_prepare_with(&p, &(setup){0}, settings);
    start_connect(&p, port.address, NULL, &connected);
    loop_run_for(&p.loop, 1);
    int fd = accept(port.fd, NULL, NULL);
    ssize_t count;
    await_true(&p.loop, (count = recv(fd, captured.words, sizeof captured.words, MSG_DONTWAIT)) > 0);
    captured.length = (size_t)count;
    assert_waits(p.loop.worker, &connected, "connect", "prove itself");
    pair_close(&p);
    close(fd);
    close(port.fd);
    return captured;
}

// Returns the milliseconds that it took.
static double connect_and_close(stepped *s)
{
    double start = now_ms();
    sides_connect_to(s, ucomm_listener_address(s->server.listener));
    stepped_assert_alive(s);
    outcome closed[2];
    start_close(s->client.near, NULL, &closed[0]);
    start_close(s->server.near, NULL, &closed[1]);
    stepped_await(s, &closed[0], UCOMM_OK);
    stepped_await(s, &closed[1], UCOMM_OK);
    return now_ms() - start;
}

// The strangers have no deadline, so the client cannot get in by outwaiting them. They are all in the backlog before
// it.
static void withstand(process *strangers, const ucomm_context_options *settings, enum manner manner,
                      bool has_room_for_all)
{
    static const char *const names[] = {"silent", "in clear", "with a wrong proof", "stalled"};
    orders told = {.words = "GET / HTTP/1.1\r\n\r\n"};
    told.length = manner == IN_CLEAR ? strlen(told.words) : 0;
    if (manner >= WRONG) {
        told = capture_hello(manner == WRONG ? WRONG_SECRET : settings);
    }
    stepped s;
    sides_prepare(&s, &(setup){.endpoint.links = UCOMM_LINK_SOCKET}, settings, settings);
    pair_bind(&s.server, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = UCOMM_TIMEOUT_NONE));
    connect_and_close(&s);
    size_t fds = count_fds();
    size_t heap = heap_bytes();
    told.port = ucomm_listener_port(s.server.listener);
    process_tell(strangers, &told, sizeof told);
    process_meet(strangers, NULL);
    double at_once = connect_and_close(&s);
    for (int turn = 0; turn < 150; turn++) { // Enough for stalled ones to take every place for a handshake.
        assert_ok(ucomm_worker_progress(s.server.loop.worker));
    }
    double later = connect_and_close(&s);
    ucomm_counters during = worker_counters_of(s.server.loop.worker);
    double each = ((double)heap_bytes() - (double)heap) / STRANGERS;
    print_message("%s: a client took %.0f ms, and a later one %.0f ms; %zu are left, and the heap has %.0f B for each "
                  "of the %d\n",
                  names[manner], at_once, later, (size_t)during.unproven_peers, each, STRANGERS);
    assert_int_equal(during.credit_bytes + during.connections_refused, 0);
    assert_true(each < (manner == SILENT ? KIB : 20 * KIB));

    process_meet(strangers, NULL);
    stepped_await_true(&s, worker_counters_of(s.server.loop.worker).unproven_peers == 0 && count_fds() == fds);
    assert_true(heap_bytes() < heap + 128 * KIB);
    assert_int_equal(s.server.accepted.count, 3);
    if (manner == IN_CLEAR) { // One that has lost its place for lack of descriptors was never read.
        assert_between(worker_counters_of(s.server.loop.worker).connections_denied, has_room_for_all ? STRANGERS : 1,
                       STRANGERS);
    }
    stepped_close(&s);
}

static void withstand_each(const ucomm_context_options *settings, enum manner first, size_t descriptors)
{
    process strangers;
    process_start(&strangers, be_strangers);
    set_limit(RLIMIT_NOFILE, descriptors);
    for (enum manner manner = first; manner < MANNERS; manner++) {
        withstand(&strangers, settings, manner, descriptors / 2 > STRANGERS);
    }
    process_tell(&strangers, &(orders){0}, sizeof(orders));
    assert_int_equal(process_wait(&strangers), 0);
}

OWN_PROCESS_TEST(a_client_with_the_secret_gets_past_them)
{
    withstand_each(SECRET, SILENT, 4096);
}

OWN_PROCESS_TEST(it_does_so_under_the_usual_limit_on_descriptors)
{
    withstand_each(SECRET, SILENT, 1024);
}

OWN_PROCESS_TEST(a_client_with_a_certificate_gets_past_them)
{
    certificate ca = CERTIFICATE("CA");
    certificate own = CERTIFICATE("own", "IP:127.0.0.1", &ca);
    withstand_each(WITH(SHOWING(own, ca)), STALLED, 4096);
}

// The latest go first, so this is the worst place for it.
static void a_client_that_they_overtake_gets_in_too(const setup *given)
{
    (void)given;
    int fds[STRANGERS];
    stepped s;
    outcome connected;
    sides_prepare(&s, &(setup){.endpoint.links = UCOMM_LINK_SOCKET}, SECRET, SECRET);
    pair_bind(&s.server, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = UCOMM_TIMEOUT_NONE));
    for (size_t i = 0; i < STRANGERS; i++) {
        if (i == 150) {
            start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
            loop_run_for(&s.client.loop, 1);
            loop_run_until_quiet(&s.client.loop);
        }
        fds[i] = plain_connect(ucomm_listener_port(s.server.listener));
        assert_int_equal(send(fds[i], "\x16", 1, 0), 1);
    }
    double start = now_ms();
    stepped_await(&s, &connected, UCOMM_OK);
    print_message("overtaken: the client took %.0f ms\n", now_ms() - start);
    stepped_close(&s);
    for (size_t i = 0; i < STRANGERS; i++) {
        close(fds[i]);
    }
}

// Each of two ports has enough of them to take half of the descriptors.
OWN_PROCESS_TEST(those_of_all_ports_together_leave_descriptors_for_another)
{
    process strangers[2];
    stepped s;
    sides_prepare(&s, given, SECRET, SECRET);
    for (size_t i = 0; i < COUNT(strangers); i++) {
        process_start(&strangers[i], be_strangers);
        pair_bind(&s.server, "127.0.0.1:0", NULL);
        process_tell(&strangers[i], &(orders){.port = ucomm_listener_port(s.server.listener)}, sizeof(orders));
        process_meet(&strangers[i], NULL);
    }
    set_limit(RLIMIT_NOFILE, 1024);
    loop_run_for(&s.server.loop, 50);
    pair_bind(&s.server, "127.0.0.1:0", NULL);
    stepped_connect(&s);
    assert_int_equal(ucomm_endpoint_link(s.client.near), UCOMM_LINK_SHARED_MEMORY);
    assert_between(worker_counters_of(s.server.loop.worker).unproven_peers, 0, 512 + 2);
    stepped_close(&s);
    for (size_t i = 0; i < COUNT(strangers); i++) {
        process_kill(&strangers[i]);
    }
}

static void a_stranger_is_dropped_at_the_deadline(const setup *given)
{
    pair p;
    char answer[256] = "";
    pair_prepare_with(&p, given, SECRET);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = 50));
    int fds[] = {plain_connect(ucomm_listener_port(p.listener)), plain_connect(ucomm_listener_port(p.listener))};
    assert_int_equal(send(fds[1], "\x16\x03\x01", 3, 0), 3);
    for (size_t i = 0; i < COUNT(fds); i++) {
        await_true(&p.loop, recv(fds[i], answer, sizeof answer - 1, MSG_DONTWAIT) > 0);
        assert_contains(answer + 20, "in time");
        close(fds[i]);
    }
    assert_int_equal(worker_counters_of(p.loop.worker).unproven_peers, 0);
    pair_close(&p);
}

static void a_client_that_was_dropped_for_being_slow_dials_again(const setup *given)
{
    stepped s;
    outcome connected;
    sides_prepare(&s, given, SECRET, SECRET);
    pair_bind(&s.server, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = 500));
    start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
    loop_run_for(&s.client.loop, 20);
    await_true(&s.server.loop, worker_counters_of(s.server.loop.worker).unproven_peers == 1);
    await_true(&s.server.loop, worker_counters_of(s.server.loop.worker).unproven_peers == 0);
    stepped_await(&s, &connected, UCOMM_OK);
    stepped_close(&s);
}

// More than can shake hands at once.
static void a_crowd_of_good_clients_all_get_in(const setup *given)
{
    (void)given;
    stepped s;
    tally connects = {0};
    sides_listen(&s, &(setup){.endpoint.links = UCOMM_LINK_SOCKET}, SECRET, SECRET);
    const ucomm_connect_options *options = OPTIONS(connect, .timeout_ms = PATIENCE_MS);
    for (size_t i = 0; i < 200; i++) {
        assert_ok(ucomm_connect(s.client.loop.worker, ucomm_listener_address(s.server.listener), options, count_result,
                                &connects, &s.client.near));
    }
    loop_run_for(&s.client.loop, 1);
    loop_run_until_quiet(&s.client.loop);
    await_true(&s.server.loop, worker_counters_of(s.server.loop.worker).unproven_peers == 200);
    loop_run_until_quiet(&s.server.loop);
    loop_run_for(&s.server.loop, 150); // Long enough to drop some.
    stepped_await_true(&s, connects.calls == 200);
    assert_int_equal(connects.failures, 0);
    stepped_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_client_with_the_secret_gets_past_them, ONCE),
        TEST(it_does_so_under_the_usual_limit_on_descriptors, ONCE),
        TEST(a_client_with_a_certificate_gets_past_them, ONCE),
        TEST(a_client_that_they_overtake_gets_in_too, ONCE),
        TEST(those_of_all_ports_together_leave_descriptors_for_another, ONCE),
        TEST(a_stranger_is_dropped_at_the_deadline, ONCE),
        TEST(a_client_that_was_dropped_for_being_slow_dials_again, ONCE),
        TEST(a_crowd_of_good_clients_all_get_in, ONCE),
    };
    process_run_if_child();
    require_fds(4096);
    return RUN_TESTS(tests, argc, argv);
}
