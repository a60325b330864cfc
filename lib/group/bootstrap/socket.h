/* A bootstrap socket carries frames between ranks that have no connection: to join a group, to start a connection, or
 * to agree on a shrink. The dialler sends a greeting first. It costs a descriptor, and no link. */
#ifndef UCOMM_GROUP_BOOTSTRAP_SOCKET_H
#define UCOMM_GROUP_BOOTSTRAP_SOCKET_H

#include "group/bootstrap/codec.h"
#include "net/dialer.h"
#include "net/wire_socket.h"

struct bootstrap_socket;

/* Any of these may drop any socket. */
struct bootstrap_socket_events {
    /* On an accepted socket the first frame is the greeting. Returns false if the frame breaks the protocol. */
    bool (*on_frame)(struct bootstrap_socket *socket, const struct wire_frame *frame);

    /* Optional. The socket has been dropped already. */
    void (*ended)(struct bootstrap_socket *socket, const struct failure *why);

    /* Optional, for a dialled socket: completes the greeting, now that the local address is known. */
    void (*connected)(struct bootstrap_socket *socket, const union socket_address *local);
};

enum bootstrap_socket_state {
    SOCKET_OPENING, /* no frame has arrived */
    SOCKET_OPEN,

    /* In the rest it has been dropped, and a task will free it. */
    SOCKET_CLOSED, /* after it was open */
    SOCKET_NEVER_OPENED,
    SOCKET_TURNED_AWAY /* by a process that is out of descriptors */
};

struct bootstrap_socket {
    const struct bootstrap_socket_events *events;
    void *owner;
    struct list node; /* for the owner's list; dropping unlinks it */
    int rank;         /* at the other end, if known */
    enum bootstrap_socket_state state;
    struct greeting greeting;

    struct wire_socket wire;
    struct task process;
    struct timer greeting_deadline; /* of an accepted socket */
    struct dialer *dialer;          /* NULL for an accepted socket */
    uint64_t dialled_at;
    bool greeted_late; /* so the other side may have given up on the greeting */
};

/* Returns NULL without memory. With `retries`, it dials until it is answered. */
struct bootstrap_socket *bootstrap_socket_dial(struct engine *engine, const struct address *address, bool retries,
                                               const struct greeting *greeting,
                                               const struct bootstrap_socket_events *events, void *owner);

/* Takes over `fd`, a private descriptor, and appends the socket to the list. Without memory it closes `fd`. */
void bootstrap_socket_accept(struct engine *engine, int fd, const struct bootstrap_socket_events *events, void *owner,
                             struct list *sockets);

static inline void bootstrap_socket_send(struct bootstrap_socket *socket, struct wire_frame frame)
{
    wire_socket_send(&socket->wire, &frame);
}

/* Whether any socket in the list has an event that its owner has not been given yet. */
bool bootstrap_sockets_have_events(const struct list *sockets);

/* No event follows. A task closes and frees the socket. NULL is ignored. */
void bootstrap_socket_drop(struct bootstrap_socket *socket);
void bootstrap_socket_drop_all(struct list *sockets);

/* Drops the socket, and returns its descriptor, still open. */
int bootstrap_socket_detach(struct bootstrap_socket *socket);

static inline struct bootstrap_socket *bootstrap_socket_at(struct list *node)
{
    return CONTAINER_OF(node, struct bootstrap_socket, node);
}

#endif
