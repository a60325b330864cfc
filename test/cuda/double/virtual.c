/*
 * Test double: virtual-memory allocations. A reservation is followed by a shadow of the same size, in which the bytes
 * are mapped, so that a copy can span adjacent mappings.
 */
#include "internal.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#define GRANULE ((size_t)2 << 20)

typedef struct physical {
    block backing;
    CUdevice device;
    _Atomic unsigned references; /* The handle's and each mapping's. */
} physical;

typedef struct granule {
    physical *mapped;
    bool is_first; /* Of its mapping. */
    bool is_accessible;
} granule;

typedef struct reservation {
    char *region; /* Unaligned, and with the shadow. */
    size_t region_size;
    char *address;
    size_t size;
    struct reservation *next;
    granule granules[]; /* With one after the end, which stays unmapped. */
} reservation;

/* The granules that a range of addresses touches. */
typedef struct span {
    reservation *within;
    granule *first, *end;
} span;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static reservation *reservations;

static bool find_span(CUdeviceptr address, size_t size, span *found)
{
    for (reservation *each = reservations; each != NULL && size > 0; each = each->next) {
        size_t offset = address - (uintptr_t)each->address;
        if (offset < each->size && size <= each->size - offset) {
            *found =
                (span){each, &each->granules[offset / GRANULE], &each->granules[(offset + size - 1) / GRANULE + 1]};
            return true;
        }
    }
    return false;
}

static bool is_unmapped(const granule *first, const granule *end)
{
    while (first < end && first->mapped == NULL) {
        first++;
    }
    return first == end;
}

/* The range must be made of whole mappings. */
static bool find_mappings(CUdeviceptr address, size_t size, span *found)
{
    if ((address | size) % GRANULE != 0 || !find_span(address, size, found)) {
        return false;
    }
    for (const granule *each = found->first; each < found->end; each++) {
        if (each->mapped == NULL) {
            return false;
        }
    }
    return found->first->is_first && (found->end->mapped == NULL || found->end->is_first);
}

bool virtual_is_accessible(const char *address, size_t length)
{
    span range = {0};
    pthread_mutex_lock(&lock);
    bool is_accessible = find_span((uintptr_t)address, length, &range);
    for (const granule *each = range.first; is_accessible && each < range.end; each++) {
        is_accessible = each->is_accessible;
    }
    pthread_mutex_unlock(&lock);
    return is_accessible;
}

/* UCX asks for fabric handles first, and does without. */
static CUresult check_properties(const CUmemAllocationProp *properties)
{
    if (properties->type != CU_MEM_ALLOCATION_TYPE_PINNED || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        properties->requestedHandleTypes > CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return require_device(properties->location.id);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    COUNT_CALL();
    (void)option;
    *granularity = GRANULE;
    return check_properties(prop);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    COUNT_CALL();
    (void)addr;
    TRY(require_driver());
    if (size == 0 || size % GRANULE != 0 || (alignment & (alignment - 1)) != 0 || flags != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    alignment = alignment > GRANULE ? alignment : GRANULE;
    reservation *added = calloc(1, sizeof *added + (size / GRANULE + 1) * sizeof(granule));
    char *region = added != NULL ? reserve_addresses(NULL, alignment + 2 * size) : NULL;
    if (region == NULL) {
        free(added);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pthread_mutex_lock(&lock);
    *added = (reservation){region, alignment + 2 * size, region + -(uintptr_t)region % alignment, size, reservations};
    reservations = added;
    *ptr = (uintptr_t)added->address;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    COUNT_CALL();
    TRY(require_driver());
    pthread_mutex_lock(&lock);
    reservation **link = &reservations;
    while (*link != NULL && (*link)->address != as_pointer(ptr)) {
        link = &(*link)->next;
    }
    reservation *found = *link;
    bool is_valid =
        found != NULL && found->size == size && is_unmapped(found->granules, &found->granules[size / GRANULE]);
    if (is_valid) {
        *link = found->next;
    }
    pthread_mutex_unlock(&lock);
    if (is_valid) {
        munmap(found->region, found->region_size);
        free(found);
    }
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop,
                     unsigned long long flags)
{
    COUNT_CALL();
    TRY(check_properties(prop));
    if (size == 0 || size % GRANULE != 0 || flags != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    TRY(wait_to_allocate());
    physical *created = malloc(sizeof *created);
    if (created == NULL || block_create(size, &created->backing) != CUDA_SUCCESS) {
        free(created);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    created->device = prop->location.id;
    created->references = 1;
    *handle = (uintptr_t)created;
    return CUDA_SUCCESS;
}

static void drop_reference(physical *memory)
{
    if (--memory->references == 0) {
        block_release(&memory->backing);
        free(memory);
    }
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    COUNT_CALL();
    count_wait();
    TRY(require_driver());
    if (handle == 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    drop_reference(as_pointer(handle));
    return CUDA_SUCCESS;
}

static CUresult map(CUdeviceptr address, size_t size, physical *memory)
{
    span range;
    pthread_mutex_lock(&lock);
    bool is_vacant = find_span(address, size, &range) && is_unmapped(range.first, range.end);
    pthread_mutex_unlock(&lock);
    if (!is_vacant || size > memory->backing.name.size) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    allocation mapping = {
        .kind = MEMORY_VIRTUAL, .device = memory->device, .address = as_pointer(address), .size = size};
    mapping.storage = mapping.address + range.within->size;
    if (!block_alias(&memory->backing, mapping.storage, size)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    TRY(allocation_add(&mapping));
    pthread_mutex_lock(&lock);
    for (granule *each = range.first; each < range.end; each++) {
        *each = (granule){.mapped = memory, .is_first = each == range.first};
    }
    pthread_mutex_unlock(&lock);
    memory->references++;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    COUNT_CALL();
    count_wait();
    TRY(require_driver());
    if ((ptr | size) % GRANULE != 0 || offset != 0 || handle == 0 || flags != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return map(ptr, size, as_pointer(handle));
}

/* Access is not told apart by device, nor reading from writing. */
CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    COUNT_CALL();
    count_wait();
    TRY(require_driver());
    bool is_granted = false;
    for (size_t i = 0; i < count; i++) {
        TRY(require_device(desc[i].location.id));
        is_granted = is_granted || desc[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE;
    }
    span range = {0};
    pthread_mutex_lock(&lock);
    bool is_valid = count > 0 && find_mappings(ptr, size, &range);
    for (granule *each = range.first; is_valid && each < range.end; each++) {
        each->is_accessible = is_granted;
    }
    pthread_mutex_unlock(&lock);
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    COUNT_CALL();
    TRY(wait_to_free());
    span range;
    pthread_mutex_lock(&lock);
    bool is_valid = find_mappings(ptr, size, &range);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; is_valid && i < size / GRANULE; i++) {
        pthread_mutex_lock(&lock);
        granule was = range.first[i];
        range.first[i] = (granule){0};
        pthread_mutex_unlock(&lock);
        char *address = as_pointer(ptr + i * GRANULE);
        reserve_addresses(address + range.within->size, GRANULE);
        if (was.is_first) {
            allocation_remove(MEMORY_VIRTUAL, address);
            drop_reference(was.mapped);
        }
    }
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
