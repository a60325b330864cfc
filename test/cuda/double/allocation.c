/* Test double: the table of memory that the driver knows. */
#include "internal.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static allocation *allocations;
static unsigned long long last_id;

void *as_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): the driver's pointers are integers
}

bool is_host_kind(memory_kind kind)
{
    return kind == MEMORY_PAGEABLE || kind == MEMORY_PINNED || kind == MEMORY_REGISTERED;
}

allocation allocation_at(const void *address)
{
    allocation found = {.kind = MEMORY_PAGEABLE};
    pthread_mutex_lock(&lock);
    for (const allocation *each = allocations; each != NULL; each = each->next) {
        if ((uintptr_t)address - (uintptr_t)each->address < each->size) {
            found = *each;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

CUresult allocation_resolve(const void *address, size_t length, char **storage, memory_kind *kind)
{
    allocation found = allocation_at(address);
    *kind = found.kind;
    if (found.kind == MEMORY_PAGEABLE) {
        *storage = (char *)address;
        return address != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    size_t offset = (size_t)((const char *)address - found.address);
    *storage = found.storage + offset;
    return length <= found.size - offset ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool map(allocation *record)
{
    bool hidden = record->fd >= 0;
    if (record->kind != MEMORY_REGISTERED) {
        int access = hidden ? PROT_NONE : PROT_READ | PROT_WRITE;
        record->address = mmap(NULL, record->size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    record->storage = record->address;
    if (hidden) {
        record->storage = mmap(NULL, record->size, PROT_READ | PROT_WRITE, MAP_SHARED, record->fd, 0);
    }
    return record->address != MAP_FAILED && record->storage != MAP_FAILED;
}

static void unmap(const allocation *record)
{
    if (record->kind != MEMORY_REGISTERED && record->address != MAP_FAILED) {
        munmap(record->address, record->size);
    }
    if (record->fd >= 0) {
        if (record->storage != MAP_FAILED) {
            munmap(record->storage, record->size);
        }
        close(record->fd);
    }
}

CUresult allocation_add(memory_kind kind, void *address, size_t size, int fd, CUdeviceptr *result)
{
    allocation draft = {.kind = kind, .address = address, .size = size, .fd = fd};
    bool mapped = map(&draft);
    CUresult status = size > 0 ? require_healthy_context(&draft.context) : CUDA_ERROR_INVALID_VALUE;
    status = status == CUDA_SUCCESS ? require_no_capture() : status;
    allocation *record = mapped && status == CUDA_SUCCESS ? malloc(sizeof *record) : NULL;
    if (record == NULL) {
        unmap(&draft);
        return status != CUDA_SUCCESS ? status : CUDA_ERROR_OUT_OF_MEMORY;
    }
    *record = draft;
    pthread_mutex_lock(&lock);
    record->id = ++last_id;
    record->next = allocations;
    allocations = record;
    pthread_mutex_unlock(&lock);

    counters.pinned_bytes += is_host_kind(kind) ? size : 0;
    counters.ipc_mappings += kind == MEMORY_IMPORTED;
    *result = (uintptr_t)draft.address;
    return CUDA_SUCCESS;
}

CUresult allocation_remove(memory_kind kind, const void *address)
{
    TRY(require_driver());
    TRY(require_no_capture());
    pthread_mutex_lock(&lock);
    allocation **link = &allocations;
    while (*link != NULL && ((*link)->address != address || (*link)->kind != kind)) {
        link = &(*link)->next;
    }
    allocation *record = *link;
    if (record != NULL) {
        *link = record->next;
    }
    pthread_mutex_unlock(&lock);
    if (record == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }

    /* Freeing blocks until the devices are idle, as it may with the real driver. */
    for (int device = 0; device < DEVICE_COUNT; device++) {
        queue_wait_for_context(&contexts[device]);
    }
    counters.pinned_bytes -= is_host_kind(kind) ? record->size : 0;
    counters.ipc_mappings -= kind == MEMORY_IMPORTED;
    unmap(record);
    free(record);
    return CUDA_SUCCESS;
}
