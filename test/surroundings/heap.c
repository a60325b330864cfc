// libev and UCX allocate long after set-up, and abort or crash if that fails. A process without memory goes on.
#include "support/support.h"

#include <stdatomic.h>
#include <sys/epoll.h>

static void count_call(void *calls)
{
    ++*(size_t *)calls;
}

static void run_worker_without_memory(process *parent)
{
    (void)parent;
    ucomm_context *context;
    ucomm_worker *workers[2];
    size_t calls = 0;
    assert_ok(ucomm_context_create(NULL, &context));
    assert_ok(ucomm_worker_create(context, NULL, &workers[0]));
    assert_ok(ucomm_worker_post(workers[0], count_call, &calls));
    set_limit(RLIMIT_AS, address_space_in_use());
    assert_fails(ucomm_worker_create(context, NULL, &workers[1]), UCOMM_E_NO_RESOURCE, "address space");
    use_up_the_heap();
    ucomm_worker_run(workers[0]);
    _exit(calls == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void a_loop_runs_when_the_heap_is_used_up(const setup *given)
{
    (void)given;
    require_limit_on_address_space();
    process child;
    process_start(&child, run_worker_without_memory);
    assert_int_equal(process_wait(&child), 0);
}

static atomic_bool is_ucx_thread_held;
static atomic_size_t held_waits;

// Replaces libc's for UCX, whose thread sees no event while it is held.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int epoll_wait(int epoll, struct epoll_event *events, int capacity, int timeout_ms)
{
    if (is_ucx_thread_held && gettid() != getpid()) {
        held_waits++;
        usleep(1000);
        return 0;
    }
    return epoll_pwait(epoll, events, capacity, timeout_ms, NULL);
}

static void wake_up_without_memory(process *parent)
{
    (void)parent;
    is_ucx_thread_held = true;
    pair p;
    pair_open(&p, &(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY});
    char letter = 0;
    outcome received;
    outcome sent;
    start_recv(p.far, &letter, 1, NULL, &received);
    loop_run_for(&p.loop, 20);
    assert_true(held_waits > 0);

    use_up_the_heap();
    is_ucx_thread_held = false;
    start_send(p.near, "x", 1, NULL, &sent);
    usleep(50000); // The loop would take the wake-up from UCX's thread.
    await(&p.loop, &received, UCOMM_OK);
    assert_int_equal(letter, 'x');
    loop_close(&p.loop);
    _exit(EXIT_SUCCESS);
}

// With adaptive progress, UCX's thread allocates at the first wake-up that it sees, however late that is.
static void ucx_thread_may_wake_up_when_the_heap_is_used_up(const setup *given)
{
    (void)given;
    require_limit_on_address_space();
    for (int is_adaptive = 0; is_adaptive <= 1; is_adaptive++) {
        if (is_adaptive) {
            setenv("UCX_ADAPTIVE_PROGRESS", "y", 1);
        }
        process child;
        process_start(&child, wake_up_without_memory);
        assert_int_equal(process_wait(&child), 0);
    }
}

static void send_first_message_without_memory(pair *p)
{
    void *message = pattern_new(p->setup.size, 1);
    outcome step;
    start_send(p->near, NULL, 0, OP(.tag = 1), &step); // This leaves the worker an operation to spare.
    await(&p->loop, &step, UCOMM_OK);
    use_up_the_heap();
    start_send(p->near, message, p->setup.size, NULL, &step);
    await(&p->loop, &step, UCOMM_OK);
    process_meet(&p->peer, &p->loop);
    loop_close(&p->loop);
    _exit(EXIT_SUCCESS);
}

// From 1.16 UCX chooses a protocol, and allocates, when it first meets a kind of send.
static void a_first_message_may_be_sent_when_the_heap_is_used_up(const setup *given)
{
    require_limit_on_address_space();
    const size_t sizes[] = {8, SMALL_SIZE, 2 * KIB, 30000, LARGE_SIZE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        setup sized = *given;
        sized.size = sizes[i];
        pair p;
        pair_open_remote(&p, &sized, send_first_message_without_memory);
        void *buffer = allocate(sized.size);
        outcome received;
        start_recv(p.near, buffer, sized.size, NULL, &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_pattern(buffer, sized.size, 1);
        process_meet(&p.peer, &p.loop);
        pair_close(&p);
        free(buffer);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_loop_runs_when_the_heap_is_used_up, ONCE),
        TEST(ucx_thread_may_wake_up_when_the_heap_is_used_up, ONCE),
        TEST(a_first_message_may_be_sent_when_the_heap_is_used_up, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
