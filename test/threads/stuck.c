// Destruction's patience is 10 s and cannot be set, so this test has a program of its own, to sleep beside the others.
#include "threads.h"

static void destroying_a_worker_that_is_stuck_is_reported_and_can_be_repeated(const setup *given)
{
    pair p;
    pair_open_idle(&p, given);
    outcome received;
    start_recv(p.far, NULL, 0, NULL, &received);
    assert_ok(ucomm_worker_start_thread(p.loop.worker));
    gate g = {0};
    gate_hold(&g, p.loop.worker);

    double start = now_ms();
    assert_fails(ucomm_worker_destroy(p.loop.worker), UCOMM_E_BUSY, "callback");
    assert_true(now_ms() - start >= 10000);
    assert_int_equal(g.left, 0);
    assert_pending(&received);
    atomic_size_t calls = 0;
    assert_ok(ucomm_worker_post(p.loop.worker, count_call, &calls));

    gate_open(&g);
    pair_close(&p);
    assert_int_equal(calls, 1);
    assert_int_equal(received.calls, 1);
    assert_status(received.status, UCOMM_E_CANCELED);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(destroying_a_worker_that_is_stuck_is_reported_and_can_be_repeated, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
