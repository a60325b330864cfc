#include "cuda/driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

/* Several of these names are macros for a versioned symbol, and looking up the plain name would give the old call. */
#define DRIVER_CALLS(X)                                                                                                \
    X(cuGetErrorString)                                                                                                \
    X(cuPointerGetAttributes)                                                                                          \
    X(cuDeviceGet)                                                                                                     \
    X(cuDevicePrimaryCtxRetain)                                                                                        \
    X(cuDevicePrimaryCtxRelease)                                                                                       \
    X(cuCtxPushCurrent)                                                                                                \
    X(cuCtxPopCurrent)                                                                                                 \
    X(cuCtxSynchronize)                                                                                                \
    X(cuStreamCreate)                                                                                                  \
    X(cuStreamSynchronize)                                                                                             \
    X(cuStreamDestroy)                                                                                                 \
    X(cuEventCreate)                                                                                                   \
    X(cuEventRecord)                                                                                                   \
    X(cuEventQuery)                                                                                                    \
    X(cuEventDestroy)                                                                                                  \
    X(cuMemHostAlloc)                                                                                                  \
    X(cuMemFreeHost)                                                                                                   \
    X(cuMemcpyAsync)

#define QUOTE(name) #name
#define DECLARE(name) __typeof__(name) *(name);
#define LOOK_UP(name) complete = look_up(library, QUOTE(name), &driver.name) && complete;

static struct {
    DRIVER_CALLS(DECLARE)
} driver;

const char *cuda_absence = "there is no CUDA driver (libcuda.so.1)";

static bool look_up(void *library, const char *name, void *function_pointer)
{
    void *symbol = dlsym(library, name);
    memcpy(function_pointer, &symbol, sizeof symbol);
    return symbol != NULL;
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return;
    }
    bool complete = true;
    DRIVER_CALLS(LOOK_UP)
    cuda_absence = complete ? NULL : "the CUDA driver is too old";
}

void cuda_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

static int check(CUresult result, const char *action, struct failure *failure)
{
    if (result == CUDA_SUCCESS) {
        return UCOMM_OK;
    }
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return FAIL(failure, result == CUDA_ERROR_OUT_OF_MEMORY ? UCOMM_E_NO_RESOURCE : UCOMM_E_DEVICE,
                "CUDA could not %s: %s (%d)", action, text != NULL ? text : "unknown error", (int)result);
}

bool cuda_find_allocation(const void *pointer, struct cuda_allocation *allocation)
{
    unsigned type = 0;
    unsigned is_managed = 0;
    *allocation = (struct cuda_allocation){0};
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *values[] = {&type, &is_managed, &allocation->context, &allocation->ordinal};

    /* It fails until the program has initialised CUDA, and until then there is no device memory. */
    if (driver.cuPointerGetAttributes(sizeof names / sizeof *names, names, values, (uintptr_t)pointer) !=
        CUDA_SUCCESS) {
        return false;
    }
    allocation->is_managed = is_managed != 0;
    return type == CU_MEMORYTYPE_DEVICE || allocation->is_managed;
}

int cuda_retain_primary_context(int ordinal, cuda_context **context, struct failure *failure)
{
    CUdevice device;
    CUresult result = driver.cuDeviceGet(&device, ordinal);
    if (result == CUDA_SUCCESS) {
        result = driver.cuDevicePrimaryCtxRetain(context, device);
    }
    return check(result, "open the buffer's device", failure);
}

void cuda_release_primary_context(int ordinal)
{
    CUdevice device;
    if (driver.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS) {
        driver.cuDevicePrimaryCtxRelease(device);
    }
}

OFF_HOT_PATH int cuda_enter(cuda_context *context, struct failure *failure)
{
    return check(driver.cuCtxPushCurrent(context), "make the buffer's context current", failure);
}

OFF_HOT_PATH void cuda_leave(void)
{
    CUcontext left;
    driver.cuCtxPopCurrent(&left);
}

bool cuda_wait_for_context(void)
{
    return driver.cuCtxSynchronize() == CUDA_SUCCESS;
}

int cuda_create_stream(cuda_stream **stream, struct failure *failure)
{
    return check(driver.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING), "create a stream", failure);
}

void cuda_destroy_stream(cuda_stream *stream)
{
    driver.cuStreamDestroy(stream);
}

int cuda_create_event(cuda_event **event, struct failure *failure)
{
    return check(driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING), "create an event", failure);
}

void cuda_destroy_event(cuda_event *event)
{
    driver.cuEventDestroy(event);
}

int cuda_allocate_pinned(size_t size, void **memory, struct failure *failure)
{
    return check(driver.cuMemHostAlloc(memory, size, 0), "allocate pinned memory", failure);
}

void cuda_free_pinned(void *memory)
{
    driver.cuMemFreeHost(memory);
}

int cuda_start_copy(void *to, const void *from, size_t size, cuda_stream *stream, cuda_event *done,
                    struct failure *failure)
{
    CUresult result = driver.cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, stream);
    if (result == CUDA_SUCCESS) {
        result = driver.cuEventRecord(done, stream);
        if (result != CUDA_SUCCESS) {
            driver.cuStreamSynchronize(stream); /* nothing else would tell when the user's buffer is free */
        }
    }
    return check(result, "start a copy", failure);
}

int cuda_query_event(cuda_event *event, struct failure *failure)
{
    CUresult result = driver.cuEventQuery(event);
    return result == CUDA_ERROR_NOT_READY ? UCOMM_E_BUSY : check(result, "finish a copy", failure);
}
