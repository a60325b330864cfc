/* Explains RLIMIT_MEMLOCK, which bounds the memory that RDMA may pin. */
#ifndef INFO_MEMLOCK_H
#define INFO_MEMLOCK_H

#include <stdbool.h>
#include <ucomm.h>

#define MEMLOCK_REMEDY                                                                                                 \
    "Raise it on both hosts: `ulimit -l unlimited` in the shell; `* - memlock unlimited` in "                          \
    "/etc/security/limits.conf, and a new login; `LimitMEMLOCK=infinity` in a systemd unit, such as slurmd's; or "     \
    "`docker run --ulimit memlock=-1`."

typedef struct memlock {
    bool binds; /* This host has an RDMA transport, and this process cannot pin more than `kib`. */
    uint64_t kib;
    char advice[512];
} memlock;

memlock memlock_find(const ucomm_context *context);

/* Prints the member `memlock_kib`. */
void memlock_json(const memlock *limit);

#endif
