#include "base/shared_file.h"

#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

int shared_file_create(const char *name, size_t size, int *fd, struct failure *failure)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (size > limit.rlim_cur) { /* ftruncate would raise SIGXFSZ */
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "a memfd of %zu bytes is past ulimit -f", size);
    }
    *fd = private_adopt(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    /* With its first mode, any user who has it read-only could open it again for writing. */
    if (*fd >= 0 && fchmod(*fd, S_IRUSR | S_IWUSR) == 0 && ftruncate(*fd, (off_t)size) == 0 &&
        fcntl(*fd, F_ADD_SEALS, SEALS) == 0) {
        return UCOMM_OK;
    }
    failure_record_errno(failure, errno, UCOMM_E_UNSUPPORTED, "cannot make a memfd of %zu bytes", size);
    if (*fd >= 0) {
        private_close(*fd);
        *fd = -1;
    }
    return failure_status(failure);
}

int shared_file_open_read_only(int fd, int *read_only, struct failure *failure)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    *read_only = private_adopt(open(path, O_RDONLY | O_CLOEXEC));
    if (*read_only < 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot open %s to make a memfd read-only", path);
    }
    return UCOMM_OK;
}

int shared_file_make_read_only(int *fd, struct failure *failure)
{
    int read_only;
    TRY(shared_file_open_read_only(*fd, &read_only, failure));
    private_close(*fd);
    *fd = private_lower(read_only);
    return UCOMM_OK;
}

/* Huge pages can be sealed too, but a hole in them raises SIGBUS when their pool is empty. */
static bool is_safe_to_map(int fd, size_t size)
{
    struct stat file;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && (seals & SEALS) == SEALS && fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC &&
           fstat(fd, &file) == 0 && (uint64_t)file.st_size >= size;
}

int shared_file_map(int fd, size_t size, bool is_writable, void **data, struct failure *failure)
{
    if (!is_safe_to_map(fd, size)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the peer's memory is not a sealed memfd of %zu bytes", size);
    }
    void *mapped = mmap(NULL, size, is_writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED && errno == ENOMEM) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE,
                    "no address space is left to map %zu bytes (see ulimit -v and vm.max_map_count)", size);
    }
    if (mapped == MAP_FAILED) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot map %zu shared bytes", size);
    }
    *data = mapped;
    return UCOMM_OK;
}
