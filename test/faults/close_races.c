// A close travels on the control socket, and so overtakes what is said on the link. The outcome must not depend on
// that.
#include "support/stepped.h"

static void a_receive_that_has_matched_survives_a_close(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded matched;
    guarded unmatched;
    guarded receive;
    guarded_send(&matched, s.client.near, LARGE_SIZE, 0);
    guarded_send(&unmatched, s.client.near, LARGE_SIZE, 0);
    stepped_run_for(&s, 10);
    outcome closed;
    guarded_recv(&receive, s.server.near, LARGE_SIZE, 0);
    start_close(s.server.near, NULL, &closed);
    loop_run_for(&s.client.loop, 10);
    stepped_await(&s, &closed, UCOMM_OK);
    assert_ended(&receive.result, UCOMM_OK);
    assert_ended(&matched.result, UCOMM_OK);
    assert_ended(&unmatched.result, UCOMM_E_CLOSED);
    stepped_close(&s);
    guarded_free(&matched);
    guarded_free(&unmatched);
    guarded_free(&receive);
}

static void a_withdrawn_message_does_not_hide_those_behind_it(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded withdrawn;
    outcome step;
    guarded_send(&withdrawn, s.client.near, LARGE_SIZE, 0);
    start_send(s.client.near, "last", 4, NULL, &step);
    stepped_await(&s, &step, UCOMM_OK);
    assert_ok(ucomm_cancel(s.client.loop.worker, withdrawn.id));
    pair_close(&s.client);

    char text[4];
    watch_close(s.server.near, &step);
    await(&s.server.loop, &step, UCOMM_E_CLOSED);
    start_recv(s.server.near, text, sizeof text, NULL, &step);
    await(&s.server.loop, &step, UCOMM_OK);
    assert_memory_equal(text, "last", sizeof text);
    pair_close(&s.server);
    guarded_free(&withdrawn);
}

static void a_close_reports_a_failed_send_that_had_no_callback(const setup *given)
{
    static char bytes[LARGE_SIZE];
    pair p;
    pair_open(&p, given);
    outcome sender_closed;
    outcome receiver_closed;
    assert_ok(ucomm_send(p.near, bytes, sizeof bytes, NULL, NULL, NULL));
    start_close(p.near, NULL, &sender_closed);
    start_close(p.far, NULL, &receiver_closed);
    await(&p.loop, &receiver_closed, UCOMM_OK);
    await(&p.loop, &sender_closed, UCOMM_E_CLOSED);
    assert_contains(sender_closed.message, "callback");
    pair_close(&p);
}

static void a_canceled_close_cannot_be_canceled_again(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_op_id id;
    outcome closed;
    start_close(p.near, OPTIONS(close, .id = &id), &closed);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    assert_status(ucomm_cancel(p.loop.worker, id), UCOMM_E_NOT_FOUND);
    await(&p.loop, &closed, UCOMM_E_CANCELED);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_receive_that_has_matched_survives_a_close, EACH_LINK),
        TEST(a_withdrawn_message_does_not_hide_those_behind_it, EACH_LINK),
        TEST(a_close_reports_a_failed_send_that_had_no_callback, EACH_LINK),
        TEST(a_canceled_close_cannot_be_canceled_again, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
