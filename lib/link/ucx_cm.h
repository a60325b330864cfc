/* Connects an RDMA link through UCX's connection manager, rdmacm, in place of a swap of worker addresses.
 *
 * The side that has our listener opens one of UCX's for this link alone, on the control socket's address, and tells its
 * port where it would have told its worker's address. UCX's tcp manager, which junk can crash, is never opened.
 */
#ifndef UCOMM_LINK_UCX_CM_H
#define UCOMM_LINK_UCX_CM_H

#include "base/byte_queue.h"
#include "base/failure.h"

#include <sys/socket.h>
#include <ucp/api/ucp.h>

struct ucx_link;

struct ucx_cm {
    bool is_used;
    bool listens;
    struct sockaddr_storage address; /* of the side that listens; its port does not count */
    uint64_t client_id;              /* tells our peer from one that wanted an earlier owner of the port */
    ucp_listener_h listener;
};

/* Starts listening, on the side that does, and copies the port to the end of `bytes`. */
int ucx_cm_address(struct ucx_link *self, struct byte_queue *bytes, struct failure *failure);

/* Takes the peer's such bytes, and reports trouble by failing the link. */
void ucx_cm_connect(struct ucx_link *self, const uint8_t *bytes, size_t size);

/* Not from a callback of UCX's. Safe to repeat. */
void ucx_cm_stop_listening(struct ucx_cm *cm);

#endif
