/* Gets from an address to a connected socket: resolves it, tries each result, and if asked starts over. */
#ifndef UCOMM_CONNECTION_DIALER_H
#define UCOMM_CONNECTION_DIALER_H

#include "connection/address.h"
#include "core/engine.h"

struct dialer {
    struct engine *engine;
    struct address address;
    uint64_t deadline; /* shared out among the addresses; enforcing it is the owner's job */
    bool retries;
    void (*done)(void *owner, int fd); /* with a private socket, or with -1 and `failure` set */
    void *owner;

    struct resolution *resolution; /* while the name is being resolved */
    struct address_list list;
    size_t tried;
    struct watch watch; /* on the socket that is connecting */
    struct timer timer;
    uint64_t pause;
    struct failure failure; /* of the latest try */
};

/* Set the fields of the first group before. */
void dialer_start(struct dialer *dialer);

/* Goes on after the socket that `done` was given has turned out to lead nowhere. It may call `done`. */
void dialer_resume(struct dialer *dialer, const struct failure *failure);

void dialer_stop(struct dialer *dialer);

/* What it is waiting for, to follow "timed out". */
const char *dialer_activity(const struct dialer *dialer);

#endif
