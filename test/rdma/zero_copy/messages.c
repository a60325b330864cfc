// How messages move, and in how many trips.
#include "suite.h"

#include "support/buffer_list.h"
#include "support/settings.h"

#define PACKET_MAX (8 * KIB + 256) // A fragment and its headers.
#define HANDLER_ID 7

typedef struct trip_counts {
    size_t to_read; // Until the receiver had read the whole payload from the sender's buffer, or 0 if it never did.
    size_t to_delivery;
    size_t to_completion;
} trip_counts;

// Moves a new pattern to a receive that is already posted.
static trip_counts count_trips(stepped *s, span source, span target)
{
    outcome sent;
    outcome received;
    trip_counts counts = {0};
    pattern_fill(source.data, source.length, source.length);
    start_recv(s->server.near, target.data, target.length, NULL, &received);
    spied_settle(s);
    turns t = turns_begin(s);
    start_send(s->client.near, source.data, source.length, NULL, &sent);
    for (size_t trips = 0; sent.calls == 0 || received.calls == 0; trips++) {
        assert_between(trips, 0, 20);
        counts.to_delivery = received.calls == 0 ? trips : counts.to_delivery;
        counts.to_completion = sent.calls == 0 ? trips : counts.to_completion;
        take_turn(&t);
        if (counts.to_read == 0 && spy_reads(source, target).bytes == source.length) {
            counts.to_read = trips;
        }
    }
    assert_ended(&sent, UCOMM_OK);
    assert_ended(&received, UCOMM_OK);
    assert_pattern(target.data, source.length, source.length);
    return counts;
}

static void an_eager_message_takes_one_trip_and_no_registration(const setup *given)
{
    (void)given;
    static const size_t lengths[] = {8, 8 * KIB + 1, EAGER_LIMIT};
    stepped *s = standing_connection();
    assert_int_equal(ucomm_endpoint_eager_limit(s->client.near), EAGER_LIMIT);
    for (size_t i = 0; i < COUNT(lengths); i++) {
        span source = span_map(lengths[i]);
        span target = span_map(lengths[i]);
        trip_counts trips = count_trips(s, source, target);
        assert_int_equal(trips.to_delivery, 1);
        assert_int_equal(trips.to_completion, 0);
        assert_int_equal(spy_registrations(source) + spy_registrations(target), 0);
        assert_int_equal(spy_reads(ANYWHERE, ANYWHERE).requests, 0);
        assert_between(spy_sends().bytes, lengths[i], lengths[i] + CONTROL_BYTES);
        assert_between(spy_sends().longest, 1, PACKET_MAX);
        span_unmap(source);
        span_unmap(target);
    }
    assert_int_equal(standing_counters(s->client.near).registrations + standing_counters(s->server.near).registrations,
                     0);
    assert_int_equal(standing_counters(s->server.near).bytes_direct, 0);
    standing_finish();
}

static void a_long_message_is_read_at_once_and_delivered_in_three_trips(const setup *given)
{
    (void)given;
    static const size_t lengths[] = {EAGER_LIMIT + 1, READ_MAX + 100 * KIB + 5};
    stepped *s = standing_connection();
    for (size_t i = 0, total = 0; i < COUNT(lengths); i++) {
        span source = span_map(lengths[i]);
        span target = span_map(lengths[i]);
        trip_counts trips = count_trips(s, source, target);
        assert_int_equal(trips.to_read, 1);
        assert_int_equal(trips.to_delivery, 3);
        assert_int_equal(trips.to_completion, 4);
        assert_int_equal(spy_reads(ANYWHERE, ANYWHERE).bytes, lengths[i]);
        assert_between(spy_reads(source, target).longest, 1, READ_MAX);
        assert_between(spy_sends().bytes, 1, CONTROL_BYTES);
        assert_int_equal(spy_registrations(source), 1);
        assert_int_equal(spy_registrations(target), 1);

        total += lengths[i];
        const ucomm_counters ends[] = {standing_counters(s->client.near), standing_counters(s->server.near)};
        for (size_t end = 0; end < COUNT(ends); end++) {
            assert_int_equal(ends[end].bytes_direct, total);
            assert_int_equal(ends[end].registrations, i + 1);
            assert_int_equal(ends[end].bytes_fallback + ends[end].link_fallbacks, 0);
        }
        span_unmap(source);
        span_unmap(target);
    }
    assert_path(s->client.near, UCOMM_MEMORY_HOST, UCOMM_PATH_RDMA, "");
    standing_finish();
}

static void an_unexpected_message_is_read_as_soon_as_its_receive_is_posted(const setup *given)
{
    (void)given;
    outcome sent;
    outcome received;
    span source = span_filled(LONG_LENGTH, 1);
    span target = span_map(LONG_LENGTH);
    stepped *s = standing_connection();
    start_send(s->client.near, source.data, source.length, NULL, &sent);
    spied_settle(s);
    assert_pending(&sent);

    turns t = turns_begin(s);
    take_turn(&t);
    start_recv(s->server.near, target.data, target.length, NULL, &received);
    take_turn(&t);
    assert_int_equal(spy_reads(source, target).bytes, LONG_LENGTH);
    assert_int_equal(trips_until(&t, &received), 3);
    assert_int_equal(trips_until(&t, &sent), 4);
    assert_pattern(target.data, LONG_LENGTH, 1);
    standing_finish();
    span_unmap(source);
    span_unmap(target);
}

typedef struct request {
    outcome handled;
    span payload;
} request;

static void keep_request(const ucomm_result *result, void *arg)
{
    request *kept = arg;
    record(result, &kept->handled);
    kept->payload = (span){result->frames->data, result->frames->length};
}

static void a_request_and_its_reply_are_zero_copy(const setup *given)
{
    (void)given;
    request got = {0};
    outcome called;
    outcome replied;
    span source = span_filled(LONG_LENGTH, 1);
    span reply = span_map(LONG_LENGTH);
    stepped *s = standing_connection();
    ucomm_worker *server = s->server.loop.worker;
    assert_ok(ucomm_worker_set_handler(server, HANDLER_ID, OP(.flags = UCOMM_RECV_ALLOCATE), keep_request, &got));

    turns t = turns_begin(s);
    assert_ok(ucomm_call(s->client.near, HANDLER_ID, &(ucomm_buffer){.data = source.data, .length = source.length}, 1,
                         reply.data, reply.length, NULL, record, fresh(&called)));
    assert_int_equal(trips_until(&t, &got.handled), 3);
    assert_int_equal(spy_reads(source, got.payload).bytes, LONG_LENGTH);

    take_turn(&t);
    assert_ok(ucomm_reply(server, got.handled.call, &(ucomm_buffer){.data = got.payload.data, .length = LONG_LENGTH}, 1,
                          NULL, record, fresh(&replied)));
    size_t trips_before_reply = t.taken;
    assert_int_equal(trips_until(&t, &called) - trips_before_reply, 3);
    stepped_await(s, &replied, UCOMM_OK);
    assert_int_equal(spy_reads(got.payload, reply).bytes, LONG_LENGTH);
    assert_between(spy_sends().bytes, 1, CONTROL_BYTES);
    assert_pattern(reply.data, LONG_LENGTH, 1);
    assert_ok(ucomm_worker_set_handler(server, HANDLER_ID, NULL, NULL, NULL));
    standing_finish();
    free(got.payload.data);
    span_unmap(source);
    span_unmap(reply);
}

// Cuts the memory into pieces that lie in reverse order, so that no two can be merged.
static void cut_up(span memory, const size_t *lengths, size_t count, ucomm_buffer *pieces)
{
    for (size_t i = 0, end = memory.length; i < count; i++) {
        end -= lengths[i];
        pieces[i] = (ucomm_buffer){.data = span_part(memory, end, lengths[i]).data, .length = lengths[i]};
    }
}

// Moves the one list to the other, and returns how many bytes the receiver had read after the first trip.
static size_t move_list(stepped *s, const ucomm_buffer *from, size_t from_count, const ucomm_buffer *to,
                        size_t to_count)
{
    outcome sent;
    outcome received;
    size_t length = 0;
    for (size_t i = 0; i < from_count; i++) {
        length += from[i].length;
    }
    assert_ok(ucomm_recvv(s->server.near, to, to_count, NULL, record, fresh(&received)));
    spied_settle(s);
    turns t = turns_begin(s);
    assert_ok(ucomm_sendv(s->client.near, from, from_count, NULL, record, fresh(&sent)));
    take_turn(&t);
    take_turn(&t);
    size_t read_at_once = spy_reads(ANYWHERE, ANYWHERE).bytes;
    stepped_await(s, &received, UCOMM_OK);
    stepped_await(s, &sent, UCOMM_OK);
    assert_int_equal(received.length, length);
    assert_int_equal(memcmp(buffers_joined(from, from_count, length), buffers_joined(to, to_count, length), length), 0);
    return read_at_once;
}

static void a_piece_of_a_list_is_read_if_it_is_long_and_lands_in_one_piece(const setup *given)
{
    (void)given;
    static const size_t sent[] = {100 * KIB, 100, 8 * KIB + 1, 8 * KIB, 0, 40 * KIB, 70 * KIB + 3, 1};
    static const bool is_read[] = {true, false, true, false, false, false, true, false};
    // The cut falls within the piece of 40 KiB.
    static const size_t received[] = {130 * KIB, 96 * KIB + 105};
    ucomm_buffer from[COUNT(sent)];
    ucomm_buffer to[COUNT(received)];
    span source = span_filled(received[0] + received[1], 1);
    span target = span_map(source.length);
    cut_up(source, sent, COUNT(sent), from);
    cut_up(target, received, COUNT(received), to);
    stepped *s = standing_connection();

    size_t read_at_once = move_list(s, from, COUNT(from), to, COUNT(to));
    size_t direct = 0;
    for (size_t i = 0; i < COUNT(sent); i++) {
        assert_int_equal(spy_reads((span){from[i].data, sent[i]}, target).bytes, is_read[i] ? sent[i] : 0);
        direct += is_read[i] ? sent[i] : 0;
    }
    assert_int_equal(read_at_once, direct);
    assert_int_equal(standing_counters(s->server.near).bytes_direct, direct);
    assert_int_equal(standing_counters(s->client.near).bytes_direct, direct);
    standing_finish();
    span_unmap(source);
    span_unmap(target);
}

static void hundreds_of_pieces_are_read_after_the_cts(const setup *given)
{
    (void)given;
    enum {
        PIECES = 400,
        PIECE = 8 * KIB + 1
    };
    size_t lengths[PIECES];
    ucomm_buffer from[PIECES];
    require_unlimited_memlock();
    span source = span_filled((size_t)PIECES * PIECE, 1);
    span target = span_map(source.length);
    for (size_t i = 0; i < PIECES; i++) {
        lengths[i] = PIECE;
    }
    cut_up(source, lengths, PIECES, from);
    stepped *s = standing_connection();
    assert_int_equal(move_list(s, from, PIECES, &(ucomm_buffer){.data = target.data, .length = target.length}, 1), 0);
    assert_int_equal(spy_reads(source, target).bytes, source.length);
    assert_int_equal(spy_registrations(target), 1);
    standing_finish();
    span_unmap(source);
    span_unmap(target);
}

// The RTS, the CTS and the key each take a trip before the read. It closes the workers.
static void assert_key_follows_cts(stepped *s)
{
    span source = span_map(LONG_LENGTH);
    span target = span_map(LONG_LENGTH);
    stepped_assert_alive(s);
    assert_int_equal(count_trips(s, source, target).to_read, 3);
    assert_between(spy_sends().bytes, 1, CONTROL_BYTES);
    assert_int_equal(counters_of(s->server.near).bytes_direct, LONG_LENGTH);
    stepped_close(s);
    span_unmap(source);
    span_unmap(target);
}

static void a_sender_with_strict_buffers_gives_its_key_after_the_cts(const setup *given)
{
    (void)given;
    stepped s;
    standing_close();
    pair_prepare_with(&s.client, spied_setup(), WITH({"strict-buffers", "true"}));
    spied_prepare(&s.server, spied_setup());
    pair_bind(&s.server, "127.0.0.1:0", NULL);
    stepped_connect(&s);
    assert_key_follows_cts(&s);
}

static void a_sender_on_a_shared_connection_gives_its_key_after_the_cts(const setup *given)
{
    (void)given;
    stepped s;
    outcome connected;
    standing_close();
    spied_listen(&s, spied_setup());
    s.client.near =
        start_connect(&s.client, ucomm_listener_address(s.server.listener),
                      OPTIONS(connect, .timeout_ms = PATIENCE_MS, .flags = UCOMM_CONNECT_REUSE), &connected);
    stepped_await(&s, &connected, UCOMM_OK);
    stepped_run_until(&s, &s.server.accepted.count);
    s.server.near = s.server.accepted.last;
    assert_key_follows_cts(&s);
}

void add_message_tests(void)
{
    const test_case tests[] = {
        TEST(an_eager_message_takes_one_trip_and_no_registration, ONCE),
        TEST(a_long_message_is_read_at_once_and_delivered_in_three_trips, ONCE),
        TEST(an_unexpected_message_is_read_as_soon_as_its_receive_is_posted, ONCE),
        TEST(a_request_and_its_reply_are_zero_copy, ONCE),
        TEST(a_piece_of_a_list_is_read_if_it_is_long_and_lands_in_one_piece, ONCE),
        TEST(hundreds_of_pieces_are_read_after_the_cts, ONCE),
        TEST(a_sender_with_strict_buffers_gives_its_key_after_the_cts, ONCE),
        TEST(a_sender_on_a_shared_connection_gives_its_key_after_the_cts, ONCE),
    };
    add_tests(tests, COUNT(tests));
}
