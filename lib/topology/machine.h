/* A topology is made in three steps: the hardware is read, its GPUs are numbered, and each ranks the adapters. */
#ifndef UCOMM_TOPOLOGY_MACHINE_H
#define UCOMM_TOPOLOGY_MACHINE_H

#include "cuda/driver.h"
#include "topology/pci.h"
#include "ucomm/topology.h"

#define BRIDGES_MAX 32
#define ADAPTER_NAME_MAX 80
#define NOWHERE (-1)

/* Where a device is plugged in. */
struct site {
    char pci_address[PCI_ADDRESS_MAX];
    unsigned bridges[BRIDGES_MAX]; /* those above it, from its host bridge down */
    size_t bridge_count;
    int numa_node;
    int package;
};

struct adapter {
    ucomm_adapter public;
    struct site site;
    char name[ADAPTER_NAME_MAX];
    float link_speed;
    size_t chosen_count; /* by how many GPUs */
};

struct gpu {
    ucomm_gpu public;
    struct site site;
    char uuid[CUDA_UUID_MAX];
    char name[CUDA_NAME_MAX];
    char *cpus; /* NULL if it is near all of them */
    char net_devices[2 * ADAPTER_NAME_MAX];
    const ucomm_adapter **adapters;
    int *distances;
};

struct ucomm_topology {
    struct gpu *gpus;
    size_t gpu_count;
    struct adapter *adapters;
    size_t adapter_count;
    char *cpus;
    bool is_this_machine;
    char visibility[128]; /* the value of CUDA_VISIBLE_DEVICES, as a remark for error messages */
};

/* These return NULL when out of memory. They reallocate the array, so keep no pointer until all have been added. */
struct gpu *machine_add_gpu(ucomm_topology *topology);
struct adapter *machine_add_adapter(ucomm_topology *topology);

/* Sorts the GPUs by PCI address, and the adapters by kind and name. */
void machine_sort(ucomm_topology *topology);

int hardware_read(ucomm_topology *topology, const char *xml_path, struct failure *failure);

int numbering_assign(ucomm_topology *topology, struct failure *failure);
int numbering_find(const ucomm_topology *topology, const char *name, const ucomm_gpu **gpu, struct failure *failure);

int ranking_make(ucomm_topology *topology, struct failure *failure);

#endif
