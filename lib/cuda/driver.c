#include "cuda/driver.h"

#include "base/assertion.h"
#include "base/library.h"
#include "base/program_state.h"

#include <cuda.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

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
    X(cuCtxSynchronize)                                                                                                \
    X(cuThreadExchangeStreamCaptureMode)                                                                               \
    X(cuStreamCreate)                                                                                                  \
    X(cuStreamGetCtx)                                                                                                  \
    X(cuStreamIsCapturing)                                                                                             \
    X(cuStreamSynchronize)                                                                                             \
    X(cuStreamDestroy)                                                                                                 \
    X(cuEventCreate)                                                                                                   \
    X(cuEventRecord)                                                                                                   \
    X(cuEventQuery)                                                                                                    \
    X(cuEventDestroy)                                                                                                  \
    X(cuIpcGetMemHandle)                                                                                               \
    X(cuIpcOpenMemHandle)                                                                                              \
    X(cuIpcCloseMemHandle)                                                                                             \
    X(cuMemGetAddressRange)                                                                                            \
    X(cuMemAlloc)                                                                                                      \
    X(cuMemFree)                                                                                                       \
    X(cuMemHostAlloc)                                                                                                  \
    X(cuMemFreeHost)                                                                                                   \
    X(cuMemcpyAsync)

#define DECLARE(name) __typeof__(name) *(name);
#define LOOK_UP(name) complete = library_look_up(library, QUOTE(name), &driver.name) && complete;

static struct {
    DRIVER_CALLS(DECLARE)
} driver;

const char *cuda_absence = "there is no CUDA driver (libcuda.so.1)";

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

int cuda_initialise(int ordinal, struct failure *failure)
{
    cuda_load();
    if (cuda_absence != NULL) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "CUDA device %d cannot be used: %s", ordinal, cuda_absence);
    }
    struct program_state program;
    program_state_suspend(&program);
    CUresult result = driver.cuInit(0);
    program_state_resume(&program);
    int count = 0;
    if (result == CUDA_SUCCESS) {
        result = driver.cuDeviceGetCount(&count);
    }
    if (check(result, "start", failure) != UCOMM_OK) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "CUDA device %d cannot be used: %s", ordinal, failure->cause);
    }
    if (ordinal < 0 || ordinal >= count) {
        return FAIL(failure, UCOMM_E_INVALID, "there is no CUDA device %d; this process sees %d", ordinal, count);
    }
    return UCOMM_OK;
}

static unsigned read_attribute(CUdevice device, CUdevice_attribute attribute)
{
    int value = 0;
    driver.cuDeviceGetAttribute(&value, attribute, device);
    return (unsigned)value;
}

static void describe(CUdevice device, struct cuda_identity *identity)
{
    *identity = (struct cuda_identity){.pci_domain = read_attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                                       .pci_bus = read_attribute(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                                       .pci_device = read_attribute(device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)};
    driver.cuDeviceGetName(identity->name, sizeof identity->name - 1, device);
    CUuuid uuid;
    if (driver.cuDeviceGetUuid(&uuid, device) == CUDA_SUCCESS) {
        text_add_item(identity->uuid, sizeof identity->uuid, "", "GPU");
        for (size_t i = 0; i < sizeof uuid.bytes; i++) {
            bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
            text_add_item(identity->uuid, sizeof identity->uuid, starts_group ? "-" : "", "%02x",
                          (uint8_t)uuid.bytes[i]);
        }
    }
}

bool cuda_identify(int ordinal, struct cuda_identity *identity)
{
    CUdevice device;
    bool exists = driver.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS;
    if (exists) {
        describe(device, identity);
    }
    return exists;
}

bool cuda_identify_context(cuda_context *context, struct cuda_identity *identity)
{
    struct failure ignored;
    if (cuda_enter(context, &ignored) != UCOMM_OK) {
        return false;
    }
    CUdevice device;
    bool is_known = driver.cuCtxGetDevice(&device) == CUDA_SUCCESS;
    cuda_leave();
    if (is_known) {
        describe(device, identity);
    }
    return is_known;
}

int cuda_other_device_in_use(int ordinal)
{
    CUdevice current;
    bool has_current = driver.cuCtxGetDevice(&current) == CUDA_SUCCESS;
    CUdevice device;
    for (int other = 0; driver.cuDeviceGet(&device, other) == CUDA_SUCCESS; other++) {
        unsigned flags;
        int is_active = 0;
        driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
        if (other != ordinal && (is_active != 0 || (has_current && current == device))) {
            return other;
        }
    }
    return -1;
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
        struct program_state program;
        program_state_suspend(&program);
        result = driver.cuDevicePrimaryCtxRetain(context, device);
        program_state_resume(&program);
    }
    return check(result, "open the device", failure);
}

void cuda_release_primary_context(int ordinal)
{
    CUdevice device;
    if (driver.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS) {
        driver.cuDevicePrimaryCtxRelease(device);
    }
}

bool cuda_stream_is_per_thread(const cuda_stream *stream)
{
    return stream == CU_STREAM_PER_THREAD; /* NOLINT(performance-no-int-to-ptr) */
}

int cuda_find_stream_context(cuda_stream *stream, cuda_context **context, struct failure *failure)
{
    *context = NULL;
    if (stream == CU_STREAM_LEGACY || cuda_stream_is_per_thread(stream)) { /* NOLINT(performance-no-int-to-ptr) */
        driver.cuCtxGetCurrent(context);
        return UCOMM_OK;
    }
    return check(driver.cuStreamGetCtx(stream, context), "find the stream's context", failure);
}

cuda_context *cuda_current_context(void)
{
    CUcontext context = NULL;
    driver.cuCtxGetCurrent(&context);
    return context;
}

_Static_assert(CUDA_HANDLE_SIZE == sizeof(CUipcMemHandle), "a handle travels as its bytes");

int cuda_export(cuda_context *context, const void *pointer, struct cuda_export *exported, struct failure *failure)
{
    TRY(cuda_enter(context, failure));
    CUdeviceptr base = 0;
    size_t size;
    CUipcMemHandle handle = {{0}};
    CUresult result = driver.cuMemGetAddressRange(&base, &size, (uintptr_t)pointer);
    if (result == CUDA_SUCCESS) {
        result = driver.cuIpcGetMemHandle(&handle, base);
    }
    cuda_leave();
    memcpy(exported->handle, &handle, sizeof handle);
    exported->offset = (uintptr_t)pointer - base;
    return check(result, "make an IPC handle", failure);
}

int cuda_map(cuda_context *context, const uint8_t *handle, void **mapping, struct failure *failure)
{
    TRY(cuda_enter(context, failure));
    CUipcMemHandle copy;
    memcpy(&copy, handle, sizeof copy);
    CUdeviceptr address = 0;
    CUresult result = driver.cuIpcOpenMemHandle(&address, copy, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    cuda_leave();
    *mapping = result == CUDA_SUCCESS ? (void *)(uintptr_t)address : NULL; /* NOLINT(performance-no-int-to-ptr) */
    return check(result, "open an IPC handle", failure);
}

void cuda_unmap(cuda_context *context, void *mapping)
{
    struct failure ignored;
    if (cuda_enter(context, &ignored) == UCOMM_OK) {
        driver.cuIpcCloseMemHandle((uintptr_t)mapping);
        cuda_leave();
    }
}

int cuda_push_context(cuda_context *context, struct failure *failure)
{
    return check(driver.cuCtxPushCurrent(context), "make a context current", failure);
}

void cuda_pop_context(void)
{
    CUcontext left;
    driver.cuCtxPopCurrent(&left);
}

/* While any thread captures a graph, CUDA by default fails the event queries and allocations of every thread, UCX's
 * included, and invalidates the graph. No graph depends on our calls, so they are made in the relaxed capture mode. */
static _Thread_local struct {
    unsigned depth;
    CUstreamCaptureMode users_mode;
} entered;

OFF_HOT_PATH int cuda_enter(cuda_context *context, struct failure *failure)
{
    TRY(cuda_push_context(context, failure));
    if (entered.depth++ == 0) {
        entered.users_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        driver.cuThreadExchangeStreamCaptureMode(&entered.users_mode);
    }
    return UCOMM_OK;
}

OFF_HOT_PATH void cuda_leave(void)
{
    ASSERT(entered.depth > 0);
    if (--entered.depth == 0) {
        driver.cuThreadExchangeStreamCaptureMode(&entered.users_mode);
    }
    cuda_pop_context();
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

int cuda_mark_stream(cuda_stream *stream, cuda_event *mark, struct failure *failure)
{
    /* Captured work does not run, and querying an event recorded in it would invalidate the user's graph. */
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream, &capture);
    if (result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        return FAIL(failure, UCOMM_E_INVALID, "the stream is being captured into a CUDA graph");
    }
    if (result == CUDA_SUCCESS) {
        result = driver.cuEventRecord(mark, stream);
    }
    return check(result, "record an event on the stream", failure);
}

int cuda_allocate_device(size_t size, void **memory, struct failure *failure)
{
    CUdeviceptr address = 0;
    CUresult result = driver.cuMemAlloc(&address, size);
    *memory = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the driver's pointers are integers */
    return check(result, "allocate device memory", failure);
}

void cuda_free_device(void *memory)
{
    driver.cuMemFree((uintptr_t)memory);
}

int cuda_allocate_pinned(size_t size, void **memory, struct failure *failure)
{
    return check(driver.cuMemHostAlloc(memory, size, 0), "allocate pinned memory", failure);
}

void cuda_free_pinned(void *memory)
{
    driver.cuMemFreeHost(memory);
}

static int check_copies(CUresult result, cuda_stream *stream, struct failure *failure)
{
    if (result != CUDA_SUCCESS) {
        driver.cuStreamSynchronize(stream); /* nothing else would tell when the user's buffers are free */
    }
    return check(result, "start a copy", failure);
}

int cuda_start_copy(void *to, const void *from, size_t size, cuda_stream *stream, struct failure *failure)
{
    return check_copies(driver.cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, stream), stream, failure);
}

int cuda_end_copies(cuda_stream *stream, cuda_event *done, struct failure *failure)
{
    return check_copies(driver.cuEventRecord(done, stream), stream, failure);
}

int cuda_query_event(cuda_context *context, cuda_event *event, const char *action, struct failure *failure)
{
    TRY(cuda_enter(context, failure));
    CUresult result = driver.cuEventQuery(event);
    cuda_leave();
    return result == CUDA_ERROR_NOT_READY ? UCOMM_E_BUSY : check(result, action, failure);
}
