// Requests and their replies.
#include "support/messages.h"

#define ID 3

static void echo_request(const ucomm_result *result, void *arg)
{
    const ucomm_buffer copy = {.data = scratch_copy(result->frames[0].data, result->length), .length = result->length};
    ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, &copy, 1,
                OP(.header = result->header, .header_length = result->header_length), count_result, arg);
}

static void serve_echoes(pair *p)
{
    tally replied = {0};
    assert_ok(ucomm_worker_set_handler(p->loop.worker, ID, NULL, echo_request, &replied));
    process_meet(&p->peer, NULL);
    idle_peer(p);
    assert_ok(replied.last_failure);
}

static void a_reply_from_the_handler_comes_back_from_another_process(const setup *given)
{
    const size_t sizes[] = {0, 8, 32 * KIB - 30, 32 * KIB, 64 * KIB - 30, 64 * KIB, LARGE_SIZE, 16 * MIB};
    pair p;
    pair_open_remote(&p, given, serve_echoes);
    process_meet(&p.peer, NULL);
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        buffer_list request = list_filled(LIST(sizes[i / 2] / 2, 0, sizes[i / 2] - sizes[i / 2] / 2), i);
        size_t header_length = i % 2 * 24;
        void *reply = scratch_allocate(request.length + 1);
        outcome called;
        assert_ok(ucomm_call(p.near, ID, ALL_OF(request), reply, request.length + 1, OP(HEADER(header_length, 1)),
                             INTO(&called)));
        await(&p.loop, &called, UCOMM_OK);
        assert_int_equal(called.length, request.length);
        assert_header(&called, header_length, 1);
        assert_pattern(reply, request.length, i);
    }
    outcome closed;
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    pair_close(&p);
}

// A pair whose far end collects requests, for the test to answer.
typedef struct service {
    pair p;
    mailbox *requests;
} service;

static void service_open(service *s, const setup *given, const ucomm_op_options *options)
{
    pair_open(&s->p, given);
    s->requests = mailbox_open(&s->p, ID, options);
}

// Makes a call with an empty request, and returns what the handler got.
static const outcome *call_and_hold(service *s, void *reply, size_t capacity, const ucomm_op_options *options,
                                    outcome *called)
{
    size_t earlier = s->requests->count;
    assert_ok(ucomm_call(s->p.near, ID, NULL, 0, reply, capacity, options, INTO(called)));
    await_count(&s->p.loop, &s->requests->count, earlier + 1);
    assert_int_not_equal(s->requests->messages[earlier].call, 0);
    return &s->requests->messages[earlier];
}

static void answer(service *s, const outcome *request, size_t length, uint64_t seed)
{
    buffer_list reply = list_filled(LIST(length), seed);
    outcome replied;
    assert_ok(ucomm_reply(s->p.loop.worker, request->call, ALL_OF(reply), NULL, INTO(&replied)));
    await(&s->p.loop, &replied, UCOMM_OK);
    assert_int_equal(replied.tag, ID);
    assert_true(request->rank == UCOMM_NO_RANK && replied.rank == UCOMM_NO_RANK);
    loop_run_until_quiet(&s->p.loop);
}

static void calls_in_flight_are_answered_in_any_order(const setup *given)
{
    enum {
        CALLS = 50
    };
    service s;
    service_open(&s, given, NULL);
    outcome called[CALLS];
    void *replies[CALLS];
    for (size_t i = 0; i < CALLS; i++) {
        replies[i] = scratch_allocate(LARGE_SIZE);
        call_and_hold(&s, replies[i], LARGE_SIZE, NULL, &called[i]);
    }
    for (size_t turn = 0; turn < CALLS; turn++) {
        size_t i = turn * 17 % CALLS;
        size_t length = i % 4 == 0 ? LARGE_SIZE : i;
        assert_pending(&called[i]);
        answer(&s, &s.requests->messages[i], length, i);
        await(&s.p.loop, &called[i], UCOMM_OK);
        assert_int_equal(called[i].length, length);
        assert_pattern(replies[i], length, i);
    }
    pair_close(&s.p);
}

static void a_late_reply_is_dropped_and_reaches_no_other_call(const setup *given)
{
    service s;
    service_open(&s, given, NULL);
    buffer_list abandoned = LIST(given->size);
    buffer_list wanted = LIST(given->size);
    ucomm_op_id id;
    outcome called;
    const outcome *timed_out = call_and_hold(&s, abandoned.buffers[0].data, given->size, OP(.timeout_ms = 20), &called);
    await(&s.p.loop, &called, UCOMM_E_TIMEOUT);
    const outcome *canceled = call_and_hold(&s, abandoned.buffers[0].data, given->size, OP(.id = &id), &called);
    assert_ok(ucomm_cancel(s.p.loop.worker, id));
    await(&s.p.loop, &called, UCOMM_E_CANCELED);

    const outcome *live = call_and_hold(&s, wanted.buffers[0].data, given->size, NULL, &called);
    answer(&s, timed_out, given->size, 1);
    answer(&s, canceled, given->size, 2);
    assert_pending(&called);
    answer(&s, live, given->size, 3);
    assert_ended(&called, UCOMM_OK);
    assert_list_holds(wanted, given->size, 3);
    assert_list_blank(abandoned);
    assert_no_message(&s.p.loop, s.p.near);
    pair_close(&s.p);
}

// More than the credit and the cap on announcements together.
#define DROPPED 3000

static ucomm_call_id given_up[DROPPED];

static void note_call(const ucomm_result *result, void *count)
{
    given_up[(*(size_t *)count)++ % DROPPED] = result->call;
}

static void dropped_replies_give_their_credit_back(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = 64 * KIB;
    pair p;
    pair_open(&p, &limited);
    size_t count = 0;
    static ucomm_op_id ids[DROPPED];
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, NULL, note_call, &count));
    for (size_t i = 0; i < DROPPED; i++) {
        assert_ok(ucomm_call(p.near, ID, NULL, 0, NULL, 0, OP(.id = &ids[i]), NULL, NULL));
    }
    await_count(&p.loop, &count, DROPPED);
    buffer_list reply = LIST(SMALL_SIZE);
    tally replied = {0};
    for (size_t i = 0; i < DROPPED; i++) {
        assert_ok(ucomm_cancel(p.loop.worker, ids[i]));
        assert_ok(ucomm_reply(p.loop.worker, given_up[i], ALL_OF(reply), NULL, count_result, &replied));
    }
    await_count(&p.loop, &replied.calls, DROPPED);
    assert_ok(replied.last_failure);
    pair_close(&p);
}

static void a_reply_that_cannot_be_placed_is_dropped(const setup *given)
{
    service s;
    ledger book;
    service_open(&s, given, NULL);
    ledger_open(&book);
    book.room = 0;
    buffer_list target = LIST(given->size - 1);
    outcome called;
    answer(&s, call_and_hold(&s, target.buffers[0].data, target.length, NULL, &called), given->size, 1);
    assert_ended(&called, UCOMM_E_TOO_SMALL);
    assert_int_equal(called.length, given->size);
    assert_null(called.claim);
    assert_list_blank(target);

    const ucomm_op_options *allocating = OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = book.allocator);
    answer(&s, call_and_hold(&s, NULL, 0, allocating, &called), given->size, 1);
    assert_ended(&called, UCOMM_E_NO_RESOURCE);
    assert_int_equal(called.length, given->size);
    ledger_close(&book);
    pair_close(&s.p);
}

static void frames_go_both_ways_and_the_reply_can_be_allocated(const setup *given)
{
    service s;
    service_open(&s, given, NULL);
    buffer_list request = list_filled(LIST(given->size, 0, 5), 1);
    buffer_list reply = list_filled(LIST(0, 6, given->size, 7), 2);
    outcome called;
    assert_ok(ucomm_call(s.p.near, ID, ALL_OF(request), NULL, 0,
                         OP(.flags = UCOMM_SEND_FRAMES | UCOMM_RECV_ALLOCATE, HEADER(11, 3)), INTO(&called)));
    await_count(&s.p.loop, &s.requests->count, 1);
    assert_placed(&s.requests->messages[0], request, 1);
    assert_header(&s.requests->messages[0], 11, 3);
    assert_ok(ucomm_reply(s.p.loop.worker, s.requests->messages[0].call, ALL_OF(reply),
                          OP(.flags = UCOMM_SEND_FRAMES, HEADER(12, 4)), NULL, NULL));
    await(&s.p.loop, &called, UCOMM_OK);
    assert_placed(&called, reply, 2);
    assert_header(&called, 12, 4);
    free_blocks(&called, NULL);
    pair_close(&s.p);
}

static void a_call_fails_if_there_is_no_handler_or_it_refuses(const setup *given)
{
    service s;
    service_open(&s, given, OP(.flags = UCOMM_RECV_CLAIM));
    buffer_list request = LIST(given->size);
    outcome called;
    assert_ok(ucomm_call(s.p.near, ID + 1, ALL_OF(request), NULL, 0, NULL, INTO(&called)));
    await(&s.p.loop, &called, UCOMM_E_NOT_FOUND);
    assert_contains(called.message, "handler");

    assert_ok(ucomm_call(s.p.near, ID, ALL_OF(request), NULL, 0, NULL, INTO(&called)));
    await_count(&s.p.loop, &s.requests->count, 1);
    assert_ok(ucomm_claim_refuse(s.requests->messages[0].claim, "read-only"));
    await(&s.p.loop, &called, UCOMM_E_REFUSED);
    assert_contains(called.message, "read-only");
    pair_close(&s.p);
}

static void a_claimed_request_is_answered_after_or_before_it_is_received(const setup *given)
{
    service s;
    service_open(&s, given, OP(.flags = UCOMM_RECV_CLAIM));
    for (size_t i = 0; i < 2; i++) {
        buffer_list request = list_filled(LIST(given->size), i);
        buffer_list target = LIST(given->size);
        char reply[8];
        outcome called;
        outcome received;
        assert_ok(ucomm_call(s.p.near, ID, ALL_OF(request), reply, sizeof reply, NULL, INTO(&called)));
        await_count(&s.p.loop, &s.requests->count, i + 1);
        const outcome *held = &s.requests->messages[i];
        if (i == 1) {
            answer(&s, held, sizeof reply, 5);
        }
        if (called.calls > 0) { // The request's buffer is the caller's again.
            list_filled(request, 99);
        }
        assert_ok(ucomm_claim_recv(held->claim, ALL_OF(target), NULL, INTO(&received)));
        await_count(&s.p.loop, &received.calls, 1);
        if (i == 0) {
            assert_ended(&received, UCOMM_OK);
            assert_int_equal(received.call, held->call);
            answer(&s, held, sizeof reply, 5);
        }
        assert_list_holds(target, received.status == UCOMM_OK ? given->size : 0, i);
        await(&s.p.loop, &called, UCOMM_OK);
        assert_pattern(reply, sizeof reply, 5);
    }
    pair_close(&s.p);
}

static void a_reply_just_before_a_close_arrives(const setup *given)
{
    service s;
    service_open(&s, given, NULL);
    buffer_list reply = list_filled(LIST(given->size), 1);
    void *target = scratch_allocate(given->size);
    outcome answered;
    outcome ignored;
    outcome closed;
    const outcome *request = call_and_hold(&s, target, given->size, NULL, &answered);
    call_and_hold(&s, NULL, 0, NULL, &ignored);
    assert_ok(ucomm_reply(s.p.loop.worker, request->call, ALL_OF(reply), NULL, NULL, NULL));
    start_close(s.p.far, NULL, &closed);
    await(&s.p.loop, &closed, UCOMM_OK);
    await(&s.p.loop, &answered, UCOMM_OK);
    await(&s.p.loop, &ignored, UCOMM_E_CLOSED);
    assert_pattern(target, given->size, 1);
    pair_close(&s.p);
}

static void note_alignment(const ucomm_result *result, void *remainder)
{
    *(size_t *)remainder = (uintptr_t)result->frames[0].data % _Alignof(max_align_t);
    ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, NULL, 0, NULL, NULL, NULL);
}

static void a_request_is_aligned_for_any_type(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t remainder = 1;
    outcome called;
    buffer_list request = list_filled(LIST(given->size), 1);
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, NULL, note_alignment, &remainder));
    assert_ok(ucomm_call(p.near, ID, ALL_OF(request), NULL, 0, OP(HEADER(3, 1)), INTO(&called)));
    await(&p.loop, &called, UCOMM_OK);
    assert_int_equal(remainder, 0);
    pair_close(&p);
}

static void a_refusal_just_before_a_forced_close_arrives(const setup *given)
{
    service s;
    service_open(&s, given, OP(.flags = UCOMM_RECV_CLAIM));
    outcome called;
    outcome ended;
    watch_close(s.p.near, &ended);
    assert_ok(ucomm_claim_refuse(call_and_hold(&s, NULL, 0, NULL, &called)->claim, "go away"));
    assert_ok(ucomm_endpoint_close(s.p.far, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), NULL, NULL));
    await(&s.p.loop, &called, UCOMM_E_REFUSED);
    await(&s.p.loop, &ended, UCOMM_E_CLOSED);
    pair_close(&s.p);
}

static void a_reply_to_a_caller_that_has_closed_does_not_fail_the_close(const setup *given)
{
    service s;
    service_open(&s, given, NULL);
    outcome called;
    outcome closed;
    const outcome *request = call_and_hold(&s, NULL, 0, NULL, &called);
    start_close(s.p.near, NULL, &closed);
    await(&s.p.loop, &closed, UCOMM_OK);
    assert_ok(ucomm_reply(s.p.loop.worker, request->call, NULL, 0, NULL, NULL, NULL));
    start_close(s.p.far, NULL, &closed);
    await(&s.p.loop, &closed, UCOMM_OK);
    pair_close(&s.p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_reply_from_the_handler_comes_back_from_another_process, EACH_LINK),
        TEST(calls_in_flight_are_answered_in_any_order, EACH_LINK),
        TEST(a_late_reply_is_dropped_and_reaches_no_other_call, EACH_LINK | EACH_SIZE),
        TEST(dropped_replies_give_their_credit_back, EACH_LINK),
        TEST(a_reply_that_cannot_be_placed_is_dropped, EACH_LINK | EACH_SIZE),
        TEST(frames_go_both_ways_and_the_reply_can_be_allocated, EACH_LINK | EACH_SIZE),
        TEST(a_call_fails_if_there_is_no_handler_or_it_refuses, EACH_LINK | EACH_SIZE),
        TEST(a_claimed_request_is_answered_after_or_before_it_is_received, EACH_LINK | EACH_SIZE),
        TEST(a_reply_just_before_a_close_arrives, EACH_LINK | EACH_SIZE),
        TEST(a_request_is_aligned_for_any_type, EACH_SIZE),
        TEST(a_refusal_just_before_a_forced_close_arrives, EACH_LINK),
        TEST(a_reply_to_a_caller_that_has_closed_does_not_fail_the_close, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
