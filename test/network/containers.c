// Processes on one machine that share only some of it, and shared memory that runs out.
#include "node.h"

#include <sched.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define NOBODY 65534

static attempt try_on_one_host(node_plan server, node_plan client)
{
    require_hosts();
    server.host = client.host = host_create();
    strcpy(client.address, ":7000");
    return try_connection(&server, &client);
}

static void assert_memfd(attempt tried)
{
    assert_link(&tried, UCOMM_LINK_SHARED_MEMORY, "");
    assert_string_equal(tried.client.transports, "memfd/memory");
    assert_string_equal(tried.server.transports, "memfd/memory");
}

// Whichever side is the one that stands apart.
static void the_containers_of_a_pod_get_the_memfd_link(const setup *given)
{
    (void)given;
    const node_plan apart[] = {{.own_namespaces = CLONE_NEWIPC}, {.own_namespaces = CLONE_NEWPID}, {.user = NOBODY}};
    for (size_t i = 0; i < COUNT(apart); i++) {
        assert_memfd(try_on_one_host((node_plan){0}, apart[i]));
        assert_memfd(try_on_one_host(apart[i], (node_plan){0}));
    }
}

// UCX's shared memory would come up here, and then lose wake-ups.
static void other_networks_get_it_if_they_share_dev_shm(const setup *given)
{
    (void)given;
    network net = network_create();
    node_plan server = {.host = net.server, .shares_dev_shm = true, .user = NOBODY};
    node_plan client = {.host = net.client, .shares_dev_shm = true, .endpoint.links = UCOMM_LINK_SHARED_MEMORY};
    mode_t mask = umask(077);
    assert_memfd(try_connection(&server, &client));
    umask(mask);
    client.shares_dev_shm = false;
    attempt tried = try_connection(&server, &client);
    assert_ended(&tried.connected, UCOMM_E_UNREACHABLE);
    assert_contains(tried.connected.message, "shared memory & another network namespace & unix:");
}

// As a client that moves its control socket does. The file is stale once the socket is closed.
static int bind_in_dev_shm(struct sockaddr_un *address, const char *ending)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "/dev/shm/ucomm-%031x%s", (unsigned)getpid(), ending);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)address, sizeof *address), 0);
    assert_int_equal(chmod(address->sun_path, DEFFILEMODE), 0);
    return fd;
}

static void a_client_removes_the_socket_file_of_one_that_was_killed(const setup *given)
{
    (void)given;
    network net = network_create();
    struct sockaddr_un stale, live, anothers;
    close(bind_in_dev_shm(&stale, "0"));
    close(bind_in_dev_shm(&anothers, "0.sock"));
    int fd = bind_in_dev_shm(&live, "1");
    attempt tried = try_connection(&(node_plan){.host = net.server, .shares_dev_shm = true},
                                   &(node_plan){.host = net.client, .shares_dev_shm = true});
    bool stale_stayed = unlink(stale.sun_path) == 0;
    bool others_stayed = unlink(live.sun_path) + unlink(anothers.sun_path) == 0;
    close(fd);
    assert_memfd(tried);
    assert_false(stale_stayed);
    assert_true(others_stayed);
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
    assert_string_equal(tried.client.transports, "sysv/memory");
}

static void limit_segments(size_t limit)
{
    FILE *setting = fopen("/proc/sys/kernel/shmmni", "we");
    assert_non_null(setting);
    fprintf(setting, "%zu\n", limit);
    assert_int_equal(fclose(setting), 0);
}

static size_t count_hosts_segments(void)
{
    struct shm_info usage;
    assert_true(shmctl(0, SHM_INFO, (void *)&usage) >= 0);
    return (size_t)usage.used_ids;
}

static void connect_under_limits_on_segments(pair *p, const node_plan *plan)
{
    assert_true(plan->own_namespaces & CLONE_NEWIPC); // The limit must be this process's alone.
    assert_ok(ucomm_listen(p->loop.worker, "127.0.0.1:0", NULL, record_arrival, &p->accepted, &p->listener));
    // A connection takes three segments on each side. Under some of these limits only its first side gets them.
    for (size_t limit = 0; limit <= 72; limit += 6) {
        limit_segments(limit);
        pair_connect(p);
        assert_int_equal(ucomm_endpoint_link(p->near), UCOMM_LINK_SHARED_MEMORY);
        assert_transfer(&p->loop, p->near, p->far, LARGE_SIZE);
        assert_int_equal(count_hosts_segments(), limit / 24 * 6);
    }
}

static void links_leave_the_host_most_of_its_segments(const setup *given)
{
    (void)given;
    require_hosts();
    require_fds(4096);
    node_run(&(node_plan){.host = host_create(), .own_namespaces = CLONE_NEWIPC}, connect_under_limits_on_segments);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_containers_of_a_pod_get_the_memfd_link, ONCE),
        TEST(other_networks_get_it_if_they_share_dev_shm, ONCE),
        TEST(a_client_removes_the_socket_file_of_one_that_was_killed, ONCE),
        TEST(containers_that_share_nothing_get_tcp, ONCE),
        TEST(one_user_in_two_mount_namespaces_gets_shared_memory, ONCE),
        TEST(links_leave_the_host_most_of_its_segments, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
