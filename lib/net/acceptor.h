/* A listening socket. When the process is out of descriptors, it refuses callers with a reason and keeps listening. */
#ifndef UCOMM_NET_ACCEPTOR_H
#define UCOMM_NET_ACCEPTOR_H

#include "core/engine.h"
#include "net/own_addresses.h"
#include "net/unix_binding.h"

struct acceptor {
    struct engine *engine;
    struct watch watch;
    struct timer pause;
    int reserve_fd; /* closed for a moment, to accept and refuse a caller when there is no other descriptor */
    bool shares_port;
    bool may_use_reserve; /* the program's, of process.h; an owner whose sockets are short-lived may set it once open */
    union socket_address address;
    struct unix_binding binding;                         /* if the family of `address` is AF_UNIX */
    void (*accepted)(struct acceptor *acceptor, int fd); /* with a private socket; it must not close the acceptor */
};

/* Initialises it as closed, so that acceptor_close is safe. acceptor_open does this too. */
void acceptor_init(struct acceptor *acceptor, struct engine *engine);

/* `mode` is for a Unix socket, and 0 stands for its owner alone. */
int acceptor_open(struct acceptor *acceptor, struct engine *engine, const struct address *address, bool shares_port,
                  mode_t mode, void (*accepted)(struct acceptor *acceptor, int fd), struct failure *failure);

static inline bool acceptor_is_unix(const struct acceptor *acceptor)
{
    return acceptor->address.any.sa_family == AF_UNIX;
}

/* The texts have UNIX_TEXT_MAX and UCOMM_WORKER_ADDRESS_MAX bytes. */
void acceptor_format_address(const struct acceptor *acceptor, char *text);
int acceptor_format_worker_address(const struct acceptor *acceptor, const struct host_choice *choice,
                                   uint64_t listener_id, char *text, struct failure *failure);

/* Harmless to repeat. */
void acceptor_close(struct acceptor *acceptor);

/* Turns away, and closes, a socket that there is no room for. */
void acceptor_turn_away(int fd, const char *reason);

#endif
