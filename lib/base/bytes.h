/* Little-endian integers at any alignment, and sizes. */
#ifndef UCOMM_BASE_BYTES_H
#define UCOMM_BASE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

static inline uint64_t smaller(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static inline uint64_t larger(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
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

/* memcpy's pointers may not be NULL even when the size is 0, but users' buffers may. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    if (size > 0) {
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
