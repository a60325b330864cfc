// Tags, handlers and the byte stream share a connection, and none that is full holds up another.
#include "support/messages.h"

#define HOARDER 1
#define REPLIER 2
#define BACKLOG 1500 // More than the credit and the cap on announcements together.

static void reply_with_nothing(const ucomm_result *result, void *arg)
{
    ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, NULL, 0, NULL, count_result, arg);
}

static void fill_tags(pair *p, tally *ended)
{
    void *source = scratch_allocate(SMALL_SIZE);
    for (size_t i = 0; i < BACKLOG; i++) {
        assert_ok(ucomm_send(p->near, source, SMALL_SIZE, NULL, count_result, ended));
    }
}

static void fill_handlers(pair *p, tally *ended)
{
    mailbox_open(p, HOARDER, OP(.flags = UCOMM_RECV_CLAIM));
    buffer_list source = LIST(SMALL_SIZE);
    for (size_t i = 0; i < BACKLOG; i++) {
        assert_ok(ucomm_send_to_handler(p->near, HOARDER, ALL_OF(source), NULL, count_result, ended));
    }
}

static void fill_stream(pair *p, tally *ended)
{
    void *source = scratch_allocate(SMALL_SIZE);
    for (size_t i = 0; i < BACKLOG; i++) {
        assert_ok(ucomm_write(p->near, source, SMALL_SIZE, NULL, count_result, ended));
    }
}

static void use_tags(pair *p)
{
    assert_transfer(&p->loop, p->near, p->far, p->setup.size);
}

static void call_across(pair *p, ucomm_endpoint *caller)
{
    static tally replied;
    assert_ok(ucomm_worker_set_handler(p->loop.worker, REPLIER, NULL, reply_with_nothing, &replied));
    buffer_list request = LIST(p->setup.size);
    outcome called;
    assert_ok(ucomm_call(caller, REPLIER, ALL_OF(request), NULL, 0, NULL, INTO(&called)));
    await(&p->loop, &called, UCOMM_OK);
}

static void use_stream(pair *p)
{
    size_t size = p->setup.size;
    void *target = scratch_allocate(size);
    outcome step;
    assert_ok(ucomm_write(p->near, scratch_pattern(size, 1), size, NULL, NULL, NULL));
    assert_ok(ucomm_read(p->far, target, size, OP(.flags = UCOMM_READ_EXACT), INTO(&step)));
    await(&p->loop, &step, UCOMM_OK);
    assert_pattern(target, size, 1);
}

static void fill_one_and_use_the_rest(const setup *given, void (*fill)(pair *p, tally *ended))
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = 16 * KIB;
    pair p;
    pair_open(&p, &limited);
    tally ended = {0};
    fill(&p, &ended);
    loop_run_until_quiet(&p.loop);
    size_t ended_before = ended.calls;
    if (fill != fill_tags) {
        use_tags(&p);
    }
    if (fill != fill_handlers) {
        call_across(&p, p.near);
    }
    if (fill != fill_stream) {
        use_stream(&p);
    }
    call_across(&p, p.far); // Its reply goes the way that is full.
    assert_int_equal(ended.calls, ended_before);
    assert_true(ended.calls < BACKLOG / 2);
    pair_close(&p);
    assert_int_equal(ended.calls, BACKLOG);
}

static void unreceived_messages_hold_up_nothing_else(const setup *given)
{
    fill_one_and_use_the_rest(given, fill_tags);
}

static void a_handlers_claims_hold_up_nothing_else(const setup *given)
{
    fill_one_and_use_the_rest(given, fill_handlers);
}

static void an_unread_stream_holds_up_nothing_else(const setup *given)
{
    fill_one_and_use_the_rest(given, fill_stream);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(unreceived_messages_hold_up_nothing_else, EACH_LINK | EACH_SIZE),
        TEST(a_handlers_claims_hold_up_nothing_else, EACH_LINK | EACH_SIZE),
        TEST(an_unread_stream_holds_up_nothing_else, EACH_LINK | EACH_SIZE),
    };
    return RUN_TESTS(tests, argc, argv);
}
