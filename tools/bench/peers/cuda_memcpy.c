/* cudaMemcpy. The link is "device" within the device, "host" to pinned memory, or "from-host" from pinned memory. */
#include "timing.h"

#include <cuda_runtime_api.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_CANNOT_RUN = 77
};

static enum cudaMemcpyKind direction;

static void must(cudaError_t status)
{
    if (status != cudaSuccess) {
        errx(EXIT_FAILURE, "%s", cudaGetErrorString(status));
    }
}

static double time_copies(size_t size, uint64_t iterations)
{
    bool from_host = direction == cudaMemcpyHostToDevice;
    bool to_host = direction == cudaMemcpyDeviceToHost;
    void *from;
    void *to;
    must(from_host ? cudaMallocHost(&from, size) : cudaMalloc(&from, size));
    must(to_host ? cudaMallocHost(&to, size) : cudaMalloc(&to, size));
    must(cudaMemcpy(to, from, size, direction)); /* The first copy between new buffers is slower. */
    must(cudaDeviceSynchronize());
    double start = seconds_now();
    for (uint64_t i = 0; i < iterations; i++) {
        must(cudaMemcpy(to, from, size, direction));
    }
    must(cudaDeviceSynchronize()); /* A copy within the device returns before it is done. */
    double seconds = seconds_now() - start;
    must(from_host ? cudaFreeHost(from) : cudaFree(from));
    must(to_host ? cudaFreeHost(to) : cudaFree(to));
    return seconds;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    if (strcmp(wanted.link, "from-host") == 0) {
        direction = cudaMemcpyHostToDevice;
    } else {
        direction = plan_choose(wanted.link, "host", "device") ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
    }
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
        errx(EXIT_CANNOT_RUN, "there is no GPU");
    }
    pin_thread(wanted.client_cpu);
    plan_measure(&wanted, time_copies);
    return EXIT_SUCCESS;
}
