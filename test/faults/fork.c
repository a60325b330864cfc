// A child keeps no connection alive and cannot disturb one. Only one forked before any context can use the library.
#include "support/support.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <ucp/api/ucp.h>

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

// Leaves out those that have any of the descriptor flags `unless`.
static int count_sockets(int unless)
{
    DIR *descriptors = opendir("/proc/self/fd");
    int count = 0;
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        struct stat file;
        count += fstatat(dirfd(descriptors), entry->d_name, &file, 0) == 0 && S_ISSOCK(file.st_mode) &&
                 (fcntl((int)strtol(entry->d_name, NULL, 10), F_GETFD) & unless) == 0;
    }
    return descriptors && closedir(descriptors) == 0 ? count : -1;
}

static int count_sockets_of_child(void)
{
    process child = fork_child();
    if (child.pid == 0) {
        _exit(count_sockets(0));
    }
    return process_wait(&child);
}

static void a_child_has_none_of_our_sockets(const setup *given)
{
    int inherited = count_sockets(0);
    int surviving_exec = count_sockets(FD_CLOEXEC);
    setup with_context = *given;
    with_context.max_ucx_links = 10;
    pair p;
    pair_open(&p, &with_context);
    ucomm_allocator *pool;
    assert_ok(ucomm_allocator_create_shared(p.context, MIB, &pool));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    assert_int_equal(count_sockets_of_child(), inherited);
    assert_int_equal(count_sockets(FD_CLOEXEC), surviving_exec);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    ucomm_allocator_destroy(pool);
    pair_close(&p);
}

// The other user's sockets take the numbers that a closed link has had.
static void a_child_keeps_the_sockets_of_another_user_of_ucx(const setup *given)
{
    int inherited = count_sockets(0);
    setup on_tcp = *given;
    on_tcp.endpoint.links = UCOMM_LINK_TCP;
    pair p;
    pair_open(&p, &on_tcp);
    outcome closed[2];
    start_close(p.near, NULL, &closed[0]);
    start_close(p.far, NULL, &closed[1]);
    await(&p.loop, &closed[0], UCOMM_OK);
    await(&p.loop, &closed[1], UCOMM_OK);

    ucp_config_t *config;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    assert_int_equal(ucp_config_read(NULL, NULL, &config), UCS_OK);
    assert_int_equal(ucp_config_modify(config, "TLS", "tcp"), UCS_OK);
    assert_int_equal(ucp_config_modify(config, "NET_DEVICES", "lo"), UCS_OK);
    assert_int_equal(ucp_init(&params, config, &context), UCS_OK);
    ucp_config_release(config);
    assert_int_equal(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), UCS_OK);
    pair_connect(&p);
    assert_int_equal(count_sockets_of_child(), inherited + 1); // Its worker listens on loopback.
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    pair_close(&p);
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
        TEST(a_child_has_none_of_our_sockets, EACH_LINK),
        TEST(a_child_keeps_the_sockets_of_another_user_of_ucx, ONCE),
        TEST(a_child_does_not_make_a_closed_connection_spin, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
