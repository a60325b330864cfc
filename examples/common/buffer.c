#include "buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <ucomm.h>

static char problem[200];

#ifdef WITH_CUDA_RUNTIME
#include <cuda_runtime_api.h>

static const char *explain(cudaError_t error)
{
    if (error == cudaSuccess) {
        return NULL;
    }
    snprintf(problem, sizeof problem, "CUDA: %s", cudaGetErrorString(error));
    return problem;
}

static const char *device_allocate(buffer *self, int device)
{
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error != cudaSuccess) {
        snprintf(problem, sizeof problem, "no usable CUDA device: %s", cudaGetErrorString(error));
        return problem;
    }
    if (device >= count) {
        snprintf(problem, sizeof problem, "there is no CUDA device %d: this host has %d", device, count);
        return problem;
    }
    error = cudaSetDevice(device);
    return explain(error != cudaSuccess ? error : cudaMalloc(&self->data, self->size ? self->size : 1));
}

static void device_free(buffer *self)
{
    cudaFree(self->data);
}

/* cudaMemcpy() may return before the device has the bytes, and libucomm needs work on a buffer to have finished. */
static const char *device_upload(buffer *self)
{
    cudaError_t error = cudaMemcpy(self->data, self->host, self->size, cudaMemcpyHostToDevice);
    return explain(error != cudaSuccess ? error : cudaDeviceSynchronize());
}

static const char *device_download(buffer *self)
{
    return explain(cudaMemcpy(self->host, self->data, self->size, cudaMemcpyDeviceToHost));
}
#else
#define NO_CUDA "this program was built without CUDA"
#define device_allocate(self, device) ((void)(device), NO_CUDA)
#define device_free(self) ((void)0)
#define device_upload(self) NO_CUDA
#define device_download(self) NO_CUDA
#endif

const char *buffer_create(buffer *self, size_t size, uint32_t memory, int device)
{
    *self = (buffer){.host = malloc(size ? size : 1), .size = size, .memory = memory};
    if (!self->host) {
        snprintf(problem, sizeof problem, "out of memory for a buffer of %zu bytes", size);
        return problem;
    }
    if (memory == UCOMM_MEMORY_CUDA) {
        return device_allocate(self, device);
    }
    self->data = self->host;
    return NULL;
}

void buffer_destroy(buffer *self)
{
    if (self->data && self->data != self->host) {
        device_free(self);
    }
    free(self->host);
    *self = (buffer){0};
}

/* The offset's high bits are mixed in, so that a piece which lands in the wrong place shows too. */
static unsigned char pattern(uint64_t seed, size_t offset)
{
    return (unsigned char)(seed % 251 + (offset * 0x9E3779B97F4A7C15ULL >> 56));
}

const char *buffer_fill(buffer *self, uint64_t seed)
{
    unsigned char *bytes = self->host;
    for (size_t i = 0, size = self->size; i < size; i++) {
        bytes[i] = pattern(seed, i);
    }
    return self->memory == UCOMM_MEMORY_CUDA ? device_upload(self) : NULL;
}

const char *buffer_check(buffer *self, uint64_t seed)
{
    const char *error = self->memory == UCOMM_MEMORY_CUDA ? device_download(self) : NULL;
    const unsigned char *bytes = self->host;
    for (size_t i = 0; !error && i < self->size; i++) {
        if (bytes[i] != pattern(seed, i)) {
            snprintf(problem, sizeof problem, "wrong data: byte %zu of %zu is 0x%02x, not 0x%02x", i, self->size,
                     bytes[i], pattern(seed, i));
            error = problem;
        }
    }
    return error;
}
