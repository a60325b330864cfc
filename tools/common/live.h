/*
 * Live data: the sender writes every byte of each message, and the receiver reads every byte. ucomm-perf and the peers'
 * programs share this work, which is as light as libc can make it, so that it hides little of the transfer.
 */
#ifndef TOOLS_LIVE_H
#define TOOLS_LIVE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    LIVE_WINDOW_MAX = 64,
    LIVE_WINDOW_BYTES = 4 << 20 /* More than this in flight would only push the buffers out of the cache. */
};

/* How many messages a stream keeps in flight. Each has a buffer of its own. */
static inline size_t live_window(size_t size)
{
    if (size <= LIVE_WINDOW_BYTES / LIVE_WINDOW_MAX) {
        return LIVE_WINDOW_MAX;
    }
    return size < LIVE_WINDOW_BYTES / 2 ? LIVE_WINDOW_BYTES / size : 2;
}

/* It is never 0. */
static inline unsigned char live_byte(uint64_t number)
{
    return (unsigned char)(number % 251 + 1);
}

static inline void live_write(void *data, size_t size, uint64_t number)
{
    memset(data, live_byte(number), size);
}

/* Returns whether this looks like that message. The search for a zero, which fails, is what reads it all. */
static inline bool live_read(const void *data, size_t size, uint64_t number)
{
    const unsigned char *bytes = data;
    return size == 0 || (!memchr(data, 0, size) && bytes[0] == live_byte(number) && bytes[size - 1] == bytes[0]);
}

#endif
