/* The process's room under RLIMIT_MEMLOCK, which the kernel applies to all the memory that RDMA adapters pin. The
 * program and other libraries draw on it too, so what is in use is read from the kernel. Safe from any thread. */
#ifndef UCOMM_BASE_LOCKED_MEMORY_H
#define UCOMM_BASE_LOCKED_MEMORY_H

#include "base/failure.h"

#include <stdint.h>

#define LOCKED_MEMORY_UNLIMITED UINT64_MAX

uint64_t locked_memory_limit(void);

/* Sets room aside for memory that is about to be pinned, or that UCX may pin at any time. It leaves `spare` bytes for
 * others. A failure says that `purpose` lacks room. Each success needs a locked_memory_unreserve. */
int locked_memory_reserve(uint64_t size, uint64_t spare, const char *purpose, struct failure *failure);
void locked_memory_unreserve(uint64_t size);

#endif
