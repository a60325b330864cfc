#include "topology/topology.h"

#include "base/program_state.h"
#include "topology/machine.h"

#include <stdio.h>
#include <stdlib.h>

static void publish(ucomm_topology *topology)
{
    for (size_t i = 0; i < topology->adapter_count; i++) {
        struct adapter *adapter = &topology->adapters[i];
        adapter->public.name = adapter->name;
        adapter->public.pci_address = adapter->site.pci_address;
        adapter->public.numa_node = adapter->site.numa_node;
    }
    for (size_t i = 0; i < topology->gpu_count; i++) {
        struct gpu *gpu = &topology->gpus[i];
        gpu->public = (ucomm_gpu){.index = gpu->public.index,
                                  .numa_node = gpu->site.numa_node,
                                  .pci_address = gpu->site.pci_address,
                                  .uuid = gpu->uuid,
                                  .name = gpu->name,
                                  .cpus = gpu->cpus != NULL ? gpu->cpus : topology->cpus,
                                  .net_devices = gpu->net_devices,
                                  .adapter_count = topology->adapter_count,
                                  .adapters = gpu->adapters,
                                  .distances = gpu->distances};
    }
}

static int topology_load(const char *xml_path, ucomm_topology **topology, struct failure *failure)
{
    *topology = NULL;
    ucomm_topology *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    struct program_state program;
    program_state_suspend(&program);
    int status = hardware_read(made, xml_path, failure);
    if (status == UCOMM_OK) {
        machine_sort(made);
        status = numbering_assign(made, failure);
    }
    if (status == UCOMM_OK) {
        status = ranking_make(made, failure);
    }
    program_state_resume(&program);
    if (status != UCOMM_OK) {
        ucomm_topology_destroy(made);
        return status;
    }
    publish(made);
    *topology = made;
    return UCOMM_OK;
}

int topology_nearest_net_devices(int index, char *net_devices, size_t capacity, struct failure *failure)
{
    ucomm_topology *topology;
    TRY(topology_load(NULL, &topology, failure));
    char name[sizeof "-2147483648"];
    snprintf(name, sizeof name, "%d", index);
    const ucomm_gpu *gpu;
    int status = numbering_find(topology, name, &gpu, failure);
    if (status == UCOMM_OK && gpu->net_devices[0] == '\0') {
        status = FAIL(failure, UCOMM_E_NOT_FOUND, "the machine has no network adapter that is up for GPU %d", index);
    }
    if (status == UCOMM_OK) {
        snprintf(net_devices, capacity, "%s", gpu->net_devices);
    }
    ucomm_topology_destroy(topology);
    return status;
}

int ucomm_topology_load(const char *xml_path, ucomm_topology **topology)
{
    return topology != NULL ? topology_load(xml_path, topology, call_failure()) : FAIL_NULL("topology");
}

int ucomm_topology_destroy(ucomm_topology *topology)
{
    if (topology == NULL) {
        return UCOMM_OK;
    }
    for (size_t i = 0; i < topology->gpu_count; i++) {
        free(topology->gpus[i].cpus);
        free(topology->gpus[i].adapters);
        free(topology->gpus[i].distances);
    }
    free(topology->gpus);
    free(topology->adapters);
    free(topology->cpus);
    free(topology);
    return UCOMM_OK;
}

const ucomm_gpu *ucomm_topology_gpu(const ucomm_topology *topology, int index)
{
    for (size_t i = 0; topology != NULL && index >= 0 && i < topology->gpu_count; i++) {
        if (topology->gpus[i].public.index == index) {
            return &topology->gpus[i].public;
        }
    }
    return NULL;
}

const ucomm_adapter *ucomm_topology_adapter(const ucomm_topology *topology, int index)
{
    bool exists = topology != NULL && index >= 0 && (size_t)index < topology->adapter_count;
    return exists ? &topology->adapters[index].public : NULL;
}

int ucomm_topology_find_gpu(const ucomm_topology *topology, const char *name, const ucomm_gpu **gpu)
{
    TRY_NOT_NULL(gpu, "gpu");
    *gpu = NULL;
    if (topology == NULL || name == NULL) {
        return FAIL_NULL(topology == NULL ? "topology" : "name");
    }
    return numbering_find(topology, name, gpu, call_failure());
}
