/* The only calls into hwloc. */
#include "topology/machine.h"

#include "base/bytes.h"
#include "base/list.h"
#include "topology/xml_file.h"

#include <errno.h>
#include <hwloc.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#define NVIDIA_VENDOR 0x10de
#define DISPLAY_CLASS 0x03
#define PORTS_MAX 8
#define PORT_ACTIVE "4"

/* Finds the smallest object of a type that has all these CPUs. NUMA nodes are no ancestors in hwloc's tree. */
static int find_enclosing(hwloc_topology_t tree, hwloc_obj_type_t type, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t best = NULL;
    for (hwloc_obj_t next = NULL; (next = hwloc_get_next_obj_by_type(tree, type, next)) != NULL;) {
        if (hwloc_bitmap_isincluded(cpus, next->cpuset) &&
            (best == NULL || hwloc_bitmap_weight(next->cpuset) < hwloc_bitmap_weight(best->cpuset))) {
            best = next;
        }
    }
    if (best == NULL) {
        return NOWHERE;
    }
    return (int)(type == HWLOC_OBJ_NUMANODE ? best->os_index : best->logical_index);
}

static hwloc_const_cpuset_t cpus_near(hwloc_obj_t device)
{
    while (device->parent != NULL && (device->cpuset == NULL || hwloc_bitmap_iszero(device->cpuset))) {
        device = device->parent;
    }
    return device->cpuset;
}

/* It walks the parents itself, because hwloc_get_common_ancestor_obj() crashes on I/O objects. */
static void locate(hwloc_topology_t tree, hwloc_obj_t device, struct site *site)
{
    if (device->type == HWLOC_OBJ_PCI_DEVICE) {
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        pci_format(site->pci_address, pci->domain, pci->bus, pci->dev, pci->func);
    }
    size_t depth = 0;
    for (hwloc_obj_t above = device->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent) {
        depth++;
    }
    site->bridge_count = smaller(depth, BRIDGES_MAX);
    for (hwloc_obj_t above = device->parent; depth > 0; above = above->parent) {
        if (--depth < BRIDGES_MAX) {
            site->bridges[depth] = above->logical_index;
        }
    }
    site->numa_node = find_enclosing(tree, HWLOC_OBJ_NUMANODE, cpus_near(device));
    site->package = find_enclosing(tree, HWLOC_OBJ_PACKAGE, cpus_near(device));
}

static void copy_info(hwloc_obj_t object, const char *key, char *text, size_t capacity)
{
    const char *value = hwloc_obj_get_info_by_name(object, key);
    if (value != NULL) {
        text_copy_printable(text, capacity, value, strlen(value));
    }
}

static bool add_gpu(ucomm_topology *topology, hwloc_topology_t tree, hwloc_obj_t device)
{
    struct gpu *gpu = machine_add_gpu(topology);
    if (gpu == NULL) {
        return false;
    }
    locate(tree, device, &gpu->site);
    copy_info(device, "PCIDevice", gpu->name, sizeof gpu->name);
    for (hwloc_obj_t child = device->io_first_child; child != NULL; child = child->next_sibling) {
        copy_info(child, "GPUModel", gpu->name, sizeof gpu->name);
        copy_info(child, "NVIDIAUUID", gpu->uuid, sizeof gpu->uuid);
    }
    return hwloc_bitmap_list_asprintf(&gpu->cpus, cpus_near(device)) >= 0;
}

static void choose_port(hwloc_obj_t device, struct adapter *adapter)
{
    int chosen = 1;
    for (int port = 1; port <= PORTS_MAX; port++) {
        char key[sizeof "Port1State"];
        snprintf(key, sizeof key, "Port%dState", port);
        const char *state = hwloc_obj_get_info_by_name(device, key);
        if (state != NULL && strcmp(state, PORT_ACTIVE) == 0) {
            adapter->public.is_down = false;
            chosen = port;
            break;
        }
        adapter->public.is_down |= state != NULL;
    }
    text_add_item(adapter->name, sizeof adapter->name, ":", "%d", chosen);
}

static bool add_adapter(ucomm_topology *topology, hwloc_topology_t tree, hwloc_obj_t device, int kind)
{
    struct adapter *adapter = machine_add_adapter(topology);
    if (adapter == NULL) {
        return false;
    }
    bool is_on_pci = device->parent->type == HWLOC_OBJ_PCI_DEVICE;
    locate(tree, is_on_pci ? device->parent : device, &adapter->site);
    adapter->link_speed = is_on_pci ? device->parent->attr->pcidev.linkspeed : 0;
    adapter->public.kind = kind;
    text_copy_printable(adapter->name, sizeof adapter->name, device->name, strlen(device->name));
    if (kind == UCOMM_ADAPTER_INFINIBAND) {
        choose_port(device, adapter);
    }
    return true;
}

/* hwloc lists Bull's BXI adapters in the same class, though they have no verbs. */
static bool is_infiniband(hwloc_obj_t device)
{
    return device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS &&
           hwloc_obj_get_info_by_name(device, "BXIUUID") == NULL;
}

static bool add_devices(ucomm_topology *topology, hwloc_topology_t tree)
{
    bool added = hwloc_bitmap_list_asprintf(&topology->cpus, hwloc_get_root_obj(tree)->cpuset) >= 0;
    for (hwloc_obj_t device = NULL; added && (device = hwloc_get_next_pcidev(tree, device)) != NULL;) {
        if (device->attr->pcidev.vendor_id == NVIDIA_VENDOR && device->attr->pcidev.class_id >> 8 == DISPLAY_CLASS) {
            added = add_gpu(topology, tree, device);
        }
    }
    for (hwloc_obj_t device = NULL; added && (device = hwloc_get_next_osdev(tree, device)) != NULL;) {
        if (device->name != NULL && is_infiniband(device)) {
            added = add_adapter(topology, tree, device, UCOMM_ADAPTER_INFINIBAND);
        } else if (device->name != NULL && device->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK) {
            added = add_adapter(topology, tree, device, UCOMM_ADAPTER_NETWORK);
        }
    }
    return added;
}

/* An interface gives itself a link-local address as it comes up, whether or not anyone has set it up for use. */
static bool is_routable(const struct sockaddr *address)
{
    if (address != NULL && address->sa_family == AF_INET6) {
        return !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)(const void *)address)->sin6_addr);
    }
    return address != NULL && address->sa_family == AF_INET;
}

static bool can_carry_ip(const struct ifaddrs *addresses, const char *name)
{
    for (const struct ifaddrs *entry = addresses; entry != NULL; entry = entry->ifa_next) {
        if (strcmp(entry->ifa_name, name) == 0 && (entry->ifa_flags & IFF_RUNNING) != 0 &&
            is_routable(entry->ifa_addr)) {
            return true;
        }
    }
    return false;
}

/* hwloc does not record whether an interface is up. */
static int mark_idle_interfaces(ucomm_topology *topology, struct failure *failure)
{
    struct ifaddrs *addresses;
    if (getifaddrs(&addresses) != 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "the network interfaces cannot be listed");
    }
    for (size_t i = 0; i < topology->adapter_count; i++) {
        struct adapter *adapter = &topology->adapters[i];
        if (adapter->public.kind == UCOMM_ADAPTER_NETWORK) {
            adapter->public.is_down = !can_carry_ip(addresses, adapter->name);
        }
    }
    freeifaddrs(addresses);
    return UCOMM_OK;
}

static int load_this_machine(hwloc_topology_t tree, struct failure *failure)
{
    /* These would move the thread from CPU to CPU, connect to X displays, or start other vendors' runtimes.
     * The last leaks, through libpciaccess, and finds no device that hwloc does not find in sysfs. */
    static const char *const intrusive[] = {"x86", "gl", "opencl", "cuda", "rsmi", "levelzero", "pci"};
    for (size_t i = 0; i < COUNT_OF(intrusive); i++) {
        hwloc_topology_set_components(tree, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, intrusive[i]);
    }
    if (hwloc_topology_load(tree) != 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "hwloc cannot read this machine's topology");
    }
    return UCOMM_OK;
}

static int load_file(hwloc_topology_t tree, const char *path, struct failure *failure)
{
    char *text;
    size_t size = 0;
    int status = xml_file_read(path, &text, &size, failure);
    if (status == UCOMM_OK &&
        (hwloc_topology_set_xmlbuffer(tree, text, (int)size) != 0 || hwloc_topology_load(tree) != 0)) {
        status =
            FAIL(failure, UCOMM_E_INVALID,
                 "the topology file \"%s\" is not XML that hwloc %s can read; write it with `lstopo FILE.xml` (from "
                 "hwloc 3, add `--export-xml-flags v2`), or set HWLOC_XML_VERBOSE=1 to see the fault",
                 path, HWLOC_VERSION);
    }
    free(text);
    return status;
}

int hardware_read(ucomm_topology *topology, const char *xml_path, struct failure *failure)
{
    hwloc_topology_t tree;
    if (hwloc_topology_init(&tree) != 0) {
        return FAIL_NO_MEMORY(failure);
    }
    hwloc_topology_set_io_types_filter(tree, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    /* Otherwise a job that is confined to some CPUs would lose the sockets that tell its devices apart. */
    hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);

    int status = xml_path != NULL ? load_file(tree, xml_path, failure) : load_this_machine(tree, failure);
    if (status == UCOMM_OK) {
        topology->is_this_machine = hwloc_topology_is_thissystem(tree) != 0;
        status = add_devices(topology, tree) ? UCOMM_OK : FAIL_NO_MEMORY(failure);
    }
    hwloc_topology_destroy(tree);
    return status == UCOMM_OK && topology->is_this_machine ? mark_idle_interfaces(topology, failure) : status;
}
