/* ucomm-info topology */
#include "commands.h"
#include "common/json.h"
#include "common/must.h"
#include "common/typed.h"

#include <stdio.h>
#include <string.h>

static const char *const distances[] = {[UCOMM_DISTANCE_SWITCH] = "switch",
                                        [UCOMM_DISTANCE_HOST_BRIDGE] = "bridge",
                                        [UCOMM_DISTANCE_NUMA_NODE] = "node",
                                        [UCOMM_DISTANCE_PACKAGE] = "package",
                                        [UCOMM_DISTANCE_MACHINE] = "machine"};

static const char legend[] =
    "\nThe nearest thing that they share: a PCI switch, a PCI host bridge, a NUMA node, a CPU\n"
    "package, or only the machine.\n";

static void json_unless_negative(const char *key, int number)
{
    if (number < 0) {
        json_null(key);
    } else {
        json_number(key, number);
    }
}

void topology_json_of_gpu(const ucomm_gpu *gpu)
{
    json_unless_negative("index", gpu->index);
    json_text("pci_address", gpu->pci_address);
    json_text("uuid", gpu->uuid);
    json_text("name", gpu->name);
    json_unless_negative("numa_node", gpu->numa_node);
    json_text("cpus", gpu->cpus);
    json_text("net_devices", gpu->net_devices);
}

/* `distance` may be NULL. */
static void json_of_adapter(const ucomm_adapter *adapter, const char *distance)
{
    json_open(NULL, '{');
    json_text("name", adapter->name);
    json_text("kind", adapter->kind == UCOMM_ADAPTER_INFINIBAND ? "infiniband" : "network");
    json_text("pci_address", adapter->pci_address);
    json_unless_negative("numa_node", adapter->numa_node);
    json_truth("down", adapter->is_down);
    if (distance) {
        json_text("distance", distance);
    }
    json_close('}');
}

static void json_of_gpu_and_adapters(const ucomm_gpu *gpu)
{
    json_open(NULL, '{');
    topology_json_of_gpu(gpu);
    json_open("adapters", '[');
    for (size_t i = 0; i < gpu->adapter_count; i++) {
        json_of_adapter(gpu->adapters[i], distances[gpu->distances[i]]);
    }
    json_close(']');
    json_close('}');
}

static void json_of_machine(const ucomm_topology *topology)
{
    json_open(NULL, '{');
    json_open("gpus", '[');
    for (int i = 0; ucomm_topology_gpu(topology, i); i++) {
        json_of_gpu_and_adapters(ucomm_topology_gpu(topology, i));
    }
    json_close(']');
    json_open("adapters", '[');
    for (int i = 0; ucomm_topology_adapter(topology, i); i++) {
        json_of_adapter(ucomm_topology_adapter(topology, i), NULL);
    }
    json_close(']');
    json_close('}');
}

static const char *or_else(const char *text, const char *otherwise)
{
    return *text ? text : otherwise;
}

/* The next call overwrites it. */
static const char *number_or(int number, const char *otherwise)
{
    static char text[16];
    snprintf(text, sizeof text, "%d", number);
    return number < 0 ? otherwise : text;
}

static void print_gpu(const ucomm_gpu *gpu)
{
    printf("index        %s\n", number_or(gpu->index, "hidden from CUDA"));
    printf("pci_address  %s\nuuid         %s\n", gpu->pci_address, or_else(gpu->uuid, "unknown"));
    printf("name         %s\nnuma_node    %s\n", or_else(gpu->name, "unknown"), number_or(gpu->numa_node, "unknown"));
    printf("cpus         %s\nnet_devices  %s\n", gpu->cpus, or_else(gpu->net_devices, "none"));
    for (size_t i = 0; i < gpu->adapter_count; i++) {
        printf("%-12s %-16s %s%s\n", i ? "" : "adapters", gpu->adapters[i]->name, distances[gpu->distances[i]],
               gpu->adapters[i]->is_down ? " (down)" : "");
    }
    fputs(gpu->adapter_count ? legend : "", stdout);
}

static int wider(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static int column_of(const ucomm_adapter *adapter)
{
    return wider(wider(0, "machine"), adapter->name);
}

static const char *cell(const ucomm_gpu *gpu, const ucomm_adapter *adapter)
{
    size_t rank = 0;
    while (gpu->adapters[rank] != adapter) {
        rank++;
    }
    return adapter->is_down ? "down" : distances[gpu->distances[rank]];
}

static void print_table(const ucomm_topology *topology)
{
    const ucomm_gpu *gpu;
    const ucomm_adapter *adapter;
    int cpus_width = wider(0, "CPUs");
    for (int i = 0; (gpu = ucomm_topology_gpu(topology, i)); i++) {
        cpus_width = wider(cpus_width, gpu->cpus);
    }
    printf("GPU  PCI address   NUMA  %-*s  ", cpus_width, "CPUs");
    for (int i = 0; (adapter = ucomm_topology_adapter(topology, i)); i++) {
        printf("%-*s  ", column_of(adapter), adapter->name);
    }
    puts("net_devices");
    for (int row = 0; (gpu = ucomm_topology_gpu(topology, row)); row++) {
        printf("%-3d  %s  %-4s  %-*s  ", row, gpu->pci_address, number_or(gpu->numa_node, "-"), cpus_width, gpu->cpus);
        for (int i = 0; (adapter = ucomm_topology_adapter(topology, i)); i++) {
            printf("%-*s  ", column_of(adapter), cell(gpu, adapter));
        }
        puts(or_else(gpu->net_devices, "none"));
    }
    fputs(ucomm_topology_adapter(topology, 0) ? legend : "", stdout);
}

static void print_adapters_alone(const ucomm_topology *topology)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    printf("GPUs      none%s", visible ? ", with CUDA_VISIBLE_DEVICES=" : "");
    typed_print(stdout, visible ? visible : "");
    printf("\nAdapters  %s", ucomm_topology_adapter(topology, 0) ? "" : "none");
    const ucomm_adapter *adapter;
    for (int i = 0; (adapter = ucomm_topology_adapter(topology, i)); i++) {
        printf("%s%s%s", i ? ", " : "", adapter->name, adapter->is_down ? " (down)" : "");
    }
    putchar('\n');
}

int topology_command(const info_options *options)
{
    ucomm_topology *topology;
    must(ucomm_topology_load(options->xml, &topology));
    const ucomm_gpu *gpu;
    int status = options->gpu ? ucomm_topology_find_gpu(topology, options->gpu, &gpu) : UCOMM_OK;
    if (status != UCOMM_OK) {
        warnx("%s", ucomm_last_error());
    } else if (options->gpu) {
        (options->json ? json_of_gpu_and_adapters : print_gpu)(gpu);
    } else if (options->json) {
        json_of_machine(topology);
    } else {
        (ucomm_topology_gpu(topology, 0) ? print_table : print_adapters_alone)(topology);
    }
    must(ucomm_topology_destroy(topology));
    return status == UCOMM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
