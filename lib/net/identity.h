/* Tells whether two processes can share memory. */
#ifndef UCOMM_NET_IDENTITY_H
#define UCOMM_NET_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>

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
};

struct identity identity_of_this_thread(void);

/* Returns the first reason why the two cannot share memory, or NULL. */
const char *identity_difference(const struct identity *ours, const struct identity *theirs);

/* Whether loopback is the same place for both. */
bool identity_shares_loopback(const struct identity *ours, const struct identity *theirs);

#endif
