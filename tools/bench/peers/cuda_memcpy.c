/* cudaMemcpy from a device buffer. The link says where to: "device", or "host" for pinned memory. */
#include "timing.h"

#include <cuda_runtime_api.h>
#include <err.h>
#include <stdlib.h>

enum {
    EXIT_CANNOT_RUN = 77
};

static bool to_host;

static void must(cudaError_t status)
{
    if (status != cudaSuccess) {
        errx(EXIT_FAILURE, "%s", cudaGetErrorString(status));
    }
}

static double time_copies(size_t size, uint64_t iterations)
{
    void *from;
    void *to;
    must(cudaMalloc(&from, size));
    must(to_host ? cudaMallocHost(&to, size) : cudaMalloc(&to, size));
    double start = seconds_now();
    for (uint64_t i = 0; i < iterations; i++) {
        must(cudaMemcpy(to, from, size, to_host ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice));
    }
    must(cudaDeviceSynchronize()); /* A copy within the device returns before it is done. */
    double seconds = seconds_now() - start;
    must(cudaFree(from));
    must(to_host ? cudaFreeHost(to) : cudaFree(to));
    return seconds;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    to_host = plan_choose(wanted.link, "host", "device");
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
        errx(EXIT_CANNOT_RUN, "there is no GPU");
    }
    pin_thread(wanted.client_cpu);
    plan_measure(&wanted, time_copies);
    return EXIT_SUCCESS;
}
