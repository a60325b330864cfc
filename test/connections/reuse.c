// What endpoints that reuse a connection share, and what each has to itself.
#include "siblings.h"

static void many_endpoints_take_one_socket_and_link(const setup *given)
{
    stepped s;
    ends siblings[40];
    siblings_open(&s, given, siblings, 1);
    assert_works(&s, siblings[0]);
    size_t fds = count_fds();
    size_t segments = count_shared_segments();
    for (size_t i = 1; i < COUNT(siblings); i++) {
        siblings[i] = connect_sibling(&s);
        assert_int_equal(ucomm_endpoint_link(siblings[i].near), given->endpoint.links);
        assert_int_equal(ucomm_endpoint_link(siblings[i].far), given->endpoint.links);
    }
    for (size_t i = 0; i < COUNT(siblings); i++) {
        assert_works(&s, siblings[i]);
    }
    assert_int_equal(count_fds(), fds);
    assert_int_equal(count_shared_segments(), segments);
    stepped_close(&s);
}

static void only_like_connects_that_ask_are_shared(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    const char *address = ucomm_listener_address(s.server.listener);
    ends unasked = connect_ends(&s, address, NULL);
    ends first = connect_sibling(&s);
    assert_false(share_a_socket(first.near, unasked.near));
    assert_false(share_a_socket(first.near, connect_ends(&s, address, NULL).near));
    assert_true(share_a_socket(first.near, connect_ends(&s, address, REUSE(.timeout_ms = PATIENCE_MS / 2)).near));

    const ucomm_endpoint_options usual = s.client.setup.endpoint;
    const ucomm_endpoint_options others[] = {*OPTIONS(endpoint, .links = UCOMM_LINK_SOCKET),
                                             *OPTIONS(endpoint, .unclaimed_limit = MIB),
                                             *OPTIONS(endpoint, .max_length = MIB), *OPTIONS(endpoint, .max_frames = 9),
                                             *OPTIONS(endpoint, .heartbeat_timeout_ms = PATIENCE_MS)};
    for (size_t i = 0; i < COUNT(others); i++) {
        s.client.setup.endpoint = others[i];
        ends other = connect_sibling(&s);
        assert_false(share_a_socket(first.near, other.near));
        assert_true(share_a_socket(other.near, connect_sibling(&s).near));
    }
    s.client.setup.endpoint = usual;
    assert_true(share_a_socket(first.near, connect_sibling(&s).near));

    pair_bind(&s.server, "127.0.0.1:0", NULL);
    ends elsewhere = connect_sibling(&s);
    assert_string_equal(ucomm_endpoint_peer_address(elsewhere.near), ucomm_listener_address(s.server.listener));
    assert_false(share_a_socket(first.near, elsewhere.near));
    stepped_close(&s);
}

static void a_worker_address_can_be_reused(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    char address[UCOMM_WORKER_ADDRESS_MAX];
    assert_ok(ucomm_listener_worker_address(s.server.listener, address, sizeof address));
    ends first = connect_ends(&s, address, REUSE());
    ends second = connect_ends(&s, address, REUSE());
    assert_true(share_a_socket(first.near, second.near));
    assert_works(&s, second);
    stepped_close(&s);
}

static void each_has_its_own_tags_and_byte_stream(const setup *given)
{
    stepped s;
    ends siblings[3];
    siblings_open(&s, given, siblings, COUNT(siblings));
    size_t size = given->size;
    char *sources = allocate(COUNT(siblings) * size);
    char *messages = allocate(COUNT(siblings) * size);
    char *streams = allocate(COUNT(siblings) * size);
    tally ended = {0};
    for (size_t i = 0; i < COUNT(siblings); i++) {
        pattern_fill(sources + i * size, size, i);
        assert_ok(ucomm_send(siblings[i].near, sources + i * size, size, OP(.tag = 1), count_result, &ended));
        assert_ok(ucomm_write(siblings[i].near, sources + i * size, size, NULL, count_result, &ended));
    }
    for (size_t i = COUNT(siblings); i-- > 0;) {
        assert_ok(ucomm_recv(siblings[i].far, messages + i * size, size, OP(.tag = 1), count_result, &ended));
        assert_ok(
            ucomm_read(siblings[i].far, streams + i * size, size, OP(.flags = UCOMM_READ_EXACT), count_result, &ended));
    }
    stepped_await_count(&s, &ended.calls, 4 * COUNT(siblings));
    assert_ok(ended.last_failure);
    assert_memory_equal(messages, sources, COUNT(siblings) * size);
    assert_memory_equal(streams, sources, COUNT(siblings) * size);
    stepped_close(&s);
    free(sources);
    free(messages);
    free(streams);
}

static void reply_with_user_data(const ucomm_result *result, void *arg)
{
    (void)arg;
    const ucomm_buffer name = {.data = ucomm_endpoint_user_data(result->endpoint), .length = 1};
    ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, &name, 1, NULL, NULL, NULL);
}

static void each_call_gets_the_reply_of_its_own_endpoint(const setup *given)
{
    stepped s;
    char names[] = "abc";
    char replies[] = "...";
    ends siblings[3];
    siblings_open(&s, given, siblings, COUNT(siblings));
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, 1, NULL, reply_with_user_data, NULL));
    tally ended = {0};
    for (size_t i = 0; i < COUNT(siblings); i++) {
        assert_ok(ucomm_endpoint_set_user_data(siblings[i].far, &names[i]));
        assert_ok(ucomm_call(siblings[i].near, 1, NULL, 0, &replies[i], 1, NULL, count_result, &ended));
    }
    stepped_await_count(&s, &ended.calls, COUNT(siblings));
    assert_string_equal(replies, names);
    stepped_close(&s);
}

static void each_has_its_own_credit(const setup *given)
{
    enum {
        FITTING = 50,
        SENDS = 3000, // More than the receiver keeps announcements of.
        SIZE = 1000
    };
    static char source[SIZE];
    setup limited = *given;
    limited.endpoint.unclaimed_limit = FITTING * (SIZE + 128);
    stepped s;
    ends siblings[3];
    siblings_open(&s, &limited, siblings, COUNT(siblings));
    tally sent[2] = {0};
    for (size_t i = 0; i < COUNT(sent); i++) {
        for (size_t send = 0; send < SENDS; send++) {
            assert_ok(ucomm_send(siblings[i].near, source, SIZE, NULL, count_result, &sent[i]));
        }
        stepped_await_count(&s, &sent[i].calls, FITTING);
    }
    assert_works(&s, siblings[2]);
    assert_int_equal(ucomm_endpoint_queued_bytes(siblings[2].near), 0);

    for (size_t send = 0; send < SENDS; send++) {
        assert_ok(ucomm_recv(siblings[1].far, NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), NULL, NULL));
    }
    stepped_await_count(&s, &sent[1].calls, SENDS);
    assert_ok(sent[1].last_failure);
    assert_int_equal(sent[0].calls, FITTING);
    assert_int_equal(ucomm_endpoint_queued_bytes(siblings[0].near), (SENDS - FITTING) * SIZE);
    stepped_close(&s);
}

// A flood lasts until its worker is destroyed.
typedef struct flood {
    size_t size;
    char *source, *target;
    size_t arrived;
} flood;

static void send_more(const ucomm_result *result, void *arg)
{
    flood *f = arg;
    if (result->status == UCOMM_OK) {
        ucomm_send(result->endpoint, f->source, f->size, NULL, send_more, f);
    }
}

static void receive_more(const ucomm_result *result, void *arg)
{
    flood *f = arg;
    if (result->status == UCOMM_OK) {
        f->arrived += result->length > 0;
        ucomm_recv(result->endpoint, f->target, f->size, NULL, receive_more, f);
    }
}

static void a_flood_does_not_block_a_sibling(const setup *given)
{
    stepped s;
    ends siblings[2];
    siblings_open(&s, given, siblings, COUNT(siblings));
    flood f = {.size = given->size, .source = allocate(given->size), .target = allocate(given->size)};
    for (size_t i = 0; i < 64; i++) {
        send_more(&(ucomm_result){.endpoint = siblings[0].far}, &f);
        receive_more(&(ucomm_result){.endpoint = siblings[0].near}, &f);
    }
    stepped_run_until(&s, &f.arrived);
    assert_works(&s, siblings[1]);
    assert_works(&s, connect_sibling(&s));
    close_ends(&s, siblings[1]);
    f.arrived = 0;
    stepped_run_until(&s, &f.arrived);
    assert_true(f.arrived > 0);
    stepped_close(&s);
    free(f.source);
    free(f.target);
}

static void a_large_transfer_does_not_block_a_sibling(const setup *given)
{
    stepped s;
    ends siblings[2];
    siblings_open(&s, given, siblings, COUNT(siblings));
    guarded sent;
    guarded received;
    guarded_send(&sent, siblings[0].far, 8 * BULK_SIZE, 0);
    assert_works(&s, siblings[1]);
    guarded_recv(&received, siblings[0].near, 8 * BULK_SIZE, 0);
    stepped_run_until_moving(&s, &received);
    assert_works(&s, siblings[1]);
    assert_pending(&received.result);
    stepped_close(&s);
    guarded_free(&sent);
    guarded_free(&received);
}

#define BATCH 64

static void keep_arrival(ucomm_endpoint *endpoint, void *arg)
{
    ends **next = arg;
    (*next)++->far = endpoint;
}

// The server's ends go to `*next`. Each carries a message, and every fourth is closed by force.
static void open_and_close_batch(stepped *s, ends *batch, ends **next)
{
    outcome connected[BATCH];
    tally received = {0};
    tally closed = {0};
    *next = batch;
    for (size_t i = 0; i < BATCH; i++) {
        batch[i].near = start_sibling(s, NULL, &connected[i]);
        assert_ok(ucomm_send(batch[i].near, NULL, 0, NULL, NULL, NULL));
        assert_ok(ucomm_recv(ucomm_worker_any_endpoint(s->server.loop.worker), NULL, 0, NULL, count_result, &received));
    }
    stepped_await_count(s, &received.calls, BATCH);
    assert_ok(received.last_failure);
    assert_int_equal(*next - batch, BATCH);
    for (size_t i = 0; i < BATCH; i++) {
        stepped_await(s, &connected[i], UCOMM_OK);
    }
    for (size_t i = 0; i < BATCH; i++) {
        assert_ok(ucomm_endpoint_close(batch[i].near, OPTIONS(close, .flags = i % 4 == 0 ? UCOMM_CLOSE_FORCE : 0),
                                       count_result, &closed));
        assert_ok(ucomm_endpoint_close(batch[i].far, NULL, count_result, &closed));
    }
    stepped_await_count(s, &closed.calls, 2 * BATCH);
}

// A connection numbers its endpoints up to 8,192, and then another takes over from it.
static void endpoints_come_and_go_without_end_or_leak(const setup *given)
{
    setup one_link = *given;
    one_link.endpoint.links = UCOMM_LINK_SOCKET;
    stepped s;
    stepped_listen(&s, &one_link);
    ends batch[BATCH];
    ends *next = batch;
    assert_ok(ucomm_listen(s.server.loop.worker, "127.0.0.1:0", NULL, keep_arrival, &next, &s.server.listener));
    size_t fds_when_idle = count_fds();
    outcome connected;
    ends keeper = {.near = start_sibling(&s, NULL, &connected)};
    stepped_await(&s, &connected, UCOMM_OK);
    for (double deadline = now_ms() + PATIENCE_MS; next == batch && now_ms() < deadline;) {
        stepped_turn(&s);
    }
    keeper.far = batch[0].far;
    open_and_close_batch(&s, batch, &next);
    size_t heap = heap_bytes();

    for (size_t opened = BATCH; opened < 8192 + 4 * BATCH; opened += BATCH) {
        open_and_close_batch(&s, batch, &next);
    }
    assert_between(heap_bytes(), 0, heap + 512 * KIB); // 64 bytes lost with each would be more.
    assert_works(&s, keeper);
    close_ends(&s, keeper);
    assert_int_equal(count_fds(), fds_when_idle);
    stepped_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(many_endpoints_take_one_socket_and_link, EACH_LINK),
        TEST(only_like_connects_that_ask_are_shared, ONCE),
        TEST(a_worker_address_can_be_reused, ONCE),
        TEST(each_has_its_own_tags_and_byte_stream, EACH_LINK | EACH_SIZE),
        TEST(each_call_gets_the_reply_of_its_own_endpoint, EACH_LINK),
        TEST(each_has_its_own_credit, EACH_LINK),
        TEST(a_flood_does_not_block_a_sibling, EACH_LINK | EACH_SIZE),
        TEST(a_large_transfer_does_not_block_a_sibling, EACH_LINK),
        TEST(endpoints_come_and_go_without_end_or_leak, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
