// Echo by tag, by handler and over the byte stream, from a client that polls, blocks, or has a progress thread.
#ifndef TEST_THREADS_ECHO_MODES_H
#define TEST_THREADS_ECHO_MODES_H

#include "threads.h"

// Where the client's buffers live.
typedef struct memory_kind {
    void *(*create)(size_t size, uint64_t seed); // Filled with that pattern.
    bool (*matches)(const void *data, size_t size, uint64_t seed);
    void (*free)(void *data);
} memory_kind;

// Asserts that each size up to 16 MiB comes back unchanged, in each way and mode.
void assert_echo_in_every_mode(const setup *given, const memory_kind *memory);

#endif
