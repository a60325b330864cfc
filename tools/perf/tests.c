#include "tests.h"

#include "common/flags.h"

const perf_test *const all_tests[] = {&latency_test, &bandwidth_test, &wake_test,      &mixed_test,    &quiet_test,
                                      &connect_test, &frames_test,    &scatter_test,   &rpc_test,      &match_test,
                                      &put_test,     &get_test,       &atomic_test,    &batch_test,    &barrier_test,
                                      &bcast_test,   &allreduce_test, &allgather_test, &alltoall_test, NULL};

const perf_test *test_find(const char *name)
{
    const perf_test *const *test = all_tests;
    while (*test && !flags_is_word(name, (*test)->name)) {
        test++;
    }
    return *test;
}
