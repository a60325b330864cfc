// Many deadlines, set and canceled in a seeded random order, each pass once, in order and never early.
#include "support/support.h"

#define RECEIVES 2000
#define STEP_MS 40

static void deadlines_pass_in_order(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome *results = allocate(RECEIVES * sizeof *results);
    struct {
        ucomm_op_id id;
        double earliest_ms;
        double latest_ms;
        bool is_canceled;
    } receives[RECEIVES] = {0};
    uint64_t random = 1;
    for (size_t i = 0; i < RECEIVES; i++) {
        uint32_t timeout_ms = STEP_MS * (1 + (uint32_t)(random_next(&random) % 8));
        receives[i].earliest_ms = now_ms() + timeout_ms;
        start_recv(p.far, NULL, 0, OP(.timeout_ms = timeout_ms, .id = &receives[i].id), &results[i]);
        receives[i].latest_ms = now_ms() + timeout_ms;
        size_t victim = random_next(&random) % (i + 1);
        if (i % 3 == 0 && !receives[victim].is_canceled) {
            assert_ok(ucomm_cancel(p.loop.worker, receives[victim].id));
            receives[victim].is_canceled = true;
        }
    }
    for (size_t i = 0; i < RECEIVES; i++) {
        await(&p.loop, &results[i], receives[i].is_canceled ? UCOMM_E_CANCELED : UCOMM_E_TIMEOUT);
    }
    for (size_t i = 0; i < RECEIVES; i++) {
        assert_true(receives[i].is_canceled || results[i].at_ms >= receives[i].earliest_ms);
        for (size_t j = 0; j < RECEIVES && !receives[i].is_canceled; j++) {
            bool is_surely_later = !receives[j].is_canceled && receives[j].earliest_ms > receives[i].latest_ms;
            assert_true(!is_surely_later || results[j].order > results[i].order);
        }
    }
    pair_close(&p);
    free(results);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(deadlines_pass_in_order, ONCE)};
    return RUN_TESTS(tests, argc, argv);
}
