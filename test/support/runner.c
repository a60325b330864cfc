#include "runner.h"

#include "scratch.h"
#include "sockets.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_SKIPPED 77

// Only the programs that link ucomm_clocked have it.
void mock_clock_reset(void) __attribute__((weak));

static const struct {
    const char *name;
    uint32_t link;
    bool is_memfd;
} links[] = {{"/shm", UCOMM_LINK_SHARED_MEMORY, false},
             {"/memfd", UCOMM_LINK_SHARED_MEMORY, true},
             {"/tcp", UCOMM_LINK_TCP, false},
             {"/socket", UCOMM_LINK_SOCKET, false}};

static const struct {
    const char *name;
    size_t size;
} sizes[] = {{"/small", SMALL_SIZE}, {"/large", LARGE_SIZE}};

static const char *const driver_names[] = {
    [DRIVER_EPOLL] = "/epoll", [DRIVER_EPOLL_EDGE] = "/edge", [DRIVER_OWN] = "/own", [DRIVER_LIBEV] = "/libev"};

#define COMBINATIONS (COUNT(links) * COUNT(sizes) * COUNT(driver_names))

typedef struct instance {
    char name[160];
    void (*run)(const setup *given);
    setup setup;
    bool needs_tcp;
    bool is_memfd;
} instance;

static const instance *running;
static bool any_skipped;
static char **first_environment;

void skip_because(const char *reason)
{
    printf("SKIPPED: %s%s%s: %s\n", program_invocation_short_name, running ? " " : "", running ? running->name : "",
           reason);
    any_skipped = true;
    if (running) {
        skip();
    }
    exit(EXIT_SKIPPED);
}

static char **copy_environment(void)
{
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    return memcpy(allocate((count + 1) * sizeof *environ), environ, count * sizeof *environ);
}

static void run_instance(void **state)
{
    running = *state;
    clearenv();
    for (char **entry = first_environment; *entry; entry++) {
        putenv(*entry);
    }
    if (running->is_memfd) {
        setenv("UCOMM_MAX_UCX_LINKS", "0", 1);
    }
    take_repeated_callbacks();
    if (mock_clock_reset) {
        mock_clock_reset();
    }
    if (running->needs_tcp && tcp_on_loopback_unavailable()) {
        skip_because(tcp_on_loopback_unavailable());
    }
    running->run(&running->setup);
    scratch_release();
    assert_int_equal(take_repeated_callbacks(), 0);
}

// Returns false for a combination that varies something which the test does not.
static bool instantiate(const test_case *test, size_t combination, instance *made)
{
    size_t driver = combination % COUNT(driver_names);
    size_t size = combination / COUNT(driver_names) % COUNT(sizes);
    size_t link = combination / COUNT(driver_names) / COUNT(sizes);
    bool each_link = test->conditions & EACH_LINK;
    bool each_size = test->conditions & EACH_SIZE;
    bool each_driver = test->conditions & EACH_DRIVER;
    made->run = test->run;
    made->setup = (setup){
        .driver = (loop_driver)driver, .size = sizes[size].size, .endpoint.links = each_link ? links[link].link : 0};
    made->setup.spin_us = test->conditions & NO_SPIN ? UCOMM_SPIN_NONE : 0;
    made->is_memfd = links[link].is_memfd;
    made->needs_tcp = (test->conditions & NEEDS_TCP) != 0 || made->setup.endpoint.links == UCOMM_LINK_TCP;
    snprintf(made->name, sizeof made->name, "%s%s%s%s", test->name, each_link ? links[link].name : "",
             each_size ? sizes[size].name : "", each_driver ? driver_names[driver] : "");
    const char *wanted = getenv("UCOMM_TEST_LINKS");
    bool is_link_wanted = wanted == NULL || strstr(wanted, links[link].name + 1) != NULL;
    return (each_link ? is_link_wanted : link == 0) && (each_size || size == 0) && (each_driver || driver == 0);
}

int run_test_cases(const test_case *tests, size_t count, int argc, char **argv)
{
    process_run_if_child();
    setvbuf(stdout, NULL, _IOLBF, 0);
    first_environment = copy_environment();
    instance *instances = allocate(count * COMBINATIONS * sizeof *instances);
    struct CMUnitTest *units = allocate(count * COMBINATIONS * sizeof *units);
    bool only_lists = argc > 1 && strcmp(argv[1], "--list") == 0;
    const char *pattern = argc > 1 && !only_lists ? argv[1] : "*";
    size_t made = 0;
    for (size_t i = 0; i < count * COMBINATIONS; i++) {
        instance *next = &instances[made];
        if (instantiate(&tests[i / COMBINATIONS], i % COMBINATIONS, next) && fnmatch(pattern, next->name, 0) == 0) {
            units[made++] = (struct CMUnitTest){.name = next->name, .test_func = run_instance, .initial_state = next};
        }
    }
    for (size_t i = 0; only_lists && i < made; i++) {
        printf("case: %s\n", units[i].name);
    }
    int failures = only_lists ? 0 : _cmocka_run_group_tests(program_invocation_short_name, units, made, NULL, NULL);
    running = NULL;
    free(units);
    free(instances);
    free(first_environment);
    if (failures != 0 || made == 0) {
        return EXIT_FAILURE;
    }
    return any_skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}

static void run_test_of_parent(process *parent)
{
    uintptr_t test;
    setup given;
    process_hear(parent, &test, sizeof test);
    process_hear(parent, &given, sizeof given);
    ((void (*)(const setup *))process_function_at(test))(&given);
    assert_int_equal(take_repeated_callbacks(), 0);
}

void run_in_own_process(void (*test)(const setup *given), const setup *given)
{
    process child;
    uintptr_t offset = process_offset_of((any_function)test);
    process_start(&child, run_test_of_parent);
    process_tell(&child, &offset, sizeof offset);
    process_tell(&child, given, sizeof *given);
    assert_int_equal(process_wait(&child), 0);
}
