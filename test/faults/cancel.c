// Cancelling at each stage: one callback, the endpoint as it was, and repeats that are harmless.
#include "support/stepped.h"

static void cancel_twice(pair *p, ucomm_op_id id, const outcome *result)
{
    assert_ok(ucomm_cancel(p->loop.worker, id));
    assert_status(ucomm_cancel(p->loop.worker, id), UCOMM_E_NOT_FOUND);
    await(&p->loop, result, UCOMM_E_CANCELED);
    assert_status(ucomm_cancel(p->loop.worker, id), UCOMM_E_NOT_FOUND);
}

static void waiting_operations_are_canceled_alone(const setup *given)
{
    setup without_credit = *given;
    without_credit.endpoint.unclaimed_limit = 1;
    stepped s;
    stepped_open(&s, &without_credit);
    guarded send;
    guarded receive;
    guarded_recv(&receive, s.server.near, given->size, 0);
    cancel_twice(&s.server, receive.id, &receive.result);
    guarded_send(&send, s.client.near, given->size, 0);
    stepped_run_for(&s, 5);
    cancel_twice(&s.client, send.id, &send.result);
    stepped_run_for(&s, 10);
    stepped_assert_alive(&s);
    stepped_close(&s);
    guarded_free(&send);
    guarded_free(&receive);
}

static void a_send_canceled_before_the_connection_is_up_never_goes(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome connected;
    outcome received;
    guarded send;
    p.near = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
    guarded_send(&send, p.near, given->size, 0);
    cancel_twice(&p, send.id, &send.result);
    await(&p.loop, &connected, UCOMM_OK);
    await_count(&p.loop, &p.accepted.count, 1);
    assert_ok(ucomm_endpoint_close(p.near, NULL, NULL, NULL));
    start_recv(p.accepted.last, NULL, 0, NULL, &received);
    await(&p.loop, &received, UCOMM_E_CLOSED);
    pair_close(&p);
    guarded_free(&send);
}

static void a_send_behind_the_announcement_cap_is_canceled_alone(const setup *given)
{
    enum {
        SENDS = 1030,
        VICTIM = 1027
    };
    pair p;
    pair_open(&p, given);
    void *source = allocate(LARGE_SIZE);
    ucomm_op_id ids[SENDS];
    tally sent = {0};
    for (size_t i = 0; i < SENDS; i++) {
        assert_ok(ucomm_send(p.near, source, LARGE_SIZE, OP(.tag = i, .id = &ids[i]), count_result, &sent));
    }
    loop_run_for(&p.loop, 5);
    assert_ok(ucomm_cancel(p.loop.worker, ids[VICTIM]));
    for (size_t i = 0; i < SENDS - 1; i++) {
        outcome received;
        start_recv(p.far, NULL, 0, OP(.tag_ignore = UINT64_MAX, .flags = UCOMM_RECV_DISCARD), &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_int_equal(received.tag, i < VICTIM ? i : i + 1);
    }
    await_count(&p.loop, &sent.calls, SENDS);
    assert_int_equal(sent.failures, 1);
    pair_close(&p);
    free(source);
}

static void a_receive_that_matched_a_withdrawn_message_is_canceled(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded send;
    guarded receive;
    guarded_send(&send, s.client.near, LARGE_SIZE, 0);
    stepped_run_for(&s, 10);
    guarded_recv(&receive, s.server.near, LARGE_SIZE, 0);
    assert_ok(ucomm_cancel(s.client.loop.worker, send.id)); // The acceptance is on its way.
    stepped_await(&s, &send.result, UCOMM_E_CANCELED);
    stepped_await(&s, &receive.result, UCOMM_E_CANCELED);
    stepped_assert_alive(&s);
    stepped_close(&s);
    guarded_free(&send);
    guarded_free(&receive);
}

// What the cancel returned decides the callback, and the message is never lost or doubled.
static void a_cancel_races_the_arrival(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    void *source = allocate(given->size);
    void *target = allocate(given->size);
    size_t too_late = 0;
    for (size_t turns = 0; too_late < 3; turns += 1 + turns / 8) {
        assert_between(turns, 0, 1e6);
        ucomm_op_id id;
        outcome sent;
        outcome received;
        pattern_fill(source, given->size, turns);
        start_recv(s.server.near, target, given->size, OP(.id = &id), &received);
        start_send(s.client.near, source, given->size, NULL, &sent);
        for (size_t i = 0; i < turns; i++) {
            stepped_turn(&s);
        }
        int status = ucomm_cancel(s.server.loop.worker, id);
        too_late += status == UCOMM_E_NOT_FOUND;
        if (status == UCOMM_OK) {
            stepped_await(&s, &received, UCOMM_E_CANCELED);
            start_recv(s.server.near, target, given->size, NULL, &received);
        }
        stepped_await(&s, &received, UCOMM_OK);
        stepped_await(&s, &sent, UCOMM_OK);
        assert_pattern(target, given->size, turns);
    }
    stepped_close(&s);
    free(source);
    free(target);
}

static void a_connect_is_canceled_at_every_stage(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    int status = UCOMM_OK;
    for (size_t turns = 0; status == UCOMM_OK; turns += 1 + turns / 8) {
        assert_between(turns, 0, 1e6);
        ucomm_op_id id;
        outcome connected;
        outcome step;
        s.client.near = start_connect(&s.client, ucomm_listener_address(s.server.listener), OPTIONS(connect, .id = &id),
                                      &connected);
        for (size_t i = 0; i < turns; i++) {
            stepped_turn(&s);
        }
        status = ucomm_cancel(s.client.loop.worker, id);
        stepped_await(&s, &connected, status == UCOMM_OK ? UCOMM_E_CANCELED : UCOMM_OK);
        start_send(s.client.near, "", 1, NULL, &step);
        stepped_await(&s, &step, connected.status);
        start_close(s.client.near, NULL, &step);
        stepped_run_until(&s, &step.calls);
        assert_int_equal(step.calls, 1);
    }
    assert_status(status, UCOMM_E_NOT_FOUND);
    stepped_close(&s);
}

static void an_old_id_never_names_a_new_operation(const setup *given)
{
    setup without_spin = *given;
    without_spin.spin_us = UCOMM_SPIN_NONE;
    pair p;
    pair_open(&p, &without_spin);
    ucomm_op_id first = 0;
    for (int round = 0; round < 70000; round++) { // More than a 16-bit generation could count.
        ucomm_op_id id = 0;
        outcome received;
        start_recv(p.far, NULL, 0, OP(.id = &id), &received);
        assert_status(ucomm_cancel(p.loop.worker, first), UCOMM_E_NOT_FOUND);
        assert_ok(ucomm_cancel(p.loop.worker, id));
        await(&p.loop, &received, UCOMM_E_CANCELED);
        first = first ? first : id;
    }
    assert_status(ucomm_cancel(p.loop.worker, UINT64_MAX), UCOMM_E_NOT_FOUND);
    pair_close(&p);
}

static void an_id_means_nothing_to_another_worker(const setup *given)
{
    pair twins[2];
    ucomm_op_id ids[2];
    outcome ends[2];
    for (size_t i = 0; i < 2; i++) {
        pair_open(&twins[i], given);
        start_recv(twins[i].near, NULL, 0, OP(.id = &ids[i]), &ends[i]);
    }
    for (size_t i = 0; i < 2; i++) {
        assert_status(ucomm_cancel(twins[i].loop.worker, ids[1 - i]), UCOMM_E_NOT_FOUND);
    }
    for (size_t i = 0; i < 2; i++) {
        assert_ok(ucomm_cancel(twins[i].loop.worker, ids[i]));
        await(&twins[i].loop, &ends[i], UCOMM_E_CANCELED);
        pair_close(&twins[i]);
    }
}

// The link takes the whole payload at once, so each side can give up when the other has nothing more to do.
static void send_all_but_receive_nothing(stepped *s, guarded *send, guarded *receive)
{
    guarded_send(send, s->client.near, LARGE_SIZE, 0);
    guarded_recv(receive, s->server.near, LARGE_SIZE, 0);
    loop_run_until_quiet(&s->client.loop);
    loop_run_until_quiet(&s->server.loop);
    loop_run_until_quiet(&s->client.loop);
    assert_waits(s->client.loop.worker, send, "send", "all & gone");
}

static void a_receive_that_is_canceled_at_the_last_moment_leaves_its_message_in_its_place(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded send;
    guarded receives[2];
    outcome step;
    for (uint64_t tag = 1; tag <= 20; tag++) { // Enough for the queue to be indexed.
        assert_ok(ucomm_send(s.client.near, NULL, 0, OP(.tag = tag), NULL, NULL));
    }
    send_all_but_receive_nothing(&s, &send, &receives[0]);
    assert_ok(ucomm_cancel(s.server.loop.worker, receives[0].id));
    assert_ok(ucomm_send(s.client.near, "later", 6, NULL, NULL, NULL));
    stepped_await(&s, &receives[0].result, UCOMM_E_CANCELED);
    stepped_run_for(&s, 5);
    assert_pending(&send.result);

    guarded_recv(&receives[1], s.server.near, LARGE_SIZE, 0);
    assert_ok(ucomm_cancel(s.server.loop.worker, receives[1].id));
    stepped_await(&s, &receives[1].result, UCOMM_E_CANCELED);
    char *target = allocate(LARGE_SIZE);
    start_recv(s.server.near, target, LARGE_SIZE, NULL, &step);
    stepped_await(&s, &step, UCOMM_OK);
    assert_true(step.length == LARGE_SIZE && target[0] == 1);
    stepped_await(&s, &send.result, UCOMM_OK);
    start_recv(s.server.near, target, LARGE_SIZE, NULL, &step);
    stepped_await(&s, &step, UCOMM_OK);
    assert_string_equal(target, "later");
    stepped_close(&s);
    free(target);
    guarded_free(&send);
    guarded_free(&receives[0]);
    guarded_free(&receives[1]);
}

static void a_send_that_is_canceled_at_the_last_moment_says_that_it_may_arrive(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    guarded send;
    guarded receive;
    outcome closed;
    send_all_but_receive_nothing(&s, &send, &receive);
    assert_ok(ucomm_cancel(s.client.loop.worker, send.id));
    await(&s.client.loop, &send.result, UCOMM_E_CANCELED);
    assert_false(send.result.undelivered);
    stepped_await(&s, &receive.result, UCOMM_OK);
    stepped_assert_alive(&s);
    start_close(s.client.near, NULL, &closed);
    stepped_await(&s, &closed, UCOMM_OK);
    stepped_close(&s);
    guarded_free(&send);
    guarded_free(&receive);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(waiting_operations_are_canceled_alone, EACH_LINK | EACH_SIZE),
        TEST(a_send_canceled_before_the_connection_is_up_never_goes, EACH_LINK | EACH_SIZE),
        TEST(a_send_behind_the_announcement_cap_is_canceled_alone, EACH_LINK),
        TEST(a_receive_that_matched_a_withdrawn_message_is_canceled, EACH_LINK),
        TEST(a_cancel_races_the_arrival, EACH_LINK | EACH_SIZE),
        TEST(a_connect_is_canceled_at_every_stage, EACH_LINK),
        TEST(an_old_id_never_names_a_new_operation, ONCE),
        TEST(an_id_means_nothing_to_another_worker, ONCE),
        TEST(a_receive_that_is_canceled_at_the_last_moment_leaves_its_message_in_its_place, ONCE),
        TEST(a_send_that_is_canceled_at_the_last_moment_says_that_it_may_arrive, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
