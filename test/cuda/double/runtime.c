/*
 * Test double: the CUDA runtime calls that tests and examples use, so that one source links against either this or the
 * real runtime. They go through the driver's calls, where UCX hooks allocations. The two APIs number errors alike.
 */
#include "internal.h"

#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <string.h>

static CUresult select_device(int device)
{
    static atomic_bool retained[DEVICE_COUNT];
    CUcontext context;
    TRY(cuInit(0));
    TRY(require_device(device));
    if (!atomic_exchange(&retained[device], true)) {
        TRY(cuDevicePrimaryCtxRetain(&context, device));
    }
    cuCtxPopCurrent(NULL);
    return cuCtxPushCurrent(&contexts[device]);
}

/* A thread that has no context gets that of device 0. */
static CUresult bind_thread(void)
{
    CUcontext context;
    return require_context(&context) == CUDA_SUCCESS ? context->fault : select_device(0);
}

#define WITH_CONTEXT(call) ((cudaError_t)(bind_thread() != CUDA_SUCCESS ? bind_thread() : (call)))

static CUresult copy_now(void *to, const void *from, size_t length)
{
    char *to_storage;
    char *from_storage;
    memory_kind kind;
    TRY(allocation_resolve(to, length, &to_storage, &kind));
    TRY(allocation_resolve(from, length, &from_storage, &kind));
    memmove(to_storage, from_storage, length);
    return CUDA_SUCCESS;
}

static CUresult fill_now(void *address, int value, size_t length)
{
    char *storage;
    memory_kind kind;
    TRY(allocation_resolve(address, length, &storage, &kind));
    if (kind == MEMORY_PAGEABLE) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memset(storage, value, length);
    return CUDA_SUCCESS;
}

const char *cudaGetErrorString(cudaError_t error)
{
    const char *text;
    return cuGetErrorString((CUresult)error, &text) == CUDA_SUCCESS ? text : "unrecognized error code";
}

cudaError_t cudaGetDeviceCount(int *count)
{
    cuInit(0);
    return (cudaError_t)cuDeviceGetCount(count);
}

cudaError_t cudaSetDevice(int device)
{
    return (cudaError_t)select_device(device);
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
    return WITH_CONTEXT(count > 0 ? copy_now(dst, src, count) : CUDA_SUCCESS);
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    return WITH_CONTEXT(count > 0 ? fill_now(devPtr, value, count) : CUDA_SUCCESS);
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
    return WITH_CONTEXT(cuStreamDestroy(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return WITH_CONTEXT(cuStreamSynchronize(stream));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    return WITH_CONTEXT(cuLaunchHostFunc(stream, fn, userData));
}

/* A capture makes the stream refuse work, and gives no graph. */
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    capture_begin(mode == cudaStreamCaptureModeGlobal);
    stream->is_capturing = true;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    stream->is_capturing = false;
    *pGraph = NULL;
    return (cudaError_t)capture_end();
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    allocation memory = allocation_at(ptr);
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
    if (memory.kind != MEMORY_PAGEABLE) {
        attributes->device = memory.context->device;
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
