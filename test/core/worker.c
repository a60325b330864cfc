// Running, stopping and posting to a worker, and when it counts as active.
#include "support/support.h"

#include <ev.h>
#include <signal.h>

static void run_returns_when_nothing_is_waited_for(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    ucomm_worker *worker = p.loop.worker;
    assert_false(ucomm_worker_is_active(worker));
    assert_ok(ucomm_worker_run(worker));
    pair_bind(&p, "127.0.0.1:0", NULL);
    assert_true(ucomm_worker_is_active(worker));
    pair_connect(&p);
    assert_ok(ucomm_listener_close(p.listener));
    assert_false(ucomm_worker_is_active(worker));

    outcome received;
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 20), &received);
    assert_true(ucomm_worker_is_active(worker));
    assert_ok(ucomm_worker_run(worker));
    assert_ended(&received, UCOMM_E_TIMEOUT);

    outcome over;
    watch_close(p.far, &over);
    assert_true(ucomm_worker_is_active(worker));
    assert_ok(ucomm_endpoint_close(p.near, NULL, NULL, NULL));
    assert_ok(ucomm_worker_run(worker));
    assert_ended(&over, UCOMM_E_CLOSED);
    assert_false(ucomm_worker_is_active(worker));
    pair_close(&p);
}

static void a_users_loop_runs_while_the_worker_is_active(const setup *given)
{
    setup in_libev = *given;
    in_libev.driver = DRIVER_LIBEV;
    pair p;
    pair_open(&p, &in_libev);
    assert_fails(ucomm_worker_run(p.loop.worker), UCOMM_E_STATE, "loop");
    assert_ok(ucomm_listener_close(p.listener));
    outcome received;
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 20), &received);
    assert_false(ev_run(p.loop.ev, 0));
    assert_ended(&received, UCOMM_E_TIMEOUT);
    pair_close(&p);
}

static void a_stop_holds_for_one_run(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_ok(ucomm_listener_close(p.listener));
    outcome received;
    start_recv(p.far, NULL, 0, OP(.timeout_ms = 300), &received);
    ucomm_worker_stop(p.loop.worker);
    ucomm_worker_stop(p.loop.worker);
    assert_ok(ucomm_worker_run(p.loop.worker));
    assert_pending(&received);
    assert_ok(ucomm_worker_run(p.loop.worker));
    assert_ended(&received, UCOMM_E_TIMEOUT);
    pair_close(&p);
}

static ucomm_worker *signaled_worker;

static void stop_on_signal(int number)
{
    (void)number;
    ucomm_worker_stop(signaled_worker); // NOLINT(bugprone-signal-handler,cert-sig30-c): the header promises it.
}

static void a_signal_handler_can_stop_a_run(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome too_late;
    start_recv(p.far, NULL, 0, OP(.timeout_ms = PATIENCE_MS), &too_late);
    signaled_worker = p.loop.worker;
    signal(SIGALRM, stop_on_signal);
    ualarm(20000, 0);
    assert_ok(ucomm_worker_run(p.loop.worker));
    signal(SIGALRM, SIG_DFL);
    assert_pending(&too_late);
    pair_close(&p);
}

#define POSTERS 3
#define POSTS 20000

static struct {
    ucomm_worker *worker;
    pthread_t loop_thread;
    size_t run;
    size_t misplaced;
    size_t next[POSTERS];
    char tickets[POSTERS * POSTS]; // A post's argument is the address of its ticket.
} posts;

static void take_ticket(void *arg)
{
    size_t ticket = (size_t)((char *)arg - posts.tickets);
    posts.misplaced +=
        ticket % POSTS != posts.next[ticket / POSTS]++ || !pthread_equal(pthread_self(), posts.loop_thread);
    if (++posts.run == sizeof posts.tickets) {
        loop_notice();
    }
}

static void *post_tickets(void *first)
{
    for (size_t i = 0; i < POSTS; i++) {
        ucomm_worker_post(posts.worker, take_ticket, (char *)first + i);
    }
    return NULL;
}

static void expect_posts(ucomm_worker *worker)
{
    memset(&posts, 0, sizeof posts);
    posts.worker = worker;
    posts.loop_thread = pthread_self();
}

static void posts_from_threads_run_in_order_on_the_loop(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    expect_posts(p.loop.worker);
    pthread_t threads[POSTERS];
    for (size_t i = 0; i < POSTERS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, post_tickets, &posts.tickets[i * POSTS]), 0);
    }
    await_count(&p.loop, &posts.run, sizeof posts.tickets);
    for (size_t i = 0; i < POSTERS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(posts.misplaced, 0);
    pair_close(&p);
}

static void destroy_calls_the_posts_that_are_left(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    expect_posts(p.loop.worker);
    post_tickets(posts.tickets);
    assert_int_equal(posts.run, 0);
    pair_close(&p);
    assert_int_equal(posts.run, POSTS);
    assert_int_equal(posts.misplaced, 0);
}

typedef struct reentry {
    ucomm_worker *worker;
    size_t calls;
    size_t refusals;
} reentry;

static void reenter(void *arg)
{
    reentry *attempt = arg;
    attempt->refusals += ucomm_worker_run(attempt->worker) == UCOMM_E_STATE;
    attempt->refusals += ucomm_worker_progress(attempt->worker) == UCOMM_E_STATE;
    attempt->refusals += ucomm_worker_destroy(attempt->worker) == UCOMM_E_STATE;
    attempt->calls++;
    loop_notice();
}

static void reenter_on_result(const ucomm_result *result, void *arg)
{
    (void)result;
    reenter(arg);
}

static void reenter_on_accept(ucomm_endpoint *endpoint, void *arg)
{
    (void)endpoint;
    reenter(arg);
}

static const char *reenter_on_admit(const ucomm_peer *peer, void *arg)
{
    (void)peer;
    reenter(arg);
    return NULL;
}

static void no_callback_can_run_or_destroy_its_worker(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    reentry attempt = {.worker = p.loop.worker};
    assert_ok(ucomm_listen(p.loop.worker, "127.0.0.1:0", OPTIONS(listen, .admit = reenter_on_admit), reenter_on_accept,
                           &attempt, &p.listener));
    assert_ok(
        ucomm_connect(p.loop.worker, ucomm_listener_address(p.listener), NULL, reenter_on_result, &attempt, &p.near));
    assert_ok(ucomm_worker_post(p.loop.worker, reenter, &attempt));
    await_count(&p.loop, &attempt.calls, 4);
    assert_ok(ucomm_recv(p.near, NULL, 0, NULL, reenter_on_result, &attempt));
    pair_close(&p);
    assert_int_equal(attempt.calls, 5);
    assert_int_equal(attempt.refusals, 3 * 5);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(run_returns_when_nothing_is_waited_for, EACH_LINK),
        TEST(a_users_loop_runs_while_the_worker_is_active, ONCE),
        TEST(a_stop_holds_for_one_run, ONCE),
        TEST(a_signal_handler_can_stop_a_run, ONCE),
        TEST(posts_from_threads_run_in_order_on_the_loop, EACH_DRIVER),
        TEST(destroy_calls_the_posts_that_are_left, EACH_DRIVER),
        TEST(no_callback_can_run_or_destroy_its_worker, EACH_DRIVER),
    };
    return RUN_TESTS(tests, argc, argv);
}
