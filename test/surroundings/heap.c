// libev and UCX allocate long after set-up, and abort or crash if that fails. A process without memory goes on.
#include "support/support.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <ucp/api/ucp.h>

static void assert_survives_without_memory(void (*body)(process *parent))
{
    require_limit_on_address_space();
    process child;
    process_start(&child, body);
    assert_int_equal(process_wait(&child), 0);
}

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
    assert_survives_without_memory(run_worker_without_memory);
}

// As another user of UCX might. This uses up the links' reserves too.
static void use_up_the_heap_through_ucx(void)
{
    void *(*allocate_in_ucx)(size_t size, const char *name);
    *(void **)&allocate_in_ucx = dlsym(RTLD_DEFAULT, "ucs_malloc");
    use_up_the_heap();
    while (allocate_in_ucx(1, "test") != NULL) {
    }
}

static atomic_bool is_ucx_thread_held;
static atomic_size_t waits_of_ucx_thread;

// Replaces libc's. UCX's thread comes back here each millisecond, and sees no event while it is held.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int epoll_wait(int epoll, struct epoll_event *events, int capacity, int timeout_ms)
{
    if (gettid() == getpid()) {
        return epoll_pwait(epoll, events, capacity, timeout_ms, NULL);
    }
    waits_of_ucx_thread++;
    return is_ucx_thread_held ? poll(NULL, 0, 1) : epoll_pwait(epoll, events, capacity, 1, NULL);
}

static void let_ucx_thread_handle_its_events(void)
{
    is_ucx_thread_held = false;
    size_t target = waits_of_ucx_thread + 2;
    for (double deadline = now_ms() + PATIENCE_MS; waits_of_ucx_thread < target; usleep(1000)) {
        assert_true(now_ms() < deadline);
    }
}

static void wake_up_after(void (*run_short)(void))
{
    is_ucx_thread_held = true;
    pair p;
    pair_open(&p, &(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY});
    char letter = 0;
    outcome received;
    outcome sent;
    start_recv(p.far, &letter, 1, NULL, &received);
    loop_run_for(&p.loop, 20);

    run_short();
    start_send(p.near, "x", 1, NULL, &sent);
    let_ucx_thread_handle_its_events();
    await(&p.loop, &received, UCOMM_OK);
    assert_int_equal(letter, 'x');
    loop_close(&p.loop);
    _exit(EXIT_SUCCESS);
}

static void wake_up_without_heap(process *parent)
{
    (void)parent;
    wake_up_after(use_up_the_heap);
}

// With adaptive progress, UCX's thread allocates at the first wake-up that it sees, however late that is.
static void the_thread_of_ucx_draws_on_the_reserves(const setup *given)
{
    (void)given;
    setenv("UCX_ADAPTIVE_PROGRESS", "y", 1);
    assert_survives_without_memory(wake_up_without_heap);
}

static void wake_up_without_reserves(process *parent)
{
    (void)parent;
    wake_up_after(use_up_the_heap_through_ucx);
}

static void a_wake_up_needs_no_memory(const setup *given)
{
    (void)given;
    assert_survives_without_memory(wake_up_without_reserves);
}

// The library's own allocations may fail too. That ends the connection, and the peer is told whether it did.
static void send_first_message_without_memory(pair *p)
{
    void *message = pattern_new(p->setup.size, 1);
    outcome step;
    outcome closed;
    watch_close(p->near, &closed);
    start_send(p->near, NULL, 0, OP(.tag = 1), &step); // This leaves the worker an operation to spare.
    await(&p->loop, &step, UCOMM_OK);
    loop_run_for(&p->loop, 20);
    use_up_the_heap();
    start_send(p->near, message, p->setup.size, NULL, &step);
    await_count(&p->loop, &step.calls, 1);
    process_meet(&p->peer, &p->loop);
    loop_run_for(&p->loop, 20);
    bool has_run_out = closed.calls > 0;
    if (has_run_out) {
        assert_ended(&closed, UCOMM_E_NO_RESOURCE);
    }
    assert_true(step.status == UCOMM_OK || (has_run_out && step.status == UCOMM_E_NO_RESOURCE));
    process_tell(&p->peer, &has_run_out, sizeof has_run_out);
    loop_close(&p->loop);
    _exit(EXIT_SUCCESS);
}

static void receive_first_message(const setup *given, size_t size, void (*sender)(pair *p))
{
    require_limit_on_address_space();
    setup sized = *given;
    sized.size = size;
    pair p;
    pair_open_remote(&p, &sized, sender);
    void *buffer = allocate(size);
    outcome received;
    start_recv(p.near, buffer, size, NULL, &received);
    await_count(&p.loop, &received.calls, 1);
    process_meet(&p.peer, &p.loop);
    bool has_sender_run_out;
    process_hear(&p.peer, &has_sender_run_out, sizeof has_sender_run_out);
    if (received.status == UCOMM_OK) {
        assert_pattern(buffer, size, 1);
    } else {
        assert_true(has_sender_run_out);
        assert_ended(&received, UCOMM_E_PEER_LOST);
    }
    pair_close(&p);
    free(buffer);
}

// From 1.16 UCX chooses a protocol, and allocates, when it first meets a kind of send.
static void a_first_message_may_be_sent_when_the_heap_is_used_up(const setup *given)
{
    const size_t sizes[] = {8, SMALL_SIZE, 2 * KIB, 30000, LARGE_SIZE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        receive_first_message(given, sizes[i], send_first_message_without_memory);
    }
}

static void send_first_message_in_second_shortage(pair *p)
{
    use_up_the_heap_through_ucx();
    set_limit(RLIMIT_AS, RLIM_INFINITY);
    send_first_message_without_memory(p);
}

static void a_reserve_is_refilled_after_a_shortage(const setup *given)
{
    receive_first_message(given, 30000, send_first_message_in_second_shortage);
}

static void connect_after_another_user_of_ucx(process *parent)
{
    (void)parent;
    ucp_config_t *config;
    ucp_context_h context;
    ucp_worker_h worker;
    assert_int_equal(ucp_config_read(NULL, NULL, &config), UCS_OK);
    assert_int_equal(ucp_config_modify(config, "TLS", "self,sysv"), UCS_OK);
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    assert_int_equal(ucp_init(&params, config, &context), UCS_OK);
    assert_int_equal(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), UCS_OK);
    pair p;
    pair_listen(&p, &(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY});
    for (int i = 0; i < 8; i++) {
        pair_connect(&p);
        assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    }
    pair_close(&p);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    ucp_config_release(config);
}

// In this mode UCX replaces the allocator, except for aligned_alloc. Neither allocator can take the other's blocks.
static void the_heap_may_be_one_that_ucx_has_installed(const setup *given)
{
    (void)given;
    if (runs_under_address_sanitizer()) {
        skip_because("AddressSanitizer needs its own allocator");
    }
    if (strncmp(ucomm_ucx_version(), "1.13.", strlen("1.13.")) == 0) {
        skip_because("UCX 1.13 deadlocks in ucp_init in this mode");
    }
    setenv("UCX_MEM_MMAP_HOOK_MODE", "reloc", 1);
    process child;
    process_start(&child, connect_after_another_user_of_ucx);
    assert_int_equal(process_wait(&child), 0);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_loop_runs_when_the_heap_is_used_up, ONCE),
        TEST(the_thread_of_ucx_draws_on_the_reserves, ONCE),
        TEST(a_wake_up_needs_no_memory, ONCE),
        TEST(a_first_message_may_be_sent_when_the_heap_is_used_up, EACH_LINK),
        TEST(a_reserve_is_refilled_after_a_shortage, EACH_LINK),
        TEST(the_heap_may_be_one_that_ucx_has_installed, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
