#include "link/shared_mapping.h"

#include "ucx/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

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
    if (status == UCOMM_OK && mprotect(*data, length, PROT_READ) != 0) {
        status = FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot protect the mapping of the peer's memory");
        munmap(*data, length);
    }
    return status;
}
