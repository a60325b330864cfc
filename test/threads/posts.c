// Posting and invoking from other threads. core/worker.c has posts under each of the user's loops.
#include "threads.h"

#include <ev.h>

#define POSTERS 4
#define POSTS 5000

typedef struct poster {
    ucomm_worker *worker;
    pthread_t thread;
    atomic_size_t accepted;
    int refusal;

    // The worker's thread has these.
    size_t run;
    size_t misplaced;
} poster;

typedef struct ticket {
    poster *from;
    size_t number;
} ticket;

static void take_ticket(void *arg)
{
    ticket *taken = arg;
    taken->from->misplaced += taken->number != taken->from->run++;
    free(taken);
}

static bool submit_ticket(poster *self, bool must_wait)
{
    ticket *next = allocate(sizeof *next);
    *next = (ticket){self, self->accepted};
    self->refusal = must_wait ? ucomm_worker_invoke(self->worker, take_ticket, next, PATIENCE_MS)
                              : ucomm_worker_post(self->worker, take_ticket, next);
    if (self->refusal != UCOMM_OK) {
        free(next);
        return false;
    }
    self->accepted++;
    return true;
}

static void *post_and_invoke(void *arg)
{
    for (size_t i = 1; i <= POSTS && submit_ticket(arg, i % 100 == 0); i++) {
    }
    return NULL;
}

static void start_posters(poster *posters, ucomm_worker *worker, void *(*body)(void *arg))
{
    for (size_t i = 0; i < POSTERS; i++) {
        posters[i] = (poster){.worker = worker};
        posters[i].thread = thread_start(body, &posters[i]);
    }
}

static void join_posters(poster *posters)
{
    for (size_t i = 0; i < POSTERS; i++) {
        thread_join(posters[i].thread);
    }
}

static void assert_all_ran_in_order(const poster *posters, int refusal)
{
    for (size_t i = 0; i < POSTERS; i++) {
        assert_int_equal(posters[i].refusal, refusal);
        assert_int_equal(posters[i].run, posters[i].accepted);
        assert_int_equal(posters[i].misplaced, 0);
    }
}

static void each_threads_posts_and_invokes_run_in_order(const setup *given)
{
    (void)given;
    ucomm_worker *worker = background_worker(NULL);
    poster posters[POSTERS];
    start_posters(posters, worker, post_and_invoke);
    join_posters(posters);
    assert_all_ran_in_order(posters, UCOMM_OK);
    assert_int_equal(posters[0].run, POSTS);
    assert_ok(ucomm_worker_destroy(worker));
}

static void none_is_lost_while_the_thread_comes_and_goes(const setup *given)
{
    (void)given;
    ucomm_worker *worker = background_worker(NULL);
    poster posters[POSTERS];
    start_posters(posters, worker, post_and_invoke);
    for (size_t progress = 0; progress < POSTS; progress += 50) {
        assert_true(reaches(&posters[0].accepted, progress));
        assert_ok(ucomm_worker_stop_thread(worker, PATIENCE_MS));
        assert_ok(ucomm_worker_progress(worker));
        assert_ok(ucomm_worker_start_thread(worker));
    }
    join_posters(posters);
    assert_all_ran_in_order(posters, UCOMM_OK);
    assert_ok(ucomm_worker_destroy(worker));
}

static void *post_until_refused(void *arg)
{
    poster *self = arg;
    for (double deadline = now_ms() + PATIENCE_MS; now_ms() < deadline && submit_ticket(self, false);) {
        if (self->accepted % 16 == 0) {
            usleep(1); // Keeps the queue short.
        }
    }
    return NULL;
}

static void join_posters_at_the_end(const ucomm_result *result, void *posters)
{
    (void)result;
    join_posters(posters);
}

// The posters may not outlast the worker, so they are joined by a callback that its destruction runs.
static void a_post_that_races_with_destruction_runs_or_is_refused(const setup *given)
{
    (void)given;
    ucomm_context *context;
    assert_ok(ucomm_context_create(NULL, &context));
    for (size_t round = 0; round < 20; round++) {
        plain_port silent = plain_listen();
        poster posters[POSTERS];
        ucomm_worker *worker;
        ucomm_endpoint *endpoint;
        assert_ok(ucomm_worker_create(context, NULL, &worker));
        assert_ok(ucomm_connect(worker, silent.address, OPTIONS(connect, .timeout_ms = 3 * PATIENCE_MS),
                                join_posters_at_the_end, posters, &endpoint));
        if (round % 2 == 0) {
            assert_ok(ucomm_worker_start_thread(worker));
        }
        start_posters(posters, worker, post_until_refused);
        assert_true(reaches(&posters[round % POSTERS].accepted, 1 + round * 5));
        assert_ok(ucomm_worker_destroy(worker));
        assert_all_ran_in_order(posters, UCOMM_E_STATE);
        close(silent.fd);
    }
    assert_ok(ucomm_context_destroy(context));
}

static void note_thread(void *thread)
{
    *(pthread_t *)thread = pthread_self();
}

static void *run_worker(void *worker)
{
    assert_ok(ucomm_worker_run(worker));
    return NULL;
}

static void a_worker_that_is_kept_active_waits_for_posts(const setup *given)
{
    (void)given;
    ucomm_worker *worker;
    assert_ok(ucomm_worker_create(NULL, OPTIONS(worker, .flags = UCOMM_WORKER_KEEP_ACTIVE), &worker));
    assert_true(ucomm_worker_is_active(worker));
    pthread_t runner = thread_start(run_worker, worker);
    for (int i = 0; i < 3; i++) {
        pthread_t seen = pthread_self();
        usleep(2000);
        assert_invoked(worker, note_thread, &seen);
        assert_true(pthread_equal(seen, runner));
    }
    ucomm_worker_stop(worker);
    thread_join(runner);
    assert_ok(ucomm_worker_destroy(worker));
}

static void it_keeps_a_users_loop_running_until_destroyed(const setup *given)
{
    (void)given;
    struct ev_loop *loop = ev_loop_new(EVFLAG_AUTO);
    ucomm_worker *worker;
    assert_ok(ucomm_worker_create(NULL, OPTIONS(worker, .loop = loop, .flags = UCOMM_WORKER_KEEP_ACTIVE), &worker));
    assert_true(ev_run(loop, EVRUN_NOWAIT));
    assert_ok(ucomm_worker_destroy(worker));
    assert_false(ev_run(loop, EVRUN_NOWAIT));
    ev_loop_destroy(loop);
}

static void an_invoke_that_times_out_before_it_begins_never_runs(const setup *given)
{
    (void)given;
    ucomm_worker *worker;
    atomic_size_t calls = 0;
    assert_ok(ucomm_worker_create(NULL, NULL, &worker));
    double start = now_ms();
    assert_fails(ucomm_worker_invoke(worker, count_call, &calls, 20), UCOMM_E_TIMEOUT, "20");
    assert_between(now_ms() - start, 20, PATIENCE_MS);

    gate g = {0};
    assert_ok(ucomm_worker_start_thread(worker));
    gate_hold(&g, worker);
    assert_fails(ucomm_worker_invoke(worker, count_call, &calls, 5), UCOMM_E_TIMEOUT, "begun & 5");
    gate_open(&g);
    assert_invoked(worker, count_call, &calls);
    assert_int_equal(calls, 1);

    assert_ok(ucomm_worker_stop_thread(worker, 0));
    assert_status(ucomm_worker_invoke(worker, count_call, &calls, 1), UCOMM_E_TIMEOUT);
    assert_ok(ucomm_worker_destroy(worker));
    assert_int_equal(calls, 1);
}

static void an_invoke_that_is_stuck_is_reported(const setup *given)
{
    (void)given;
    ucomm_worker *worker = background_worker(NULL);
    gate g = {0};
    int status = UCOMM_E_TIMEOUT;
    // On a busy machine the function may not begin in time, which is the other outcome.
    for (uint32_t timeout_ms = 20; status == UCOMM_E_TIMEOUT && timeout_ms < PATIENCE_MS / 2; timeout_ms *= 2) {
        status = ucomm_worker_invoke(worker, wait_at_gate, &g, timeout_ms);
    }
    assert_fails(status, UCOMM_E_BUSY, "running");
    assert_int_equal(g.left, 0);
    gate_open(&g);
    assert_ok(ucomm_worker_destroy(worker));
    assert_int_equal(g.entered, 1);
}

// The function lasts about as long as the timeout, so the caller gives up at every stage, and at none.
static void count_slowly(void *count)
{
    usleep(900);
    count_call(count);
}

static void an_invokes_status_says_whether_it_ran(const setup *given)
{
    (void)given;
    ucomm_worker *worker = background_worker(NULL);
    atomic_size_t calls = 0;
    size_t begun = 0;
    for (int i = 0; i < 100; i++) {
        int status = ucomm_worker_invoke(worker, count_slowly, &calls, 1);
        begun += status != UCOMM_E_TIMEOUT;
        assert_true(status == UCOMM_OK ? calls == begun : status == UCOMM_E_TIMEOUT || status == UCOMM_E_BUSY);
    }
    assert_ok(ucomm_worker_destroy(worker));
    assert_int_equal(calls, begun);
}

typedef struct relay {
    ucomm_worker *own, *other;
    atomic_size_t calls;
    int on_own, on_other, posted;
} relay;

static void invoke_from_callback(void *arg)
{
    relay *r = arg;
    r->on_own = ucomm_worker_invoke(r->own, count_call, &r->calls, PATIENCE_MS);
    r->on_other = ucomm_worker_invoke(r->other, count_call, &r->calls, PATIENCE_MS);
    r->posted = ucomm_worker_post(r->own, count_call, &r->calls);
}

static void a_callback_can_invoke_on_another_worker_only(const setup *given)
{
    (void)given;
    relay r = {.own = background_worker(NULL), .other = background_worker(NULL)};
    assert_invoked(r.own, invoke_from_callback, &r);
    assert_int_equal(r.on_own, UCOMM_E_STATE);
    assert_int_equal(r.on_other, UCOMM_OK);
    assert_int_equal(r.posted, UCOMM_OK);
    assert_ok(ucomm_worker_destroy(r.own));
    assert_ok(ucomm_worker_destroy(r.other));
    assert_int_equal(r.calls, 2);
}

static void bad_input_is_refused(const setup *given)
{
    (void)given;
    ucomm_worker *worker;
    assert_fails(ucomm_worker_create(NULL, OPTIONS(worker, .flags = 4), &worker), UCOMM_E_INVALID, "flags");
    assert_fails(ucomm_worker_create(NULL, OPTIONS(worker, .device = 1), &worker), UCOMM_E_INVALID, "BIND_DEVICE");
    assert_fails(ucomm_worker_invoke(NULL, free, NULL, 0), UCOMM_E_INVALID, "worker");
    assert_fails(ucomm_worker_start_thread(NULL), UCOMM_E_INVALID, "worker");
    assert_fails(ucomm_worker_stop_thread(NULL, 0), UCOMM_E_INVALID, "worker");
    worker = background_worker(NULL);
    assert_fails(ucomm_worker_invoke(worker, NULL, NULL, 0), UCOMM_E_INVALID, "function");
    assert_ok(ucomm_worker_destroy(worker));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(each_threads_posts_and_invokes_run_in_order, ONCE),
        TEST(none_is_lost_while_the_thread_comes_and_goes, ONCE),
        TEST(a_post_that_races_with_destruction_runs_or_is_refused, ONCE),
        TEST(a_worker_that_is_kept_active_waits_for_posts, ONCE),
        TEST(it_keeps_a_users_loop_running_until_destroyed, ONCE),
        TEST(an_invoke_that_times_out_before_it_begins_never_runs, ONCE),
        TEST(an_invoke_that_is_stuck_is_reported, ONCE),
        TEST(an_invokes_status_says_whether_it_ran, ONCE),
        TEST(a_callback_can_invoke_on_another_worker_only, ONCE),
        TEST(bad_input_is_refused, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
