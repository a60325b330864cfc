/* Test double: asking what a pointer is. */
#include "internal.h"

static CUresult describe(const allocation *memory, CUpointer_attribute attribute, void *value)
{
    bool known = memory->kind != MEMORY_PAGEABLE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = !known ? 0 : is_host_kind(memory->kind) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = memory->context;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = known ? memory->device : CU_DEVICE_INVALID;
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

static _Atomic CUresult lookup_result;

void cuda_double_fail_lookups(int result)
{
    lookup_result = (CUresult)result;
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr)
{
    COUNT_CALL();
    counters.pointer_lookups++;
    TRY(require_driver());
    TRY(lookup_result);
    allocation memory = allocation_at(as_pointer(ptr));
    for (unsigned i = 0; i < numAttributes; i++) {
        TRY(describe(&memory, attributes[i], data[i]));
    }
    return CUDA_SUCCESS;
}

/* Unlike its plural, this refuses a pointer that it does not know. */
CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    COUNT_CALL();
    TRY(require_driver());
    allocation memory = allocation_at(as_pointer(ptr));
    return memory.kind == MEMORY_PAGEABLE ? CUDA_ERROR_INVALID_VALUE : describe(&memory, attribute, data);
}

/* UCX only asks that the driver's blocking copies really block, and the double has none. */
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    COUNT_CALL();
    (void)value;
    (void)ptr;
    return attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS ? require_driver() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    COUNT_CALL();
    CUcontext context;
    TRY(require_context(&context));
    allocation memory = allocation_at(as_pointer(dptr));
    if (memory.kind == MEMORY_PAGEABLE) {
        return CUDA_ERROR_NOT_FOUND;
    }
    *pbase = (uintptr_t)memory.address;
    *psize = memory.size;
    return CUDA_SUCCESS;
}
