#include "link/shared_mapping.h"

#include "ucx/support.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The size of the shared mapping that starts at that address, or 0. UCX does not tell it, and adds the peer's address
 * to a mapping's start without a check. */
static size_t size_of_mapping_at(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (maps == NULL) {
        return 0;
    }
    char *line = NULL;
    size_t capacity = 0;
    size_t size = 0;
    while (size == 0 && getline(&line, &capacity, maps) > 0) {
        char *rest; /* "7f1c00000000-7f1c00400000 rw-s ..." */
        if (strtoull(line, &rest, 16) == (uintptr_t)address) {
            uint64_t end = strtoull(rest + 1, &rest, 16);
            size = rest[strlen(" rw-")] == 's' ? end - (uintptr_t)address : 0;
        }
    }
    free(line);
    fclose(maps);
    return size;
}

int shared_mapping_duplicate(void *mapped, size_t length, void **data, struct failure *failure)
{
    if (length > size_of_mapping_at(mapped)) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "/proc/self/maps shows no mapping of the peer's %zu bytes", length);
    }
    void *duplicate = mremap(mapped, 0, length, MREMAP_MAYMOVE);
    if (duplicate == MAP_FAILED) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_NO_RESOURCE, "cannot map the peer's %zu bytes", length);
    }
    *data = duplicate;
    return UCOMM_OK;
}

/* UCX's posix names memory by a descriptor of the peer's, so a stale key can map any file, and reading past that file's
 * end raises SIGBUS. This call only has the kernel read the word, and that fails with EFAULT instead. */
static bool is_backed(const uint8_t *byte)
{
    const uint8_t *word = byte - (uintptr_t)byte % sizeof(uint32_t);
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0) == 0 || errno != EFAULT;
}

static int protect(uint8_t *data, size_t length, struct failure *failure)
{
    if (!is_backed(data + length - 1)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the key leads to fewer than %zu bytes", length);
    }
    return mprotect(data, length, PROT_READ) == 0
               ? UCOMM_OK
               : FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot protect the mapping of the peer's memory");
}

int shared_mapping_open(struct link *link, struct packed_key key, uint64_t address, size_t length, void **data,
                        struct failure *failure)
{
    struct link_rkey *opened;
    TRY(link_rkey_open(link, key.bytes, key.size, &opened, failure));
    void *mapped;
    ucs_status_t result = ucp_rkey_ptr(opened->handle, address, &mapped);
    int status = result == UCS_OK ? shared_mapping_duplicate(mapped, length, data, failure)
                                  : ucx_fail(failure, result, "map the peer's memory");
    link_rkey_close(opened);
    TRY(status);
    status = protect(*data, length, failure);
    if (status != UCOMM_OK) {
        munmap(*data, length);
    }
    return status;
}
