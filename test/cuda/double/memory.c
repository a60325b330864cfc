/* Test double: allocating, registering and freeing memory. */
#include "internal.h"

CUresult wait_to_allocate(void)
{
    count_wait();
    TRY(require_driver());
    TRY(require_no_capture());
    queue_wait_for_kernels(queue_mark_context(NULL));
    return CUDA_SUCCESS;
}

CUresult wait_to_free(void)
{
    count_wait();
    TRY(require_driver());
    TRY(require_no_capture());
    return queue_wait(queue_mark_context(NULL));
}

CUresult memory_allocate(allocation *draft)
{
    bool is_pooled = draft->kind == MEMORY_POOLED;
    CUcontext context;
    TRY(require_healthy_context(&context));
    TRY(is_pooled ? require_no_capture() : wait_to_allocate());
    if (draft->size == 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    draft->context = is_pooled ? NULL : context;
    draft->device = context->device;
    if (is_pooled || draft->kind == MEMORY_DEVICE) {
        TRY(block_create(draft->size, &draft->backing));
    }
    return allocation_add(draft);
}

static CUresult allocate(memory_kind kind, size_t size, CUdeviceptr *address)
{
    allocation memory = {.kind = kind, .size = size};
    TRY(memory_allocate(&memory));
    *address = (uintptr_t)memory.address;
    return CUDA_SUCCESS;
}

static CUresult release(memory_kind kind, const void *address)
{
    TRY(wait_to_free());
    return allocation_remove(kind, address);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    COUNT_CALL();
    return allocate(MEMORY_DEVICE, bytesize, dptr);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    COUNT_CALL();
    struct CUstream_st stream;
    TRY(require_stream(hStream, &stream));
    return allocate(MEMORY_POOLED, bytesize, dptr);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
    COUNT_CALL();
    (void)flags;
    return allocate(MEMORY_MANAGED, bytesize, dptr);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    COUNT_CALL();
    memory_kind kind = allocation_at(as_pointer(dptr)).kind;
    if (kind != MEMORY_DEVICE && kind != MEMORY_POOLED && kind != MEMORY_MANAGED) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return release(kind, as_pointer(dptr));
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    COUNT_CALL();
    (void)Flags;
    CUdeviceptr address;
    TRY(allocate(MEMORY_PINNED, bytesize, &address));
    *pp = as_pointer(address);
    return CUDA_SUCCESS;
}

int cuda_double_allocate_pinned(void **memory, size_t size)
{
    allocation pinned = {.kind = MEMORY_PINNED, .size = size, .is_uncounted = true};
    CUresult status = require_healthy_context(&pinned.context);
    if (status == CUDA_SUCCESS && size > 0) {
        pinned.device = pinned.context->device;
        status = allocation_add(&pinned);
    }
    *memory = pinned.address;
    return (int)status;
}

CUresult cuMemFreeHost(void *p)
{
    COUNT_CALL();
    CUcontext context;
    TRY(require_context(&context));
    return release(MEMORY_PINNED, p);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned int Flags)
{
    COUNT_CALL();
    (void)Flags;
    return memory_allocate(&(allocation){.kind = MEMORY_REGISTERED, .address = p, .storage = p, .size = bytesize});
}

CUresult cuMemHostUnregister(void *p)
{
    COUNT_CALL();
    return release(MEMORY_REGISTERED, p);
}
