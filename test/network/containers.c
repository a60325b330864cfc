// Processes on one machine that share only some of it, and shared memory that runs out.
#include "node.h"

#include <sched.h>

#define NOBODY 65534

static attempt try_on_one_host(node_plan server, node_plan client)
{
    require_hosts();
    server.host = client.host = host_create();
    strcpy(client.address, ":7000");
    return try_connection(&server, &client);
}

// Whichever side is the one that stands apart.
static void assert_tcp_both_ways(node_plan apart)
{
    attempt tried = try_on_one_host((node_plan){0}, apart);
    assert_link(&tried, UCOMM_LINK_TCP, "shared memory");
    tried = try_on_one_host(apart, (node_plan){0});
    assert_link(&tried, UCOMM_LINK_TCP, "shared memory");
}

static void another_ipc_namespace_gets_tcp(const setup *given)
{
    (void)given;
    assert_tcp_both_ways((node_plan){.own_namespaces = CLONE_NEWIPC});
}

static void another_pid_namespace_gets_tcp(const setup *given)
{
    (void)given;
    assert_tcp_both_ways((node_plan){.own_namespaces = CLONE_NEWPID});
}

static void another_user_gets_tcp(const setup *given)
{
    (void)given;
    assert_tcp_both_ways((node_plan){.user = NOBODY});
}

// UCX's shared memory would come up here, and then lose wake-ups.
static void another_network_namespace_cannot_have_shared_memory(const setup *given)
{
    (void)given;
    network net = network_create();
    attempt tried = try_connection(&(node_plan){.host = net.server},
                                   &(node_plan){.host = net.client, .endpoint.links = UCOMM_LINK_SHARED_MEMORY});
    assert_ended(&tried.connected, UCOMM_E_UNREACHABLE);
    assert_contains(tried.connected.message, "shared memory");
}

// Both have the process id 1.
static void containers_that_share_nothing_get_tcp(const setup *given)
{
    (void)given;
    network net = network_create();
    attempt tried = try_connection(&(node_plan){.host = net.server, .own_namespaces = CLONE_NEWIPC | CLONE_NEWPID},
                                   &(node_plan){.host = net.client, .own_namespaces = CLONE_NEWIPC | CLONE_NEWPID});
    assert_link(&tried, UCOMM_LINK_TCP, "shared memory");
}

// Every node has a mount namespace of its own.
static void one_user_in_two_mount_namespaces_gets_shared_memory(const setup *given)
{
    (void)given;
    attempt tried = try_on_one_host((node_plan){.user = NOBODY}, (node_plan){.user = NOBODY});
    assert_link(&tried, UCOMM_LINK_SHARED_MEMORY, "");
}

static void limit_segments(size_t limit)
{
    FILE *setting = fopen("/proc/sys/kernel/shmmni", "we");
    assert_non_null(setting);
    fprintf(setting, "%zu\n", limit);
    assert_int_equal(fclose(setting), 0);
}

static void close_both(pair *p, ucomm_endpoint *near, ucomm_endpoint *far)
{
    outcome near_closed;
    outcome far_closed;
    start_close(near, NULL, &near_closed);
    start_close(far, NULL, &far_closed);
    await(&p->loop, &near_closed, UCOMM_OK);
    await(&p->loop, &far_closed, UCOMM_OK);
}

static void run_out_of_segments(pair *p, const node_plan *plan)
{
    assert_true(plan->own_namespaces & CLONE_NEWIPC); // The limit must be this process's alone.
    assert_ok(ucomm_listen(p->loop.worker, "127.0.0.1:0", NULL, record_arrival, &p->accepted, &p->listener));
    pair_connect(p);
    ucomm_endpoint *first_near = p->near;
    ucomm_endpoint *first_far = p->far;
    assert_int_equal(ucomm_endpoint_link(first_near), UCOMM_LINK_SHARED_MEMORY);
    size_t held = count_shared_segments();

    // A connection takes three segments on each side. Each of the six is the one too many in turn.
    const size_t per_connection = 6;
    for (size_t spare = 0; spare < per_connection; spare++) {
        limit_segments(per_connection + spare);
        p->setup.endpoint.links = 0;
        pair_connect(p);
        assert_int_equal(ucomm_endpoint_link(p->near), UCOMM_LINK_TCP);
        assert_contains(ucomm_endpoint_link_reason(p->near), "shared memory");
        assert_transfer(&p->loop, p->near, p->far, LARGE_SIZE);
        close_both(p, p->near, p->far);

        outcome failed;
        p->setup.endpoint.links = UCOMM_LINK_SHARED_MEMORY;
        ucomm_endpoint *endpoint = start_connect(p, ucomm_listener_address(p->listener), NULL, &failed);
        await(&p->loop, &failed, UCOMM_E_NO_RESOURCE);
        assert_contains(failed.message, "shared memory");
        assert_ok(ucomm_endpoint_close(endpoint, NULL, NULL, NULL));
        assert_transfer(&p->loop, first_near, first_far, LARGE_SIZE);
        assert_int_equal(count_shared_segments(), held);
    }

    close_both(p, first_near, first_far);
    pair_connect(p);
    assert_int_equal(ucomm_endpoint_link(p->near), UCOMM_LINK_SHARED_MEMORY);
    assert_transfer(&p->loop, p->near, p->far, LARGE_SIZE);
}

static void running_out_of_segments_costs_one_connection(const setup *given)
{
    (void)given;
    require_hosts();
    node_run(&(node_plan){.host = host_create(), .own_namespaces = CLONE_NEWIPC}, run_out_of_segments);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(another_ipc_namespace_gets_tcp, NEEDS_TCP),
        TEST(another_pid_namespace_gets_tcp, NEEDS_TCP),
        TEST(another_user_gets_tcp, NEEDS_TCP),
        TEST(another_network_namespace_cannot_have_shared_memory, ONCE),
        TEST(containers_that_share_nothing_get_tcp, ONCE),
        TEST(one_user_in_two_mount_namespaces_gets_shared_memory, ONCE),
        TEST(running_out_of_segments_costs_one_connection, NEEDS_TCP),
    };
    return RUN_TESTS(tests, argc, argv);
}
