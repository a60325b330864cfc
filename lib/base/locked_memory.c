#include "base/locked_memory.h"

#include "base/bytes.h"
#include "base/memory_limits.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

static _Atomic uint64_t reserved;

/* CAP_IPC_LOCK lifts the limit, but only in the first user namespace, so the kernel is asked. No page is touched. */
static bool may_exceed(uint64_t limit)
{
    size_t size = limit + 1;
    void *probe = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);
    if (probe != MAP_FAILED) {
        munmap(probe, size);
    }
    return probe != MAP_FAILED;
}

uint64_t locked_memory_limit(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur == RLIM_INFINITY || may_exceed(limit.rlim_cur) ? LOCKED_MEMORY_UNLIMITED : limit.rlim_cur;
}

int locked_memory_reserve(uint64_t size, uint64_t spare, const char *purpose, struct failure *failure)
{
    uint64_t limit = locked_memory_limit();
    uint64_t reserved_before = atomic_fetch_add(&reserved, size);
    if (limit == LOCKED_MEMORY_UNLIMITED) {
        return UCOMM_OK;
    }
    uint64_t room = excess_over(excess_over(limit, memory_pinned_by_process()), reserved_before + spare);
    if (size <= room) {
        return UCOMM_OK;
    }
    locked_memory_unreserve(size);
    return FAIL(failure, UCOMM_E_NO_RESOURCE,
                "%s needs %" PRIu64 " KiB of locked memory, and %" PRIu64 " of %" PRIu64
                " KiB are left (see ulimit -l)",
                purpose, size / KIB, room / KIB, limit / KIB);
}

void locked_memory_unreserve(uint64_t size)
{
    atomic_fetch_sub(&reserved, size);
}
