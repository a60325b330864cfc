// The folder of the peers' Unix sockets, and the namespaces and limits that set some peers apart.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor.h"

enum {
    USUAL_DESCRIPTOR_LIMIT = 1024,
    MAX_ORPHANED_SOCKETS = 14 // All the connects that the pod's two peers can have under way.
};

static char pods_shm[sizeof board->folder + sizeof "/shm"];

void folder_prepare(void)
{
    snprintf(board->folder, sizeof board->folder, "/tmp/ucomm-chaos-XXXXXX");
    bool is_made = mkdtemp(board->folder);
    snprintf(pods_shm, sizeof pods_shm, "%s/shm", board->folder);
    if (!is_made || mkdir(pods_shm, S_IRWXU) != 0) {
        perror("make a folder in /tmp");
        exit(EXIT_FAILURE);
    }
}

static uint64_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    CHECK(folder, "cannot list %s: %s", path, strerror(errno));
    uint64_t entries = 0;
    while (readdir(folder)) {
        entries++;
    }
    closedir(folder);
    return entries - 2; // "." and ".."
}

// A client that moves its socket between network namespaces listens in /dev/shm meanwhile. If it is killed, its
// successor removes the file, so only those of the last few kills may be left.
void folder_check_empty(void)
{
    CHECK(count_entries(board->folder) == 1, "leak: a socket or a lock file outlives its listener");
    board->counts[COUNT_ORPHANED_SOCKETS] = count_entries(pods_shm);
    CHECK(board->counts[COUNT_ORPHANED_SOCKETS] <= MAX_ORPHANED_SOCKETS, "leak: socket files pile up in /dev/shm");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status;
    (void)kind;
    (void)position;
    remove(path);
    return 0;
}

void folder_clear_away(void)
{
    nftw(board->folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

static bool is_contained(int peer)
{
    return board->has_hosts && peer == CONTAINED_PEER;
}

// Only a child can enter a PID namespace.
pid_t fork_for(int peer)
{
    if (!is_contained(peer)) {
        return fork();
    }
    int home = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    CHECK(home >= 0 && unshare(CLONE_NEWPID) == 0, "cannot make a PID namespace: %s", strerror(errno));
    pid_t child = fork();
    CHECK(child == 0 || setns(home, CLONE_NEWPID) == 0, "cannot leave a PID namespace: %s", strerror(errno));
    close(home);
    return child;
}

// host_enter() has made the mounts private.
void enter_surroundings(int peer)
{
    own_pid();
    if (is_contained(peer)) {
        CHECK(unshare(CLONE_NEWIPC) == 0 && mount("proc", "/proc", "proc", 0, NULL) == 0, "cannot make a container: %s",
              strerror(errno));
    }
    if (is_in_pod(peer)) {
        CHECK(mount(pods_shm, "/dev/shm", NULL, MS_BIND, NULL) == 0, "cannot share /dev/shm: %s", strerror(errno));
    }
    if (peer == BUDGETED_PEER && !board->uses_rdma) {
        const struct rlimit usual = {USUAL_DESCRIPTOR_LIMIT, USUAL_DESCRIPTOR_LIMIT};
        CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0, "cannot set ulimit -n: %s", strerror(errno));
    }
}
