/* A bootstrap socket carries frames between ranks that have no connection: to join a group, to start a connection, or
 * to agree on a shrink or a grow. The dialler sends a greeting first. It costs a descriptor, and no link. */
#ifndef UCOMM_GROUP_BOOTSTRAP_SOCKET_H
#define UCOMM_GROUP_BOOTSTRAP_SOCKET_H

#include "core/worker.h"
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

    bool is_present; /* the newcomer at either end has sent its info: see waitlist.h */
    enum {
        MANIFEST_UNASKED,
        MANIFEST_AWAITED, /* by a newcomer, so the socket is of no other use yet */
        MANIFEST_PASSED
    } manifest_state;
    struct byte_queue manifest; /* as much of it as has arrived */

    struct wire_socket wire;
    struct task process;
    struct timer greeting_deadline; /* of an accepted socket */
    struct dialer *dialer;          /* NULL for an accepted socket */
    uint64_t dialled_at;
    bool greeted_late; /* so the other side may have given up on the greeting */
};

/* Returns NULL without memory. With `retries`, it dials until it is answered. */
struct bootstrap_socket *bootstrap_socket_dial(ucomm_worker *worker, const struct address *address, bool retries,
                                               const struct greeting *greeting,
                                               const struct bootstrap_socket_events *events, void *owner);

/* Takes over a private descriptor and its TLS session, and appends the socket to the list. Without memory it closes
 * them. */
void bootstrap_socket_accept(struct engine *engine, int fd, struct tls *tls,
                             const struct bootstrap_socket_events *events, void *owner, struct list *sockets);

static inline void bootstrap_socket_send(struct bootstrap_socket *socket, struct wire_frame frame)
{
    wire_socket_send(&socket->wire, &frame);
}

/* Sends the fault, and drops the socket. */
void bootstrap_socket_refuse(struct bootstrap_socket *socket, const struct fault *fault);

/* Sends the MEMBERSHIP that ends a shrink on a dialled socket, so that it waits for the other rank even if that is not
 * running its loop. Such a rank cannot finish a TLS handshake. It gets a NOTE in clear instead, whose MAC is keyed with
 * the group's token, which only the ranks know. */
void bootstrap_socket_announce(struct bootstrap_socket *socket, struct wire_frame membership);

/* Whether the NOTE is for the group with that token. If so, gives the MEMBERSHIP in it. */
bool bootstrap_note_read(const struct wire_frame *note, uint64_t token, struct wire_frame *membership);

/* Whether any socket in the list has an event that its owner has not been given yet. */
bool bootstrap_sockets_have_events(const struct list *sockets);

/* No event follows. A task closes and frees the socket. NULL is ignored. */
void bootstrap_socket_drop(struct bootstrap_socket *socket);
void bootstrap_socket_drop_all(struct list *sockets);

/* Drops the socket, and gives its descriptor, still open, and its TLS session. */
int bootstrap_socket_detach(struct bootstrap_socket *socket, struct tls **tls);

static inline struct bootstrap_socket *bootstrap_socket_at(struct list *node)
{
    return CONTAINER_OF(node, struct bootstrap_socket, node);
}

#endif
