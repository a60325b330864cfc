#include "net/identity.h"

#include "base/bytes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t boot_id;

/* At load time, because a handshake may come when no descriptor is left to read it with. */
__attribute__((constructor)) static void read_boot_id(void)
{
    uint8_t text[64];
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return;
    }
    ssize_t size = read(fd, text, sizeof text);
    close(fd);
    boot_id = size > 0 ? checksum(text, (size_t)size) : 0;
}

static uint64_t namespace_id(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static uint16_t shm_folder_id(void)
{
    struct stat status;
    return stat(SHM_FOLDER, &status) == 0 ? (uint16_t)((status.st_dev + 257 * status.st_ino) % UINT16_MAX + 1) : 0;
}

struct identity identity_of_this_thread(void)
{
    uint64_t user = namespace_id("/proc/thread-self/ns/user") << 32 | geteuid();
    return (struct identity){.parts = {[IDENTITY_BOOT] = boot_id,
                                       [IDENTITY_NETWORK] = namespace_id("/proc/thread-self/ns/net"),
                                       [IDENTITY_IPC] = namespace_id("/proc/thread-self/ns/ipc"),
                                       [IDENTITY_PIDS] = namespace_id("/proc/thread-self/ns/pid"),
                                       [IDENTITY_USER] = user},
                             .pid = (uint32_t)getpid(),
                             .shm_folder = shm_folder_id()};
}

const char *identity_kernel_difference(const struct identity *ours, const struct identity *theirs)
{
    if (ours->parts[IDENTITY_BOOT] == 0 || theirs->parts[IDENTITY_BOOT] == 0) {
        return "the host's identity cannot be read from /proc";
    }
    return ours->parts[IDENTITY_BOOT] != theirs->parts[IDENTITY_BOOT] ? "the peer is on another host" : NULL;
}

/* UCX's own checks are not enough: across network namespaces it connects and then loses wake-ups, and across the
 * others it may connect on one side only. */
const char *identity_difference(const struct identity *ours, const struct identity *theirs)
{
    static const char *const differences[] = {[IDENTITY_NETWORK] = "the peer is in another network namespace",
                                              [IDENTITY_IPC] = "the peer is in another IPC namespace",
                                              [IDENTITY_PIDS] = "the peer is in another PID namespace",
                                              [IDENTITY_USER] = "the peer runs as another user"};
    const char *difference = identity_kernel_difference(ours, theirs);
    for (int part = IDENTITY_NETWORK; part < IDENTITY_PARTS && difference == NULL; part++) {
        difference = ours->parts[part] != theirs->parts[part] ? differences[part] : NULL;
    }
    return difference;
}

bool identity_is_same_process(const struct identity *ours, const struct identity *theirs)
{
    return ours->pid == theirs->pid && ours->parts[IDENTITY_PIDS] == theirs->parts[IDENTITY_PIDS] &&
           ours->parts[IDENTITY_BOOT] == theirs->parts[IDENTITY_BOOT];
}

bool identity_shares_loopback(const struct identity *ours, const struct identity *theirs)
{
    return ours->parts[IDENTITY_BOOT] != 0 && ours->parts[IDENTITY_BOOT] == theirs->parts[IDENTITY_BOOT] &&
           ours->parts[IDENTITY_NETWORK] == theirs->parts[IDENTITY_NETWORK];
}
