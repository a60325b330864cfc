// What callbacks and handlers may do, and what is left when the other side has gone.
#include "support/messages.h"
#include "support/stepped.h"

#define ID 1

typedef struct quota {
    size_t left;
    char buffer[8];
    outcome closed;
} quota;

static void receive_until_the_quota_is_met(const ucomm_result *result, void *arg)
{
    quota *q = arg;
    if (result->status == UCOMM_OK && --q->left > 0) {
        ucomm_recv(result->endpoint, q->buffer, sizeof q->buffer, NULL, receive_until_the_quota_is_met, q);
    } else {
        ucomm_endpoint_close(result->endpoint, NULL, record, &q->closed);
    }
}

static void closing_after_n_receives_is_a_count_in_the_callback(const setup *given)
{
    pair p;
    pair_open(&p, given);
    quota q = {.left = 3};
    outcome over;
    watch_close(p.near, &over);
    assert_ok(ucomm_recv(p.far, q.buffer, sizeof q.buffer, NULL, receive_until_the_quota_is_met, &q));
    for (size_t i = 0; i < 5; i++) {
        assert_ok(ucomm_send(p.near, scratch_pattern(8, i), 8, NULL, NULL, NULL));
    }
    await(&p.loop, &q.closed, UCOMM_OK);
    await(&p.loop, &over, UCOMM_E_CLOSED);
    assert_pattern(q.buffer, 8, 2);
    pair_close(&p);
}

static void send_and_exit_without_closing(pair *p)
{
    outcome step;
    assert_ok(ucomm_send(p->near, scratch_pattern(SMALL_SIZE, 1), SMALL_SIZE, OP(HEADER(5, 2)), NULL, NULL));
    assert_ok(ucomm_write(p->near, "bytes", 5, NULL, INTO(&step)));
    await(&p->loop, &step, UCOMM_OK);
    process_meet(&p->peer, &p->loop);
    _exit(0);
}

static void send_and_close(pair *p)
{
    outcome step;
    assert_ok(ucomm_send(p->near, scratch_pattern(SMALL_SIZE, 1), SMALL_SIZE, OP(HEADER(5, 2)), NULL, NULL));
    assert_ok(ucomm_write(p->near, "bytes", 5, NULL, NULL, NULL));
    start_close(p->near, NULL, &step);
    await(&p->loop, &step, UCOMM_OK);
    process_meet(&p->peer, NULL);
}

static void take_what_was_left(const setup *given, void (*peer)(pair *p), int ending)
{
    pair p;
    pair_open_remote(&p, given, peer);
    outcome step;
    watch_close(p.near, &step);
    process_meet(&p.peer, &p.loop);
    await(&p.loop, &step, ending);

    size_t length;
    assert_ok(ucomm_try_probe(p.near, NULL, &length, NULL, NULL));
    assert_int_equal(length, SMALL_SIZE);
    assert_status(ucomm_try_probe(p.near, OP(.tag = 1), NULL, NULL, NULL), ending);
    assert_ok(ucomm_probe(p.near, NULL, INTO(&step)));
    await(&p.loop, &step, UCOMM_OK);
    assert_header(&step, 5, 2);
    assert_next_message(&p.loop, p.near, SMALL_SIZE, 1);
    assert_status(ucomm_try_probe(p.near, NULL, NULL, NULL, NULL), ending);

    char text[16] = "";
    assert_ok(ucomm_read(p.near, text, sizeof text, OP(.flags = UCOMM_READ_EXACT), INTO(&step)));
    await(&p.loop, &step, ending);
    assert_int_equal(step.length, 5);
    assert_string_equal(text, "bytes");
    start_close(p.near, NULL, &step);
    await(&p.loop, &step, ending == UCOMM_E_CLOSED ? UCOMM_OK : ending);
    pair_close(&p);
}

static void what_arrived_before_the_peer_closed_can_be_probed_and_taken(const setup *given)
{
    take_what_was_left(given, send_and_close, UCOMM_E_CLOSED);
}

static void what_arrived_before_the_peer_exited_can_be_probed_and_taken(const setup *given)
{
    take_what_was_left(given, send_and_exit_without_closing, UCOMM_E_PEER_LOST);
}

static void a_close_lets_every_kind_of_send_finish(const setup *given)
{
    pair p;
    pair_open(&p, given);
    mailbox *box = mailbox_open(&p, ID, NULL);
    buffer_list source = list_filled(LIST(given->size, 1), 1);
    tally sent = {0};
    outcome closed;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), OP(.flags = UCOMM_SEND_FRAMES), count_result, &sent));
    assert_ok(ucomm_send_to_handler(p.near, ID, ALL_OF(source), NULL, count_result, &sent));
    assert_ok(ucomm_write(p.near, source.buffers[0].data, given->size, NULL, count_result, &sent));
    start_close(p.near, NULL, &closed);
    await_count(&p.loop, &box->count, 1);
    assert_true(closed.calls == 0 || given->size == SMALL_SIZE);
    assert_next_message(&p.loop, p.far, source.length, 1);
    await(&p.loop, &closed, UCOMM_OK);
    assert_int_equal(sent.calls, 3);
    assert_ok(sent.last_failure);
    pair_close(&p);
}

typedef struct busy_handler {
    ucomm_worker *worker;
    uint64_t close_flags;
    size_t runs;
    int progress_status;
    size_t refused_calls;
    size_t nested; // Callbacks that ran before the handler had returned.
    bool was_payload_kept;
    tally ended;
    outcome closed;
} busy_handler;

static void do_everything(const ucomm_result *result, void *arg)
{
    busy_handler *busy = arg;
    ucomm_endpoint *own = result->endpoint;
    busy->runs++;
    busy->progress_status = ucomm_worker_progress(busy->worker);
    int statuses[6];
    statuses[0] = ucomm_reply(ucomm_endpoint_worker(own), result->call, NULL, 0, NULL, count_result, &busy->ended);
    statuses[1] = ucomm_write(own, "x", 1, NULL, count_result, &busy->ended);
    statuses[2] = ucomm_probe(own, NULL, count_result, &busy->ended);
    statuses[3] = ucomm_call(own, ID + 1, NULL, 0, NULL, 0, NULL, count_result, &busy->ended);
    statuses[4] = ucomm_worker_set_handler(busy->worker, ID + 2, NULL, do_everything, busy);
    statuses[5] = ucomm_endpoint_close(own, OPTIONS(close, .flags = busy->close_flags), record, &busy->closed);
    for (size_t i = 0; i < COUNT(statuses); i++) {
        busy->refused_calls += statuses[i] != UCOMM_OK;
    }
    busy->nested = busy->ended.calls + busy->closed.calls;
    busy->was_payload_kept = pattern_matches(result->frames[0].data, result->length, 1);
}

static void a_handler_may_do_anything_and_gets_nothing_more_from_an_endpoint_that_it_closed(const setup *given)
{
    for (uint64_t flags = 0; flags <= UCOMM_CLOSE_FORCE; flags++) {
        pair p;
        pair_open(&p, given);
        busy_handler busy = {.worker = p.loop.worker, .close_flags = flags};
        assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, NULL, do_everything, &busy));
        buffer_list request = list_filled(LIST(given->size), 1);
        outcome called[3];
        for (size_t i = 0; i < COUNT(called); i++) {
            assert_ok(ucomm_call(p.near, ID, ALL_OF(request), NULL, 0, NULL, INTO(&called[i])));
        }
        await(&p.loop, &busy.closed, flags ? UCOMM_E_CANCELED : UCOMM_OK);
        for (size_t i = 0; i < COUNT(called); i++) {
            await_count(&p.loop, &called[i].calls, 1);
            if (!flags) {
                assert_ended(&called[i], i == 0 ? UCOMM_OK : UCOMM_E_CLOSED);
            }
        }
        assert_int_equal(busy.runs, 1);
        assert_status(busy.progress_status, UCOMM_E_STATE);
        assert_int_equal(busy.refused_calls + busy.nested, 0);
        assert_int_equal(busy.ended.calls, 4);
        assert_true(busy.was_payload_kept);
        pair_close(&p);
    }
}

typedef struct one_shot {
    ucomm_worker *worker;
    size_t runs;
    bool was_payload_kept;
} one_shot;

static void remove_self(const ucomm_result *result, void *arg)
{
    one_shot *shot = arg;
    shot->runs++;
    ucomm_worker_set_handler(shot->worker, ID, NULL, NULL, NULL);
    shot->was_payload_kept = pattern_matches(result->frames[0].data, result->length, 1);
}

static void a_handler_may_remove_itself(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    one_shot shot = {.worker = p.loop.worker};
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, OP(.host_allocator = book.allocator), remove_self, &shot));
    buffer_list source = list_filled(LIST(given->size), 1);
    outcome sent[3];
    for (size_t i = 0; i < COUNT(sent); i++) {
        assert_ok(ucomm_send_to_handler(p.near, ID, ALL_OF(source), NULL, INTO(&sent[i])));
    }
    for (size_t i = 0; i < COUNT(sent); i++) {
        await(&p.loop, &sent[i], i == 0 ? UCOMM_OK : UCOMM_E_NOT_FOUND);
    }
    assert_int_equal(shot.runs, 1);
    assert_true(shot.was_payload_kept);
    ledger_close(&book);
    pair_close(&p);
}

// The result's header and frames must outlast the claim, until the callback returns.
static void refuse_and_then_look(const ucomm_result *result, void *arg)
{
    ucomm_claim_refuse(result->claim, "at once");
    record_message(result, arg);
}

static void a_claim_may_be_settled_in_the_callback_that_brings_it(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = LIST(given->size, 1);
    const ucomm_op_options *sending = OP(.flags = UCOMM_SEND_FRAMES, HEADER(30, 1));
    const ucomm_op_options *claiming = OP(.flags = UCOMM_RECV_CLAIM);
    outcome seen[2] = {0};
    outcome sent[2];
    assert_ok(ucomm_probe(p.far, claiming, refuse_and_then_look, &seen[0]));
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, claiming, refuse_and_then_look, &seen[1]));
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), sending, INTO(&sent[0])));
    assert_ok(ucomm_send_to_handler(p.near, ID, ALL_OF(source), sending, INTO(&sent[1])));
    for (size_t i = 0; i < COUNT(sent); i++) {
        await(&p.loop, &sent[i], i == 0 && given->size == SMALL_SIZE ? UCOMM_OK : UCOMM_E_REFUSED);
        await_count(&p.loop, &seen[i].calls, 1);
        assert_header(&seen[i], 30, 1);
        assert_described(&seen[i], source);
    }
    pair_close(&p);
}

static void receive_claim(const ucomm_result *result, void *arg)
{
    int *status = arg;
    *status = result->claim ? ucomm_claim_recv(result->claim, NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), NULL, NULL)
                            : result->status;
}

static void a_claim_that_is_on_its_way_to_its_callback_survives_a_close(const setup *given)
{
    for (size_t destroys = 0; destroys < 2; destroys++) {
        pair p;
        pair_open(&p, given);
        assert_ok(ucomm_send(p.near, scratch_allocate(given->size), given->size, OP(HEADER(9, 1)), NULL, NULL));
        loop_run_until_quiet(&p.loop);
        int status = UCOMM_OK;
        assert_ok(ucomm_probe(p.far, OP(.flags = UCOMM_RECV_CLAIM), receive_claim, &status));
        if (!destroys) {
            assert_ok(ucomm_endpoint_close(p.far, NULL, NULL, NULL));
            loop_run_until_quiet(&p.loop);
        }
        pair_close(&p);
        assert_true(status == UCOMM_E_STATE || status == UCOMM_E_CANCELED);
    }
}

// The peer reads the calls and the close at once, so its acks are still to be written when it has sent FIN.
static void a_close_straight_after_calls_that_are_turned_away_succeeds(const setup *given)
{
    stepped s;
    tally called = {0};
    outcome closed;
    stepped_open(&s, given);
    for (int i = 0; i < 3; i++) {
        assert_ok(ucomm_call(s.client.near, ID, NULL, 0, NULL, 0, NULL, count_result, &called));
    }
    loop_run_for(&s.client.loop, 2);
    start_close(s.client.near, OPTIONS(close, .timeout_ms = PATIENCE_MS / 2), &closed);
    stepped_await(&s, &closed, UCOMM_OK);
    assert_int_equal(called.calls, 3);
    stepped_close(&s);
}

// Returns the id of a call that the callee has yet to answer.
static ucomm_call_id open_call(stepped *s, const pair *caller, const pair *callee)
{
    static char reply[LARGE_SIZE];
    outcome handled;
    assert_ok(ucomm_worker_set_handler(callee->loop.worker, ID, NULL, INTO(&handled)));
    assert_ok(ucomm_call(caller->near, ID, NULL, 0, reply, sizeof reply, NULL, NULL, NULL));
    stepped_await(s, &handled, UCOMM_OK);
    return handled.call;
}

// The server dismisses the client's late reply after its close, but on a lane that has an earlier turn on the full
// link. The client must not take that for the last answer that the CLOSE has counted.
static void a_message_matched_before_a_close_arrives_although_a_later_answer_overtakes_its_own(const setup *given)
{
    static char target[LARGE_SIZE];
    stepped s;
    stepped_open(&s, given);
    ucomm_call_id at_server = open_call(&s, &s.client, &s.server);
    ucomm_call_id at_client = open_call(&s, &s.server, &s.client);
    const ucomm_buffer large = {.data = scratch_pattern(LARGE_SIZE, 1), .length = LARGE_SIZE};
    outcome sent, received, closed;
    start_send(s.client.near, large.data, LARGE_SIZE, NULL, &sent);
    assert_ok(ucomm_probe(s.server.near, NULL, INTO(&received)));
    stepped_await(&s, &received, UCOMM_OK);

    for (int i = 0; i < 300; i++) { // Each takes a slot of the ring, which has far fewer.
        assert_ok(ucomm_write(s.server.near, "x", 1, NULL, NULL, NULL));
        loop_run_until_quiet(&s.server.loop);
    }
    assert_ok(ucomm_reply(s.server.loop.worker, at_server, NULL, 0, NULL, NULL, NULL));
    start_recv(s.server.near, target, sizeof target, NULL, &received);
    start_close(s.server.near, NULL, &closed);
    assert_ok(ucomm_reply(s.client.loop.worker, at_client, &large, 1, NULL, NULL, NULL));
    loop_run_until_quiet(&s.server.loop);

    stepped_await(&s, &sent, UCOMM_OK);
    stepped_await(&s, &received, UCOMM_OK);
    assert_pattern(target, LARGE_SIZE, 1);
    stepped_await(&s, &closed, UCOMM_OK);
    stepped_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(closing_after_n_receives_is_a_count_in_the_callback, ONCE),
        TEST(what_arrived_before_the_peer_closed_can_be_probed_and_taken, EACH_LINK),
        TEST(what_arrived_before_the_peer_exited_can_be_probed_and_taken, EACH_LINK),
        TEST(a_close_lets_every_kind_of_send_finish, EACH_LINK | EACH_SIZE),
        TEST(a_handler_may_do_anything_and_gets_nothing_more_from_an_endpoint_that_it_closed, EACH_LINK | EACH_SIZE),
        TEST(a_close_straight_after_calls_that_are_turned_away_succeeds, EACH_LINK),
        TEST(a_message_matched_before_a_close_arrives_although_a_later_answer_overtakes_its_own, EACH_LINK),
        TEST(a_handler_may_remove_itself, EACH_SIZE),
        TEST(a_claim_may_be_settled_in_the_callback_that_brings_it, EACH_SIZE),
        TEST(a_claim_that_is_on_its_way_to_its_callback_survives_a_close, EACH_SIZE),
    };
    return RUN_TESTS(tests, argc, argv);
}
