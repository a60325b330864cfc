// The contract, for each route that a payload can take, while it moves. Each buffer is made inaccessible by its
// callback, and every block of the allocator must come back.
#include "support/messages.h"
#include "support/mock_clock.h"
#include "support/stepped.h"

#define ID 1
#define TIMEOUT_MS 2000 // The test moves the clock that far, once the payload is moving.

typedef struct journey {
    stepped s; // The payload goes from the client to the server.
    ledger book;
    mailbox *box;
    guarded send;
    guarded receive; // Without a buffer if the library places the payload.
    uint32_t send_timeout_ms;
    uint32_t receive_timeout_ms;
    bool ends_at_handler; // Then there is no receive.
    bool is_to_any_endpoint;
    bool is_reply;
} journey;

#define SENDING(j, ...) OP(.id = &(j)->send.id, .timeout_ms = (j)->send_timeout_ms, __VA_ARGS__)
#define RECEIVING(j, ...) OP(.id = &(j)->receive.id, .timeout_ms = (j)->receive_timeout_ms, __VA_ARGS__)

static buffer_list halves(const guarded *op)
{
    const ucomm_buffer list[] = {{.data = op->buffer, .length = op->size / 2},
                                 {.data = op->buffer + op->size / 2, .length = op->size / 2}};
    return (buffer_list){scratch_copy(list, sizeof list), COUNT(list), op->size};
}

static void frames_to_a_claim(journey *j)
{
    guarded_map(&j->receive, BULK_SIZE);
    buffer_list source = halves(&j->send);
    buffer_list target = halves(&j->receive);
    outcome probed;
    assert_ok(ucomm_sendv(j->s.client.near, ALL_OF(source), SENDING(j, .flags = UCOMM_SEND_FRAMES), guarded_record,
                          &j->send));
    assert_ok(ucomm_probe(j->s.server.near, OP(.flags = UCOMM_RECV_CLAIM), INTO(&probed)));
    stepped_await(&j->s, &probed, UCOMM_OK);
    assert_ok(ucomm_claim_recv(probed.claim, ALL_OF(target), RECEIVING(j, ), guarded_record, &j->receive));
}

static void pieces_to_an_allocation_from_any_endpoint(journey *j)
{
    buffer_list source = halves(&j->send);
    j->is_to_any_endpoint = true;
    assert_ok(ucomm_sendv(j->s.client.near, ALL_OF(source), SENDING(j, ), guarded_record, &j->send));
    assert_ok(ucomm_recv(ucomm_worker_any_endpoint(j->s.server.loop.worker), NULL, 0,
                         RECEIVING(j, .flags = UCOMM_RECV_ALLOCATE, .host_allocator = j->book.allocator), record,
                         &j->receive.result));
}

static void message_to_a_handler(journey *j)
{
    buffer_list source = halves(&j->send);
    j->ends_at_handler = true;
    assert_ok(ucomm_send_to_handler(j->s.client.near, ID, ALL_OF(source), SENDING(j, ), guarded_record, &j->send));
}

static void message_to_a_handlers_claim(journey *j)
{
    guarded_map(&j->receive, BULK_SIZE);
    buffer_list source = halves(&j->send);
    buffer_list target = halves(&j->receive);
    mailbox *claimed = mailbox_open(&j->s.server, ID, OP(.flags = UCOMM_RECV_CLAIM));
    assert_ok(ucomm_send_to_handler(j->s.client.near, ID, ALL_OF(source), SENDING(j, ), guarded_record, &j->send));
    stepped_run_until(&j->s, &claimed->count);
    assert_ok(
        ucomm_claim_recv(claimed->messages[0].claim, ALL_OF(target), RECEIVING(j, ), guarded_record, &j->receive));
}

static void request_to_a_handler(journey *j)
{
    buffer_list source = halves(&j->send);
    j->ends_at_handler = true;
    assert_ok(ucomm_call(j->s.client.near, ID, ALL_OF(source), NULL, 0, SENDING(j, ), guarded_record, &j->send));
}

static void reply_to_a_call(journey *j)
{
    guarded_map(&j->receive, BULK_SIZE);
    buffer_list source = halves(&j->send);
    j->is_reply = true;
    mailbox *requests = mailbox_open(&j->s.client, ID, NULL);
    assert_ok(ucomm_call(j->s.server.near, ID, NULL, 0, j->receive.buffer, BULK_SIZE, RECEIVING(j, ), guarded_record,
                         &j->receive));
    stepped_run_until(&j->s, &requests->count);
    assert_ok(ucomm_reply(ucomm_endpoint_worker(j->s.client.near), requests->messages[0].call, ALL_OF(source),
                          SENDING(j, ), guarded_record, &j->send));
}

static void (*const routes[])(journey *j) = {frames_to_a_claim,    pieces_to_an_allocation_from_any_endpoint,
                                             message_to_a_handler, message_to_a_handlers_claim,
                                             request_to_a_handler, reply_to_a_call};

static bool has_begun(const journey *j)
{
    const void *target = j->receive.buffer ? (void *)j->receive.buffer : j->book.latest;
    assert_int_equal(j->send.result.calls + j->receive.result.calls, 0);
    return target && *(const char *)target == 1;
}

static void set_out(journey *j, const setup *given, size_t route)
{
    stepped_open(&j->s, given);
    ledger_open(&j->book);
    j->box = mailbox_open(&j->s.server, ID, OP(.host_allocator = j->book.allocator));
    guarded_map(&j->send, BULK_SIZE);
    j->send.buffer[0] = 1;
    routes[route](j);
    for (double deadline = now_ms() + PATIENCE_MS; !has_begun(j); stepped_turn(&j->s)) {
        assert_true(now_ms() < deadline);
    }
}

static void arrive(journey *j)
{
    stepped_run_for(&j->s, 2);
    stepped_close(&j->s);
    assert_int_equal(j->box->count, 0);
    ledger_close(&j->book);
    guarded_free(&j->send);
    if (j->receive.buffer) {
        guarded_free(&j->receive);
    }
}

// For a connection that ends.
static void await_both(journey *j, int send_status, int receive_status)
{
    stepped_await(&j->s, &j->send.result, send_status);
    if (j->is_to_any_endpoint && j->receive.result.calls == 0) {
        for (double deadline = now_ms() + PATIENCE_MS; j->book.blocks > 0; stepped_turn(&j->s)) {
            assert_true(now_ms() < deadline);
        }
        assert_waits(j->s.server.loop.worker, &j->receive.result, "any endpoint", "a message");
    } else if (!j->ends_at_handler) {
        stepped_await(&j->s, &j->receive.result, receive_status);
        assert_null(j->receive.result.claim);
    }
    arrive(j);
}

static void a_forced_close_on_either_side_ends_both(const setup *given)
{
    for (size_t i = 0; i < 2 * COUNT(routes); i++) {
        journey j = {0};
        set_out(&j, given, i / 2);
        bool by_sender = i % 2;
        assert_ok(ucomm_endpoint_close(by_sender ? j.s.client.near : j.s.server.near,
                                       OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), NULL, NULL));
        await_both(&j, by_sender ? UCOMM_E_CANCELED : UCOMM_E_PEER_LOST,
                   by_sender ? UCOMM_E_PEER_LOST : UCOMM_E_CANCELED);
    }
}

static void destroying_either_worker_ends_both(const setup *given)
{
    for (size_t i = 0; i < 2 * COUNT(routes); i++) {
        journey j = {0};
        set_out(&j, given, i / 2);
        bool by_sender = i % 2;
        pair *own = by_sender ? &j.s.client : &j.s.server;
        pair_close(own);
        pair_prepare(own, &(setup){0});
        await_both(&j, by_sender ? UCOMM_E_CANCELED : UCOMM_E_PEER_LOST,
                   by_sender ? UCOMM_E_PEER_LOST : UCOMM_E_CANCELED);
    }
}

// The other worker does not run meanwhile, as if its process were stopped.
static void give_up(pair *own, const guarded *op, int status)
{
    if (status == UCOMM_E_CANCELED) {
        assert_ok(ucomm_cancel(own->loop.worker, op->id));
    } else {
        mock_clock_advance(MS(TIMEOUT_MS));
    }
    await(&own->loop, &op->result, status);
}

static void sender_gives_up(const setup *given, int status)
{
    for (size_t route = 0; route < COUNT(routes); route++) {
        journey j = {.send_timeout_ms = status == UCOMM_E_TIMEOUT ? TIMEOUT_MS : 0};
        set_out(&j, given, route);
        loop_run_for(&j.s.client.loop, 5); // The link is now full.
        give_up(&j.s.client, &j.send, status);
        assert_int_equal(j.send.result.undelivered, routes[route] != message_to_a_handlers_claim);
        if (!j.ends_at_handler) {
            stepped_await(&j.s, &j.receive.result, UCOMM_E_CANCELED);
            assert_null(j.receive.result.claim);
        }
        stepped_assert_alive(&j.s);
        assert_int_equal(counters_of(j.s.server.near).messages_received, 1);
        arrive(&j);
    }
}

// The send goes on to the next receive, except that of a reply, which no other receive could take.
static void receiver_gives_up(const setup *given, int status)
{
    for (size_t route = 0; route < COUNT(routes); route++) {
        if (routes[route] == message_to_a_handler || routes[route] == request_to_a_handler) {
            continue;
        }
        journey j = {.receive_timeout_ms = status == UCOMM_E_TIMEOUT ? TIMEOUT_MS : 0};
        set_out(&j, given, route);
        j.send.buffer[BULK_SIZE - 1] = 2;
        give_up(&j.s.server, &j.receive, status);
        assert_int_equal(j.book.blocks, 0);
        if (!j.is_reply) {
            stepped_run_for(&j.s, 5);
            assert_pending(&j.send.result);
            ucomm_buffer target = {.data = allocate(BULK_SIZE), .length = BULK_SIZE};
            outcome again;
            assert_ok(j.is_to_any_endpoint ? ucomm_recvv(j.s.server.near, &target, 1, NULL, INTO(&again))
                                           : ucomm_claim_recv(j.receive.result.claim, &target, 1, NULL, INTO(&again)));
            stepped_await(&j.s, &again, UCOMM_OK);
            assert_int_equal(((char *)target.data)[0], 1);
            assert_int_equal(((char *)target.data)[BULK_SIZE - 1], 2);
            free(target.data);
        }
        stepped_await(&j.s, &j.send.result, UCOMM_OK);
        stepped_assert_alive(&j.s);
        arrive(&j);
    }
}

static void a_canceled_send_ends_alone(const setup *given)
{
    sender_gives_up(given, UCOMM_E_CANCELED);
}

static void a_send_that_times_out_ends_alone(const setup *given)
{
    sender_gives_up(given, UCOMM_E_TIMEOUT);
}

static void a_canceled_receive_loses_no_message(const setup *given)
{
    receiver_gives_up(given, UCOMM_E_CANCELED);
}

static void a_receive_that_times_out_loses_no_message(const setup *given)
{
    receiver_gives_up(given, UCOMM_E_TIMEOUT);
}

// The frame that ends the write must not be lost, although the link is full when both sides have finished.
static void a_close_outlasts_a_write_that_gives_up_on_a_full_link(const setup *given)
{
    setup roomy = *given;
    roomy.endpoint.unclaimed_limit = BULK_SIZE / 2;
    stepped s;
    stepped_open(&s, &roomy);
    mock_clock_stop();
    outcome written;
    outcome closed;
    assert_ok(ucomm_write(s.client.near, scratch_allocate(2 * BULK_SIZE), 2 * BULK_SIZE, OP(.timeout_ms = 100),
                          INTO(&written)));
    for (double deadline = now_ms() + PATIENCE_MS; counters_of(s.server.near).held_bytes < BULK_SIZE / 2;
         stepped_turn(&s)) {
        assert_true(now_ms() < deadline);
    }
    start_close(s.server.near, NULL, &closed);
    loop_run_until_quiet(&s.server.loop);
    loop_run_for(&s.client.loop, 350); // Delayed acks make room at first.
    mock_clock_advance(MS(100));
    loop_run_for(&s.client.loop, 50);
    assert_ended(&written, UCOMM_E_TIMEOUT);
    mock_clock_resume();
    stepped_await(&s, &closed, UCOMM_OK);
    stepped_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_forced_close_on_either_side_ends_both, EACH_LINK),
        TEST(destroying_either_worker_ends_both, EACH_LINK),
        TEST(a_canceled_send_ends_alone, EACH_LINK),
        TEST(a_send_that_times_out_ends_alone, EACH_LINK),
        TEST(a_canceled_receive_loses_no_message, EACH_LINK),
        TEST(a_receive_that_times_out_loses_no_message, EACH_LINK),
        TEST(a_close_outlasts_a_write_that_gives_up_on_a_full_link, EACH_LINK | NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
