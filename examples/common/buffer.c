#include "buffer.h"

#include <stdio.h>
#include <stdlib.h>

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

int buffer_count_devices(void)
{
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0 ? count : 1;
}

const char *buffer_use_device(int device)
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
    return explain(cudaSetDevice(device));
}

static const char *device_allocate(void **data, size_t size)
{
    return explain(cudaMalloc(data, size));
}

static void device_free(void *data)
{
    cudaFree(data);
}

/* cudaMemcpy() may return before the device has the bytes, and a caller may pass UCOMM_BUFFER_READY. */
static const char *device_upload(buffer *self)
{
    cudaError_t error = cudaMemcpy(self->data, self->host, self->size, cudaMemcpyHostToDevice);
    return explain(error != cudaSuccess ? error : cudaDeviceSynchronize());
}

static const char *device_download(void *host, const void *data, size_t size)
{
    return explain(cudaMemcpy(host, data, size, cudaMemcpyDeviceToHost));
}
#else
#define NO_CUDA "this program was built without CUDA"
#define device_allocate(data, size) ((void)(size), NO_CUDA)
#define device_free(data) ((void)(data))
#define device_upload(self) NO_CUDA
#define device_download(host, data, size) NO_CUDA

int buffer_count_devices(void)
{
    return 1;
}

const char *buffer_use_device(int device)
{
    (void)device;
    return NO_CUDA;
}
#endif

void *buffer_device_allocate(size_t size, void *unused)
{
    (void)unused;
    void *data = NULL;
    return device_allocate(&data, size) ? NULL : data;
}

void buffer_device_free(void *data, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    device_free(data);
}

const char *buffer_create(buffer *self, size_t size, uint32_t memory, int device)
{
    *self = (buffer){.host = malloc(size ? size : 1), .size = size, .memory = memory};
    if (!self->host) {
        snprintf(problem, sizeof problem, "out of memory for a buffer of %zu bytes", size);
        return problem;
    }
    if (memory == UCOMM_MEMORY_CUDA) {
        const char *error = buffer_use_device(device);
        return error ? error : device_allocate(&self->data, size ? size : 1);
    }
    self->data = self->host;
    return NULL;
}

void buffer_destroy(buffer *self)
{
    if (self->data && self->data != self->host) {
        device_free(self->data);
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

/* `bytes` is the part that starts at `offset`, in a buffer of `size` bytes. */
static const char *compare(const unsigned char *bytes, size_t length, size_t offset, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != pattern(seed, offset + i)) {
            snprintf(problem, sizeof problem, "wrong data: byte %zu of %zu is 0x%02x, not 0x%02x", offset + i, size,
                     bytes[i], pattern(seed, offset + i));
            return problem;
        }
    }
    return NULL;
}

const char *buffer_download(buffer *self)
{
    return self->memory == UCOMM_MEMORY_CUDA ? device_download(self->host, self->data, self->size) : NULL;
}

const char *buffer_check_pieces(buffer *self, const ucomm_buffer *pieces, size_t count, uint64_t seed)
{
    const char *error = buffer_download(self);
    for (size_t i = 0; !error && i < count; i++) {
        size_t offset = (size_t)((char *)pieces[i].data - (char *)self->data);
        error = compare((unsigned char *)self->host + offset, pieces[i].length, offset, self->size, seed);
    }
    return error;
}

const char *buffer_check(buffer *self, uint64_t seed)
{
    return buffer_check_pieces(self, &(ucomm_buffer){.data = self->data, .length = self->size}, 1, seed);
}

const char *buffer_check_frame(const ucomm_buffer *frame, uint64_t seed)
{
    if (frame->memory != UCOMM_MEMORY_CUDA) {
        return compare(frame->data, frame->length, 0, frame->length, seed);
    }
    static unsigned char chunk[1 << 20];
    const char *error = NULL;
    for (size_t offset = 0; !error && offset < frame->length; offset += sizeof chunk) {
        size_t length = frame->length - offset < sizeof chunk ? frame->length - offset : sizeof chunk;
        error = device_download(chunk, (char *)frame->data + offset, length);
        error = error ? error : compare(chunk, length, offset, frame->length, seed);
    }
    return error;
}
