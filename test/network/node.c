#include "node.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

void require_hosts(void)
{
    const char *obstacle = hosts_unavailable();
    if (obstacle) {
        skip_because(obstacle);
    }
}

network network_create(void)
{
    require_hosts();
    network made = {switch_create(), host_create(), host_create()};
    host_plug(made.server, made.network_switch, 1);
    host_plug(made.client, made.network_switch, 2);
    return made;
}

// Only children join a new PID namespace, so this returns in a child, whose exit status the caller's process takes.
static void continue_in_child(void)
{
    pid_t child = fork();
    if (child != 0) {
        int status = -1;
        waitpid(child, &status, 0);
        _exit(status == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    assert_int_equal(mount("proc", "/proc", "proc", 0, NULL), 0);
}

static void move_in(const node_plan *plan, pid_t parent)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", parent, plan->host.namespace_fd);
    host_enter((test_host){open(path, O_RDONLY | O_CLOEXEC)});
    assert_true(!plan->shares_dev_shm || umount("/dev/shm") == 0);
    assert_int_equal(unshare(plan->own_namespaces), 0);
    if (plan->own_namespaces & CLONE_NEWPID) {
        continue_in_child();
    }
    if (plan->user) {
        assert_true(setgroups(0, NULL) == 0 && setgid(plan->user) == 0 && setuid(plan->user) == 0);
        prctl(PR_SET_DUMPABLE, 1); // As it would be had that user started it.
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL); // Both a fork and a change of user clear it.
}

static void run_body(process *parent)
{
    node_plan plan;
    uintptr_t body;
    process_hear(parent, &plan, sizeof plan);
    process_hear(parent, &body, sizeof body);
    move_in(&plan, parent->pid);
    pair p;
    pair_prepare(&p, &(setup){.endpoint = plan.endpoint});
    p.peer = *parent;
    ((node_body)process_function_at(body))(&p, &plan);
    loop_close(&p.loop);
    assert_int_equal(take_repeated_callbacks(), 0);
}

void node_start(process *node, const node_plan *plan, node_body body)
{
    uintptr_t offset = process_offset_of((any_function)body);
    process_start(node, run_body);
    process_tell(node, plan, sizeof *plan);
    process_tell(node, &offset, sizeof offset);
}

void node_run(const node_plan *plan, node_body body)
{
    process node;
    node_start(&node, plan, body);
    assert_int_equal(process_wait(&node), 0);
}

void node_listen(pair *p, const node_plan *plan)
{
    assert_ok(ucomm_listen(p->loop.worker, plan->address[0] ? plan->address : ":7000",
                           OPTIONS(listen, .endpoint = &p->setup.endpoint), record_arrival, &p->accepted,
                           &p->listener));
    process_meet(&p->peer, NULL);
}

ucomm_endpoint *node_connect(pair *p, const node_plan *plan, outcome *connected)
{
    return start_connect(p, plan->address[0] ? plan->address : SERVER_ADDRESS,
                         OPTIONS(connect, .timeout_ms = plan->connect_timeout_ms), connected);
}

static void tell_view(pair *p)
{
    view seen = {.link = ucomm_endpoint_link(p->near)};
    snprintf(seen.reason, sizeof seen.reason, "%s", ucomm_endpoint_link_reason(p->near));
    snprintf(seen.transports, sizeof seen.transports, "%s", ucomm_endpoint_transports(p->near));
    snprintf(seen.peer_address, sizeof seen.peer_address, "%s", ucomm_endpoint_peer_address(p->near));
    process_tell(&p->peer, &seen, sizeof seen);
}

static void serve_one(pair *p, const node_plan *plan)
{
    size_t expected = 0;
    node_listen(p, plan);
    process_meet(&p->peer, &p->loop);
    process_hear(&p->peer, &expected, sizeof expected);
    await_count(&p->loop, &p->accepted.count, expected);
    if (expected) {
        p->near = p->accepted.last;
        tell_view(p);
        echo_peer(p);
    }
}

static void connect_once(pair *p, const node_plan *plan)
{
    outcome step;
    p->near = node_connect(p, plan, &step);
    await_count(&p->loop, &step.calls, 1);
    process_tell(&p->peer, &step, sizeof step);
    if (step.status == UCOMM_OK) {
        tell_view(p);
        assert_echo(&p->loop, p->near, SMALL_SIZE);
        assert_echo(&p->loop, p->near, 3 * MIB + 1);
        start_close(p->near, NULL, &step);
        await(&p->loop, &step, UCOMM_OK);
    }
}

attempt try_connection(const node_plan *server, const node_plan *client)
{
    attempt tried = {0};
    process serving;
    process connecting;
    node_start(&serving, server, serve_one);
    process_meet(&serving, NULL);
    node_start(&connecting, client, connect_once);
    process_hear(&connecting, &tried.connected, sizeof tried.connected);

    size_t connections = tried.connected.status == UCOMM_OK;
    process_meet(&serving, NULL);
    process_tell(&serving, &connections, sizeof connections);
    if (connections) {
        process_hear(&connecting, &tried.client, sizeof tried.client);
        process_hear(&serving, &tried.server, sizeof tried.server);
    }
    assert_int_equal(process_wait(&connecting), 0);
    assert_int_equal(process_wait(&serving), 0);
    return tried;
}

void check_link(place at, const attempt *tried, int link, const char *reason)
{
    check_ended(at, &tried->connected, UCOMM_OK);
    if (tried->client.link != link || tried->server.link != link) {
        fail_at(at, "expected link %d, and the client has %d and the server %d: %s", link, tried->client.link,
                tried->server.link, tried->client.reason);
    }
    check_contains(at, tried->client.reason, reason);
    check_contains(at, tried->server.reason, reason);
}
