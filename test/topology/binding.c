// Binding a thread to CPUs.
#include "support/support.h"

#include <pthread.h>
#include <sched.h>

typedef struct attempt {
    int (*bind)(const char *text);
    const char *text;
    int status;
    cpu_set_t cpus;
} attempt;

static void *bind_and_look(void *arg)
{
    attempt *a = arg;
    a->status = a->bind(a->text);
    sched_getaffinity(0, sizeof a->cpus, &a->cpus);
    return NULL;
}

// A new thread makes the call. It gets the CPUs from 0 to 7 that the mask has, and this thread keeps its own.
static void assert_binds(int (*bind)(const char *text), const char *text, unsigned mask)
{
    cpu_set_t before;
    sched_getaffinity(0, sizeof before, &before);
    if (!CPU_ISSET(0, &before) || !CPU_ISSET(1, &before)) {
        skip_because("this process may not use both CPU 0 and CPU 1");
    }
    attempt a = {.bind = bind, .text = text};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, bind_and_look, &a), 0);
    pthread_join(thread, NULL);
    assert_ok(a.status);
    for (size_t cpu = 0; cpu < 8; cpu++) {
        assert_int_equal(CPU_ISSET(cpu, &a.cpus), (mask >> cpu) & 1);
    }
    cpu_set_t after;
    sched_getaffinity(0, sizeof after, &after);
    assert_true(CPU_EQUAL(&before, &after));
}

static void a_thread_gets_the_given_cpus(const setup *given)
{
    (void)given;
    assert_binds(ucomm_bind_thread, "0", 1);
    assert_binds(ucomm_bind_thread, "0-1", 3);
    assert_binds(ucomm_bind_thread, " 1, 0 - 0\n", 3);
    assert_binds(ucomm_bind_thread, "1,8000-8191", 2);
}

static void a_thread_gets_the_cpus_near_a_gpu(const setup *given)
{
    (void)given;
    setenv("HWLOC_XMLFILE", MACHINES "domains.xml", 1);
    assert_binds(ucomm_bind_thread_near_gpu, "0", 2);
    assert_binds(ucomm_bind_thread_near_gpu, "0010:01:00.0", 1);
    assert_fails(ucomm_bind_thread_near_gpu("2"), UCOMM_E_NOT_FOUND, "GPU 2");
}

static void a_bad_list_is_named(const setup *given)
{
    (void)given;
    static const char *const lists[] = {"", "all", "-1", "1-", "1-0", "0,,1", "0,", "0 1", "0x3", "0-99999999999"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        assert_fails(ucomm_bind_thread(lists[i]), UCOMM_E_INVALID, "list");
        assert_contains(ucomm_last_error(), lists[i]);
    }
    assert_fails(ucomm_bind_thread("8191"), UCOMM_E_INVALID, "CPUs & 8191");
    assert_fails(ucomm_bind_thread(NULL), UCOMM_E_INVALID, "cpus & NULL");
}

int main(int argc, char **argv)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    const test_case tests[] = {
        TEST(a_thread_gets_the_given_cpus, ONCE),
        TEST(a_thread_gets_the_cpus_near_a_gpu, ONCE),
        TEST(a_bad_list_is_named, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
