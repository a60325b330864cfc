/* The sockets of UCX's tcp, which UCX does not show.
 *
 * As a worker is destroyed, UCX writes a goodbye to each socket and spins until the kernel takes it. If the socket is
 * full and the peer is stopped or cut off, that is for ever.
 */
#ifndef UCOMM_LINK_UCX_SOCKETS_H
#define UCOMM_LINK_UCX_SOCKETS_H

#include <ucp/api/ucp.h>

/* Makes that write fail wherever it might wait. What the kernel has already taken is still sent. */
void ucx_sockets_shut_if_full(ucp_worker_h worker);

#endif
