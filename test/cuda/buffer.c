#include "buffer.h"

#include <dlfcn.h>
#include <err.h>

#define MARGIN ((size_t)256)
#define BLANK 0xa5

static size_t lead_of(const buffer *b)
{
    return MARGIN + b->at.offset;
}

static size_t extent_of(const buffer *b)
{
    return lead_of(b) + b->size + MARGIN;
}

any_function driver_function(const char *symbol)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *address = driver != NULL ? dlsym(driver, symbol) : NULL;
    if (address == NULL) {
        fail_at(HERE, "there is no CUDA driver with %s", symbol);
    }
    any_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

void skip_without_gpus(int needed)
{
    int devices = 0;
    cudaError_t status = cudaGetDeviceCount(&devices);
    char reason[256];
    if (status != cudaSuccess) {
        snprintf(reason, sizeof reason, "no usable GPU: %s", cudaGetErrorString(status));
        if (getenv("UCOMM_TEST_NEED_GPU")) {
            errx(EXIT_FAILURE, "%s", reason);
        }
        skip_because(reason);
    }
    if (devices < needed) {
        snprintf(reason, sizeof reason, "it needs %d GPUs, and this host has %d", needed, devices);
        skip_because(reason);
    }
}

ucomm_allocator *pool_in(placement at, size_t size)
{
    uint32_t memory = at.kind == IN_PINNED ? UCOMM_MEMORY_HOST : UCOMM_MEMORY_CUDA;
    ucomm_allocator *pool = NULL;
    assert_ok(
        ucomm_allocator_create(OPTIONS(allocator, .memory = memory, .pool_size = size, .device = at.device), &pool));
    return pool;
}

void check_placement(place at, const void *data, placement expected)
{
    static const enum cudaMemoryType types[] = {
        [IN_HOST] = cudaMemoryTypeUnregistered, [IN_PINNED] = cudaMemoryTypeHost, [IN_DEVICE] = cudaMemoryTypeDevice};
    struct cudaPointerAttributes found;
    assert_true(expected.kind <= IN_DEVICE);
    assert_cuda(cudaPointerGetAttributes(&found, data));
    if (found.type != types[expected.kind] || (expected.kind == IN_DEVICE && found.device != expected.device)) {
        fail_at(at, "%p is memory of CUDA's type %d, on device %d", data, found.type, found.device);
    }
}

static CUmemAllocationProp virtual_properties(const buffer *b)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = b->at.device}};
}

static size_t granule_of(const buffer *b)
{
    CUmemAllocationProp properties = virtual_properties(b);
    size_t granule = 1;
    assert_driver(DRIVER(cuMemGetAllocationGranularity)(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    return granule;
}

static size_t virtual_extent_of(const buffer *b)
{
    size_t granule = granule_of(b);
    return (extent_of(b) + granule - 1) / granule * granule;
}

// Each granule is a mapping of its own, so a long buffer spans several.
static void *allocate_virtual(const buffer *b)
{
    CUmemAllocationProp properties = virtual_properties(b);
    size_t granule = granule_of(b);
    size_t size = virtual_extent_of(b);
    CUdeviceptr address = 0;
    assert_driver(DRIVER(cuMemAddressReserve)(&address, size, 0, 0, 0));
    for (size_t start = 0; start < size; start += granule) {
        CUmemGenericAllocationHandle handle = 0;
        assert_driver(DRIVER(cuMemCreate)(&handle, granule, &properties, 0));
        assert_driver(DRIVER(cuMemMap)(address + start, granule, 0, handle, 0));
        assert_driver(DRIVER(cuMemRelease)(handle));
    }
    CUmemAccessDesc access = {.location = properties.location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    assert_driver(DRIVER(cuMemSetAccess)(address, size, &access, 1));
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): the driver's pointers are integers
}

static void free_virtual(const buffer *b)
{
    size_t granule = granule_of(b);
    size_t size = virtual_extent_of(b);
    assert_cuda(cudaDeviceSynchronize()); // Unmapping need not wait.
    for (size_t start = 0; start < size; start += granule) {
        assert_driver(DRIVER(cuMemUnmap)((uintptr_t)b->allocation + start, granule));
    }
    assert_driver(DRIVER(cuMemAddressFree)((uintptr_t)b->allocation, size));
}

static void *allocate_cuda(buffer *b)
{
    placement at = b->at;
    size_t size = extent_of(b);
    void *memory = NULL;
    assert_cuda(cudaSetDevice(at.device));
    if (at.kind == IN_VIRTUAL) {
        return allocate_virtual(b);
    }
    if (at.kind == IN_POOL) {
        b->pool = pool_in(at, size + KIB);
        assert_ok(ucomm_allocate(b->pool, size, &memory));
        return memory;
    }
    assert_cuda(at.kind == IN_PINNED   ? cudaMallocHost(&memory, size)
                : at.kind == IN_DEVICE ? cudaMalloc(&memory, size)
                : at.kind == IN_ASYNC  ? cudaMallocAsync(&memory, size, NULL)
                                       : cudaMallocManaged(&memory, size, cudaMemAttachGlobal));
    return memory;
}

buffer buffer_blank(placement at, size_t size)
{
    buffer b = {.at = at, .size = size};
    b.allocation = at.kind == IN_HOST ? allocate(extent_of(&b)) : allocate_cuda(&b);
    b.data = b.allocation + lead_of(&b);
    buffer_clear(&b);
    return b;
}

void buffer_clear(const buffer *b)
{
    if (b->at.kind == IN_HOST || b->at.kind == IN_PINNED) {
        memset(b->allocation, BLANK, extent_of(b));
        return;
    }
    assert_cuda(cudaSetDevice(b->at.device));
    assert_cuda(cudaMemset(b->allocation, BLANK, extent_of(b)));
    assert_cuda(cudaStreamSynchronize(cudaStreamLegacy));
}

// A long pattern is made and checked in pieces, each with a seed of its own, which spares a copy of the whole.
#define PIECE (256 * KIB)

static size_t piece_at(const buffer *b, size_t start)
{
    return b->size - start < PIECE ? b->size - start : PIECE;
}

static void copy(const buffer *b, void *to, const void *from, size_t length)
{
    if (b->at.kind == IN_HOST) {
        memcpy(to, from, length);
    } else {
        assert_cuda(cudaSetDevice(b->at.device));
        assert_cuda(cudaMemcpy(to, from, length, cudaMemcpyDefault));
    }
}

buffer buffer_filled(placement at, size_t size, uint64_t seed)
{
    buffer b = buffer_blank(at, size);
    char piece[PIECE];
    for (size_t start = 0; start < size; start += PIECE) {
        pattern_fill(piece, piece_at(&b, start), random_next(&seed));
        copy(&b, b.data + start, piece, piece_at(&b, start));
    }
    if (at.kind != IN_HOST) {
        // cudaMemcpy() may return before bytes from pageable memory have reached the device.
        assert_cuda(cudaStreamSynchronize(cudaStreamLegacy));
    }
    return b;
}

static bool is_blank(const buffer *b, const char *margin)
{
    unsigned char found[MARGIN];
    unsigned char blank[MARGIN];
    memset(blank, BLANK, MARGIN);
    copy(b, found, margin, MARGIN);
    return memcmp(found, blank, MARGIN) == 0;
}

bool buffer_margins_are_blank(const buffer *b)
{
    return is_blank(b, b->data - MARGIN) && is_blank(b, b->data + b->size);
}

bool buffer_matches(const buffer *b, uint64_t seed)
{
    char piece[PIECE];
    for (size_t start = 0; start < b->size; start += PIECE) {
        copy(b, piece, b->data + start, piece_at(b, start));
        if (!pattern_matches(piece, piece_at(b, start), random_next(&seed))) {
            return false;
        }
    }
    return buffer_margins_are_blank(b);
}

void buffer_free(const buffer *b)
{
    if (b->at.kind == IN_HOST) {
        free(b->allocation);
        return;
    }
    if (b->at.kind == IN_POOL) {
        assert_ok(ucomm_free(b->pool, b->allocation, extent_of(b)));
        assert_ok(ucomm_allocator_destroy(b->pool));
        return;
    }
    assert_cuda(cudaSetDevice(b->at.device));
    if (b->at.kind == IN_VIRTUAL) {
        free_virtual(b);
        return;
    }
    assert_cuda(b->at.kind == IN_PINNED  ? cudaFreeHost(b->allocation)
                : b->at.kind == IN_ASYNC ? cudaFreeAsync(b->allocation, NULL)
                                         : cudaFree(b->allocation));
}
