#include "buffer.h"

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

static void *allocate_cuda(placement at, size_t size)
{
    void *memory = NULL;
    assert_cuda(cudaSetDevice(at.device));
    assert_cuda(at.kind == IN_PINNED   ? cudaMallocHost(&memory, size)
                : at.kind == IN_DEVICE ? cudaMalloc(&memory, size)
                : at.kind == IN_POOL   ? cudaMallocAsync(&memory, size, NULL)
                                       : cudaMallocManaged(&memory, size, cudaMemAttachGlobal));
    return memory;
}

buffer buffer_blank(placement at, size_t size)
{
    buffer b = {.at = at, .size = size};
    b.allocation = at.kind == IN_HOST ? allocate(extent_of(&b)) : allocate_cuda(at, extent_of(&b));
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
    assert_cuda(cudaDeviceSynchronize());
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
        assert_cuda(cudaDeviceSynchronize());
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

bool buffer_matches(const buffer *b, uint64_t seed)
{
    char piece[PIECE];
    for (size_t start = 0; start < b->size; start += PIECE) {
        copy(b, piece, b->data + start, piece_at(b, start));
        if (!pattern_matches(piece, piece_at(b, start), random_next(&seed))) {
            return false;
        }
    }
    return is_blank(b, b->data - MARGIN) && is_blank(b, b->data + b->size);
}

void buffer_free(const buffer *b)
{
    if (b->at.kind == IN_HOST) {
        free(b->allocation);
        return;
    }
    assert_cuda(cudaSetDevice(b->at.device));
    assert_cuda(b->at.kind == IN_PINNED ? cudaFreeHost(b->allocation)
                : b->at.kind == IN_POOL ? cudaFreeAsync(b->allocation, NULL)
                                        : cudaFree(b->allocation));
}
