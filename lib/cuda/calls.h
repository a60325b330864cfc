/* The driver's functions, for the files of this folder. */
#ifndef UCOMM_CUDA_CALLS_H
#define UCOMM_CUDA_CALLS_H

#include "cuda/driver.h"

#include <cuda.h>

/* Several of these names are macros for a versioned symbol, and looking up the plain name would give the old call. */
#define DRIVER_CALLS(X)                                                                                                \
    X(cuGetErrorString)                                                                                                \
    X(cuInit)                                                                                                          \
    X(cuPointerGetAttributes)                                                                                          \
    X(cuDeviceGet)                                                                                                     \
    X(cuDeviceGetAttribute)                                                                                            \
    X(cuDeviceGetName)                                                                                                 \
    X(cuDeviceGetUuid)                                                                                                 \
    X(cuDeviceGetCount)                                                                                                \
    X(cuDevicePrimaryCtxGetState)                                                                                      \
    X(cuDevicePrimaryCtxRetain)                                                                                        \
    X(cuDevicePrimaryCtxRelease)                                                                                       \
    X(cuCtxGetCurrent)                                                                                                 \
    X(cuCtxGetDevice)                                                                                                  \
    X(cuCtxPushCurrent)                                                                                                \
    X(cuCtxPopCurrent)                                                                                                 \
    X(cuThreadExchangeStreamCaptureMode)                                                                               \
    X(cuStreamCreate)                                                                                                  \
    X(cuStreamGetCtx)                                                                                                  \
    X(cuStreamIsCapturing)                                                                                             \
    X(cuStreamQuery)                                                                                                   \
    X(cuStreamSynchronize)                                                                                             \
    X(cuStreamDestroy)                                                                                                 \
    X(cuEventCreate)                                                                                                   \
    X(cuEventRecord)                                                                                                   \
    X(cuEventQuery)                                                                                                    \
    X(cuEventDestroy)                                                                                                  \
    X(cuIpcGetMemHandle)                                                                                               \
    X(cuIpcOpenMemHandle)                                                                                              \
    X(cuIpcCloseMemHandle)                                                                                             \
    X(cuMemAlloc)                                                                                                      \
    X(cuMemFree)                                                                                                       \
    X(cuMemHostAlloc)                                                                                                  \
    X(cuMemFreeHost)                                                                                                   \
    X(cuMemcpyAsync)

#define DECLARE(name) __typeof__(name) *(name);

/* CUmemcpyAttributes, which headers before 12.8 lack. */
struct batch_attributes {
    int source_order;
    int location_hints[4];
    unsigned flags;
};

extern struct driver_calls {
    DRIVER_CALLS(DECLARE)

    /* cuMemcpyBatchAsync as CUDA 12.8 has it, or NULL on an older driver. CUDA 13 changed its parameters under another
     * symbol, and its drivers keep this one, so it serves whichever headers we were built with. */
    CUresult (*copy_batch)(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count,
                           struct batch_attributes *attributes, size_t *first_copies, size_t attribute_count,
                           size_t *failed_copy, CUstream stream);
} driver;

/* A failure says "CUDA could not `action`". */
int cuda_check(CUresult result, const char *action, struct failure *failure);

#endif
