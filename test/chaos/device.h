// A peer's use of CUDA, on the double or a real GPU: device memory, and one stream. A build without CUDA may call only
// what allocates and queues nothing.
#ifndef TEST_CHAOS_DEVICE_H
#define TEST_CHAOS_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

// A real driver keeps descriptors, shared memory and heap of its own, which hide the library's leaks.
bool device_is_real(void);

// Returns why the peers cannot use a GPU, or NULL. It leaves CUDA uninitialised here, or no forked child could use it.
const char *device_unavailable(void);

void device_start(void);

// Each allocation costs the double a descriptor. This is false without CUDA too.
bool device_has_room(void);
void *device_allocate(size_t length);
void device_free(void *data);
void device_copy(void *to, const void *from, size_t length);

// Fails the run if a copy that touches this memory, of any kind, is still in flight. Only the double can tell.
void device_check_untouched(const void *data, size_t length);

// Queues a short wait, and returns the stream.
void *device_stream_stall(void);

// Spoils the memory, and has the stream restore it. Returns an allocation to free after that.
void *device_stream_restore(void *data, size_t length);

void device_stream_call(void (*function)(void *arg), void *arg);
void device_stream_wait(void);

#endif
