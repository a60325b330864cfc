// What an access leaves under way when it fails neither keeps its worker active nor is reported a second time.
#include "site.h"

static uint8_t source[LONG_SIZE];

static void a_fence_does_not_keep_the_worker_active(const setup *given)
{
    site at;
    outcome before;
    outcome after;
    ucomm_op_id id;
    site_open(&at, given, 16);
    start_put(at.remote, 0, "earlier", 8, OP(.id = &id), &before);
    run_alone(&at.s.client);
    assert_ok(ucomm_endpoint_fence(at.s.client.near));
    start_put(at.remote, 8, "dropped", 8, OP(.timeout_ms = 20), &after);
    assert_ok(ucomm_cancel(initiator_of(&at), id));
    await(&at.s.client.loop, &before, UCOMM_E_CANCELED);
    await(&at.s.client.loop, &after, UCOMM_E_TIMEOUT);
    run_alone(&at.s.client);
    assert_false(ucomm_worker_is_active(initiator_of(&at)));

    // It still stands: this put would otherwise end as soon as it had left.
    start_put(at.remote, 0, "and now", 8, OP(.flags = UCOMM_PUT_SOURCE_FREE), &after);
    run_alone(&at.s.client);
    assert_pending(&after);
    assert_true(ucomm_worker_is_active(initiator_of(&at)));
    site_await(&at, &after, UCOMM_OK);
    site_flush(&at, UCOMM_OK);
    assert_string_equal((char *)at.target.data, "and now");
    run_alone(&at.s.client);
    assert_false(ucomm_worker_is_active(initiator_of(&at)));
    site_close(&at);
}

static void open_revoked(site *at, const setup *given)
{
    outcome revoked;
    site_open(at, given, LONG_SIZE);
    start_revoke(at->target.region, NULL, NULL, &revoked);
    site_await(at, &revoked, UCOMM_OK);
}

static void a_refusal_that_the_callback_told_does_not_fail_the_close(const setup *given)
{
    site at;
    outcome ended;
    open_revoked(&at, given);
    start_put(at.remote, 0, source, LONG_SIZE, OP(.flags = UCOMM_PUT_SOURCE_FREE), &ended);
    site_await(&at, &ended, UCOMM_E_REVOKED);
    start_close(at.s.client.near, NULL, &ended);
    site_await(&at, &ended, UCOMM_OK);
    site_close(&at);
}

static void a_refusal_after_a_cancel_does_not_fail_the_flush(const setup *given)
{
    site at;
    outcome put;
    ucomm_op_id id;
    open_revoked(&at, given);

    // The first request is small, and so leaves without the target's help. The rest cannot all follow it.
    ucomm_batch *batch;
    assert_ok(ucomm_batch_create_strided(LONG_SIZE / 16, 1, 16, 16, &batch));
    assert_ok(ucomm_put_batch(at.remote, 0, source, LONG_SIZE, batch, OP(.flags = UCOMM_PUT_SOURCE_FREE, .id = &id),
                              record, fresh(&put)));
    assert_ok(ucomm_batch_destroy(batch));
    run_alone(&at.s.client);
    size_t moved;
    assert_ok(ucomm_bytes_moved(initiator_of(&at), id, &moved));
    assert_true(moved > 0);
    assert_ok(ucomm_cancel(initiator_of(&at), id));
    site_await(&at, &put, UCOMM_E_CANCELED);
    site_flush(&at, UCOMM_OK);
    site_close(&at);
}

static void a_refusal_with_no_callback_fails_one_flush(const setup *given)
{
    site at;
    open_revoked(&at, given);
    assert_ok(ucomm_put(at.remote, 0, source, LONG_SIZE, OP(.flags = UCOMM_PUT_SOURCE_FREE), NULL, NULL));
    site_flush(&at, UCOMM_E_REVOKED);
    site_flush(&at, UCOMM_OK);
    site_close(&at);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_fence_does_not_keep_the_worker_active, EACH_LINK),
        TEST(a_refusal_that_the_callback_told_does_not_fail_the_close, EACH_LINK),
        TEST(a_refusal_after_a_cancel_does_not_fail_the_flush, EACH_LINK),
        TEST(a_refusal_with_no_callback_fails_one_flush, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
