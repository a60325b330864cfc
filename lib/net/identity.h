/* Tells whether two processes can share memory. */
#ifndef UCOMM_NET_IDENTITY_H
#define UCOMM_NET_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>

/* Containers that have networks of their own often share this folder, as with `docker run --ipc=host`. */
#define SHM_FOLDER "/dev/shm"

/* Each is 0 where it could not be read. The numbering is the wire format. */
enum identity_part {
    IDENTITY_BOOT,
    IDENTITY_NETWORK,
    IDENTITY_IPC,
    IDENTITY_PIDS,
    IDENTITY_USER,
    IDENTITY_PARTS
};

struct identity {
    uint64_t parts[IDENTITY_PARTS];
    uint32_t pid;
    uint16_t shm_folder; /* a hash of which folder SHM_FOLDER is, or 0 if there is none */
};

struct identity identity_of_this_thread(void);

/* Why the two are not known to share a kernel, or NULL. */
const char *identity_kernel_difference(const struct identity *ours, const struct identity *theirs);

/* The first reason why UCX cannot share memory between the two, or NULL. */
const char *identity_difference(const struct identity *ours, const struct identity *theirs);

/* A process id is unique only within its PID namespace: the first processes of two containers both have the id 1. */
bool identity_is_same_process(const struct identity *ours, const struct identity *theirs);

/* Whether loopback is the same place for both. */
bool identity_shares_loopback(const struct identity *ours, const struct identity *theirs);

#endif
