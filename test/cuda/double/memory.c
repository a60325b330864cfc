/* Test double: allocating memory, and asking what a pointer is. */
#include "internal.h"

#include <sys/mman.h>
#include <unistd.h>

static CUresult allocate_on_device(memory_kind kind, CUdeviceptr *address, size_t size)
{
    int fd = memfd_create("cuda_double", MFD_CLOEXEC);
    if (fd < 0) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (size > DEVICE_BYTES || ftruncate(fd, (off_t)size) != 0) {
        close(fd);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return allocation_add(kind, NULL, size, fd, address);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    return allocate_on_device(MEMORY_DEVICE, dptr, bytesize);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    (void)hStream;
    return allocate_on_device(MEMORY_POOLED, dptr, bytesize);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
    (void)flags;
    return allocation_add(MEMORY_MANAGED, NULL, bytesize, -1, dptr);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    memory_kind kind = allocation_at(as_pointer(dptr)).kind;
    if (is_host_kind(kind) || kind == MEMORY_IMPORTED) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return allocation_remove(kind, as_pointer(dptr));
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    (void)Flags;
    CUdeviceptr address;
    TRY(allocation_add(MEMORY_PINNED, NULL, bytesize, -1, &address));
    *pp = as_pointer(address);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p)
{
    CUcontext context;
    TRY(require_context(&context));
    return allocation_remove(MEMORY_PINNED, p);
}

static CUresult describe(const allocation *memory, CUpointer_attribute attribute, void *value)
{
    bool known = memory->kind != MEMORY_PAGEABLE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = !known ? 0 : is_host_kind(memory->kind) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = memory->kind == MEMORY_POOLED ? NULL : memory->context;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = known ? memory->context->device : CU_DEVICE_INVALID;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = memory->kind == MEMORY_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *(unsigned *)value = memory->kind == MEMORY_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)value = memory->id;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)value = (uintptr_t)memory->address;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = memory->size;
        break;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        *(uint64_t *)value = CU_MEM_HANDLE_TYPE_NONE;
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(CUmemoryPool *)value = NULL;
        break;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr)
{
    counters.pointer_lookups++;
    TRY(require_driver());
    allocation memory = allocation_at(as_pointer(ptr));
    for (unsigned i = 0; i < numAttributes; i++) {
        TRY(describe(&memory, attributes[i], data[i]));
    }
    return CUDA_SUCCESS;
}

/* Unlike its plural, this refuses a pointer that it does not know. */
CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    TRY(require_driver());
    allocation memory = allocation_at(as_pointer(ptr));
    return memory.kind == MEMORY_PAGEABLE ? CUDA_ERROR_INVALID_VALUE : describe(&memory, attribute, data);
}
