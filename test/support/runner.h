// Runs a table of tests under CMocka, each once for every combination of the conditions that it asks for.
#ifndef TEST_RUNNER_H
#define TEST_RUNNER_H

#include "pair.h"

enum {
    ONCE = 0,
    EACH_LINK = 1,   // setup.endpoint.links: shm, memfd, tcp, socket, or those in UCOMM_TEST_LINKS. Otherwise all.
    EACH_SIZE = 2,   // setup.size: SMALL_SIZE, LARGE_SIZE. Otherwise SMALL_SIZE.
    EACH_DRIVER = 4, // setup.driver: every loop_driver. Otherwise DRIVER_EPOLL.
    NEEDS_TCP = 8,   // It is skipped where tcp_on_loopback_unavailable(), as is the tcp case of EACH_LINK.
    NO_SPIN = 16,    // setup.spin_us: UCOMM_SPIN_NONE, for a test that stops the mock clock.
};

typedef struct test_case {
    const char *name;
    void (*run)(const setup *given);
    unsigned conditions;
} test_case;

#define TEST(function, conditions) ((test_case){#function, function, conditions})

// Returns the exit code: 1 if a test failed, else 77 if one was skipped, else 0. An argument such as "cancel*/tcp/*"
// picks tests by name, and --list names them. Changes that a test makes to the environment are undone after it.
int run_test_cases(const test_case *tests, size_t count, int argc, char **argv);
#define RUN_TESTS(tests, argc, argv) run_test_cases(tests, COUNT(tests), argc, argv)

// Skips the running test or, when called from main(), the whole program.
_Noreturn void skip_because(const char *reason);

// Runs a test in a process that has no CUDA or UCX context yet, and whose faults spoil no other test.
void run_in_own_process(void (*test)(const setup *given), const setup *given);

// Defines a test that runs in that way. Its body follows, and has the parameter `given`.
#define OWN_PROCESS_TEST(name)                                                                                         \
    static void name##_body(const setup *given);                                                                       \
    static void name(const setup *given)                                                                               \
    {                                                                                                                  \
        run_in_own_process(name##_body, given);                                                                        \
    }                                                                                                                  \
    static void name##_body(const setup *given __attribute__((unused)))

#endif
