// Messages by CUDA IPC, whose copies the test double holds or fails.
#include "midway.h"

#define DIRECT_TEST(name)                                                                                              \
    static void direct_##name(const setup *given)                                                                      \
    {                                                                                                                  \
        play_both_roles(name, given, BY_IPC);                                                                          \
    }

DIRECT_TEST(stalled_copy_holds_up_nothing_else)
DIRECT_TEST(cancel_ends_it)
DIRECT_TEST(close_lets_it_finish)
DIRECT_TEST(forced_close_ends_it)
DIRECT_TEST(worker_destroy_ends_it)
DIRECT_TEST(timeout_ends_it)
DIRECT_TEST(peer_kill_ends_it)
DIRECT_TEST(forced_close_ends_it_during_a_capture)

static void direct_frames_end_midway(const setup *given)
{
    scenario *const endings[] = {cancel_ends_it, close_lets_it_finish, forced_close_ends_it, worker_destroy_ends_it,
                                 peer_kill_ends_it};
    for (size_t i = 0; i < COUNT(endings); i++) {
        play_in_frames(endings[i], given, BY_IPC);
    }
}

static void direct_refused_copy_ends_it(const setup *given)
{
    refused_copy_ends_it(given, BY_IPC, false);
}

static void direct_device_fault_ends_it(const setup *given)
{
    device_fault_ends_it(given, BY_IPC, false);
}

static void device_fault_ends_it_on_a_worker_that_never_sleeps(const setup *given)
{
    setup spinning = *given;
    spinning.spin_us = UCOMM_SPIN_FOREVER;
    direct_device_fault_ends_it(&spinning);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(direct_stalled_copy_holds_up_nothing_else, ONCE),
        TEST(direct_cancel_ends_it, ONCE),
        TEST(direct_close_lets_it_finish, ONCE),
        TEST(direct_forced_close_ends_it, ONCE),
        TEST(direct_worker_destroy_ends_it, ONCE),
        TEST(direct_timeout_ends_it, ONCE),
        TEST(direct_peer_kill_ends_it, ONCE),
        TEST(direct_forced_close_ends_it_during_a_capture, ONCE),
        TEST(direct_frames_end_midway, ONCE),
        TEST(direct_refused_copy_ends_it, ONCE),
        TEST(direct_device_fault_ends_it, ONCE),
        TEST(device_fault_ends_it_on_a_worker_that_never_sleeps, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
