/* ucomm-info without a command. */
#include "commands.h"
#include "common/json.h"
#include "common/must.h"

#include <stdio.h>
#include <string.h>

typedef struct named_bit {
    const char *name;
    int bit;
} named_bit;

static const named_bit features[] = {{"cuda", UCOMM_FEATURE_CUDA},
                                     {"hwloc", UCOMM_FEATURE_HWLOC},
                                     {"nvtx", UCOMM_FEATURE_NVTX},
                                     {"tls", UCOMM_FEATURE_TLS},
                                     {0}};
static const named_bit device_paths[] = {{"staged", UCOMM_CUDA_SUPPORT_STAGED},
                                         {"cuda_ipc", UCOMM_CUDA_SUPPORT_IPC},
                                         {"rdma", UCOMM_CUDA_SUPPORT_RDMA},
                                         {0}};

typedef struct summary {
    const char *transports;
    int cuda;
    const char *cuda_reason;
    ucomm_topology *topology;
    const char *topology_reason; /* why there is none, or "" */
} summary;

static void json_of_bits(const named_bit *names, int bits)
{
    for (; names->name; names++) {
        json_truth(names->name, bits & names->bit);
    }
}

static void print_json(const summary *found)
{
    json_open(NULL, '{');
    json_text("ucomm_version", ucomm_version());
    json_text("ucx_version", ucomm_ucx_version());
    json_open("features", '{');
    json_of_bits(features, ucomm_features());
    json_close('}');
    json_open("transports", '[');
    for (const char *rest = found->transports; *rest; rest += strspn(rest, ",")) {
        char name[128];
        size_t length = strcspn(rest, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        json_text(NULL, name);
        rest += length;
    }
    json_close(']');
    json_open("cuda", '{');
    json_of_bits(device_paths, found->cuda);
    json_text("reason", found->cuda_reason);
    json_close('}');
    json_open("gpus", '[');
    const ucomm_gpu *gpu;
    for (int i = 0; (gpu = ucomm_topology_gpu(found->topology, i)); i++) {
        json_open(NULL, '{');
        topology_json_of_gpu(gpu);
        json_close('}');
    }
    json_close(']');
    json_text("gpus_reason", found->topology_reason);
    json_close('}');
}

static void print_bits(const char *heading, const named_bit *names, int bits)
{
    printf("%-14s", heading);
    for (; names->name; names++) {
        printf("%s: %s%s", names->name, bits & names->bit ? "yes" : "no", names[1].name ? ", " : "\n");
    }
}

static void print_text(const summary *found)
{
    printf("%-14s%s\n%-14s%s\n", "libucomm", ucomm_version(), "UCX", ucomm_ucx_version());
    print_bits("Built with", features, ucomm_features());
    printf("%-14s%s\n", "Transports", *found->transports ? found->transports : "none");
    print_bits("Device memory", device_paths, found->cuda);
    if (*found->cuda_reason) {
        printf("%-14s%s\n", "", found->cuda_reason);
    }
    if (!ucomm_topology_gpu(found->topology, 0)) {
        printf("%-14s%s%s\n", "GPUs", found->topology ? "none" : "unknown: ", found->topology_reason);
    }
    const ucomm_gpu *gpu;
    for (int i = 0; (gpu = ucomm_topology_gpu(found->topology, i)); i++) {
        printf("GPU %-10d%s  %s  %s\n", gpu->index, gpu->pci_address, gpu->name, gpu->uuid);
    }
}

int summary_command(const info_options *options)
{
    ucomm_context *context = context_with_warnings(options);
    summary found = {.transports = ucomm_context_transports(context)};
    found.cuda = ucomm_context_cuda_support(context, &found.cuda_reason);
    found.topology_reason = ucomm_topology_load(NULL, &found.topology) == UCOMM_OK ? "" : ucomm_last_error();
    (options->json ? print_json : print_text)(&found);
    if (found.topology) {
        must(ucomm_topology_destroy(found.topology));
    }
    must(ucomm_context_destroy(context));
    return EXIT_SUCCESS;
}
