/* A listening socket that outlasts running out of descriptors. */
#ifndef UCOMM_NET_ACCEPTOR_H
#define UCOMM_NET_ACCEPTOR_H

#include "core/engine.h"
#include "net/address.h"

struct acceptor {
    struct engine *engine;
    struct watch watch;
    struct timer pause;
    int reserve_fd; /* given up to tell a peer that there is no descriptor for it */
    bool shares_port;
    union socket_address address;
    void (*accepted)(struct acceptor *acceptor, int fd); /* with a private socket; it must not close the acceptor */
};

/* Makes one that is closed. acceptor_open does not need it. */
void acceptor_init(struct acceptor *acceptor, struct engine *engine);

int acceptor_open(struct acceptor *acceptor, struct engine *engine, const struct address *address, bool shares_port,
                  void (*accepted)(struct acceptor *acceptor, int fd), struct failure *failure);

/* Harmless to repeat. */
void acceptor_close(struct acceptor *acceptor);

/* Turns away, and closes, a socket that there is no room for. */
void acceptor_turn_away(int fd, const char *reason);

#endif
