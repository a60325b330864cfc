#include "pair.h"

#include "pattern.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// What a second process needs in order to become the other half of a pair.
typedef struct invitation {
    setup setup;
    char address[UCOMM_ADDRESS_MAX];
    uintptr_t body;
} invitation;

void pair_prepare(pair *p, const setup *given)
{
    *p = (pair){.setup = *given};
    p->setup.endpoint.struct_size = sizeof p->setup.endpoint;
    if (given->max_ucx_links != 0) {
        assert_ok(ucomm_context_create(OPTIONS(context, .max_ucx_links = given->max_ucx_links), &p->context));
    }
    loop_open(&p->loop, given->driver, p->context, given->spin_us);
}

static void close_own_half(pair *p)
{
    loop_close(&p->loop);
    if (p->context) {
        assert_ok(ucomm_context_destroy(p->context));
    }
}

void pair_bind(pair *p, const char *address, const ucomm_listen_options *options)
{
    ucomm_listen_options merged = options ? *options : *OPTIONS(listen, .admit = NULL);
    merged.endpoint = &p->setup.endpoint;
    assert_ok(ucomm_listen(p->loop.worker, address, &merged, record_arrival, &p->accepted, &p->listener));
}

void pair_listen(pair *p, const setup *given)
{
    pair_prepare(p, given);
    pair_bind(p, "127.0.0.1:0", NULL);
}

ucomm_endpoint *start_connect(pair *p, const char *address, const ucomm_connect_options *options, outcome *result)
{
    ucomm_connect_options merged = options ? *options : *OPTIONS(connect, .timeout_ms = PATIENCE_MS);
    merged.endpoint = &p->setup.endpoint;
    ucomm_endpoint *endpoint = NULL;
    assert_ok(ucomm_connect(p->loop.worker, address, &merged, record, fresh(result), &endpoint));
    return endpoint;
}

static void connect_near(pair *p, const char *address)
{
    outcome connected;
    p->near = start_connect(p, address, NULL, &connected);
    await(&p->loop, &connected, UCOMM_OK);
}

static ucomm_endpoint *await_arrival(pair *p, size_t earlier)
{
    await_count(&p->loop, &p->accepted.count, earlier + 1);
    assert_true(p->setup.endpoint.links == 0 ||
                (p->setup.endpoint.links & (uint32_t)ucomm_endpoint_link(p->accepted.last)));
    return p->accepted.last;
}

void pair_connect_to(pair *p, const char *address)
{
    size_t earlier = p->accepted.count;
    connect_near(p, address);
    p->far = await_arrival(p, earlier);
}

void pair_connect(pair *p)
{
    pair_connect_to(p, ucomm_listener_address(p->listener));
}

const char *pair_address_via(const pair *p, const char *host)
{
    static _Thread_local char address[UCOMM_ADDRESS_MAX + 8];
    snprintf(address, sizeof address, "%s:%u", host, ucomm_listener_port(p->listener));
    return address;
}

void pair_open(pair *p, const setup *given)
{
    pair_listen(p, given);
    pair_connect(p);
}

static void join_pair(process *parent)
{
    invitation invited;
    process_hear(parent, &invited, sizeof invited);
    pair p;
    pair_prepare(&p, &invited.setup);
    p.peer = *parent;
    connect_near(&p, invited.address);
    process_meet(parent, &p.loop);
    ((void (*)(pair *))process_function_at(invited.body))(&p);
    close_own_half(&p);
    assert_int_equal(take_repeated_callbacks(), 0);
}

void pair_connect_remote(pair *p, void (*body)(pair *p))
{
    invitation invited = {.setup = p->setup, .body = process_offset_of((any_function)body)};
    snprintf(invited.address, sizeof invited.address, "%s", ucomm_listener_address(p->listener));
    process_start(&p->peer, join_pair);
    process_tell(&p->peer, &invited, sizeof invited);
    p->near = await_arrival(p, p->accepted.count);
    p->far = NULL;
    process_meet(&p->peer, &p->loop);
}

void pair_open_remote(pair *p, const setup *given, void (*body)(pair *p))
{
    pair_listen(p, given);
    pair_connect_remote(p, body);
}

void pair_close(pair *p)
{
    close_own_half(p);
    if (p->peer.pid != 0) {
        assert_int_equal(process_wait(&p->peer), 0);
    }
}

// A peer waits for as long as its test runs, which CTest limits.
static int wait_for_parent(pair *p, const outcome *result)
{
    assert_true(loop_run_until(&p->loop, &result->calls, 1, 3600e3));
    return result->status;
}

void echo_peer(pair *p)
{
    size_t capacity = 0;
    void *buffer = NULL;
    outcome step;
    do {
        start_recv(p->near, buffer, capacity, OP(.tag_ignore = UINT64_MAX), &step);
        if (wait_for_parent(p, &step) == UCOMM_E_TOO_SMALL) {
            free(buffer);
            capacity = step.length;
            buffer = allocate(capacity);
        } else if (step.status == UCOMM_OK) {
            outcome received = step;
            start_send(p->near, buffer, received.length, OP(.tag = received.tag), &step);
            wait_for_parent(p, &step);
        }
    } while (step.status != UCOMM_E_CLOSED && step.status != UCOMM_E_PEER_LOST);
    free(buffer);
    start_close(p->near, NULL, &step);
    wait_for_parent(p, &step);
}

void idle_peer(pair *p)
{
    outcome over;
    watch_close(p->near, &over);
    wait_for_parent(p, &over);
}

void check_transfer(place at, test_loop *loop, ucomm_endpoint *from, ucomm_endpoint *to, size_t size)
{
    static atomic_uint_fast64_t transfers;
    uint64_t tag = 0x7e57000000000000 + transfers++;
    void *source = pattern_new(size, tag);
    void *target = allocate(size);
    outcome sent;
    outcome received;
    start_recv(to, target, size, OP(.tag = tag), &received);
    start_send(from, source, size, OP(.tag = tag), &sent);
    check_await(at, loop, &sent, UCOMM_OK);
    check_await(at, loop, &received, UCOMM_OK);
    bool intact = received.length == size && received.tag == tag && pattern_matches(target, size, tag);
    free(source);
    free(target);
    if (!intact) {
        fail_at(at, "a message of %zu bytes arrived changed, with %zu bytes", size, received.length);
    }
}
