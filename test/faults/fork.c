// A child keeps no connection alive and cannot disturb one. Only one forked before any context can use the library.
#include "support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>

static process fork_child(void)
{
    process child = {.pid = fork(), .channel = -1};
    assert_true(child.pid >= 0);
    if (child.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    return child;
}

static int count_calls_that_work(pair *p, ucomm_op_id id, const char *address)
{
    ucomm_context *context;
    ucomm_worker *worker;
    ucomm_endpoint *endpoint;
    ucomm_listener *listener;
    outcome unused;
    ucomm_worker_stop(p->loop.worker);
    const int statuses[] = {
        ucomm_context_create(NULL, &context),
        ucomm_worker_create(NULL, NULL, &worker),
        ucomm_send(p->near, "", 1, NULL, NULL, NULL),
        ucomm_recv(p->near, NULL, 0, NULL, NULL, NULL),
        ucomm_cancel(p->loop.worker, id),
        ucomm_connect(p->loop.worker, address, NULL, record, &unused, &endpoint),
        ucomm_listen(p->loop.worker, "127.0.0.1:0", NULL, record_arrival, NULL, &listener),
        ucomm_endpoint_on_close(p->near, record, &unused),
        ucomm_worker_post(p->loop.worker, free, NULL),
        ucomm_worker_progress(p->loop.worker),
        ucomm_worker_run(p->loop.worker),
        ucomm_endpoint_close(p->near, NULL, NULL, NULL),
        ucomm_listener_close(p->listener),
        ucomm_worker_destroy(p->loop.worker),
        ucomm_context_destroy(p->context),
    };
    int working = !strstr(ucomm_last_error(), "fork");
    for (size_t i = 0; i < COUNT(statuses); i++) {
        working += statuses[i] != UCOMM_E_STATE;
    }
    return working;
}

static void a_handle_gives_an_error_after_fork(const setup *given)
{
    setup with_context = *given;
    with_context.max_ucx_links = 10;
    pair p;
    pair_open(&p, &with_context);
    ucomm_op_id id;
    outcome received;
    start_recv(p.far, NULL, 0, OP(.id = &id), &received);
    process child = fork_child();
    if (child.pid == 0) {
        _exit(count_calls_that_work(&p, id, ucomm_listener_address(p.listener)));
    }
    assert_int_equal(process_wait(&child), 0);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    assert_pending(&received);
    pair_connect(&p);
    pair_close(&p);
}

static void fork_then_use_the_library(process *parent)
{
    setup given;
    process_hear(parent, &given, sizeof given);
    for (int round = 0; round < 2; round++) {
        process child = fork_child();
        pair p;
        pair_open(&p, &given);
        assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
        pair_close(&p);
        if (child.pid == 0) {
            _exit(0);
        }
        assert_int_equal(process_wait(&child), 0);
    }
}

// First before any context has been made, then after the last one is gone.
static void a_child_forked_while_no_context_exists_can_use_the_library(const setup *given)
{
    process child;
    process_start(&child, fork_then_use_the_library);
    process_tell(&child, given, sizeof *given);
    assert_int_equal(process_wait(&child), 0);
}

// Leaves a forked child and a spawned one, which live until the test closes its end of the channel.
static void leave_children_behind(pair *p)
{
    static echo_server server;
    echo_server_open(&server, p, 1);
    char byte = 0;
    int started[2];
    assert_int_equal(pipe2(started, O_CLOEXEC), 0);
    if (fork() == 0) {
        _exit(write(started[1], &byte, 1) != 1 || read(p->peer.channel, &byte, 1) != 0);
    }
    assert_int_equal(read(started[0], &byte, 1), 1); // Until it has run, a child has all that it inherited.
    pid_t spawned;
    char name[] = "cat";
    assert_int_equal(dup2(p->peer.channel, STDIN_FILENO), STDIN_FILENO);
    assert_int_equal(posix_spawnp(&spawned, name, NULL, NULL, (char *[]){name, NULL}, environ), 0);
    usleep(20000); // The spawned one closes its descriptors just after this call has returned.
    echo_server_announce(&server, p);
    pause();
}

static void children_keep_no_connection_or_port_alive(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, leave_children_behind);
    crowd clients = crowd_for_announced_server(&p);
    int keeps_children_alive = fcntl(p.peer.channel, F_DUPFD_CLOEXEC, 0);
    process_kill(&p.peer);
    outcome over;
    watch_close(p.near, &over);
    await(&p.loop, &over, UCOMM_E_PEER_LOST);
    pair_bind(&p, clients.address, NULL);
    pair_close(&p);
    close(keeps_children_alive);
}

// While a child holds a copy of a descriptor, closing it does not take it out of an epoll set.
static void a_child_does_not_make_a_closed_connection_spin(const setup *given)
{
    pair p;
    pair_open(&p, given);
    process child = fork_child();
    if (child.pid == 0) {
        pause();
        _exit(0);
    }
    outcome closed;
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    double cpu = cpu_ms();
    loop_run_for(&p.loop, 100);
    assert_between(cpu_ms() - cpu, 0, 20);
    pair_connect(&p);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    process_kill(&child);
    pair_close(&p);
}

typedef struct forking {
    process child;
    size_t calls;
} forking;

static void fork_at_first(const ucomm_result *result, void *arg)
{
    (void)result;
    forking *state = arg;
    if (state->calls++ == 0) {
        state->child.pid = fork();
    }
}

static void a_child_forked_in_a_callback_runs_no_other(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_ok(ucomm_listener_close(p.listener));
    forking state = {.child.channel = -1};
    for (int i = 0; i < 3; i++) {
        assert_ok(ucomm_send(p.near, "", 1, NULL, fork_at_first, &state));
    }
    int status = ucomm_worker_run(p.loop.worker);
    if (state.child.pid == 0) {
        _exit(state.calls == 1 && status == UCOMM_E_STATE ? 0 : 1);
    }
    assert_int_equal(state.calls, 3);
    assert_int_equal(process_wait(&state.child), 0);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_handle_gives_an_error_after_fork, EACH_LINK),
        TEST(a_child_forked_in_a_callback_runs_no_other, ONCE),
        TEST(a_child_forked_while_no_context_exists_can_use_the_library, EACH_LINK),
        TEST(children_keep_no_connection_or_port_alive, EACH_LINK),
        TEST(a_child_does_not_make_a_closed_connection_spin, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
