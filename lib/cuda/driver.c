/* Loading the driver, and its devices and contexts. */
#include "base/assertion.h"
#include "base/library.h"
#include "base/program_state.h"
#include "cuda/calls.h"

#include <pthread.h>

#define LOOK_UP(name) complete = library_look_up(library, QUOTE(name), &driver.name) && complete;

struct driver_calls driver;

const char *cuda_absence = "there is no CUDA driver (libcuda.so.1)";

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return;
    }
    bool complete = true;
    DRIVER_CALLS(LOOK_UP)
    library_look_up(library, "cuMemcpyBatchAsync", &driver.copy_batch);
    cuda_absence = complete ? NULL : "the CUDA driver is too old";
}

void cuda_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

int cuda_check(CUresult result, const char *action, struct failure *failure)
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
    if (cuda_check(result, "start", failure) != UCOMM_OK) {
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
    return cuda_check(result, "open the device", failure);
}

void cuda_release_primary_context(int ordinal)
{
    CUdevice device;
    if (driver.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS) {
        driver.cuDevicePrimaryCtxRelease(device);
    }
}

int cuda_hold_context(cuda_context *context)
{
    CUdevice device;
    for (int ordinal = 0; driver.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS; ordinal++) {
        unsigned flags;
        int is_active = 0;
        CUcontext primary;
        /* Retaining an inactive one would create it. */
        driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
        if (is_active != 0 && driver.cuDevicePrimaryCtxRetain(&primary, device) == CUDA_SUCCESS) {
            if (primary == context) {
                return ordinal;
            }
            driver.cuDevicePrimaryCtxRelease(device);
        }
    }
    return -1;
}

cuda_context *cuda_current_context(void)
{
    CUcontext context = NULL;
    driver.cuCtxGetCurrent(&context);
    return context;
}

int cuda_push_context(cuda_context *context, struct failure *failure)
{
    return cuda_check(driver.cuCtxPushCurrent(context), "make a context current", failure);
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
