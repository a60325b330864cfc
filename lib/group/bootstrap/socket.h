/* A line is a plain socket over which ranks settle something before they have a connection: who is in the group, or
 * which of two crossed calls stands. The caller opens with a greeting. A line costs a descriptor and no link. */
#ifndef UCOMM_GROUP_BOOTSTRAP_SOCKET_H
#define UCOMM_GROUP_BOOTSTRAP_SOCKET_H

#include "group/protocol.h"
#include "net/dialer.h"
#include "net/wire_socket.h"

struct bootstrap_socket;

/* These may drop any line. */
struct bootstrap_socket_events {
    /* For a line that was accepted, the first is its greeting. Returns false if the frame has no place here. */
    bool (*heard)(struct bootstrap_socket *socket, const struct wire_frame *frame);
    void (*ended)(struct bootstrap_socket *socket,
                  const struct failure *why); /* optional; it has been dropped already */

    /* Optional, for one that was dialled: completes the greeting, knowing the address that its socket has. */
    void (*connected)(struct bootstrap_socket *socket, const union socket_address *local);
};

struct bootstrap_socket {
    const struct bootstrap_socket_events *events;
    void *owner;
    struct list node; /* the owner's; dropping unlinks it */
    int rank;         /* at the other end, if known */
    struct greeting greeting;
    bool has_heard;

    bool was_turned_away; /* by a process that is out of descriptors */
    bool is_dropped;
    struct wire_socket wire;
    struct task process;
    struct dialer *dialer;
    uint64_t dialled_at;
    bool greeted_late;
    struct timer silence;
};

/* These return NULL without memory. With `retries` it dials until it is answered. */
struct bootstrap_socket *bootstrap_socket_dial(struct engine *engine, const struct address *address, bool retries,
                                               const struct greeting *greeting,
                                               const struct bootstrap_socket_events *events, void *owner);

/* Takes over a private socket, even if it fails. */
struct bootstrap_socket *bootstrap_socket_accept(struct engine *engine, int fd,
                                                 const struct bootstrap_socket_events *events, void *owner);

static inline void bootstrap_socket_send(struct bootstrap_socket *socket, struct wire_frame frame)
{
    wire_socket_send(&socket->wire, &frame);
}

/* Whether something has happened on any of them that its owner has yet to hear of. */
bool bootstrap_socket_any_has_news(const struct list *sockets);

/* No event follows. It is closed and freed from a task. NULL is ignored. */
void bootstrap_socket_drop(struct bootstrap_socket *socket);
void bootstrap_socket_drop_all(struct list *sockets);

/* Drops the line, and returns its socket. */
int bootstrap_socket_take_socket(struct bootstrap_socket *socket);

static inline struct bootstrap_socket *bootstrap_socket_at(struct list *node)
{
    return CONTAINER_OF(node, struct bootstrap_socket, node);
}

#endif
