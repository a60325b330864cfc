/* Little-endian integers at any alignment, and sizes. */
#ifndef UCOMM_BASE_BYTES_H
#define UCOMM_BASE_BYTES_H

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

/* As memcpy, but the pointers may be NULL when the size is 0, and a word or two costs no call. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    const size_t word = sizeof(uint64_t);
    if (size >= word && size <= 2 * word) {
        memcpy(to, from, word);
        memcpy((char *)to + size - word, (const char *)from + size - word, word);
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
