#include "ucx/adapters.h"

#include "base/bytes.h"
#include "base/list.h"
#include "base/locked_memory.h"
#include "base/memory_limits.h"
#include "ucx/report.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PORT_NAME_MAX 64
#define PORTS_MAX 16 /* UCX opens no more adapters than this */
#define PORT_IS_ACTIVE 4

/* A buffer of 8 KiB with UCX's descriptor. */
#define SEND_BUFFER (17 * KIB / 2)

/* UCX spreads a transfer over two, and more would only cost each private worker more. */
#define PORTS_OF_PRIVATE_WORKER 2

/* Each adapter pins its own copy of everything, so a limit must allow this much for each. */
#define LIMIT_PER_ROOMY_PORT (1024 * MIB)
#define LIMIT_PER_FRUGAL_PORT (32 * MIB)

const struct rdma_sizes rdma_roomy_sizes = {.pinned_at_once = 6 * MIB,
                                            .pinned_later = MIB,
                                            .pinned_per_link = (48 + 1 + 32) * SEND_BUFFER,
                                            .send_buffers = 48,
                                            .window = 48,
                                            .links = 320,
                                            .one_sided_load = 32,
                                            .load_of_copying = 1};

const struct rdma_sizes rdma_frugal_sizes = {.pinned_at_once = 1536 * KIB,
                                             .pinned_later = 384 * KIB,
                                             .pinned_per_link = (6 + 1 + 2) * SEND_BUFFER,
                                             .send_buffers = 6,
                                             .window = 20,
                                             .links = 128,
                                             .one_sided_load = 8,
                                             .load_of_copying = 4};

/* Best first. Only one family is used, since each costs queues and memory in every worker. */
static const struct rdma_transport transports[] = {
    {"rc_mlx5", "rc_x", true, true},   {"rc_verbs", "rc_v", true, true},   {"dc_mlx5", "dc_x", true, false},
    {"ud_mlx5", "ud_x", false, false}, {"ud_verbs", "ud_v", false, false},
};

struct port {
    char name[PORT_NAME_MAX]; /* "mlx5_0:1" */
    uint64_t rate;
    bool is_near;
    bool is_soft_roce;
};

/* EFA has no completion events, whichever transport drives it. Only EFA has srd. */
static bool is_efa(const char *resources, const char *port)
{
    char item[PORT_NAME_MAX + sizeof "srd/,"];
    snprintf(item, sizeof item, "srd/%s,", port);
    return ucx_report_find(resources, item) != NULL;
}

const char *adapters_explain_unused(const char *resources, bool is_wanted)
{
    if (ucx_report_find(resources, "srd/") != NULL) {
        return "the adapter is EFA (UCX's srd), which cannot wake the loop";
    }
    glob_t found;
    if (!is_wanted || glob("/sys/class/infiniband/*/ports/*", GLOB_NOSORT, NULL, &found) != 0) {
        return NULL;
    }
    globfree(&found);
    return "UCX did not offer this host's adapter when the context was created: its port was down, /dev/infiniband is "
           "missing, or UCX lacks its verbs modules";
}

static size_t list_ports(const char *resources, const struct rdma_transport *transport, struct port *ports)
{
    char prefix[PORT_NAME_MAX];
    size_t prefix_length = (size_t)snprintf(prefix, sizeof prefix, "%s/", transport->name);
    size_t count = 0;
    for (const char *item = resources; count < PORTS_MAX && (item = ucx_report_find(item, prefix)) != NULL;) {
        item += prefix_length;
        size_t length = strcspn(item, ",");
        snprintf(ports[count].name, PORT_NAME_MAX, "%.*s", (int)length, item);
        count += !is_efa(resources, ports[count].name);
        item += length;
    }
    return count;
}

const struct rdma_transport *adapters_find_transport(const char *resources)
{
    struct port ports[PORTS_MAX];
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        if (list_ports(resources, &transports[i], ports) > 0) {
            return &transports[i];
        }
    }
    return NULL;
}

static int length_of_adapter(const struct port *port)
{
    return (int)strcspn(port->name, ":");
}

/* Returns whether the port is up. One of which sysfs says nothing is left for UCX to try. */
static bool look_up(struct port *port, int numa_node)
{
    char adapter[PORT_NAME_MAX + sizeof "/sys/class/infiniband/"];
    char folder[sizeof adapter + PORT_NAME_MAX + sizeof "/ports/"];
    const char *number = strchr(port->name, ':');
    snprintf(adapter, sizeof adapter, "/sys/class/infiniband/%.*s", length_of_adapter(port), port->name);
    snprintf(folder, sizeof folder, "%s/ports/%s", adapter, number != NULL ? number + 1 : "1");
    port->rate = read_number_in_file(folder, "rate", "", 0);
    port->is_near = read_number_in_file(adapter, "device/numa_node", "", UINT64_MAX) == (uint64_t)numa_node;
    char parent[sizeof adapter + sizeof "/parent"];
    snprintf(parent, sizeof parent, "%s/parent", adapter);
    port->is_soft_roce = access(parent, F_OK) == 0;
    return read_number_in_file(folder, "state", "", PORT_IS_ACTIVE) == PORT_IS_ACTIVE;
}

/* A slow port is usually on another network, for management. Ties go by name, so that like hosts choose alike. */
static int compare_ports(const void *first, const void *second)
{
    const struct port *one = first;
    const struct port *other = second;
    if (one->rate != other->rate) {
        return one->rate > other->rate ? -1 : 1;
    }
    return one->is_near != other->is_near ? other->is_near - one->is_near : strcmp(one->name, other->name);
}

static bool is_first_of_adapter(const struct port *ports, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (strncmp(ports[i].name, ports[index].name, (size_t)length_of_adapter(&ports[index]) + 1) == 0) {
            return false;
        }
    }
    return true;
}

int adapters_plan(const char *resources, int numa_node, struct rdma_plan *plan, struct failure *failure)
{
    uint64_t limit = locked_memory_limit();
    bool is_frugal = limit < LIMIT_PER_ROOMY_PORT;
    *plan = (struct rdma_plan){.transport = adapters_find_transport(resources),
                               .sizes = is_frugal ? &rdma_frugal_sizes : &rdma_roomy_sizes};
    struct port ports[PORTS_MAX];
    size_t count = 0;
    for (size_t i = 0, all = list_ports(resources, plan->transport, ports); i < all; i++) {
        ports[count] = ports[i];
        count += look_up(&ports[count], numa_node);
    }
    if (count == 0) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the port of every adapter is down");
    }
    qsort(ports, count, sizeof *ports, compare_ports);
    count = smaller(count, larger(limit / (is_frugal ? LIMIT_PER_FRUGAL_PORT : LIMIT_PER_ROOMY_PORT), 1));
    if (is_frugal || !plan->transport->can_share_worker) {
        count = smaller(count, PORTS_OF_PRIVATE_WORKER);
    }
    for (size_t i = 0; i < count; i++) {
        text_add_item(plan->net_devices, sizeof plan->net_devices, ",", "%s", ports[i].name);
        plan->ports++;
        plan->keeps_queue_pairs |= ports[i].is_soft_roce;
        plan->adapters += is_first_of_adapter(ports, i);
    }
    return UCOMM_OK;
}
