#include "member.h"

#include <poll.h>

#define NETWORK_LINKS (UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET)

const setup patient_links = {.spin_us = UCOMM_SPIN_NONE,
                             .endpoint = {.links = NETWORK_LINKS, .link_timeout_ms = PATIENCE_MS}};
const setup default_links = {.spin_us = UCOMM_SPIN_NONE, .endpoint = {.links = NETWORK_LINKS}};

static void free_payload(const ucomm_result *result, void *payload)
{
    (void)result;
    free(payload);
}

static void send_back(const ucomm_result *result, void *arg);

// A call that is refused means that the endpoint is closing, and a test that still expects an echo then fails.
static void receive_next(member *m, ucomm_endpoint *endpoint)
{
    ucomm_recv(endpoint, NULL, 0, OP(.tag_ignore = ~TAG_HELD, .flags = UCOMM_RECV_ALLOCATE), send_back, m);
}

static void send_back(const ucomm_result *result, void *arg)
{
    member *m = arg;
    if (result->status != UCOMM_OK) {
        return;
    }
    void *payload = result->frame_count > 0 ? result->frames->data : NULL;
    m->dropped += result->tag == TAG_DROPPED;
    if (result->tag == TAG_DROPPED || ucomm_send(result->endpoint, payload, result->length, OP(.tag = result->tag),
                                                 free_payload, payload) != UCOMM_OK) {
        free(payload);
    }
    receive_next(m, result->endpoint);
}

static void add_end(ucomm_endpoint *endpoint, void *arg)
{
    member *m = arg;
    if (m->count == MEMBER_ENDS_MAX) {
        abort(); // A failed assertion would jump out through the library's frames.
    }
    m->ends[m->count++] = endpoint;
    if (m->echoes) {
        receive_next(m, endpoint);
    }
}

void member_open(member *m, const setup *given)
{
    *m = (member){0};
    pair *p = &m->pair;
    pair_prepare(p, given);
    assert_ok(ucomm_listen(p->loop.worker, "127.0.0.1:0",
                           OPTIONS(listen, .handshake_timeout_ms = CROWD_PATIENCE_MS, .endpoint = &p->setup.endpoint),
                           add_end, m, &p->listener));
}

void member_close(member *m)
{
    pair_close(&m->pair);
}

const char *member_address(const member *m)
{
    return ucomm_listener_address(m->pair.listener);
}

static void note_connect(const ucomm_result *result, void *arg)
{
    member *m = arg;
    count_result(result, &m->connects);
    if (result->status == UCOMM_OK) {
        add_end(result->endpoint, m);
    } else {
        snprintf(m->connect_failure, sizeof m->connect_failure, "%s", result->message);
    }
}

void member_dial(member *m, const char *address, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ucomm_endpoint *endpoint;
        assert_ok(ucomm_connect(m->pair.loop.worker, address,
                                OPTIONS(connect, .timeout_ms = CROWD_PATIENCE_MS, .endpoint = &m->pair.setup.endpoint),
                                note_connect, m, &endpoint));
    }
    m->connects_started += count;
}

void member_await(member *m, size_t total)
{
    assert_true(loop_run_until(&m->pair.loop, &m->connects.calls, m->connects_started, CROWD_PATIENCE_MS));
    if (m->connects.failures > 0) {
        fail_at(HERE, "%zu connects failed, the last with: %s", m->connects.failures, m->connect_failure);
    }
    if (!loop_run_until(&m->pair.loop, &m->count, total, CROWD_PATIENCE_MS)) {
        fail_at(HERE, "%zu of %zu connections came up", m->count, total);
    }
}

ucomm_endpoint *member_connect(member *m, const char *address)
{
    size_t earlier = m->count;
    member_dial(m, address, 1);
    member_await(m, earlier + 1);
    assert_int_equal(m->count, earlier + 1);
    return m->ends[earlier];
}

int member_drop(member *m, ucomm_endpoint *endpoint, uint64_t flags)
{
    for (size_t i = 0; i < m->count; i++) {
        m->ends[i] = m->ends[i] == endpoint ? NULL : m->ends[i];
    }
    outcome closed;
    start_close(endpoint, OPTIONS(close, .flags = flags), &closed);
    await_count(&m->pair.loop, &closed.calls, 1);
    return closed.status;
}

ucomm_endpoint *member_begin_handshake(member *m, const char *address, size_t turns, outcome *connected)
{
    ucomm_worker *worker = m->pair.loop.worker;
    ucomm_endpoint *endpoint = start_connect(&m->pair, address, NULL, connected);
    for (size_t turn = 0; turn < turns && connected->calls == 0; turn++) {
        assert_int_equal(poll(&(struct pollfd){ucomm_worker_fd(worker), POLLIN, 0}, 1, PATIENCE_MS), 1);
        assert_ok(ucomm_worker_progress(worker));
    }
    if (connected->calls != 0) {
        assert_ended(connected, UCOMM_OK);
        assert_rdma(endpoint);
    }
    return endpoint;
}

void assert_fell_back(const ucomm_endpoint *endpoint, const char *facts)
{
    if (ucomm_endpoint_link(endpoint) != UCOMM_LINK_TCP) {
        fail_at(HERE, "the link is %s: %s", ucomm_endpoint_transports(endpoint), ucomm_endpoint_link_reason(endpoint));
    }
    assert_contains(ucomm_endpoint_link_reason(endpoint), facts);
    assert_int_equal(counters_of(endpoint).link_fallbacks, 1);
}

uint64_t worker_fallbacks(const member *m)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_worker_counters(m->pair.loop.worker, &counters));
    return counters.link_fallbacks;
}

void check_echoes(place at, member *hub, ucomm_endpoint *endpoint)
{
    check_transfer(at, &hub->pair.loop, endpoint, endpoint, SMALL_SIZE);
    check_transfer(at, &hub->pair.loop, endpoint, endpoint, LONG_ECHO);
}

void check_healthy(place at, member *hub, ucomm_endpoint *endpoint)
{
    if (ucomm_endpoint_link(endpoint) != UCOMM_LINK_RDMA) {
        fail_at(at, "the link is not RDMA: %s", ucomm_endpoint_link_reason(endpoint));
    }
    assert_rdma(endpoint);
    check_between(at, "link_fallbacks", (double)counters_of(endpoint).link_fallbacks, 0, 0);
    check_echoes(at, hub, endpoint);
}
