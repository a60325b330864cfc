// A call is answered once, by an id that is safe whatever has become of the call.
#include "support/messages.h"

#define ID 3

typedef struct service {
    pair p;
    ucomm_worker *worker;
    mailbox *requests;
} service;

static void service_open(service *s, const setup *given, uint32_t flags)
{
    pair_open(&s->p, given);
    s->worker = s->p.loop.worker;
    s->requests = mailbox_open(&s->p, ID, OP(.flags = flags));
}

// Returns what the handler got.
static const outcome *call(service *s, size_t length, void *reply, const ucomm_op_options *options, outcome *called)
{
    size_t earlier = s->requests->count;
    buffer_list request = LIST(length);
    assert_ok(ucomm_call(s->p.near, ID, ALL_OF(request), reply, reply != NULL, options, INTO(called)));
    await_count(&s->p.loop, &s->requests->count, earlier + 1);
    return &s->requests->messages[earlier];
}

static int reply_with(ucomm_worker *worker, ucomm_call_id id, const char *letter)
{
    return ucomm_reply(worker, id, &(ucomm_buffer){.data = (void *)letter, .length = 1}, 1, NULL, NULL, NULL);
}

static void assert_not_open(ucomm_worker *worker, ucomm_call_id id)
{
    assert_fails(reply_with(worker, id, "x"), UCOMM_E_NOT_FOUND, "answered");
    assert_fails(ucomm_call_refuse(worker, id, NULL), UCOMM_E_NOT_FOUND, "answered");
}

static void the_first_calls_of_two_clients_and_two_workers_are_told_apart(const setup *given)
{
    service s;
    service other;
    char replies[3] = "";
    outcome called[3];
    service_open(&s, given, 0);
    service_open(&other, given, 0);
    ucomm_call_id first = call(&s, 0, &replies[0], NULL, &called[0])->call;
    pair_connect(&s.p);
    ucomm_call_id second = call(&s, 0, &replies[1], NULL, &called[1])->call;
    ucomm_call_id elsewhere = call(&other, 0, &replies[2], NULL, &called[2])->call;
    assert_ptr_equal(ucomm_endpoint_worker(other.p.far), other.worker);
    assert_not_open(other.worker, first);
    assert_not_open(s.worker, elsewhere);

    assert_ok(reply_with(s.worker, second, "b"));
    assert_ok(reply_with(s.worker, first, "a"));
    assert_ok(reply_with(other.worker, elsewhere, "c"));
    await(&s.p.loop, &called[0], UCOMM_OK);
    await(&s.p.loop, &called[1], UCOMM_OK);
    await(&other.p.loop, &called[2], UCOMM_OK);
    assert_memory_equal(replies, "abc", 3);
    pair_close(&other.p);
    pair_close(&s.p);
}

static void a_stale_or_invented_id_reaches_no_call(const setup *given)
{
    service s;
    service_open(&s, given, 0);
    assert_not_open(s.worker, 1);
    char reply;
    outcome called;
    ucomm_call_id stale = call(&s, 0, &reply, NULL, &called)->call;
    assert_ok(reply_with(s.worker, stale, "a"));
    await(&s.p.loop, &called, UCOMM_OK);
    for (int i = 0; i < 40; i++) { // Enough for its place to be used again.
        ucomm_call_id live = call(&s, 0, &reply, NULL, &called)->call;
        const ucomm_call_id wrong[] = {stale, live + 1, live + 16, live ^ UINT64_C(1) << 63, 1, UINT64_MAX};
        for (size_t j = 0; j < COUNT(wrong); j++) {
            assert_not_open(s.worker, wrong[j]);
        }
        assert_ok(reply_with(s.worker, live, "b"));
        await(&s.p.loop, &called, UCOMM_OK);
        assert_int_equal(reply, 'b');
    }
    pair_close(&s.p);
}

static void a_refusal_ends_the_call_with_its_reason(const setup *given)
{
    service s;
    service_open(&s, given, 0);
    outcome called;
    ucomm_call_id id = call(&s, given->size, NULL, NULL, &called)->call;
    assert_ok(ucomm_call_refuse(s.worker, id, "no such %s"));
    assert_not_open(s.worker, id);
    await(&s.p.loop, &called, UCOMM_E_REFUSED);
    assert_contains(called.message, "no such %s");
    pair_close(&s.p);
}

static void an_id_outlives_its_connection_and_then_its_endpoint(const setup *given)
{
    service s;
    service_open(&s, given, 0);
    outcome called[2];
    outcome ended;
    ucomm_call_id first = call(&s, 0, NULL, NULL, &called[0])->call;
    ucomm_call_id second = call(&s, 0, NULL, NULL, &called[1])->call;
    start_close(s.p.near, NULL, &ended);
    await(&s.p.loop, &ended, UCOMM_OK);
    assert_ok(ucomm_reply(s.worker, first, NULL, 0, NULL, INTO(&ended)));
    await(&s.p.loop, &ended, UCOMM_E_CLOSED);
    assert_contains(ended.message, "reply");
    start_close(s.p.far, NULL, &ended);
    assert_not_open(s.worker, second);
    await(&s.p.loop, &ended, UCOMM_OK);
    pair_connect(&s.p);
    call(&s, 0, NULL, NULL, &called[0]);
    assert_not_open(s.worker, second);
    pair_close(&s.p);
}

static void a_reply_that_fails_before_it_is_announced_ends_its_call(const setup *given)
{
    setup limited = *given;
    limited.endpoint.max_length = 10;
    service s;
    service_open(&s, &limited, 0);
    buffer_list reply = LIST(11);
    outcome called;
    outcome replied;
    assert_ok(ucomm_reply(s.worker, call(&s, 0, NULL, NULL, &called)->call, ALL_OF(reply), NULL, INTO(&replied)));
    await(&s.p.loop, &replied, UCOMM_E_NO_RESOURCE);
    assert_int_equal(replied.tag, ID);
    await(&s.p.loop, &called, UCOMM_E_NO_RESOURCE);
    assert_contains(called.message, "max_length");
    pair_close(&s.p);
}

static void a_claim_that_is_refused_or_withdrawn_leaves_no_call_to_answer(const setup *given)
{
    service s;
    service_open(&s, given, UCOMM_RECV_CLAIM);
    outcome called;
    const outcome *request = call(&s, LARGE_SIZE, NULL, NULL, &called);
    assert_ok(ucomm_claim_refuse(request->claim, NULL));
    assert_not_open(s.worker, request->call);
    await(&s.p.loop, &called, UCOMM_E_REFUSED);

    ucomm_op_id id;
    outcome received;
    buffer_list target = LIST(LARGE_SIZE);
    request = call(&s, LARGE_SIZE, NULL, OP(.id = &id), &called);
    assert_ok(ucomm_claim_recv(request->claim, NULL, 0, NULL, INTO(&received)));
    await(&s.p.loop, &received, UCOMM_E_TOO_SMALL);
    assert_int_equal(received.call, request->call);
    assert_ok(ucomm_cancel(s.worker, id));
    loop_run_until_quiet(&s.p.loop);
    ucomm_claim *handed_back = received.claim;
    assert_ok(ucomm_claim_recv(handed_back, ALL_OF(target), NULL, INTO(&received)));
    await(&s.p.loop, &received, UCOMM_E_CANCELED);
    assert_int_equal(received.call, 0);
    assert_not_open(s.worker, request->call);
    pair_close(&s.p);
}

static void unanswered_calls_are_capped_for_each_endpoint(const setup *given)
{
    service s;
    service_open(&s, given, 0);
    tally ended = {0};
    for (size_t i = 1; i <= UCOMM_UNANSWERED_MAX; i++) {
        assert_ok(ucomm_call(s.p.near, ID, NULL, 0, NULL, 0, NULL, count_result, &ended));
        if (i % 1024 == 0) {
            await_count(&s.p.loop, &s.requests->count, i);
        }
    }
    outcome called;
    assert_ok(ucomm_call(s.p.near, ID, NULL, 0, NULL, 0, NULL, INTO(&called)));
    await(&s.p.loop, &called, UCOMM_E_NO_RESOURCE);
    assert_contains(called.message, "UCOMM_UNANSWERED_MAX");
    assert_int_equal(ended.calls, 0);

    assert_ok(ucomm_call_refuse(s.worker, s.requests->messages[0].call, NULL));
    assert_ok(ucomm_call(s.p.near, ID, NULL, 0, NULL, 0, NULL, NULL, NULL));
    pair_connect(&s.p);
    assert_ok(ucomm_call(s.p.near, ID, NULL, 0, NULL, 0, NULL, NULL, NULL));
    await_count(&s.p.loop, &s.requests->count, UCOMM_UNANSWERED_MAX + 2);
    await_count(&s.p.loop, &ended.calls, 1);
    assert_status(ended.last_failure, UCOMM_E_REFUSED);
    pair_close(&s.p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_first_calls_of_two_clients_and_two_workers_are_told_apart, ONCE),
        TEST(a_stale_or_invented_id_reaches_no_call, ONCE),
        TEST(a_refusal_ends_the_call_with_its_reason, EACH_LINK | EACH_SIZE),
        TEST(an_id_outlives_its_connection_and_then_its_endpoint, EACH_LINK),
        TEST(a_reply_that_fails_before_it_is_announced_ends_its_call, EACH_LINK),
        TEST(a_claim_that_is_refused_or_withdrawn_leaves_no_call_to_answer, EACH_LINK),
        TEST(unanswered_calls_are_capped_for_each_endpoint, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
