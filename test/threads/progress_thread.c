// Starting and stopping the progress thread, and what it leaves alone.
#include "threads.h"

#include <signal.h>

static void it_can_be_stopped_while_it_starts(const setup *given)
{
    (void)given;
    ucomm_context *context;
    assert_ok(ucomm_context_create(NULL, &context));
    ucomm_worker *worker = background_worker(context);
    atomic_size_t calls = 0;
    for (int i = 0; i < 200; i++) {
        assert_ok(ucomm_worker_stop_thread(worker, 0));
        assert_ok(ucomm_worker_start_thread(worker));
    }
    assert_invoked(worker, count_call, &calls);
    assert_ok(ucomm_worker_destroy(worker));
    for (int i = 0; i < 50; i++) {
        worker = background_worker(context);
        assert_ok(ucomm_worker_post(worker, count_call, &calls));
        assert_ok(ucomm_worker_destroy(worker));
    }
    assert_int_equal(calls, 51);
    assert_ok(ucomm_context_destroy(context));
}

static void what_is_pending_moves_between_threads(const setup *given)
{
    pair p;
    pair_open_idle(&p, given);
    ucomm_waiter *waiter = waiter_for(p.loop.worker);
    void *source = pattern_new(given->size, 1);
    void *targets[] = {allocate(given->size), allocate(given->size)};
    outcome handed_back;
    start_recv(p.far, targets[1], given->size, OP(.tag = 1), &handed_back);
    assert_ok(ucomm_recv(p.far, targets[0], given->size, NULL, ucomm_waiter_callback, waiter));
    assert_ok(ucomm_send(p.near, source, given->size, NULL, NULL, NULL));

    assert_ok(ucomm_worker_start_thread(p.loop.worker));
    assert_waited(waiter, UCOMM_OK);
    assert_ok(ucomm_worker_stop_thread(p.loop.worker, 0));

    assert_pending(&handed_back);
    assert_ok(ucomm_send(p.near, source, given->size, OP(.tag = 1), NULL, NULL));
    await(&p.loop, &handed_back, UCOMM_OK);
    pair_close(&p);
    for (size_t i = 0; i < COUNT(targets); i++) {
        assert_pattern(targets[i], given->size, 1);
        free(targets[i]);
    }
    free(source);
    assert_ok(ucomm_waiter_destroy(waiter));
}

static void it_runs_deadlines(const setup *given)
{
    pair p;
    pair_open_idle(&p, given);
    ucomm_waiter *waiter = waiter_for(NULL);
    assert_ok(ucomm_recv(p.far, NULL, 0, OP(.timeout_ms = 10), ucomm_waiter_callback, waiter));
    assert_ok(ucomm_worker_start_thread(p.loop.worker));
    assert_fails(ucomm_wait(waiter, PATIENCE_MS, NULL), UCOMM_E_TIMEOUT, "receive");
    pair_close(&p);
    assert_ok(ucomm_waiter_destroy(waiter));
}

static void *stop_thread(void *worker)
{
    assert_ok(ucomm_worker_stop_thread(worker, PATIENCE_MS));
    return NULL;
}

static void stopping_one_that_is_stuck_is_reported(const setup *given)
{
    (void)given;
    ucomm_worker *worker = background_worker(NULL);
    gate g = {0};
    gate_hold(&g, worker);
    assert_fails(ucomm_worker_stop_thread(worker, 10), UCOMM_E_BUSY, "callback");
    assert_fails(ucomm_worker_progress(worker), UCOMM_E_STATE, "progress thread");
    assert_fails(ucomm_worker_start_thread(worker), UCOMM_E_STATE, "already");

    pthread_t stoppers[] = {thread_start(stop_thread, worker), thread_start(stop_thread, worker)};
    gate_open(&g);
    thread_join(stoppers[0]);
    thread_join(stoppers[1]);
    assert_ok(ucomm_worker_progress(worker));
    assert_ok(ucomm_worker_stop_thread(worker, 0));
    assert_ok(ucomm_worker_destroy(worker));
}

typedef struct reentry {
    ucomm_worker *worker;
    int run, progress, start, stop, destroy;
} reentry;

static void reenter(void *arg)
{
    reentry *attempt = arg;
    attempt->run = ucomm_worker_run(attempt->worker);
    attempt->progress = ucomm_worker_progress(attempt->worker);
    attempt->start = ucomm_worker_start_thread(attempt->worker);
    attempt->stop = ucomm_worker_stop_thread(attempt->worker, 0);
    attempt->destroy = ucomm_worker_destroy(attempt->worker);
}

static void assert_refused(const reentry *attempt, int stop)
{
    assert_int_equal(attempt->run, UCOMM_E_STATE);
    assert_int_equal(attempt->progress, UCOMM_E_STATE);
    assert_int_equal(attempt->start, UCOMM_E_STATE);
    assert_int_equal(attempt->stop, stop);
    assert_int_equal(attempt->destroy, UCOMM_E_STATE);
}

static void a_worker_has_one_runner(const setup *given)
{
    (void)given;
    reentry attempt = {.worker = background_worker(NULL)};
    assert_fails(ucomm_worker_run(attempt.worker), UCOMM_E_STATE, "progress thread");
    assert_invoked(attempt.worker, reenter, &attempt);
    assert_refused(&attempt, UCOMM_E_STATE);

    assert_ok(ucomm_worker_stop_thread(attempt.worker, 0));
    assert_ok(ucomm_worker_post(attempt.worker, reenter, &attempt));
    assert_ok(ucomm_worker_run(attempt.worker));
    assert_refused(&attempt, UCOMM_OK);
    assert_ok(ucomm_worker_destroy(attempt.worker));

    test_loop in_libev;
    loop_open(&in_libev, DRIVER_LIBEV, NULL, 0);
    assert_fails(ucomm_worker_start_thread(in_libev.worker), UCOMM_E_STATE, "libev");
    loop_close(&in_libev);
}

static void *open_gate_soon(void *g)
{
    usleep(10000);
    gate_open(g);
    return NULL;
}

static void note_thread(const ucomm_result *result, void *thread)
{
    if (result->status == UCOMM_E_CANCELED) {
        *(pthread_t *)thread = pthread_self();
    }
}

// That the worker is in a callback on its own thread is no reason to refuse this one.
static void destroy_waits_for_a_callback_and_runs_the_rest_itself(const setup *given)
{
    pair p;
    pair_open_idle(&p, given);
    pthread_t seen = 0;
    assert_ok(ucomm_recv(p.far, NULL, 0, NULL, note_thread, &seen));
    assert_ok(ucomm_worker_start_thread(p.loop.worker));
    gate g = {0};
    gate_hold(&g, p.loop.worker);
    pthread_t opener = thread_start(open_gate_soon, &g);
    pair_close(&p);
    assert_int_equal(g.left, 1);
    assert_true(pthread_equal(seen, pthread_self()));
    thread_join(opener);
}

static void note_cpu_ms(void *ms)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    *(double *)ms = (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void a_stop_is_kept_for_a_run_and_the_thread_sleeps(const setup *given)
{
    pair p;
    pair_open_idle(&p, given);
    outcome received;
    start_recv(p.far, NULL, 0, OP(.timeout_ms = PATIENCE_MS), &received);
    assert_ok(ucomm_worker_start_thread(p.loop.worker));
    ucomm_worker_stop(p.loop.worker);
    double before;
    double after;
    assert_invoked(p.loop.worker, note_cpu_ms, &before);
    usleep(100000);
    assert_invoked(p.loop.worker, note_cpu_ms, &after);
    assert_between(after - before, 0, 10);

    assert_ok(ucomm_worker_stop_thread(p.loop.worker, 0));
    assert_ok(ucomm_worker_run(p.loop.worker));
    assert_pending(&received);
    pair_close(&p);
}

static void note_blocked_signals(void *blocked)
{
    pthread_sigmask(SIG_BLOCK, NULL, blocked);
}

static void it_takes_no_asynchronous_signal(const setup *given)
{
    (void)given;
    ucomm_worker *worker = background_worker(NULL);
    sigset_t there;
    sigset_t here;
    assert_invoked(worker, note_blocked_signals, &there);
    note_blocked_signals(&here);
    const int asynchronous[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1};
    for (size_t i = 0; i < COUNT(asynchronous); i++) {
        assert_true(sigismember(&there, asynchronous[i]));
    }
    assert_false(sigismember(&there, SIGSEGV));
    assert_false(sigismember(&here, SIGUSR1));
    assert_ok(ucomm_worker_destroy(worker));
}

static int count_calls_that_work(ucomm_worker *worker, ucomm_waiter *waiter)
{
    ucomm_waiter *another;
    const int statuses[] = {
        ucomm_worker_invoke(worker, free, NULL, 0),
        ucomm_worker_stop_thread(worker, 0),
        ucomm_worker_start_thread(worker),
        ucomm_waiter_create(NULL, &another),
        ucomm_wait(waiter, 0, NULL),
        ucomm_waiter_destroy(waiter),
        ucomm_worker_destroy(worker),
    };
    int working = 0;
    for (size_t i = 0; i < COUNT(statuses); i++) {
        working += statuses[i] != UCOMM_E_STATE;
    }
    return working;
}

static void a_forked_child_does_not_wait_for_the_thread_it_lacks(const setup *given)
{
    (void)given;
    ucomm_worker *worker = background_worker(NULL);
    ucomm_waiter *waiter = waiter_for(worker);
    atomic_size_t calls = 0;
    assert_invoked(worker, count_call, &calls);
    process child = {.pid = fork(), .channel = -1};
    if (child.pid == 0) {
        _exit(count_calls_that_work(worker, waiter));
    }
    assert_int_equal(process_wait(&child), 0);
    assert_invoked(worker, count_call, &calls);
    assert_int_equal(calls, 2);
    assert_ok(ucomm_waiter_destroy(waiter));
    assert_ok(ucomm_worker_destroy(worker));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(it_can_be_stopped_while_it_starts, ONCE),
        TEST(what_is_pending_moves_between_threads, EACH_LINK | EACH_SIZE),
        TEST(it_runs_deadlines, ONCE),
        TEST(stopping_one_that_is_stuck_is_reported, ONCE),
        TEST(a_worker_has_one_runner, ONCE),
        TEST(destroy_waits_for_a_callback_and_runs_the_rest_itself, ONCE),
        TEST(a_stop_is_kept_for_a_run_and_the_thread_sleeps, ONCE),
        TEST(it_takes_no_asynchronous_signal, ONCE),
        TEST(a_forked_child_does_not_wait_for_the_thread_it_lacks, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
