#include "net/unix_binding.h"

#include "base/bytes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_MODE 0600
#define LOCK_TRIES 8

struct name_lock {
    int fd;
    char path[UNIX_PATH_LENGTH_MAX + sizeof ".ucomm-0123456789abcdef.lock"];
};

int unix_mode_check(uint64_t mode)
{
    if (mode > 0777) {
        return FAIL_CALL(UCOMM_E_INVALID, "mode is %#" PRIo64 ", which is past 0777; write it in octal, as in 0660",
                         mode);
    }
    if (mode != 0 && (mode & 0222) == 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "mode is %#" PRIo64 ", but it takes write permission to connect", mode);
    }
    return UCOMM_OK;
}

static bool is_file_at(const char *path, dev_t device, ino_t inode)
{
    struct stat file;
    return lstat(path, &file) == 0 && file.st_dev == device && file.st_ino == inode;
}

/* Never waits: whoever has the lock is about to listen there. Returns 0 or an errno value. */
static int lock_name(struct name_lock *lock, const char *path)
{
    size_t folder = unix_path_folder_length(path);
    snprintf(lock->path, sizeof lock->path, "%.*s.ucomm-%016" PRIx64 ".lock", (int)folder, path,
             checksum((const uint8_t *)path + folder, strlen(path + folder)));
    for (int i = 0; i < LOCK_TRIES; i++) {
        lock->fd = open(lock->path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0444);
        if (lock->fd < 0) {
            return errno;
        }
        /* Where the file system has no locks, go on without. */
        bool is_taken = flock(lock->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        struct stat file;
        if (!is_taken && fstat(lock->fd, &file) == 0 && is_file_at(lock->path, file.st_dev, file.st_ino)) {
            return 0;
        }
        close(lock->fd);
        if (is_taken) {
            break;
        }
        /* Its last holder has removed the file that we opened. */
    }
    return EADDRINUSE;
}

static void unlock_name(const struct name_lock *lock)
{
    unlink(lock->path);
    close(lock->fd);
}

/* Returns 0 if the file is a stale socket, EADDRINUSE if it is a live one, ENOTSOCK, or another errno value.
 *
 * The probe is a datagram socket, so that a listener never sees it and a full backlog does not matter. The kernel
 * refuses it only if no socket is bound to the file, and otherwise complains of its type. */
static int check_stale(const char *path)
{
    struct stat file;
    if (lstat(path, &file) != 0) {
        return errno;
    }
    if (!S_ISSOCK(file.st_mode)) {
        return ENOTSOCK;
    }
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return errno;
    }
    int error = unix_connect(probe, path);
    close(probe);
    if (error == ECONNREFUSED) {
        return 0;
    }
    return error == 0 || error == EPROTOTYPE || error == EPERM ? EADDRINUSE : error;
}

bool unix_file_is_stale(const char *path)
{
    return check_stale(path) == 0;
}

/* The file starts with the socket's own mode less the umask, and so needs this only for what the umask took. */
static int widen_mode(const char *path, mode_t mode)
{
    if (fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW) == 0) {
        return 0;
    }
    /* That flag needs glibc 2.32 and /proc. */
    struct stat file;
    if (errno != EOPNOTSUPP || lstat(path, &file) != 0) {
        return errno;
    }
    if (!S_ISSOCK(file.st_mode)) {
        return ENOTSOCK;
    }
    return chmod(path, mode) == 0 ? 0 : errno;
}

static int fail_to_bind(const char *path, int error, struct failure *failure)
{
    const char *problem = NULL;
    if (error == ENOENT || error == ENOTDIR) {
        problem = "its folder does not exist";
    } else if (error == EACCES) {
        problem = "no permission to make a file in its folder";
    }
    return problem != NULL ? FAIL(failure, UCOMM_E_INVALID, "cannot listen on " UNIX_SCHEME "%s: %s", path, problem)
                           : FAIL_ERRNO(failure, error, UCOMM_E_INVALID, "cannot listen on " UNIX_SCHEME "%s", path);
}

static int make_way(const char *path, struct failure *failure)
{
    int error = check_stale(path);
    const char *problem = NULL;
    if (error == ENOTSOCK) {
        problem = "a file or a folder that is not a socket has that name";
    } else if (error == EACCES) {
        problem = "a socket is there, and this user has no permission to test whether it is in use";
    } else if (error == 0 && unlink(path) != 0 && errno != ENOENT) {
        problem = "a stale socket is there, and this user has no permission to remove it";
    }
    if (problem != NULL) {
        return FAIL(failure, UCOMM_E_ADDRESS_IN_USE, "cannot listen on " UNIX_SCHEME "%s: %s", path, problem);
    }
    return error == 0 || error == ENOENT ? UCOMM_OK : fail_to_bind(path, error, failure);
}

static int make_file(struct unix_binding *binding, int fd, struct failure *failure)
{
    const char *path = binding->path;
    TRY(make_way(path, failure));
    fchmod(fd, binding->mode);
    int error = unix_bind(fd, path);
    struct stat file;
    if (error != 0 || lstat(path, &file) != 0) {
        return fail_to_bind(path, error != 0 ? error : errno, failure);
    }
    binding->maker = getpid();
    binding->device = file.st_dev;
    binding->inode = file.st_ino;
    error = (file.st_mode & 0777) == binding->mode ? 0 : widen_mode(path, binding->mode);
    return error == 0 ? UCOMM_OK
                      : FAIL_ERRNO(failure, error, UCOMM_E_INVALID, "cannot set the mode of " UNIX_SCHEME "%s", path);
}

int unix_binding_make(struct unix_binding *binding, int fd, const char *path, mode_t mode, struct failure *failure)
{
    *binding = (struct unix_binding){.mode = mode != 0 ? mode : DEFAULT_MODE,
                                     .user = geteuid(),
                                     .group = getegid(),
                                     .has_free_name = unix_path_wants_free_name(path)};
    snprintf(binding->path, sizeof binding->path, "%s", path);
    int error = binding->has_free_name ? unix_path_add_free_name(binding->path) : 0;
    if (error == 0 && unix_path_is_abstract(path)) {
        error = unix_bind(fd, binding->path);
    } else if (error == 0) {
        struct name_lock lock;
        error = lock_name(&lock, binding->path);
        if (error == 0) {
            int status = make_file(binding, fd, failure);
            unlock_name(&lock);
            return status;
        }
    }
    return error == 0 ? UCOMM_OK : fail_to_bind(path, error, failure);
}

bool unix_binding_is_displaced(const struct unix_binding *binding)
{
    return binding->maker != 0 && !is_file_at(binding->path, binding->device, binding->inode);
}

static void sweep_folder(const char *neighbour)
{
    char path[UNIX_PATH_SIZE];
    size_t name = unix_path_folder_length(neighbour);
    snprintf(path, sizeof path, "%.*s", (int)name, neighbour);
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (!unix_name_is_generated(entry->d_name)) {
            continue;
        }
        path[name] = '\0';
        text_add_item(path, sizeof path, "", "%s", entry->d_name);
        struct name_lock lock;
        if (check_stale(path) == 0 && lock_name(&lock, path) == 0) {
            if (check_stale(path) == 0) { /* its listener may have been in the middle of binding */
                unlink(path);
            }
            unlock_name(&lock);
        }
    }
    closedir(folder);
}

void unix_binding_release(struct unix_binding *binding)
{
    if (binding->maker == getpid()) {
        if (!unix_binding_is_displaced(binding)) {
            unlink(binding->path);
        }
        if (binding->has_free_name) {
            sweep_folder(binding->path);
        }
    }
    binding->maker = 0;
}
