/* The sockets of UCX's tcp, which UCX does not show.
 *
 * As a worker is destroyed, UCX writes a goodbye to each socket and spins until the kernel takes it. If the socket is
 * full and the peer is stopped or cut off, the whole loop hangs.
 */
#ifndef UCOMM_LINK_UCX_SOCKETS_H
#define UCOMM_LINK_UCX_SOCKETS_H

#include <ucp/api/ucp.h>

/* Makes that write fail. What the kernel has taken is still sent, and the socket's end tells the peer as much. */
void ucx_sockets_shut(ucp_worker_h worker);

#endif
