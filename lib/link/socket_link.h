/* The link of last resort: frames share the control socket. Whoever reads that socket hands them to the client. */
#ifndef UCOMM_LINK_SOCKET_LINK_H
#define UCOMM_LINK_SOCKET_LINK_H

#include "link/link.h"
#include "net/wire_socket.h"

/* Returns NULL without memory. */
struct link *socket_link_open(struct wire_socket *socket, struct link_client *client);

/* Has the link poll the socket. Not during set-up, when a frame that it read could destroy it. */
void socket_link_start(struct link *link);

#endif
