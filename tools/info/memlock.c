#include "memlock.h"

#include "common/json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static bool has_rdma(const char *transports)
{
    static const char *const families[] = {"rc_", "dc_", "ud_"};
    for (const char *rest = transports; *rest; rest += strspn(rest, ",")) {
        for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
            if (strncmp(rest, families[i], strlen(families[i])) == 0) {
                return true;
            }
        }
        rest += strcspn(rest, ",");
    }
    return false;
}

/* CAP_IPC_LOCK lifts the limit, but not from inside a user namespace, where capget() shows it all the same. So this
 * asks the kernel to lock one page too many. With PROT_NONE no page is allocated. */
static bool is_enforced(size_t limit)
{
    size_t length = limit + (size_t)sysconf(_SC_PAGESIZE);
    void *mapping = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (mapping == MAP_FAILED) {
        return errno == EAGAIN || errno == EPERM; /* A limit of 0 gives EPERM. */
    }
    munmap(mapping, length);
    return false;
}

memlock memlock_find(const ucomm_context *context)
{
    struct rlimit limit;
    if (!has_rdma(ucomm_context_transports(context)) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        limit.rlim_cur > SIZE_MAX / 2 || !is_enforced(limit.rlim_cur)) {
        return (memlock){0};
    }
    memlock found = {.binds = true, .kib = limit.rlim_cur / 1024};
    snprintf(found.advice, sizeof found.advice,
             "The limit on locked memory (`ulimit -l`) is %" PRIu64 " KiB here. Under it, RDMA may use fewer adapters "
             "and fewer links, and copy long buffers. " MEMLOCK_REMEDY,
             found.kib);
    return found;
}

void memlock_json(const memlock *limit)
{
    if (limit->binds) {
        json_number("memlock_kib", (double)limit->kib);
    } else {
        json_null("memlock_kib");
    }
}
