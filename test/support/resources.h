// What this process holds and has spent.
#ifndef TEST_RESOURCES_H
#define TEST_RESOURCES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>

// The monotonic clock, which all processes share.
double now_ms(void);

// Processor time, over all threads.
double cpu_ms(void);

size_t count_fds(void);

// Mappings of System V and POSIX shared memory and of pools and regions, and System V segments that this process made
// and that still exist.
size_t count_shared_segments(void);

// Whether a thread is making a UCX link. Its worker has no work meanwhile, and is yet not idle.
bool is_making_link(void);

bool runs_under_address_sanitizer(void);

// Bytes allocated and not freed.
size_t heap_bytes(void);

size_t resident_bytes(void);
size_t address_space_in_use(void);

// Sets the soft limit. Lower one only in a second process, so that a failure cannot leave the tests themselves short.
void set_limit(__rlimit_resource_t resource, rlim_t value);

// Skips the test where RLIMIT_AS cannot be lowered.
void require_limit_on_address_space(void);

// Lowers RLIMIT_AS and allocates until nothing more fits. The process must then leave by _exit(), since the leak
// checker needs memory.
void use_up_the_heap(void);

#endif
