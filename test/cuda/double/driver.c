/* Test double: initialisation and the texts of errors. */
#include "internal.h"

#include <pthread.h>

static _Atomic bool initialised;
static bool forked;

/* The real driver is of no use in the child of a process that had initialised it. */
static void disable_in_child(void)
{
    forked = true;
}

CUresult driver_initialise(void)
{
    if (!initialised) {
        pthread_atfork(NULL, NULL, disable_in_child);
        initialised = true;
    }
    return require_driver();
}

CUresult cuInit(unsigned int Flags)
{
    COUNT_CALL();
    return Flags == 0 ? driver_initialise() : CUDA_ERROR_INVALID_VALUE;
}

CUresult require_driver(void)
{
    return initialised && !forked ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

const char *error_text(CUresult error)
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
        {CUDA_ERROR_ALREADY_MAPPED, "resource already mapped"},
        {CUDA_ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state"},
        {CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "part or all of the requested memory range is already mapped"},
        {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"},
        {CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "operation failed due to a previous error during capture"},
        {CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "operation would make the legacy stream depend on a capturing stream"},
        {CUDA_ERROR_NOT_SUPPORTED, "operation not supported"},
    };
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        if (texts[i].error == error) {
            return texts[i].text;
        }
    }
    return NULL;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    COUNT_CALL();
    *pStr = error_text(error);
    return *pStr != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
