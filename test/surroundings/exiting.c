// A process may call exit() while its workers' threads are busy.
#include "support/support.h"

#include <sys/shm.h>

#define EXITS 8
#define EXIT_CODE 42

static struct {
    ucomm_worker *worker;
    ucomm_listener *listener;
    ucomm_endpoint_options endpoint;
} busy;

static void close_it(const ucomm_result *result, void *arg)
{
    (void)arg;
    ucomm_endpoint_close(result->endpoint, NULL, NULL, NULL);
}

static void accepted(ucomm_endpoint *endpoint, void *arg)
{
    ucomm_endpoint_on_close(endpoint, close_it, arg);
}

static void reconnect(const ucomm_result *result, void *arg)
{
    if (result) {
        close_it(result, arg);
    }
    ucomm_endpoint *endpoint;
    ucomm_connect(busy.worker, ucomm_listener_address(busy.listener), OPTIONS(connect, .endpoint = &busy.endpoint),
                  reconnect, arg, &endpoint);
}

// exit() flushes streams after all destructors have run. So this one gives the worker's thread time to trip over them.
static ssize_t linger(void *cookie, const char *data, size_t size)
{
    (void)cookie;
    (void)data;
    usleep(15000);
    return (ssize_t)size;
}

static void exit_while_connecting(process *parent)
{
    int turn;
    process_hear(parent, &busy.endpoint, sizeof busy.endpoint);
    process_hear(parent, &turn, sizeof turn);
    busy.endpoint.struct_size = sizeof busy.endpoint;
    assert_ok(ucomm_worker_create(NULL, NULL, &busy.worker));
    assert_ok(ucomm_listen(busy.worker, "127.0.0.1:0", NULL, accepted, NULL, &busy.listener));
    reconnect(NULL, NULL);
    assert_ok(ucomm_worker_start_thread(busy.worker));
    fputc('.', fopencookie(NULL, "w", (cookie_io_functions_t){.write = linger}));
    usleep(10000 + 1300 * (useconds_t)turn);
    exit(EXIT_CODE);
}

static size_t count_segments_made_by(pid_t pid)
{
    struct shmid_ds segment;
    size_t count = 0;
    for (int index = shmctl(0, SHM_INFO, (void *)&(struct shm_info){0}); index >= 0; index--) {
        count += shmctl(index, SHM_STAT, &segment) >= 0 && segment.shm_cpid == pid;
    }
    return count;
}

static void the_exit_code_is_the_program_s(const setup *given)
{
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1); // What the thread is in the middle of has no owner yet.
    for (int turn = 0; turn < EXITS; turn++) {
        process child;
        process_start(&child, exit_while_connecting);
        process_tell(&child, &given->endpoint, sizeof given->endpoint);
        process_tell(&child, &turn, sizeof turn);
        pid_t pid = child.pid;
        assert_int_equal(process_wait(&child), EXIT_CODE);
        assert_int_equal(count_segments_made_by(pid), 0);
    }
}

static void *read_settings(void *arg)
{
    for (double deadline = now_ms() + PATIENCE_MS; now_ms() < deadline;) {
        ucomm_settings *settings;
        ucomm_settings_create(NULL, &settings);
        ucomm_settings_destroy(settings);
    }
    return arg;
}

static void exit_while_reading_settings(process *parent)
{
    useconds_t turn;
    pthread_t thread;
    process_hear(parent, &turn, sizeof turn);
    assert_int_equal(pthread_create(&thread, NULL, read_settings, NULL), 0);
    fputc('.', fopencookie(NULL, "w", (cookie_io_functions_t){.write = linger}));
    usleep(150 * turn); // The first call loads UCX's modules.
    exit(EXIT_CODE);
}

static void it_is_safe_during_another_thread_s_first_call(const setup *given)
{
    (void)given;
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
    for (useconds_t turn = 0; turn < 3 * EXITS; turn++) {
        process child;
        process_start(&child, exit_while_reading_settings);
        process_tell(&child, &turn, sizeof turn);
        assert_int_equal(process_wait(&child), EXIT_CODE);
    }
}

static void never_return(void *parent)
{
    process_meet(parent, NULL);
    sleep(2 * PATIENCE_MS / 1000);
}

static void exit_during_a_callback(process *parent)
{
    assert_ok(ucomm_worker_create(NULL, NULL, &busy.worker));
    assert_ok(ucomm_worker_start_thread(busy.worker));
    assert_ok(ucomm_worker_post(busy.worker, never_return, parent));
    usleep(50000);
    exit(EXIT_CODE);
}

static void a_callback_that_never_returns_does_not_hold_it_up(const setup *given)
{
    (void)given;
    process child;
    process_start(&child, exit_during_a_callback);
    process_meet(&child, NULL);
    assert_int_equal(process_wait(&child), EXIT_CODE);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_exit_code_is_the_program_s, EACH_LINK),
        TEST(it_is_safe_during_another_thread_s_first_call, ONCE),
        TEST(a_callback_that_never_returns_does_not_hold_it_up, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
