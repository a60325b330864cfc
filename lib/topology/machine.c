#include "topology/machine.h"

#include <stdlib.h>
#include <string.h>

static const struct site unknown_site = {.numa_node = NOWHERE, .package = NOWHERE};

struct gpu *machine_add_gpu(ucomm_topology *topology)
{
    struct gpu *gpus = realloc(topology->gpus, (topology->gpu_count + 1) * sizeof *gpus);
    if (gpus == NULL) {
        return NULL;
    }
    topology->gpus = gpus;
    gpus[topology->gpu_count] = (struct gpu){.public.index = -1, .site = unknown_site};
    return &gpus[topology->gpu_count++];
}

struct adapter *machine_add_adapter(ucomm_topology *topology)
{
    struct adapter *adapters = realloc(topology->adapters, (topology->adapter_count + 1) * sizeof *adapters);
    if (adapters == NULL) {
        return NULL;
    }
    topology->adapters = adapters;
    adapters[topology->adapter_count] = (struct adapter){.site = unknown_site};
    return &adapters[topology->adapter_count++];
}

static int compare_gpus(const void *left, const void *right)
{
    return pci_compare(((const struct gpu *)left)->site.pci_address, ((const struct gpu *)right)->site.pci_address);
}

static int compare_adapters(const void *left, const void *right)
{
    const struct adapter *a = left;
    const struct adapter *b = right;
    return a->public.kind != b->public.kind ? a->public.kind - b->public.kind : strverscmp(a->name, b->name);
}

void machine_sort(ucomm_topology *topology)
{
    if (topology->gpu_count > 0) {
        qsort(topology->gpus, topology->gpu_count, sizeof *topology->gpus, compare_gpus);
    }
    if (topology->adapter_count > 0) {
        qsort(topology->adapters, topology->adapter_count, sizeof *topology->adapters, compare_adapters);
    }
}
