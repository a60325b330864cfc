#include "threads.h"

pthread_t thread_start(void *(*body)(void *arg), void *arg)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, body, arg), 0);
    return thread;
}

void thread_join(pthread_t thread)
{
    assert_int_equal(pthread_join(thread, NULL), 0);
}

bool reaches(const atomic_size_t *count, size_t target)
{
    for (double deadline = now_ms() + PATIENCE_MS; *count < target && now_ms() < deadline;) {
        usleep(100);
    }
    return *count >= target;
}

void count_call(void *count)
{
    atomic_fetch_add((atomic_size_t *)count, 1);
}

void wait_at_gate(void *arg)
{
    gate *g = arg;
    g->entered++;
    reaches(&g->opened, 1);
    g->left++;
}

void gate_hold(gate *g, ucomm_worker *worker)
{
    assert_ok(ucomm_worker_post(worker, wait_at_gate, g));
    assert_true(reaches(&g->entered, 1));
}

void gate_open(gate *g)
{
    g->opened++;
    assert_true(reaches(&g->left, 1));
}

ucomm_worker *background_worker(ucomm_context *context)
{
    ucomm_worker *worker;
    assert_ok(ucomm_worker_create(context, NULL, &worker));
    assert_ok(ucomm_worker_start_thread(worker));
    return worker;
}

ucomm_waiter *waiter_for(ucomm_worker *worker)
{
    ucomm_waiter *waiter;
    assert_ok(ucomm_waiter_create(worker, &waiter));
    return waiter;
}

void pair_open_idle(pair *p, const setup *given)
{
    pair_open(p, given);
    assert_ok(ucomm_listener_close(p->listener));
    p->listener = NULL;
}
