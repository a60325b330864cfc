/* Test double: IPC handles, and the mappings that they open. */
#include "internal.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct ipc_handle {
    block_name name;
    const char *address; /* In the exporter, as is the device. */
    CUdevice device;
} ipc_handle;

_Static_assert(sizeof(ipc_handle) <= sizeof(CUipcMemHandle), "it travels in the driver's handle");

typedef struct mapping {
    ipc_handle handle;
    CUcontext context;
    char *address;
    unsigned references;
    struct mapping *next;
} mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mapping *mappings;
static _Atomic bool refuses, waits_in_open;

void cuda_double_refuse_ipc(void)
{
    refuses = true;
}

void cuda_double_wait_in_ipc_open(void)
{
    waits_in_open = true;
}

void ipc_behave(void)
{
    refuses = false;
    waits_in_open = false;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    COUNT_CALL();
    CUcontext context;
    TRY(require_healthy_context(&context));
    allocation memory = allocation_at(as_pointer(dptr));
    if (memory.kind != MEMORY_DEVICE) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    /* Callers compare handles as bytes, so the padding is cleared too. */
    ipc_handle handle;
    memset(&handle, 0, sizeof handle);
    handle.name = memory.backing.name;
    handle.address = memory.address;
    handle.device = memory.device;
    *pHandle = (CUipcMemHandle){{0}};
    memcpy(pHandle->reserved, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

/* Says whether an open mapping stands in the way of another handle of the same exporter. */
static CUresult check_beside(const mapping *open, const ipc_handle *handle, CUcontext context)
{
    if (open->context != context) {
        /* Of each device here, one context alone may open the handles from a device there. */
        bool is_rival = open->context->device == context->device && open->handle.device == handle->device;
        return is_rival ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
    }
    bool overlaps = ranges_overlap(open->handle.address, open->handle.name.size, handle->address, handle->name.size);
    return overlaps ? CUDA_ERROR_ALREADY_MAPPED : CUDA_SUCCESS;
}

static CUresult add_mapping(const ipc_handle *handle, CUcontext context, CUdeviceptr *address)
{
    allocation memory = {
        .kind = MEMORY_IMPORTED, .context = context, .device = context->device, .size = handle->name.size};
    TRY(block_import(&handle->name, &memory.backing));
    TRY(allocation_add(&memory));
    mapping *added = malloc(sizeof *added);
    if (added == NULL) {
        allocation_remove(MEMORY_IMPORTED, memory.address);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *added = (mapping){*handle, context, memory.address, .references = 1, .next = mappings};
    mappings = added;
    *address = (uintptr_t)memory.address;
    return CUDA_SUCCESS;
}

/* The lock is held. */
static CUresult open_handle(const ipc_handle *handle, CUcontext context, CUdeviceptr *address)
{
    for (mapping *each = mappings; each != NULL; each = each->next) {
        const block_name *name = &each->handle.name;
        if (name->pid != handle->name.pid) {
            continue;
        }
        if (each->context == context && name->inode == handle->name.inode && name->offset == handle->name.offset) {
            each->references++;
            *address = (uintptr_t)each->address;
            return CUDA_SUCCESS;
        }
        TRY(check_beside(each, handle, context));
    }
    return add_mapping(handle, context, address);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned int Flags)
{
    COUNT_CALL();
    count_wait();
    CUcontext context;
    TRY(require_healthy_context(&context));
    TRY(require_no_capture());
    if (Flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (waits_in_open) {
        queue_wait_for_kernels(queue_mark_context(NULL));
    }
    if (refuses) {
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    ipc_handle exported;
    memcpy(&exported, handle.reserved, sizeof exported);
    if (exported.name.pid == block_own_pid()) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    pthread_mutex_lock(&lock);
    CUresult status = open_handle(&exported, context, pdptr);
    pthread_mutex_unlock(&lock);
    return status;
}

/* Returns the link to the mapping, or NULL. It aborts if closing the mapping would take it from under queued work. */
static mapping **find_closable(const char *address, CUcontext context)
{
    mapping **link = &mappings;
    while (*link != NULL && ((*link)->address != address || (*link)->context != context)) {
        link = &(*link)->next;
    }
    if (*link == NULL) {
        return NULL;
    }
    if ((*link)->references == 1 && queue_count_touching(address, (*link)->handle.name.size, false) > 0) {
        fprintf(stderr, "CUDA's test double: the IPC mapping at %p is closed while queued work uses it\n",
                (const void *)address);
        abort();
    }
    return link;
}

static void unlink_mapping(mapping **link)
{
    mapping *gone = *link;
    *link = gone->next;
    free(gone);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    COUNT_CALL();
    CUcontext context;
    TRY(require_context(&context));
    /* The driver does not promise to wait, so work that would end during the wait counts too. */
    pthread_mutex_lock(&lock);
    find_closable(as_pointer(dptr), context);
    pthread_mutex_unlock(&lock);
    TRY(wait_to_allocate());

    pthread_mutex_lock(&lock);
    mapping **link = find_closable(as_pointer(dptr), context);
    if (link != NULL && --(*link)->references == 0) {
        allocation_remove(MEMORY_IMPORTED, as_pointer(dptr));
        unlink_mapping(link);
    }
    pthread_mutex_unlock(&lock);
    return link != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void ipc_drop_all_in(CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (mapping **link = &mappings; *link != NULL;) {
        if ((*link)->context == context) {
            unlink_mapping(link);
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
}
