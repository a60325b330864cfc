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
    for (size_t i = 0; i < count && freed_count > 0; i++) {
        entry *each = entries[i];
        if (each->memory.kind == MEMORY_DEVICE && each->memory.size == size &&
            each->freed_at > (latest != NULL ? latest->freed_at : 0)) {
            latest = each;
        }
    }
    if (latest == NULL) {
        return NULL;
    }
    char *address = latest->memory.address;
    erase(latest);
    return address;
}

static bool owns_addresses(memory_kind kind)
{
    return kind != MEMORY_REGISTERED && kind != MEMORY_VIRTUAL;
}

static CUresult place(allocation *memory)
{
    if (!owns_addresses(memory->kind)) {
        bool is_taken = find_overlapping(memory->address, memory->size) != NULL;
        return is_taken ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : insert(memory);
    }
    char *address = memory->kind == MEMORY_DEVICE ? take_freed_device_address(memory->size) : NULL;
    memory->address = address != NULL ? address : reserve_addresses(NULL, memory->size);
    if (memory->address == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* The caller may have unmapped these addresses without unregistering them. */
    for (entry *stale; (stale = find_overlapping(memory->address, memory->size)) != NULL;) {
        erase(stale);
    }
    bool is_hidden = memory->backing.bytes != NULL;
    memory->storage = is_hidden ? memory->backing.bytes : memory->address;
    if ((!is_hidden && mprotect(memory->address, memory->size, PROT_READ | PROT_WRITE) != 0) ||
        insert(memory) != CUDA_SUCCESS) {
        munmap(memory->address, memory->size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return CUDA_SUCCESS;
}

static size_t pinned_bytes_of(const allocation *memory)
{
    return is_host_kind(memory->kind) && !memory->is_uncounted ? memory->size : 0;
}

CUresult allocation_add(allocation *memory)
{
    pthread_mutex_lock(&lock);
    memory->id = ++last_id;
    CUresult status = place(memory);
    pthread_mutex_unlock(&lock);
    if (status == CUDA_SUCCESS) {
        counters.pinned_bytes += pinned_bytes_of(memory);
        counters.ipc_mappings += memory->kind == MEMORY_IMPORTED;
    } else if (memory->backing.bytes != NULL) {
        block_release(&memory->backing);
    }
    return status;
}

static void retire(entry *freed)
{
    if (!owns_addresses(freed->memory.kind)) {
        erase(freed);
        return;
    }
    if (freed->memory.backing.bytes != NULL) {
        block_release(&freed->memory.backing);
    } else {
        reserve_addresses(freed->memory.address, freed->memory.size);
    }
    freed->freed_at = ++last_freed;
    freed_count++;
}

/* Forgets the older half at once, since finding them takes a pass over the table. */
static void limit_freed(void)
{
    for (size_t i = freed_count > FREED_LIMIT ? count : 0; i-- > 0;) {
        entry *each = entries[i];
        if (each->freed_at != 0 && each->freed_at + FREED_LIMIT / 2 <= last_freed) {
            munmap(each->memory.address, each->memory.size);
            erase(each);
        }
    }
}

CUresult allocation_remove(memory_kind kind, const void *address)
{
    pthread_mutex_lock(&lock);
    entry *found = find_overlapping(address, 1);
    bool is_known =
        found != NULL && found->freed_at == 0 && found->memory.address == address && found->memory.kind == kind;
    if (is_known) {
        counters.pinned_bytes -= pinned_bytes_of(&found->memory);
        counters.ipc_mappings -= kind == MEMORY_IMPORTED;
        retire(found);
        limit_freed();
    }
    pthread_mutex_unlock(&lock);
    return is_known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void allocation_drop_all_in(CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (size_t i = count; i-- > 0;) {
        if (entries[i]->freed_at == 0 && entries[i]->memory.context == context) {
            retire(entries[i]);
        }
    }
    pthread_mutex_unlock(&lock);
}
