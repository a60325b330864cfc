#include "base/process.h"

#include "base/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 20

#define DESCRIPTOR_TABLE_SIZE 16384

#define RESERVE_PART 16
#define RESERVE_MAX 1024

bool process_is_forked;

#define DEFAULT_OWNER 1

/* Held across fork, and from a socket's creation until it is in `owners`, so that a child misses no socket. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int contexts;
static uint64_t *owners; /* indexed by descriptor; 0 unless it is private */
static size_t marks;
static uint64_t last_owner = DEFAULT_OWNER;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void enter_child(void)
{
    process_is_forked = contexts > 0;
    for (size_t fd = 0; fd < marks; fd++) {
        if (owners[fd] != 0) {
            close((int)fd);
            owners[fd] = 0;
        }
    }
    drop_lock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(take_lock, drop_lock, enter_child);
}

void process_count_contexts(int change)
{
    take_lock();
    contexts += change;
    if (contexts == 0) {
        free(owners);
        owners = NULL;
        marks = 0;
    }
    drop_lock();
}

static int mark_owned(int fd, uint64_t owner)
{
    if (fd < 0) {
        return -1;
    }
    if ((size_t)fd >= marks) {
        size_t wanted = 2 * (size_t)fd + 64;
        uint64_t *grown = realloc(owners, wanted * sizeof *grown);
        if (grown == NULL) {
            close(fd);
            errno = ENOMEM;
            return -1;
        }
        memset(grown + marks, 0, (wanted - marks) * sizeof *grown);
        owners = grown;
        marks = wanted;
    }
    owners[fd] = owner;
    return fd;
}

static int mark_private(int fd)
{
    return mark_owned(fd, DEFAULT_OWNER);
}

static uint64_t owner_of(int fd)
{
    return fd >= 0 && (size_t)fd < marks ? owners[fd] : 0;
}

uint64_t private_new_owner(void)
{
    take_lock();
    uint64_t owner = ++last_owner;
    drop_lock();
    return owner;
}

uint64_t private_owner(int fd)
{
    take_lock();
    uint64_t owner = owner_of(fd);
    drop_lock();
    return owner;
}

int private_find(uint64_t owner, int lowest)
{
    take_lock();
    size_t fd = (size_t)lowest;
    while (fd < marks && owners[fd] != owner) {
        fd++;
    }
    int found = fd < marks ? (int)fd : -1;
    drop_lock();
    return found;
}

int private_socket_for(uint64_t owner, int family, int type)
{
    take_lock();
    int fd = mark_owned(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), owner);
    drop_lock();
    return fd;
}

int private_socket(int family)
{
    return private_socket_for(DEFAULT_OWNER, family, SOCK_STREAM);
}

int private_socket_pair(int ends[2])
{
    take_lock();
    int result = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends);
    if (result == 0) {
        int lower = ends[0] < ends[1] ? ends[0] : ends[1];
        if (mark_private(ends[0] < ends[1] ? ends[1] : ends[0]) < 0) {
            close(lower);
            result = -1;
        } else {
            mark_private(lower); /* the table has room for it now */
        }
    }
    drop_lock();
    return result;
}

int private_accept_from(int listener, struct sockaddr *peer, socklen_t *size)
{
    take_lock();
    uint64_t owner = larger(owner_of(listener), DEFAULT_OWNER);
    int fd = mark_owned(accept4(listener, peer, size, SOCK_NONBLOCK | SOCK_CLOEXEC), owner);
    drop_lock();
    return fd;
}

int private_accept(int listener)
{
    return private_accept_from(listener, NULL, NULL);
}

int private_duplicate(int fd)
{
    take_lock();
    int copy = mark_private(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    drop_lock();
    return copy;
}

int private_adopt(int fd)
{
    take_lock();
    fd = mark_private(fd);
    drop_lock();
    return fd;
}

int private_lower(int fd)
{
    int copy = private_duplicate(fd);
    if (copy < 0) {
        return fd;
    }
    private_close(copy < fd ? fd : copy);
    return copy < fd ? copy : fd;
}

void private_close(int fd)
{
    take_lock();
    owners[fd] = 0;
    close(fd);
    drop_lock();
}

uint64_t process_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

bool process_is_in_reserve(int fd)
{
    uint64_t limit = process_descriptor_limit();
    return (uint64_t)fd >= limit - smaller(limit / RESERVE_PART, RESERVE_MAX);
}

void process_grow_descriptor_table(void)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd < 0) {
        return;
    }
    int last = fcntl(fd, F_DUPFD_CLOEXEC, (int)smaller(process_descriptor_limit(), DESCRIPTOR_TABLE_SIZE) - 1);
    if (last >= 0) {
        close(last);
    }
    close(fd);
}

int process_check_spare_descriptors(struct failure *failure)
{
    int fds[SPARE_DESCRIPTORS];
    int opened = 0;
    while (opened < SPARE_DESCRIPTORS) {
        fds[opened] = opened == 0 ? eventfd(0, EFD_CLOEXEC) : fcntl(fds[0], F_DUPFD_CLOEXEC, 0);
        if (fds[opened] < 0) {
            break;
        }
        opened++;
    }
    for (int i = 0; i < opened; i++) {
        close(fds[i]);
    }
    if (opened < SPARE_DESCRIPTORS) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "UCX needs %d free descriptors and %d are left (see ulimit -n)",
                    SPARE_DESCRIPTORS, opened);
    }
    return UCOMM_OK;
}

int process_check_spare_memory(size_t size, struct failure *failure)
{
    /* Writable pages count against every limit, but after mlockall(MCL_FUTURE) mapping them would also fill them. */
    void *probe = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool has_room = probe != MAP_FAILED;
    if (has_room) {
        munlock(probe, size);
        has_room = mprotect(probe, size, PROT_READ | PROT_WRITE) == 0;
        munmap(probe, size);
    }
    return has_room ? UCOMM_OK
                    : FAIL(failure, UCOMM_E_NO_RESOURCE,
                           "it needs %zu MiB of free address space (see ulimit -v and ulimit -d)", size / MIB);
}
