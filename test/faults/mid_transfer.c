// Each way to end an endpoint while a payload is moving, on either side. Both operations end, and neither buffer is
// touched again.
#include "support/stepped.h"

typedef enum interruption {
    FORCED_CLOSE,
    CLOSE_TIMEOUT,
    CANCELED_CLOSE,
    CLOSE_AND_THEN_FORCE,
    DESTROY
} interruption;

// The other worker does not run meanwhile, as if its process were stopped.
static void interrupt(pair *own, const guarded *op, interruption how)
{
    outcome closed;
    ucomm_op_id id;
    if (how == DESTROY) {
        pair_close(own);
        assert_ended(&op->result, UCOMM_E_CANCELED);
        pair_prepare(own, &(setup){0});
    } else {
        start_close(own->near,
                    OPTIONS(close, .id = &id, .timeout_ms = how == CLOSE_TIMEOUT ? 20 : 0,
                            .flags = how == FORCED_CLOSE ? UCOMM_CLOSE_FORCE : 0),
                    &closed);
        if (how == CANCELED_CLOSE) {
            loop_run_for(&own->loop, 5);
            assert_ok(ucomm_cancel(own->loop.worker, id));
        } else if (how == CLOSE_AND_THEN_FORCE) {
            outcome forced;
            start_close(own->near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &forced);
            assert_ok(ucomm_endpoint_close(own->near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), NULL, NULL));
            await(&own->loop, &closed, UCOMM_E_CANCELED);
            assert_ended(&forced, UCOMM_E_CANCELED);
            assert_true(forced.order < closed.order);
        }
        await(&own->loop, &closed, how == CLOSE_TIMEOUT ? UCOMM_E_TIMEOUT : UCOMM_E_CANCELED);
        assert_ended(&op->result, UCOMM_E_CANCELED);
    }
}

static void interrupt_each_side(const setup *given, interruption how)
{
    for (size_t side = 0; side < 2; side++) {
        stepped s;
        stepped_open(&s, given);
        pair *sides[] = {&s.client, &s.server};
        guarded ops[2];
        guarded_send(&ops[0], s.client.near, BULK_SIZE, 0);
        guarded_recv(&ops[1], s.server.near, BULK_SIZE, 0);
        stepped_run_until_moving(&s, &ops[1]);
        interrupt(sides[side], &ops[side], how);
        stepped_await(&s, &ops[1 - side].result, UCOMM_E_PEER_LOST);
        stepped_run_for(&s, 5);
        stepped_close(&s);
        guarded_free(&ops[0]);
        guarded_free(&ops[1]);
    }
}

static void a_forced_close_after_a_graceful_one_forces_it(const setup *given)
{
    interrupt_each_side(given, CLOSE_AND_THEN_FORCE);
}

static void a_forced_close_abandons_the_payload(const setup *given)
{
    interrupt_each_side(given, FORCED_CLOSE);
}

static void a_close_that_times_out_abandons_the_payload(const setup *given)
{
    interrupt_each_side(given, CLOSE_TIMEOUT);
}

static void a_canceled_close_abandons_the_payload(const setup *given)
{
    interrupt_each_side(given, CANCELED_CLOSE);
}

static void destroying_the_worker_abandons_the_payload(const setup *given)
{
    interrupt_each_side(given, DESTROY);
}

static void an_orderly_close_lets_the_payload_finish(const setup *given)
{
    for (size_t side = 0; side < 2; side++) {
        stepped s;
        stepped_open(&s, given);
        guarded ops[2];
        outcome closed;
        guarded_send(&ops[0], s.client.near, BULK_SIZE, 0);
        guarded_recv(&ops[1], s.server.near, BULK_SIZE, 0);
        stepped_run_until_moving(&s, &ops[1]);
        start_close(side == 0 ? s.client.near : s.server.near, NULL, &closed);
        stepped_await(&s, &closed, UCOMM_OK);
        assert_ended(&ops[side].result, UCOMM_OK);
        stepped_await(&s, &ops[1 - side].result, UCOMM_OK);
        stepped_close(&s);
        guarded_free(&ops[0]);
        guarded_free(&ops[1]);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_forced_close_after_a_graceful_one_forces_it, EACH_LINK),
        TEST(a_forced_close_abandons_the_payload, EACH_LINK),
        TEST(a_close_that_times_out_abandons_the_payload, EACH_LINK),
        TEST(a_canceled_close_abandons_the_payload, EACH_LINK),
        TEST(destroying_the_worker_abandons_the_payload, EACH_LINK),
        TEST(an_orderly_close_lets_the_payload_finish, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
