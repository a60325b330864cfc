// The contract, for each route that a payload can take, while it moves. Each buffer is made inaccessible by its
// callback, and every block of the allocator must come back.
#include "support/messages.h"
#include "support/stepped.h"

#define ID 1
#define TIMEOUT_MS 250 // Long enough for the payload to start moving on a busy machine.

typedef struct journey {
    stepped s; // The payload goes from the client to the server.
    ledger book;
    mailbox *box;
    guarded send;
    guarded receive; // Without a buffer if the library places the payload.
    uint32_t send_timeout_ms;
    uint32_t receive_timeout_ms;
    bool ends_at_handler; // Then there is no receive.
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

static void await_both(journey *j, int send_status, int receive_status)
{
    stepped_await(&j->s, &j->send.result, send_status);
    if (!j->ends_at_handler) {
        stepped_await(&j->s, &j->receive.result, receive_status);
        assert_null(j->receive.result.claim);
    }
    stepped_run_for(&j->s, 2);
    stepped_close(&j->s);
    assert_int_equal(j->box->count, 0);
    ledger_close(&j->book);
    guarded_free(&j->send);
    if (j->receive.buffer) {
        guarded_free(&j->receive);
    }
}

static void a_cancel_is_too_late_and_a_forced_close_on_either_side_ends_both(const setup *given)
{
    for (size_t i = 0; i < 2 * COUNT(routes); i++) {
        journey j = {0};
        set_out(&j, given, i / 2);
        assert_status(ucomm_cancel(j.s.client.loop.worker, j.send.id), UCOMM_E_BUSY);
        if (!j.ends_at_handler) {
            assert_status(ucomm_cancel(j.s.server.loop.worker, j.receive.id), UCOMM_E_BUSY);
        }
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
static void a_timeout_on_either_side_breaks_the_connection(const setup *given)
{
    for (size_t route = 0; route < COUNT(routes); route++) {
        journey j = {.send_timeout_ms = TIMEOUT_MS};
        set_out(&j, given, route);
        await(&j.s.client.loop, &j.send.result, UCOMM_E_TIMEOUT);
        await_both(&j, UCOMM_E_TIMEOUT, UCOMM_E_PEER_LOST);
        if (!j.ends_at_handler) {
            j = (journey){.receive_timeout_ms = TIMEOUT_MS};
            set_out(&j, given, route);
            await(&j.s.server.loop, &j.receive.result, UCOMM_E_TIMEOUT);
            await_both(&j, UCOMM_E_PEER_LOST, UCOMM_E_TIMEOUT);
        }
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_cancel_is_too_late_and_a_forced_close_on_either_side_ends_both, EACH_LINK),
        TEST(destroying_either_worker_ends_both, EACH_LINK),
        TEST(a_timeout_on_either_side_breaks_the_connection, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
