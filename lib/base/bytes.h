/* Little-endian integers at any alignment, and sizes. */
#ifndef UCOMM_BASE_BYTES_H
#define UCOMM_BASE_BYTES_H

#include "base/hot_path.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define CACHE_LINE 64

static inline uint64_t smaller(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static inline uint64_t larger(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
}

/* By how much `amount` exceeds `other`, or 0. */
static inline uint64_t excess_over(uint64_t amount, uint64_t other)
{
    return amount - smaller(amount, other);
}

/* `width` is from 1 to 8 bytes. */
static inline void store_le(uint8_t *bytes, size_t width, uint64_t value)
{
    uint64_t little = htole64(value);
    memcpy(bytes, &little, width);
}

static inline uint64_t load_le(const uint8_t *bytes, size_t width)
{
    uint64_t little = 0;
    memcpy(&little, bytes, width);
    return le64toh(little);
}

/* Copies from `width` to twice that many bytes, as two pieces that may overlap. */
static ALWAYS_INLINE void copy_ends(void *to, const void *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy((char *)to + size - width, (const char *)from + size - width, width);
}

#define COPY_SHORT_MAX 128

/* As memcpy, for at most COPY_SHORT_MAX bytes, without a call. */
static ALWAYS_INLINE void copy_short(void *to, const void *from, size_t size)
{
    if (LIKELY(size - 8 <= 8)) {
        copy_ends(to, from, size, 8);
    } else if (size > 64) {
        copy_ends(to, from, size, 64);
    } else if (size > 32) {
        copy_ends(to, from, size, 32);
    } else if (size > 16) {
        copy_ends(to, from, size, 16);
    } else if (size >= 4) {
        copy_ends(to, from, size, 4);
    } else if (size >= 2) {
        copy_ends(to, from, size, 2);
    } else if (size == 1) {
        memcpy(to, from, 1);
    }
}

/* As memcpy, but the pointers may be NULL when the size is 0, and a word or two costs no call. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    if (size >= 8 && size <= 16) {
        copy_ends(to, from, size, 8);
    } else if (size > 0) {
        memcpy(to, from, size);
    }
}

/* 64-bit FNV-1a. It finds damage; it does not stop forgery. */
static inline uint64_t checksum(const uint8_t *bytes, size_t size)
{
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++) {
        sum = (sum ^ bytes[i]) * UINT64_C(0x100000001b3);
    }
    return sum;
}

#endif
