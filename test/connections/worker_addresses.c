// Connecting through a worker address, and what becomes of one that is damaged or has outlived its listener.
#include "support/support.h"

#include <ctype.h>

typedef struct worker_address {
    char text[UCOMM_WORKER_ADDRESS_MAX];
} worker_address;

static worker_address address_of(const ucomm_listener *listener)
{
    worker_address address = {""};
    assert_ok(ucomm_listener_worker_address(listener, address.text, sizeof address.text));
    return address;
}

static void a_worker_reaches_itself(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    worker_address address = address_of(p.listener);
    for (const char *c = address.text; *c != '\0'; c++) {
        assert_true(isalnum((unsigned char)*c) || *c == '-');
    }
    assert_string_equal(address_of(p.listener).text, address.text);
    pair_connect_to(&p, address.text);
    assert_string_equal(ucomm_endpoint_peer_address(p.near), ucomm_listener_address(p.listener));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

static void echo_through_address(process *parent)
{
    setup given;
    worker_address address;
    process_hear(parent, &given, sizeof given);
    process_hear(parent, &address, sizeof address);
    pair p;
    pair_prepare(&p, &given);
    outcome step;
    p.near = start_connect(&p, address.text, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    assert_int_equal(ucomm_endpoint_link(p.near), given.endpoint.links);
    assert_echo(&p.loop, p.near, LARGE_SIZE);
    start_close(p.near, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    pair_close(&p);
}

static void several_processes_use_one_address(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    echo_server server;
    echo_server_open(&server, &p, LARGE_SIZE);
    worker_address address = address_of(server.listener);
    process clients[3];
    for (size_t i = 0; i < COUNT(clients); i++) {
        process_start(&clients[i], echo_through_address);
        process_tell(&clients[i], given, sizeof *given);
        process_tell(&clients[i], &address, sizeof address);
    }
    await_count(&p.loop, &server.closed, COUNT(clients));
    for (size_t i = 0; i < COUNT(clients); i++) {
        assert_int_equal(process_wait(&clients[i]), 0);
    }
    pair_close(&p);
}

static void letter_case_and_surrounding_space_do_not_matter(const setup *given)
{
    static const char *const margins[][2] = {{"", "\n"}, {"", "\r\n"}, {"  ", " "}, {"\r\n\t", "\t\r\n"}};
    pair p;
    pair_listen(&p, given);
    worker_address address = address_of(p.listener);
    for (size_t i = 0; i < COUNT(margins); i++) {
        char padded[UCOMM_WORKER_ADDRESS_MAX + 8];
        snprintf(padded, sizeof padded, "%s%s%s", margins[i][0], address.text, margins[i][1]);
        pair_connect_to(&p, padded);
    }
    for (char *c = address.text; *c != '\0'; c++) {
        *c = (char)toupper((unsigned char)*c);
    }
    pair_connect_to(&p, address.text);
    pair_close(&p);
}

static void listen_and_connect(const setup *given, const char *listen_at)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, listen_at, NULL);
    pair_connect_to(&p, address_of(p.listener).text);
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    pair_close(&p);
}

static void a_wildcard_listener_has_an_address(const setup *given)
{
    listen_and_connect(given, ":0");
    listen_and_connect(given, "0.0.0.0:0");
}

static void an_ipv6_listener_has_an_address(const setup *given)
{
    require_ipv6();
    listen_and_connect(given, "[::1]:0");
    listen_and_connect(given, "[::]:0");
}

static void assert_refused(ucomm_worker *worker, const char *text)
{
    ucomm_endpoint *endpoint;
    static tally unused;
    if (ucomm_connect(worker, text, NULL, count_result, &unused, &endpoint) != UCOMM_E_INVALID) {
        fail_at(HERE, "\"%s\" was not refused as invalid", text);
    }
}

// The worker never runs, so nothing is sent even if one is let through.
static void any_one_damaged_character_is_refused(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    const worker_address intact = address_of(p.listener);
    int length = (int)strlen(intact.text);
    for (int at = 0; at < length; at++) {
        char damaged[UCOMM_WORKER_ADDRESS_MAX + 1];
        for (int wrong = 0; wrong <= UINT8_MAX; wrong++) { // 0 cuts it short, at first to nothing.
            snprintf(damaged, sizeof damaged, "%.*s%c%s", at, intact.text, wrong, intact.text + at + 1);
            if (tolower(wrong) != intact.text[at]) {
                assert_refused(p.loop.worker, damaged);
            }
        }
        snprintf(damaged, sizeof damaged, "%.*s%s", at, intact.text, intact.text + at + 1);
        assert_refused(p.loop.worker, damaged);
        snprintf(damaged, sizeof damaged, "%.*s%s", at + 1, intact.text, intact.text + at);
        assert_refused(p.loop.worker, damaged);
    }
    pair_close(&p);
}

static void a_refusal_names_its_cause(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    worker_address address = address_of(p.listener);
    size_t length = strlen(address.text);
    assert_refused(p.loop.worker, " \r\n");
    assert_contains(ucomm_last_error(), "empty");

    ucomm_listener *other;
    assert_fails(ucomm_listen(p.loop.worker, address.text, NULL, record_arrival, NULL, &other), UCOMM_E_INVALID,
                 "worker address");
    address.text[length - 1] = address.text[length - 1] == '0' ? '1' : '0';
    assert_refused(p.loop.worker, address.text);
    assert_contains(ucomm_last_error(), "damaged");
    address.text[length / 2] = '\0';
    assert_refused(p.loop.worker, address.text);
    assert_contains(ucomm_last_error(), "short");

    assert_status(ucomm_listener_worker_address(p.listener, address.text, length), UCOMM_E_TOO_SMALL);
    assert_ok(ucomm_listener_worker_address(p.listener, address.text, length + 1));
    assert_fails(ucomm_listener_worker_address(NULL, address.text, length + 1), UCOMM_E_INVALID, "listener");
    assert_fails(ucomm_listener_worker_address(p.listener, NULL, length + 1), UCOMM_E_INVALID, "NULL");
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .flags = UCOMM_LISTEN_SHARED));
    assert_fails(ucomm_listener_worker_address(p.listener, address.text, sizeof address.text), UCOMM_E_STATE, "share");
    pair_close(&p);
}

// Both name port 7000 on the loopback of a host that does not exist, so they lead nowhere. The worker never runs.
static void a_stored_address_always_parses(const setup *given)
{
    static const char first_version[] = "ucomm-013e581befcdab896745230111111111111111112222222222222222"
                                        "150000000000000000000000000000000100000000057f0000017427ebb3dfdc4f24";
    static const char later_version[] = "ucomm-033e581befcdab896745230111111111111111112222222222222222"
                                        "150000000000000000000000000000000100000000057f0000010a1df659c231c8af";
    pair p;
    pair_prepare(&p, given);
    outcome connected;
    ucomm_endpoint *endpoint = start_connect(&p, first_version, NULL, &connected);
    assert_string_equal(ucomm_endpoint_peer_address(endpoint), "[::1]:7000");
    assert_refused(p.loop.worker, later_version);
    assert_contains(ucomm_last_error(), "newer");
    pair_close(&p);
    assert_ended(&connected, UCOMM_E_CANCELED);
}

static void assert_leads_nowhere(pair *p, const worker_address *address, const char *cause)
{
    outcome connected;
    outcome sent;
    start_send(start_connect(p, address->text, NULL, &connected), "", 1, NULL, &sent);
    await(&p->loop, &connected, UCOMM_E_REFUSED);
    assert_contains(connected.message, cause);
    await(&p->loop, &sent, UCOMM_E_REFUSED);
}

static void the_address_of_a_worker_that_has_gone_is_refused(const setup *given)
{
    plain_port port = plain_bind();
    pair gone;
    pair_prepare(&gone, given);
    pair_bind(&gone, port.address, NULL);
    worker_address address = address_of(gone.listener);
    pair_close(&gone);

    pair p;
    pair_prepare(&p, given);
    assert_leads_nowhere(&p, &address, port.address);
    pair_bind(&p, port.address, NULL);
    assert_leads_nowhere(&p, &address, "another & listener");
    assert_int_equal(p.accepted.count, 0);
    pair_connect_to(&p, address_of(p.listener).text);
    pair_close(&p);
    close(port.fd);
}

static void tell_address_and_serve(pair *p)
{
    pair_bind(p, "127.0.0.1:0", NULL);
    worker_address address = address_of(p->listener);
    process_tell(&p->peer, &address, sizeof address);
    idle_peer(p);
}

static void a_later_loss_fails_what_is_pending(const setup *given)
{
    static char source[LARGE_SIZE];
    pair p;
    pair_open_remote(&p, given, tell_address_and_serve);
    worker_address address;
    process_hear(&p.peer, &address, sizeof address);
    outcome step;
    ucomm_endpoint *endpoint = start_connect(&p, address.text, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    outcome sent;
    outcome received;
    start_send(endpoint, source, sizeof source, NULL, &sent);
    start_recv(endpoint, NULL, 0, NULL, &received);
    process_kill(&p.peer);
    await(&p.loop, &sent, UCOMM_E_PEER_LOST);
    await(&p.loop, &received, UCOMM_E_PEER_LOST);
    start_send(endpoint, source, 1, NULL, &sent);
    await(&p.loop, &sent, UCOMM_E_PEER_LOST);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_worker_reaches_itself, EACH_LINK),
        TEST(several_processes_use_one_address, EACH_LINK),
        TEST(letter_case_and_surrounding_space_do_not_matter, ONCE),
        TEST(a_wildcard_listener_has_an_address, ONCE),
        TEST(an_ipv6_listener_has_an_address, ONCE),
        TEST(any_one_damaged_character_is_refused, ONCE),
        TEST(a_refusal_names_its_cause, ONCE),
        TEST(a_stored_address_always_parses, ONCE),
        TEST(the_address_of_a_worker_that_has_gone_is_refused, ONCE),
        TEST(a_later_loss_fails_what_is_pending, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
