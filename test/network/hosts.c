#include "hosts.h"

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(bool done, const char *what)
{
    if (!done) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
}

static bool succeeded(pid_t child)
{
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void run_shell(const char *commands)
{
    execl("/bin/sh", "sh", "-ec", commands, (char *)NULL);
    _exit(EXIT_FAILURE);
}

// UCX lists interfaces in /sys, which shows those of the namespace that it was mounted from.
static bool mount_own_sys(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("sysfs", "/sys", "sysfs", 0, NULL) == 0;
}

// Tries the commands on a host that lasts no longer than they do.
static bool works_on_a_new_host(const char *commands)
{
    pid_t child = fork();
    if (child == 0) {
        if (unshare(CLONE_NEWNET) != 0 || !mount_own_sys()) {
            _exit(EXIT_FAILURE);
        }
        run_shell(commands);
    }
    return succeeded(child);
}

const char *hosts_unavailable(void)
{
    if (!works_on_a_new_host("true")) {
        return "making network and mount namespaces needs root's privileges";
    }
    if (!works_on_a_new_host("ip link add name br0 type bridge; ip link add type veth; nft add table inet probe")) {
        return "ip (iproute2) or nft (nftables) is missing, or the kernel lacks bridges, veth or nftables";
    }
    return NULL;
}

static test_host current_host(void)
{
    test_host host = {open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)};
    require(host.namespace_fd >= 0, "open the network namespace");
    return host;
}

static void move_to(test_host host)
{
    require(setns(host.namespace_fd, CLONE_NEWNET) == 0, "enter a network namespace");
}

test_host host_create(void)
{
    test_host home = current_host();
    require(unshare(CLONE_NEWNET) == 0, "make a network namespace");
    test_host host = current_host();
    move_to(home);
    close(home.namespace_fd);
    host_run(host, "ip link set lo up");
    return host;
}

void host_enter(test_host host)
{
    move_to(host);
    require(mount_own_sys(), "mount /sys");
    require(mount("tmpfs", "/dev/shm", "tmpfs", 0, NULL) == 0, "mount /dev/shm"); // Or hosts would share memory.
}

int host_socket(test_host host, int family)
{
    test_host home = current_host();
    move_to(host);
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(fd >= 0, "make a socket");
    move_to(home);
    close(home.namespace_fd);
    return fd;
}

void host_run(test_host host, const char *format, ...)
{
    char commands[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(commands, sizeof commands, format, arguments);
    va_end(arguments);

    pid_t child = fork();
    if (child == 0) {
        move_to(host);
        run_shell(commands);
    }
    if (!succeeded(child)) {
        fprintf(stderr, "failed on a test host: %s\n", commands);
        _exit(EXIT_FAILURE);
    }
}

// The kernel takes up to a second to mark an interface as running, and until then UCX and bridges ignore it.
static void await_running(test_host host, const char *interface_name)
{
    host_run(host, "for _ in $(seq 500); do ip link show dev %s | grep -q 'state UP' && exit; sleep 0.01; done; false",
             interface_name);
}

void host_cable(test_host one, const char *one_interface, test_host other, const char *other_interface)
{
    host_run(one, "ip link add name %s up type veth peer name %s netns /proc/%d/fd/%d", one_interface, other_interface,
             getpid(), other.namespace_fd);
    host_run(other, "ip link set dev %s up", other_interface);
    await_running(one, one_interface);
    await_running(other, other_interface);
}

test_host switch_create(void)
{
    test_host network_switch = host_create();
    host_run(network_switch, "ip link add name br0 up type bridge mcast_snooping 0");
    return network_switch;
}

static void cable_to_switch(test_host host, const char *interface_name, test_host network_switch, int number)
{
    char port[16];
    snprintf(port, sizeof port, "port%d", number);
    host_cable(host, interface_name, network_switch, port);
    switch_heal(network_switch, number);
}

void host_plug(test_host host, test_host network_switch, int number)
{
    cable_to_switch(host, "eth0", network_switch, number);
    host_run(host, "ip address add 192.0.2.%d/24 dev eth0; ip address add 2001:db8::%d/64 dev eth0 nodad", number,
             number);
}

void host_add_dead_ends(test_host host, test_host outside_switch, int number, int bridges)
{
    cable_to_switch(host, "wan0", outside_switch, number);
    host_run(host,
             "ip address add 203.0.113.%d/24 dev wan0; ip neighbour add 203.0.113.254 lladdr 2:0:0:0:0:1 dev wan0; "
             "ip route add default via 203.0.113.254; "
             "nft 'table inet wall { chain in { type filter hook input priority 0; iifname wan0 drop; }; }'; "
             "for i in $(seq %d); do echo link add name br$i up type bridge; "
             "echo address add 10.%d.$i.1/24 dev br$i; done | ip -batch -",
             number, bridges, number);
}

void switch_cut(test_host network_switch, int number)
{
    host_run(network_switch, "ip link set dev port%d nomaster", number);
}

void switch_heal(test_host network_switch, int number)
{
    host_run(network_switch, "ip link set dev port%d master br0", number);
}
