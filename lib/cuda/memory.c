/* The driver's memory: what a pointer is, allocating, and IPC handles. */
#include "cuda/calls.h"

#include <string.h>

_Static_assert(CUDA_HANDLE_SIZE == sizeof(CUipcMemHandle), "a handle travels as its bytes");

bool cuda_find_allocation(const void *pointer, struct cuda_allocation *allocation)
{
    unsigned type = 0;
    unsigned is_managed = 0;
    *allocation = (struct cuda_allocation){0};
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_CONTEXT,     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_BUFFER_ID,   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&type,           &is_managed,        &allocation->context, &allocation->ordinal,
                      &allocation->id, &allocation->start, &allocation->size};

    /* It fails until the program has initialised CUDA, and until then there is no device memory. But it may also report
     * the fault of an earlier kernel, whose errors are numbered from 700. */
    CUresult result = driver.cuPointerGetAttributes(sizeof names / sizeof *names, names, values, (uintptr_t)pointer);
    if (result != CUDA_SUCCESS) {
        allocation->is_unknown =
            result / 100 == CUDA_ERROR_ILLEGAL_ADDRESS / 100 || result == CUDA_ERROR_ECC_UNCORRECTABLE;
        return false;
    }
    allocation->is_managed = is_managed != 0;
    return type == CU_MEMORYTYPE_DEVICE || allocation->is_managed;
}

int cuda_allocate_device(size_t size, void **memory, struct failure *failure)
{
    CUdeviceptr address = 0;
    CUresult result = driver.cuMemAlloc(&address, size);
    *memory = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the driver's pointers are integers */
    return cuda_check(result, "allocate device memory", failure);
}

void cuda_free_device(void *memory)
{
    driver.cuMemFree((uintptr_t)memory);
}

int cuda_allocate_pinned(size_t size, void **memory, struct failure *failure)
{
    return cuda_check(driver.cuMemHostAlloc(memory, size, 0), "allocate pinned memory", failure);
}

void cuda_free_pinned(void *memory)
{
    driver.cuMemFreeHost(memory);
}

int cuda_export(const struct cuda_allocation *allocation, struct cuda_export *exported, struct failure *failure)
{
    CUipcMemHandle handle = {{0}};
    CUresult result = driver.cuIpcGetMemHandle(&handle, allocation->start);
    *exported = (struct cuda_export){.id = allocation->id, .start = allocation->start, .size = allocation->size};
    memcpy(exported->handle, &handle, sizeof handle);
    return cuda_check(result, "make an IPC handle", failure);
}

int cuda_map(const struct cuda_export *exported, void **mapping, struct failure *failure)
{
    CUipcMemHandle handle;
    memcpy(&handle, exported->handle, sizeof handle);
    CUdeviceptr address = 0;
    CUresult result = driver.cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    *mapping = result == CUDA_SUCCESS ? (void *)(uintptr_t)address : NULL; /* NOLINT(performance-no-int-to-ptr) */
    int status = cuda_check(result, "open an IPC handle", failure);
    return result == CUDA_ERROR_ALREADY_MAPPED ? UCOMM_E_BUSY : status;
}

void cuda_unmap(void *mapping)
{
    driver.cuIpcCloseMemHandle((uintptr_t)mapping);
}
