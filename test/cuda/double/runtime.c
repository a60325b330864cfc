/*
 * Test double: the CUDA runtime calls that tests and examples use, so that one source links against either this or the
 * real runtime. They go through the driver's calls, where UCX hooks allocations. The two APIs number errors alike.
 */
#include "internal.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

/* A thread that has no context gets that of device 0. */
static CUresult bind_thread(void)
{
    CUcontext context;
    return require_context(&context) == CUDA_SUCCESS ? context->fault : context_select_for_runtime(0);
}

#define WITH_CONTEXT(call) ((cudaError_t)(bind_thread() != CUDA_SUCCESS ? bind_thread() : (call)))

static CUresult copy_on_legacy_stream(void *to, const void *from, size_t length)
{
    struct CUstream_st legacy;
    job copy;
    TRY(require_stream(NULL, &legacy));
    TRY(describe_copy(&copy, to, from, length));
    copy.kind = JOB_RUNTIME_COPY;
    bool returns_early =
        !is_host_kind(copy.to_kind) && (copy.from_kind == MEMORY_PAGEABLE || !is_host_kind(copy.from_kind));
    if (!returns_early) {
        TRY(queue_wait(queue_mark(legacy)));
        memmove(copy.to_storage, copy.from_storage, length);
        return CUDA_SUCCESS;
    }
    if (copy.from_kind == MEMORY_PAGEABLE) {
        copy.owned = malloc(length);
        if (copy.owned == NULL) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        copy.from_storage = memcpy(copy.owned, from, length);
    }
    queue_submit(legacy, &copy);
    return CUDA_SUCCESS;
}

static CUresult fill_on_legacy_stream(void *address, int value, size_t length)
{
    struct CUstream_st legacy;
    job fill;
    TRY(require_stream(NULL, &legacy));
    TRY(describe_fill(&fill, address, (unsigned char)value, length));
    queue_submit(legacy, &fill);
    return is_host_kind(fill.to_kind) ? queue_wait(queue_mark(legacy)) : CUDA_SUCCESS;
}

const char *cudaGetErrorString(cudaError_t error)
{
    const char *text = error_text((CUresult)error);
    return text != NULL ? text : "unrecognized error code";
}

cudaError_t cudaGetDeviceCount(int *count)
{
    driver_initialise();
    return (cudaError_t)cuDeviceGetCount(count);
}

cudaError_t cudaSetDevice(int device)
{
    return (cudaError_t)context_select_for_runtime(device);
}

cudaError_t cudaDeviceSynchronize(void)
{
    return WITH_CONTEXT(cuCtxSynchronize());
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    CUdeviceptr address = 0;
    cudaError_t status = WITH_CONTEXT(size > 0 ? cuMemAlloc(&address, size) : CUDA_SUCCESS);
    *devPtr = as_pointer(address);
    return status;
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream)
{
    CUdeviceptr address = 0;
    cudaError_t status = WITH_CONTEXT(size > 0 ? cuMemAllocAsync(&address, size, hStream) : CUDA_SUCCESS);
    *devPtr = as_pointer(address);
    return status;
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned int flags)
{
    CUdeviceptr address = 0;
    cudaError_t status = WITH_CONTEXT(cuMemAllocManaged(&address, size, flags));
    *devPtr = as_pointer(address);
    return status;
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    *ptr = NULL;
    return WITH_CONTEXT(size > 0 ? cuMemHostAlloc(ptr, size, 0) : CUDA_SUCCESS);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags)
{
    (void)flags;
    allocation memory = {.kind = MEMORY_PINNED, .size = size, .is_uncounted = true};
    cudaError_t status = WITH_CONTEXT(size > 0 ? memory_allocate(&memory) : CUDA_SUCCESS);
    *pHost = memory.address;
    return status;
}

cudaError_t cudaFree(void *devPtr)
{
    return WITH_CONTEXT(devPtr != NULL ? cuMemFree((uintptr_t)devPtr) : CUDA_SUCCESS);
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream)
{
    (void)hStream;
    return cudaFree(devPtr);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return WITH_CONTEXT(ptr != NULL ? cuMemFreeHost(ptr) : CUDA_SUCCESS);
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    (void)kind;
    return WITH_CONTEXT(count > 0 ? copy_on_legacy_stream(dst, src, count) : CUDA_SUCCESS);
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    return WITH_CONTEXT(count > 0 ? fill_on_legacy_stream(devPtr, value, count) : CUDA_SUCCESS);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    (void)kind;
    return WITH_CONTEXT(cuMemcpyAsync((uintptr_t)dst, (uintptr_t)src, count, stream));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    return WITH_CONTEXT(cuStreamCreate(pStream, flags));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return (cudaError_t)cuStreamDestroy(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return WITH_CONTEXT(cuStreamSynchronize(stream));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    return WITH_CONTEXT(cuLaunchHostFunc(stream, fn, userData));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return WITH_CONTEXT(cuStreamQuery(stream));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    return WITH_CONTEXT(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    return WITH_CONTEXT(cuStreamEndCapture(stream, pGraph));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    allocation memory = allocation_at(ptr);
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
    if (memory.kind != MEMORY_PAGEABLE) {
        attributes->device = memory.device;
        attributes->type = is_host_kind(memory.kind)       ? cudaMemoryTypeHost
                           : memory.kind == MEMORY_MANAGED ? cudaMemoryTypeManaged
                                                           : cudaMemoryTypeDevice;
    }
    return (cudaError_t)bind_thread();
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    return graph == NULL ? cudaSuccess : cudaErrorInvalidValue;
}
