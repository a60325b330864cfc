#include "failing_allocator.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_long successes_left = -1;

void allocator_fail_after(long successes)
{
    successes_left = successes;
}

bool allocator_will_fail(void)
{
    return successes_left >= 0;
}

bool allocator_has_failed(void)
{
    return atomic_exchange(&successes_left, -1) < 0;
}

static bool must_fail(void)
{
    if (atomic_fetch_sub(&successes_left, 1) != 0) {
        return false;
    }
    errno = ENOMEM;
    return true;
}

// The linker's --wrap sends the library's calls here. The last two allocate inside libc.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(type, name, parameters, arguments, failure)                                                               \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        return must_fail() ? failure : __real_##name arguments;                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *memory, size_t size), (memory, size), NULL)
WRAP(void *, memalign, (size_t alignment, size_t size), (alignment, size), NULL)
WRAP(FILE *, open_memstream, (char **text, size_t *size), (text, size), NULL)
WRAP(int, getifaddrs, (struct ifaddrs * *entries), (entries), -1)
