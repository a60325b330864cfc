// Who gets in at a listener, by each kind of address, and what the others are told.
#include "sides.h"
#include "support/messages.h"

enum way_in {
    BY_PORT,
    BY_UNIX_SOCKET,
    BY_WORKER_ADDRESS,
    BY_SHARED_CONNECTION,
    WAYS_IN
};

static size_t hook_calls;
static char identity_at_hook[128];

static const char *note_peer(const ucomm_peer *peer, void *arg)
{
    (void)arg;
    hook_calls++;
    snprintf(identity_at_hook, sizeof identity_at_hook, "%s", peer->identity);
    return NULL;
}

static const char *listen_for(stepped *s, enum way_in way)
{
    hook_calls = 0;
    pair_bind(&s->server, way == BY_UNIX_SOCKET ? "unix:@" : "127.0.0.1:0", OPTIONS(listen, .admit = note_peer));
    if (way != BY_WORKER_ADDRESS) {
        return ucomm_listener_address(s->server.listener);
    }
    char *address = scratch_allocate(UCOMM_WORKER_ADDRESS_MAX);
    assert_ok(ucomm_listener_worker_address(s->server.listener, address, UCOMM_WORKER_ADDRESS_MAX));
    return address;
}

// The client has a message ready, and would retry. The two texts are what each side is told.
static void assert_denied_by(enum way_in way, const ucomm_context_options *client, const ucomm_context_options *server,
                             const char *at_client, const char *at_server)
{
    stepped s;
    sides_prepare(&s, &(setup){0}, client, server);
    const char *address = listen_for(&s, way);
    log_book_open(UCOMM_LOG_INFO);
    uint64_t flags = UCOMM_CONNECT_RETRY | (way == BY_SHARED_CONNECTION ? UCOMM_CONNECT_REUSE : 0);
    outcome connected[2];
    outcome sent[2];
    for (size_t i = 0; i < COUNT(connected); i++) {
        ucomm_endpoint *endpoint = start_connect(&s.client, address, OPTIONS(connect, .flags = flags), &connected[i]);
        start_send(endpoint, "mine", 4, NULL, &sent[i]);
    }
    for (size_t i = 0; i < COUNT(connected); i++) {
        stepped_await(&s, &connected[i], UCOMM_E_DENIED);
        stepped_await(&s, &sent[i], UCOMM_E_DENIED);
        assert_contains(connected[i].message, at_client);
        assert_true(sent[i].undelivered);
        assert_int_equal(ucomm_endpoint_link(connected[i].endpoint), 0);
    }
    uint64_t callers = way == BY_SHARED_CONNECTION ? 1 : 2;
    stepped_await_true(&s, worker_counters_of(s.server.loop.worker).connections_denied == callers &&
                               worker_counters_of(s.server.loop.worker).endpoints == 0);
    ucomm_counters counters = worker_counters_of(s.server.loop.worker);
    assert_int_equal(counters.credit_bytes + counters.unproven_peers + counters.connections_accepted, 0);
    assert_int_equal(hook_calls + s.server.accepted.count, 0);
    assert_int_not_equal(log_book_count(UCOMM_LOG_WARNING, at_server) + log_book_count(UCOMM_LOG_INFO, at_server), 0);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "c0ffee") + log_book_count(UCOMM_LOG_INFO, "c0ffee"), 0);
    log_book_close();
    stepped_close(&s);
}

#define assert_denied(...) assert_denied_by(BY_PORT, __VA_ARGS__)

static void assert_admitted(enum way_in way, const ucomm_context_options *client, const ucomm_context_options *server,
                            const char *clients_name, const char *servers_name)
{
    stepped s;
    sides_prepare(&s, &(setup){0}, client, server);
    s.client.setup.endpoint.links = UCOMM_LINK_SOCKET;
    sides_connect_to(&s, listen_for(&s, way));
    sides_assert_transfers(&s, LARGE_SIZE);
    assert_string_equal(identity_at_hook, clients_name);
    assert_string_equal(ucomm_endpoint_peer_identity(s.server.near), clients_name);
    assert_string_equal(ucomm_endpoint_peer_identity(s.client.near), servers_name);
    assert_int_equal(ucomm_endpoint_security(s.client.near, NULL), UCOMM_SECURITY_PRIVATE);
    stepped_close(&s);
}

static void only_the_secret_opens_any_way_in(const setup *given)
{
    (void)given;
    for (enum way_in way = 0; way < WAYS_IN; way++) {
        assert_admitted(way, SECRET, SECRET, "", "");
        assert_denied_by(way, NO_SECRET, SECRET, "secured & no secret", "no secret");
        assert_denied_by(way, WRONG_SECRET, SECRET, "another secret", "another secret");
    }
}

static void a_client_with_a_secret_never_talks_without(const setup *given)
{
    (void)given;
    for (enum way_in way = 0; way < WAYS_IN; way++) {
        assert_denied_by(way, SECRET, NO_SECRET, "listener & no secret", "uses TLS");
    }
}

static void certificates_prove_names(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate server = CERTIFICATE("unused", "IP:127.0.0.1,DNS:kv.example.test,DNS:localhost", &ca);
    certificate plain = CERTIFICATE("Zoë", NULL, &ca);
    certificate workload = CERTIFICATE("unused", "URI:spiffe://example.test/job", &ca);
    for (enum way_in way = 0; way < WAYS_IN; way++) {
        assert_admitted(way, WITH(SHOWING(plain, ca)), WITH(SHOWING(server, ca)), "Zoë", "kv.example.test");
    }
    assert_admitted(BY_PORT, WITH(SHOWING(workload, ca), {"peer-name", " other.test , .Example.TEST\r\n"}),
                    WITH(SHOWING(server, ca)), "spiffe://example.test/job", "kv.example.test");
    assert_admitted(BY_PORT, WITH(SHOWING(server, ca), {"peer-name", "ANY"}),
                    WITH(SHOWING(plain, ca), {"peer-name", "kv.example.test"}), "kv.example.test", "Zoë");
}

static void a_certificate_may_name_an_ipv6_address(const setup *given)
{
    require_ipv6();
    certificate ca = CERTIFICATE("CA");
    certificate own = CERTIFICATE("own", "IP:::1", &ca);
    stepped s;
    sides_prepare(&s, given, WITH(SHOWING(own, ca)), WITH(SHOWING(own, ca)));
    pair_bind(&s.server, "[::1]:0", NULL);
    stepped_connect(&s);
    assert_string_equal(ucomm_endpoint_peer_identity(s.client.near), "own");
    stepped_close(&s);
}

static void an_expired_or_foreign_certificate_is_denied_on_either_side(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate other_ca = CERTIFICATE("another CA");
    certificate good = CERTIFICATE("good", "IP:127.0.0.1", &ca);
    certificate expired = CERTIFICATE("old", "IP:127.0.0.1", &ca, .has_expired = true);
    certificate foreign = CERTIFICATE("foreign", "IP:127.0.0.1", &other_ca);
    assert_denied(WITH(SHOWING(expired, ca)), WITH(SHOWING(good, ca)), "our certificate & expired",
                  "peer's certificate & expired");
    assert_denied(WITH(SHOWING(good, ca)), WITH(SHOWING(expired, ca)), "peer's certificate & expired",
                  "our certificate & expired");
    assert_denied(WITH(SHOWING(foreign, ca)), WITH(SHOWING(good, ca)), "our certificate & unknown CA", "no CA");
    assert_denied(WITH(SHOWING(good, ca)), WITH(SHOWING(foreign, ca)), "peer's certificate & no CA", "unknown CA");
}

static void a_certificate_with_another_name_is_denied(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate here = CERTIFICATE("here", "IP:127.0.0.1", &ca);
    certificate elsewhere = CERTIFICATE("elsewhere", "IP:127.0.0.2,DNS:elsewhere.test", &ca);
    certificate forger = CERTIFICATE("admin\nfor real", NULL, &ca);
    assert_denied(WITH(SHOWING(here, ca)), WITH(SHOWING(elsewhere, ca)), "lacks the address & peer-name", "rejected");
    assert_denied_by(BY_UNIX_SOCKET, WITH(SHOWING(here, ca)), WITH(SHOWING(elsewhere, ca)), "lacks & localhost",
                     "rejected");
    assert_denied(WITH(SHOWING(here, ca), {"peer-name", "kv.test"}), WITH(SHOWING(here, ca)), "lacks & kv.test",
                  "rejected");
    assert_denied(WITH(SHOWING(elsewhere, ca)), WITH(SHOWING(here, ca), {"peer-name", "job.test"}),
                  "our certificate & name", "lacks & job.test");
    assert_denied(WITH(SHOWING(forger, ca)), WITH(SHOWING(here, ca)), "control character", "control character");
}

static void a_secret_is_no_certificate(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate own = CERTIFICATE("own", "IP:127.0.0.1", &ca);
    assert_denied(SECRET, WITH(SHOWING(own, ca)), "has a certificate & secret", "rejected");
    assert_denied(WITH(SHOWING(own, ca)), SECRET, "may have a secret", "not shown the secret");
    assert_denied(NO_SECRET, WITH(SHOWING(own, ca)), "secured", "no secret or certificate");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(only_the_secret_opens_any_way_in, ONCE),
        TEST(a_client_with_a_secret_never_talks_without, ONCE),
        TEST(certificates_prove_names, ONCE),
        TEST(a_certificate_may_name_an_ipv6_address, ONCE),
        TEST(an_expired_or_foreign_certificate_is_denied_on_either_side, ONCE),
        TEST(a_certificate_with_another_name_is_denied, ONCE),
        TEST(a_secret_is_no_certificate, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
