/* A shared-memory or tcp link, over a UCP worker of its own. Only the ucx_*.c files of this folder include this.
 *
 * UCX 1.13 aborts if a worker is destroyed in the middle of its wire-up, so set-up forces the wire-up in steps that the
 * two sides take together: swap addresses; connect and flush; once both have flushed, exchange a warm-up message.
 *
 * From 1.16 UCX rates its protocols, dividing by zero, whenever it first meets a kind of transfer. So calls into UCX
 * run with floating-point traps masked.
 */
#ifndef UCOMM_LINK_UCX_LINK_H
#define UCOMM_LINK_UCX_LINK_H

#include "base/float_mode.h"
#include "link/remote_key.h"
#include "link/ring_link.h"
#include "link/ucx_common.h"
#include "link/ucx_job.h"

/* Active message ids, which are part of the wire format. */
enum {
    AM_PACKET = 0, /* on shared memory it is empty, and is the doorbell */
    AM_WARM_UP = 1
};

struct ucx_link {
    struct link link;
    enum ucx_kind kind;
    ucomm_context *context;
    struct ucx_worker worker;
    ucp_ep_h endpoint;

    /* Until the job that opens the link is done, only its thread may touch `worker`, `ring_memory` and the last three.
     */
    struct ucx_job opening;
    bool is_opening;
    atomic_bool is_unwanted;
    struct ucx_route route;
    struct byte_queue address;
    struct failure why_not_open;

    struct link_request flush;
    struct link_request warm_up;
    struct link_request packet;
    bool has_sent_warm_up;
    bool has_received_warm_up;

    int data_socket; /* tcp only, once it is ready */

    /* Shared memory only. */
    struct ucp_context *ring_context;
    struct ucp_mem *ring_handle;
    void *ring_memory;          /* which we read */
    struct link_rkey *ring_key; /* to that which we write */
    void *peers_ring_memory;
};

static inline struct ucx_link *ucx_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct ucx_link, link);
}

/* In ucx_link.c. Only tcp has a route. */
int ucx_link_open(const struct link_owner *owner, enum ucx_kind kind, const struct ucx_route *route, struct link **link,
                  struct failure *failure);
bool ucx_link_progress(struct link *link);
bool ucx_link_arm(struct link *link);

/* In ucx_tcp_packets.c. */
void ucx_tcp_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
int ucx_tcp_socket(struct link *link);
void ucx_tcp_packet_sent(struct link_request *request);
ucs_status_t ucx_tcp_packet_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                    const ucp_am_recv_param_t *param);

/* In ucx_ring.c. The first allocates our ring. The second returns what follows the peer's ring in its address, or NULL
 * if that is malformed. The third takes such an address, once there is an endpoint. */
int ucx_ring_append_address(struct ucx_link *self, struct byte_queue *bytes, struct failure *failure);
const uint8_t *ucx_ring_skip_address(const uint8_t *address, size_t size);
int ucx_ring_map_peer(struct ucx_link *self, const uint8_t *address, struct failure *failure);
void ucx_ring_free(struct ucx_link *self);
void ucx_ring_start(struct ucx_link *self);
bool ucx_ring_arm(struct link *link);
void ucx_ring_doorbell_sent(struct link_request *request);
ucs_status_t ucx_ring_doorbell_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                       const ucp_am_recv_param_t *param);

#endif
