// A peer's use of the CUDA double: device memory, and one stream. In a build without it, none of this may be called.
#ifndef TEST_CHAOS_DEVICE_H
#define TEST_CHAOS_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

void device_start(void);

// Each allocation costs the double a descriptor. This is false without the double too.
bool device_has_room(void);
void *device_allocate(size_t length);
void device_free(void *data);
void device_copy(void *to, const void *from, size_t length);

// Fails the run if a copy that touches this memory, of any kind, is still in flight.
void device_check_untouched(const void *data, size_t length);

// Queues a short wait, and returns the stream.
void *device_stream_stall(void);

// Spoils the memory, and has the stream restore it. Returns an allocation to free after that.
void *device_stream_restore(void *data, size_t length);

void device_stream_call(void (*function)(void *arg), void *arg);
void device_stream_wait(void);

#endif
