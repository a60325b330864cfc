/* The sockets of UCX's tcp, which UCX does not show.
 *
 * As a worker is destroyed, UCX writes a last message to each socket and spins until the kernel takes it. If the socket
 * is full and the peer is stopped or cut off, the whole loop hangs.
 */
#ifndef UCOMM_LINK_UCX_SOCKETS_H
#define UCOMM_LINK_UCX_SOCKETS_H

#include "base/failure.h"

#include <sys/types.h>
#include <ucp/api/ucp.h>

/* A link has one interface, and that has one socket, or two while both sides are connecting. */
#define UCX_SOCKETS_MAX 8

/* All zeros is none. */
struct ucx_sockets {
    size_t count;
    struct ucx_socket {
        int fd;
        ino_t inode; /* UCX may close the socket, and its number may then be anybody's */
    } items[UCX_SOCKETS_MAX];
};

/* Call as soon as the worker is connected: it needs /proc and a descriptor, which may be gone when the link ends. */
int ucx_sockets_find(ucp_worker_h worker, struct ucx_sockets *sockets, struct failure *failure);

/* Makes UCX's write fail. What the kernel has taken is still sent, and the socket's end tells the peer as much. */
void ucx_sockets_shut(const struct ucx_sockets *sockets);

#endif
