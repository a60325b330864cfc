// A core that other threads keep busy, played by a sched_yield() that loses a time slice.
#include "support/support.h"

#include <sched.h>
#include <unistd.h>

#define ROUND_TRIPS 2000
#define SLICE_US 2000

// Two lost slices within 20 ms end all yielding for longer than that.
#define MEAN_MS_BETWEEN_YIELDS 10

static _Thread_local bool is_crowded;
static _Thread_local size_t yields;

__attribute__((visibility("default"))) int sched_yield(void)
{
    yields += is_crowded;
    return usleep(is_crowded ? SLICE_US : 0);
}

static void a_worker_that_loses_its_yields_stops_yielding(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, echo_peer);
    double start_ms = now_ms();
    yields = 0;
    is_crowded = true;
    // On a core that really is crowded, the worker may begin in a spell without yields.
    for (size_t i = 0; i < ROUND_TRIPS || (yields == 0 && now_ms() < start_ms + PATIENCE_MS); i++) {
        assert_echo(&p.loop, p.near, SMALL_SIZE);
        if (i % 100 == 0) {
            loop_run_for(&p.loop, 1); // Silence is what makes a worker yield.
        }
    }
    is_crowded = false;
    assert_between(yields, 1, 2 + (now_ms() - start_ms) / MEAN_MS_BETWEEN_YIELDS);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_worker_that_loses_its_yields_stops_yielding, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
