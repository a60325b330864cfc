#include "spied.h"

#include <poll.h>
#include <sys/mman.h>

// A link gets at most half of the time that the handshake has left.
const setup *spied_setup(void)
{
    static const setup conditions = {.spin_us = UCOMM_SPIN_NONE,
                                     .endpoint = {.struct_size = sizeof(ucomm_endpoint_options),
                                                  .links = UCOMM_LINK_RDMA,
                                                  .link_timeout_ms = PATIENCE_MS}};
    setenv("UCOMM_HANDSHAKE_TIMEOUT", "60s", 1);
    return &conditions;
}

ucomm_context *spied_context(void)
{
    static ucomm_context *context;
    if (context == NULL) {
        assert_ok(ucomm_context_create(NULL, &context));
    }
    return context;
}

void spied_prepare(pair *p, const setup *given)
{
    *p = (pair){.setup = *given};
    loop_open(&p->loop, given->driver, spied_context(), given->spin_us);
}

void spied_listen(stepped *s, const setup *given)
{
    spied_prepare(&s->client, given);
    spied_prepare(&s->server, given);
    pair_bind(&s->server, "127.0.0.1:0", NULL);
}

void spied_settle(stepped *s)
{
    size_t packets;
    double deadline = now_ms() + PATIENCE_MS;
    do {
        assert_true(now_ms() < deadline);
        packets = spy_total().packets_sent + spy_total().packets_received;
        stepped_run_for(s, 10);
    } while (spy_total().packets_sent + spy_total().packets_received != packets);
    spy_reset();
}

void spied_open(stepped *s)
{
    spied_listen(s, spied_setup());
    stepped_connect(s);
    assert_int_equal(ucomm_endpoint_link(s->client.near), UCOMM_LINK_RDMA);
    stepped_assert_alive(s);
    spied_settle(s);
}

size_t memlock_limit(void)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
    return limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

void require_unlimited_memlock(void)
{
    if (memlock_limit() != 0) {
        skip_because("it registers more than the limit on locked memory allows");
    }
}

bool ucx_is_at_least(unsigned minor)
{
    return strtoul(strchr(ucomm_ucx_version(), '.') + 1, NULL, 10) >= minor;
}

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

span span_map(size_t length)
{
    uint8_t *start = mmap(NULL, length + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED);
    assert_int_equal(mprotect(start + page_size(), length, PROT_READ | PROT_WRITE), 0);
    return (span){start + page_size(), length};
}

span span_filled(size_t length, uint64_t seed)
{
    span memory = span_map(length);
    pattern_fill(memory.data, length, seed);
    return memory;
}

span span_read_only(const void *bytes, size_t length)
{
    span memory = span_map(length);
    int file = memfd_create("read-only", MFD_CLOEXEC);
    assert_int_equal(write(file, bytes, length), length);
    assert_ptr_equal(mmap(memory.data, length, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0), memory.data);
    close(file);
    return memory;
}

void span_unmap(span memory)
{
    assert_int_equal(munmap(memory.data - page_size(), memory.length + 2 * page_size()), 0);
}

span span_part(span whole, size_t offset, size_t length)
{
    assert_true(offset + length <= whole.length);
    return (span){whole.data + offset, length};
}

span region_of(const site *at)
{
    return (span){at->target.data, at->target.size};
}

void move_message(stepped *s, span source, span target)
{
    outcome sent;
    outcome received;
    spy_reset();
    start_recv(s->server.near, target.data, target.length, NULL, &received);
    start_send(s->client.near, source.data, source.length, NULL, &sent);
    stepped_await(s, &received, UCOMM_OK);
    stepped_await(s, &sent, UCOMM_OK);
    assert_int_equal(received.length, source.length);
}

void check_zero_copy(place at, stepped *s, span source, span target)
{
    static uint64_t seed = 1000;
    pattern_fill(source.data, source.length, ++seed);
    move_message(s, source, target);
    if (!pattern_matches(target.data, source.length, seed)) {
        fail_at(at, "a message of %zu bytes arrived changed", source.length);
    }
    check_between(at, "the bytes read from buffer to buffer", (double)spy_reads(source, target).bytes,
                  (double)source.length, (double)source.length);
    check_between(at, "the bytes in packets", (double)spy_sends().bytes, 1, CONTROL_BYTES);
}

void check_moved_in_bulk(place at, size_t length)
{
    traffic reads = spy_reads(ANYWHERE, ANYWHERE);
    traffic sends = spy_sends();
    // Each fragment may be split between two rails.
    size_t most_reads = 2 * (length / READ_MAX + 1);
    bool is_bulk = reads.bytes + sends.bytes >= length && sends.bytes <= EAGER_LIMIT && reads.requests <= most_reads &&
                   reads.longest <= READ_MAX;
    if (!is_bulk && (memlock_limit() == 0 || reads.bytes + sends.bytes < length)) {
        fail_at(at, "%zu bytes moved as %zu bytes in %zu reads, and %zu in %zu packets", length, reads.bytes,
                reads.requests, sends.bytes, sends.requests);
    }
}

turns turns_begin(stepped *s)
{
    return (turns){.sides = {&s->client, &s->server}, .seen = spy_total()};
}

static bool is_turn_over(const turns *t, size_t side)
{
    spy_totals now = spy_total();
    return now.packets_received - t->seen.packets_received >= t->in_flight[side] &&
           now.completed - t->seen.completed >= now.signaled - t->seen.signaled &&
           poll(&(struct pollfd){.fd = ucomm_worker_fd(t->sides[side]->loop.worker), .events = POLLIN}, 1, 0) == 0;
}

void take_turn(turns *t)
{
    size_t side = t->taken++ % 2;
    double deadline = now_ms() + PATIENCE_MS;
    do {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(t->sides[side]->loop.worker));
    } while (!is_turn_over(t, side));
    spy_totals now = spy_total();
    t->in_flight[side] = 0;
    t->in_flight[1 - side] = now.packets_sent - t->seen.packets_sent;
    t->seen = now;
}

size_t trips_until(turns *t, const outcome *result)
{
    while (result->calls == 0) {
        assert_between(t->taken, 0, 50);
        take_turn(t);
    }
    assert_ended(result, UCOMM_OK);
    return t->taken - 1;
}
