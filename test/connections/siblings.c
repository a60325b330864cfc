#include "siblings.h"

static const ucomm_connect_options reuse = {
    .struct_size = sizeof reuse, .timeout_ms = PATIENCE_MS, .flags = UCOMM_CONNECT_REUSE};

ucomm_endpoint *start_sibling(stepped *s, const ucomm_connect_options *options, outcome *connected)
{
    return start_connect(&s->client, ucomm_listener_address(s->server.listener), options ? options : &reuse, connected);
}

ends connect_ends(stepped *s, const char *address, const ucomm_connect_options *options)
{
    size_t earlier = s->server.accepted.count;
    outcome connected;
    ucomm_endpoint *near = start_connect(&s->client, address, options, &connected);
    stepped_await(s, &connected, UCOMM_OK);
    stepped_await_count(s, &s->server.accepted.count, earlier + 1);
    return (ends){near, s->server.accepted.last};
}

ends connect_sibling(stepped *s)
{
    return connect_ends(s, ucomm_listener_address(s->server.listener), &reuse);
}

void siblings_open(stepped *s, const setup *given, ends *siblings, size_t count)
{
    stepped_listen(s, given);
    for (size_t i = 0; i < count; i++) {
        siblings[i] = connect_sibling(s);
        assert_true(share_a_socket(siblings[0].near, siblings[i].near));
    }
}

void check_stepped_count(place at, stepped *s, const size_t *count, size_t target)
{
    for (double deadline = now_ms() + PATIENCE_MS; *count < target && now_ms() < deadline;) {
        stepped_turn(s);
    }
    check_between(at, "the number of callbacks", (double)*count, (double)target, (double)target);
}

bool share_a_socket(const ucomm_endpoint *one, const ucomm_endpoint *other)
{
    assert_contains(ucomm_endpoint_local_address(one), "127.0.0.1:");
    return strcmp(ucomm_endpoint_local_address(one), ucomm_endpoint_local_address(other)) == 0 &&
           strcmp(ucomm_endpoint_peer_address(one), ucomm_endpoint_peer_address(other)) == 0;
}

static void check_one_way(place at, stepped *s, ucomm_endpoint *from, ucomm_endpoint *to, size_t size)
{
    static uint64_t tag = 0x5151000000000000;
    void *source = pattern_new(size, ++tag);
    void *target = allocate(size);
    outcome steps[2];
    start_recv(to, target, size, OP(.tag = tag), &steps[0]);
    start_send(from, source, size, OP(.tag = tag), &steps[1]);
    for (size_t i = COUNT(steps); i-- > 0;) {
        stepped_run_until(s, &steps[i].calls);
        check_ended(at, &steps[i], UCOMM_OK);
    }
    assert_pattern(target, size, tag);
    free(source);
    free(target);
}

void check_works(place at, stepped *s, ends e)
{
    check_one_way(at, s, e.near, e.far, SMALL_SIZE);
    check_one_way(at, s, e.far, e.near, LARGE_SIZE);
}

void close_ends(stepped *s, ends e)
{
    outcome closed;
    start_close(e.near, NULL, &closed);
    stepped_await(s, &closed, UCOMM_OK);
    start_close(e.far, NULL, &closed);
    stepped_await(s, &closed, UCOMM_OK);
}
