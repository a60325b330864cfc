#include "base/copy.h"

#include "base/bytes.h"

#include <stdbool.h>

/* AddressSanitizer checks the whole range of a memcpy at once. Checking each vector would halve the tests' speed. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__x86_64__) && !__has_feature(address_sanitizer)
#define COPIES_BY_VECTORS
#include <immintrin.h>

/* The processor's own prefetching stops at each page, and is too slow for a source in memory or in a distant cache. */
#define PREFETCH_DISTANCE (4 * KIB)

__attribute__((target("avx2"))) static void copy_by_vectors(uint8_t *to, const uint8_t *from, size_t size, bool streams)
{
    size_t head = smaller(size, -(uintptr_t)to % CACHE_LINE);
    size_t tail = size - (size - head) % CACHE_LINE;
    memcpy(to, from, head);
#pragma GCC unroll 2
    for (size_t at = head; at < tail; at += CACHE_LINE) {
        __builtin_prefetch(from + at + PREFETCH_DISTANCE);
        __m256i first = _mm256_loadu_si256((const void *)(from + at));
        __m256i second = _mm256_loadu_si256((const void *)(from + at + sizeof first));
        if (streams) {
            _mm256_stream_si256((void *)(to + at), first);
            _mm256_stream_si256((void *)(to + at + sizeof first), second);
        } else {
            _mm256_store_si256((void *)(to + at), first);
            _mm256_store_si256((void *)(to + at + sizeof first), second);
        }
    }
    if (streams) {
        _mm_sfence(); /* a later store, such as one that publishes the bytes, could otherwise overtake them */
    }
    memcpy(to + tail, from + tail, size - tail);
}
#endif

void copy_cached(uint8_t *to, const uint8_t *from, size_t size)
{
#ifdef COPIES_BY_VECTORS
    /* memcpy uses `rep movsb`, which on AMD can fall into bypassing the caches, at half the speed. */
    if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx2")) {
        copy_by_vectors(to, from, size, false);
        return;
    }
#endif
    memcpy(to, from, size);
}

void copy_streamed(uint8_t *to, const uint8_t *from, size_t size)
{
#ifdef COPIES_BY_VECTORS
    if (__builtin_cpu_supports("avx2")) {
        copy_by_vectors(to, from, size, true);
        return;
    }
#endif
    memcpy(to, from, size);
}
