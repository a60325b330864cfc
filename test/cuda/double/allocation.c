/*
 * Test double: the table of memory that the driver knows, sorted by address. Freed memory keeps its entry and its
 * addresses for a while, so that a late use fails and cuMemAlloc() can give the address out again.
 */
#include "internal.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    FREED_LIMIT = 2048
};

typedef struct entry {
    allocation memory;
    uint64_t freed_at; /* In the order of freeing, or 0 while it is alive. */
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry **entries;
static size_t count, capacity, freed_count;
static uint64_t last_id, last_freed;

void *as_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): the driver's pointers are integers
}

bool is_host_kind(memory_kind kind)
{
    return kind == MEMORY_PAGEABLE || kind == MEMORY_PINNED || kind == MEMORY_REGISTERED;
}

bool ranges_overlap(const void *a, size_t a_length, const void *b, size_t b_length)
{
    return (uintptr_t)a < (uintptr_t)b + b_length && (uintptr_t)b < (uintptr_t)a + a_length;
}

void *reserve_addresses(void *address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != NULL ? MAP_FIXED : 0);
    void *reserved = mmap(address, size, PROT_NONE, flags, -1, 0);
    return reserved != MAP_FAILED ? reserved : NULL;
}

/* Returns the index of the first entry that ends after the address. */
static size_t index_of(const void *address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)entries[middle]->memory.address + entries[middle]->memory.size <= (uintptr_t)address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static entry *find_overlapping(const void *address, size_t size)
{
    size_t index = index_of(address);
    entry *found = index < count ? entries[index] : NULL;
    return found != NULL && ranges_overlap(address, size, found->memory.address, found->memory.size) ? found : NULL;
}

static entry look_up(const void *address)
{
    pthread_mutex_lock(&lock);
    const entry *found = find_overlapping(address, 1);
    entry copy = found != NULL ? *found : (entry){.memory.kind = MEMORY_PAGEABLE};
    pthread_mutex_unlock(&lock);
    return copy;
}

allocation allocation_at(const void *address)
{
    entry found = look_up(address);
    return found.freed_at == 0 ? found.memory : (allocation){.kind = MEMORY_PAGEABLE};
}

CUresult allocation_resolve(const void *address, size_t length, char **storage, memory_kind *kind)
{
    entry found = look_up(address);
    *kind = found.memory.kind;
    if (address == NULL || found.freed_at != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (*kind == MEMORY_PAGEABLE) {
        *storage = (char *)address;
        return CUDA_SUCCESS;
    }
    size_t offset = (size_t)((const char *)address - found.memory.address);
    *storage = found.memory.storage + offset;
    bool fits = *kind == MEMORY_VIRTUAL ? virtual_is_accessible(address, length) : length <= found.memory.size - offset;
    return fits ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void *cuda_double_backing(void *address)
{
    allocation memory = allocation_at(address);
    return is_host_kind(memory.kind) ? address : memory.storage + ((char *)address - memory.address);
}

static void erase(entry *gone)
{
    size_t index = index_of(gone->memory.address);
    count--;
    memmove(&entries[index], &entries[index + 1], (count - index) * sizeof(entry *));
    freed_count -= gone->freed_at != 0;
    free(gone);
}

static CUresult insert(const allocation *memory)
{
    if (count == capacity) {
        entry **grown = realloc(entries, (2 * capacity + 64) * sizeof(entry *));
        if (grown == NULL) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        entries = grown;
        capacity = 2 * capacity + 64;
    }
    entry *added = malloc(sizeof *added);
    if (added == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *added = (entry){.memory = *memory};
    size_t index = index_of(memory->address);
    memmove(&entries[index + 1], &entries[index], (count - index) * sizeof(entry *));
    entries[index] = added;
    count++;
    return CUDA_SUCCESS;
}

static char *take_freed_device_address(size_t size)
{
    entry *latest = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count && freed_count > 0; i++) {
        entry *each = entries[i];
        if (each->memory.kind == MEMORY_DEVICE && each->memory.size == size &&
            each->freed_at > (latest != NULL ? latest->freed_at : 0)) {
            latest = each;
        }
    }
    char *address = NULL;
    if (latest != NULL) {
        address = latest->memory.address;
        erase(latest);
    }
    pthread_mutex_unlock(&lock);
    return address;
}

static bool owns_addresses(memory_kind kind)
{
    return kind != MEMORY_REGISTERED && kind != MEMORY_VIRTUAL;
}

static CUresult give_address(allocation *memory)
{
    char *address = memory->kind == MEMORY_DEVICE ? take_freed_device_address(memory->size) : NULL;
    memory->address = address != NULL ? address : reserve_addresses(NULL, memory->size);
    bool is_hidden = memory->backing.bytes != NULL;
    memory->storage = is_hidden ? memory->backing.bytes : memory->address;
    bool is_ready =
        memory->address != NULL && (is_hidden || mprotect(memory->address, memory->size, PROT_READ | PROT_WRITE) == 0);
    return is_ready ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult record(allocation *memory)
{
    pthread_mutex_lock(&lock);
    entry *other = find_overlapping(memory->address, memory->size);
    /* New addresses overlap only memory that its owner has unmapped without unregistering it. */
    for (; other != NULL && memory->kind != MEMORY_REGISTERED;
         other = find_overlapping(memory->address, memory->size)) {
        erase(other);
    }
    memory->id = ++last_id;
    CUresult status = other == NULL ? insert(memory) : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    pthread_mutex_unlock(&lock);
    return status;
}

static size_t pinned_bytes_of(const allocation *memory)
{
    return is_host_kind(memory->kind) && !memory->is_uncounted ? memory->size : 0;
}

CUresult allocation_add(allocation *memory)
{
    CUresult status = owns_addresses(memory->kind) ? give_address(memory) : CUDA_SUCCESS;
    status = status == CUDA_SUCCESS ? record(memory) : status;
    if (status == CUDA_SUCCESS) {
        counters.pinned_bytes += pinned_bytes_of(memory);
        counters.ipc_mappings += memory->kind == MEMORY_IMPORTED;
        return CUDA_SUCCESS;
    }
    if (owns_addresses(memory->kind) && memory->address != NULL) {
        munmap(memory->address, memory->size);
    }
    if (memory->backing.bytes != NULL) {
        block_release(&memory->backing);
    }
    return status;
}

static void limit_freed(void)
{
    entry *oldest = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count && freed_count > FREED_LIMIT; i++) {
        if (entries[i]->freed_at != 0 && (oldest == NULL || entries[i]->freed_at < oldest->freed_at)) {
            oldest = entries[i];
        }
    }
    allocation forgotten = {0};
    if (oldest != NULL) {
        forgotten = oldest->memory;
        erase(oldest);
    }
    pthread_mutex_unlock(&lock);
    if (forgotten.size > 0) {
        munmap(forgotten.address, forgotten.size);
    }
}

static void retire(const allocation *memory)
{
    if (memory->backing.bytes != NULL) {
        block_release(&memory->backing);
    } else if (owns_addresses(memory->kind)) {
        reserve_addresses(memory->address, memory->size);
    }
    pthread_mutex_lock(&lock);
    entry *freed = find_overlapping(memory->address, 1);
    if (freed != NULL && owns_addresses(memory->kind)) {
        freed->freed_at = ++last_freed;
        freed_count++;
    } else if (freed != NULL) {
        erase(freed);
    }
    pthread_mutex_unlock(&lock);
    limit_freed();
}

CUresult allocation_remove(memory_kind kind, const void *address)
{
    allocation memory = allocation_at(address);
    if (memory.kind != kind || memory.address != address) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    retire(&memory);
    counters.pinned_bytes -= pinned_bytes_of(&memory);
    counters.ipc_mappings -= kind == MEMORY_IMPORTED;
    return CUDA_SUCCESS;
}

static bool find_any_in(CUcontext context, allocation *found)
{
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < count && (entries[i]->freed_at != 0 || entries[i]->memory.context != context)) {
        i++;
    }
    bool exists = i < count;
    if (exists) {
        *found = entries[i]->memory;
    }
    pthread_mutex_unlock(&lock);
    return exists;
}

void allocation_drop_all_in(CUcontext context)
{
    for (allocation each; find_any_in(context, &each);) {
        retire(&each);
    }
}
