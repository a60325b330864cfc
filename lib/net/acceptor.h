/* A listening socket. When the process is out of descriptors, it refuses callers with a reason and keeps listening.
 * On a secured context it hands over only the callers that have proved themselves. */
#ifndef UCOMM_NET_ACCEPTOR_H
#define UCOMM_NET_ACCEPTOR_H

#include "net/own_addresses.h"
#include "net/unix_binding.h"
#include "net/unproven.h"

struct acceptor;

/* With a private socket, and its TLS session or NULL. It must not close the acceptor. */
typedef void acceptor_callback(struct acceptor *acceptor, int fd, struct tls *tls);

struct acceptor {
    ucomm_worker *worker;
    struct engine *engine;
    struct watch watch;
    struct timer pause;
    int reserve_fd; /* closed for a moment, to accept and refuse a caller when there is no other descriptor */
    bool shares_port;
    bool may_use_reserve; /* the program's, of process.h; an owner whose sockets are short-lived may set it once open */
    union socket_address address;
    struct unix_binding binding; /* if the family of `address` is AF_UNIX */
    acceptor_callback *accepted;
    struct unproven unproven; /* the owner may change its timeout once open */
    void (*take_note)(struct acceptor *acceptor, const struct wire_frame *note); /* likewise; see authentication.h */
};

/* Initialises it as closed, so that acceptor_close is safe. acceptor_open does this too. */
void acceptor_init(struct acceptor *acceptor, ucomm_worker *worker);

/* `mode` is for a Unix socket, and 0 stands for its owner alone. */
int acceptor_open(struct acceptor *acceptor, ucomm_worker *worker, const struct address *address, bool shares_port,
                  mode_t mode, acceptor_callback *accepted, struct failure *failure);

static inline bool acceptor_is_unix(const struct acceptor *acceptor)
{
    return acceptor->address.any.sa_family == AF_UNIX;
}

/* The texts have UNIX_TEXT_MAX and UCOMM_WORKER_ADDRESS_MAX bytes. */
void acceptor_format_address(const struct acceptor *acceptor, char *text);
int acceptor_format_worker_address(const struct acceptor *acceptor, const struct host_choice *choice,
                                   uint64_t listener_id, char *text, struct failure *failure);

/* Whether a caller is waiting to be accepted, or to have its proof read. */
static inline bool acceptor_has_events(const struct acceptor *acceptor)
{
    return watch_is_ready(&acceptor->watch) || unproven_have_events(&acceptor->unproven);
}

/* Harmless to repeat. */
void acceptor_close(struct acceptor *acceptor);

/* Turns away, and closes, a socket that there is no room for. */
void acceptor_turn_away(const struct acceptor *acceptor, int fd, const char *reason);

#endif
