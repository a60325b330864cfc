/* What the library must respect in the user's process: forks, and the limits on descriptors and address space. */
#ifndef UCOMM_BASE_PROCESS_H
#define UCOMM_BASE_PROCESS_H

#include "base/failure.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* True in a child forked while a context existed. It shares the parent's connections and lacks UCX's thread. */
extern bool process_is_forked;

/* The first check of every public call that takes a handle. */
static inline int process_check_handle(const void *handle, const char *name)
{
    TRY_NOT_NULL(handle, name);
    if (process_is_forked) {
        return FAIL_CALL(UCOMM_E_STATE, "this process was forked while a context existed, and cannot use libucomm");
    }
    return UCOMM_OK;
}

void process_count_contexts(int change);

/* Nonblocking stream sockets that are closed in a forked child, even without exec. Failure returns -1 and sets errno.
 */
int private_socket(int family);
int private_socket_pair(int ends[2]);
int private_accept(int listener);
int private_duplicate(int fd);
int private_adopt(int fd); /* of any kind; a failure closes it */
int private_lower(int fd); /* gives it a lower number, if one is free */
void private_close(int fd);

/* The soft limit on descriptors. */
uint64_t process_descriptor_limit(void);

/* The highest numbers are the program's *reserve*: the library keeps none of them for a peer. The kernel gives out the
 * lowest free number, so getting one of them shows that all the others are taken. */
bool process_is_in_reserve(int fd);
#define DESCRIPTORS_ARE_SHORT "the descriptors that are left are kept for the program (see ulimit -n)"

/* Once a process has several threads, each doubling of its table of descriptors stalls a call such as accept for some
 * 10 ms, in synchronize_rcu. So this grows the table beforehand, at a cost of up to 128 KiB in the kernel. */
void process_grow_descriptor_table(void);

/* UCX aborts or hangs at some descriptor limits instead of failing, so it is only called with room to spare. */
int process_check_spare_descriptors(struct failure *failure);

/* Likewise, UCX spins for ever or aborts when some of its allocations fail. */
int process_check_spare_memory(size_t size, struct failure *failure);

/* An *owner* is a number by which private sockets that a dependency keeps to itself can be found again. It is never 0
 * and never reused. An accepted socket has its listener's owner. */
uint64_t private_new_owner(void);
int private_socket_for(uint64_t owner, int family, int type);
int private_accept_from(int listener, struct sockaddr *peer, socklen_t *size);
uint64_t private_owner(int fd);               /* 0 unless it is private */
int private_find(uint64_t owner, int lowest); /* its first descriptor from `lowest` up, or -1 */

#endif
