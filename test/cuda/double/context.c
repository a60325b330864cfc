/* Test double: initialisation, devices, and each thread's stack of contexts. */
#include "internal.h"

#include <pthread.h>

enum {
    STACK_LIMIT = 16
};

struct CUctx_st contexts[DEVICE_COUNT] = {{.device = 0}, {.device = 1}};
struct counters counters;

static _Atomic bool initialised;
static bool forked;
static _Thread_local CUcontext stack[STACK_LIMIT];
static _Thread_local int depth;

/* The real driver is of no use in the child of a process that had initialised it. */
static void disable_in_child(void)
{
    forked = true;
}

CUresult cuInit(unsigned int Flags)
{
    if (Flags != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (!initialised) {
        pthread_atfork(NULL, NULL, disable_in_child);
        initialised = true;
    }
    return require_driver();
}

CUresult require_driver(void)
{
    return initialised && !forked ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult require_device(CUdevice device)
{
    TRY(require_driver());
    return device >= 0 && device < DEVICE_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult require_context(CUcontext *context)
{
    TRY(cuCtxGetCurrent(context));
    if (*context == NULL) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    return (*context)->references > 0 ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult require_healthy_context(CUcontext *context)
{
    TRY(require_context(context));
    return (*context)->fault;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    static const struct {
        CUresult error;
        const char *text;
    } texts[] = {
        {CUDA_SUCCESS, "no error"},
        {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
        {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
        {CUDA_ERROR_NOT_INITIALIZED, "initialization error"},
        {CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"},
        {CUDA_ERROR_INVALID_CONTEXT, "invalid device context"},
        {CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported between these two devices"},
        {CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"},
        {CUDA_ERROR_NOT_FOUND, "named symbol not found"},
        {CUDA_ERROR_NOT_READY, "device not ready"},
        {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
        {CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"},
        {CUDA_ERROR_NOT_SUPPORTED, "operation not supported"},
    };
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        if (texts[i].error == error) {
            *pStr = texts[i].text;
            return CUDA_SUCCESS;
        }
    }
    *pStr = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    TRY(require_driver());
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    TRY(require_device(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    TRY(require_device(dev));
    contexts[dev].references++;
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    TRY(require_device(dev));
    if (contexts[dev].references == 0) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    contexts[dev].references--;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active)
{
    TRY(require_device(dev));
    *flags = 0;
    *active = contexts[dev].references > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    TRY(require_driver());
    *pctx = depth > 0 ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    CUcontext context;
    TRY(require_context(&context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    TRY(require_driver());
    if (ctx == NULL || depth == STACK_LIMIT) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    TRY(require_driver());
    if (depth == 0) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    depth--;
    if (pctx != NULL) {
        *pctx = stack[depth];
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    CUcontext context;
    TRY(require_context(&context));
    return queue_wait_for_context(context);
}

cuda_double_counts cuda_double_count(void)
{
    cuda_double_counts counts = {
        .streams = counters.streams,
        .events = counters.events,
        .pinned_bytes = counters.pinned_bytes,
        .ipc_mappings = counters.ipc_mappings,
        .copies_in_flight = counters.copies_in_flight,
        .pointer_lookups = counters.pointer_lookups,
        .event_queries = counters.event_queries,
        .unpinned_copies = counters.unpinned_copies,
        .staged_bytes = counters.staged_bytes,
        .direct_bytes = counters.direct_bytes,
    };
    for (int device = 0; device < DEVICE_COUNT; device++) {
        counts.contexts += contexts[device].references > 0;
        counts.context_references += (size_t)contexts[device].references;
    }
    return counts;
}
