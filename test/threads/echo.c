// Echo of host memory in each way and mode.
#include "echo_modes.h"

static const memory_kind host = {pattern_new, pattern_matches, free};

static void host_memory_is_echoed(const setup *given)
{
    assert_echo_in_every_mode(given, &host);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(host_memory_is_echoed, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
