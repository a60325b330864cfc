#include "timing.h"

#include "resources.h"

static bool run_those_with_work(test_loop *const *loops)
{
    bool has_run = false;
    for (; *loops != NULL; loops++) {
        if (loop_has_work(*loops)) {
            assert_ok(ucomm_worker_progress((*loops)->worker));
            has_run = true;
        }
    }
    return has_run;
}

uint64_t run_clock_until(test_loop *const *loops, const size_t *count, uint64_t limit)
{
    uint64_t start = mock_clock_now();
    for (double patience = now_ms() + PATIENCE_MS; *count == 0;) {
        assert_true(now_ms() < patience);
        if (run_those_with_work(loops)) {
            continue;
        }
        uint64_t now = mock_clock_now();
        if (now >= start + limit) {
            break;
        }
        uint64_t alarm = mock_clock_next_alarm();
        mock_clock_advance((alarm < start + limit ? alarm : start + limit) - now);
    }
    return mock_clock_now() - start;
}

void run_clock_for(test_loop *const *loops, uint64_t span)
{
    run_clock_until(loops, &(size_t){0}, span);
}

void fast_forward(test_loop *loop, const outcome *result)
{
    mock_clock_stop();
    run_clock_until(LOOPS(loop), &result->calls, MS(PATIENCE_MS));
    mock_clock_resume();
}

void check_ends_after(place at, test_loop *loop, const outcome *result, int expected, uint64_t span)
{
    uint64_t passed = run_clock_until(LOOPS(loop), &result->calls, span - 1);
    assert_ok(ucomm_worker_progress(loop->worker)); // A turn that no alarm has asked for must not end it either.
    loop_run_until_quiet(loop);
    if (result->calls != 0) {
        fail_at(at, "it ended %ju ns early (%s)", (uintmax_t)(span - passed), result->message);
    }
    mock_clock_advance(1);
    if (!loop_has_work(loop)) {
        fail_at(at, "the worker was not woken at the deadline");
    }
    assert_ok(ucomm_worker_progress(loop->worker));
    check_ended(at, result, expected);
}
