/* Test double: the devices, and what they say of themselves. */
#include "internal.h"

#include <stdio.h>

static char machine;
static char instance;

void cuda_double_be_machine(char number)
{
    machine = number;
}

void cuda_double_be_instance(char number)
{
    instance = number;
}

CUresult require_device(CUdevice device)
{
    TRY(require_driver());
    return device >= 0 && device < DEVICE_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    COUNT_CALL();
    TRY(require_driver());
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    COUNT_CALL();
    TRY(require_device(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    COUNT_CALL();
    TRY(require_device(dev));
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
        *pi = (unsigned char)machine;
        break;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: /* UCX tells devices apart by this. */
        *pi = 0xe0 + dev;
        break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: /* And guesses their bandwidth from this. */
        *pi = 9;
        break;
    default:
        *pi = 0;
    }
    return CUDA_SUCCESS;
}

static CUresult name_device(char *name, size_t size, CUdevice device)
{
    snprintf(name, size, "Test double %d", device);
    return require_device(device);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    COUNT_CALL();
    return name_device(name, (size_t)len, dev);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    COUNT_CALL();
    *uuid = (CUuuid){{0}};
    uuid->bytes[sizeof uuid->bytes - 1] = (char)(machine + instance);
    return name_device(uuid->bytes, sizeof uuid->bytes - 1, dev);
}

/* A UCX that was built with CUDA 12 links the name without a version. */
#ifdef cuDeviceGetUuid
#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) __attribute__((alias("cuDeviceGetUuid_v2")));
#endif

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    COUNT_CALL();
    *bytes = DEVICE_BYTES;
    return require_device(dev);
}
