/* A link over a UCP worker of its own.
 *
 * UCX 1.13 aborts if a worker is destroyed in the middle of its wire-up, so set-up goes in steps that the two sides
 * take together: open and swap addresses; connect; once both are flushed, warm up; once both are warm, send.
 */
#ifndef UCOMM_LINK_UCX_LINK_H
#define UCOMM_LINK_UCX_LINK_H

#include "base/byte_queue.h"
#include "link/bulk_copy.h"
#include "link/link.h"
#include "link/ucx_cm.h"
#include "link/ucx_sockets.h"
#include "ucx/reserve.h"

struct ucx_link {
    struct link link;
    enum ucx_kind kind;
    ucomm_context *context;
    ucp_context_h ucp_context;
    ucp_worker_h worker;
    ucp_ep_h endpoint;

    struct link_request flush;
    struct link_request warm_up;
    struct link_request packet;
    ucp_request_param_t packet_params; /* kept, since clearing them anew would add a tenth to the latency */
    struct bulk_copy bulk_copy;        /* shared memory only */
    struct ucx_sockets sockets;        /* tcp only */
    struct ucx_cm cm;
    bool peer_is_warm;
    bool is_dying;
    struct ucx_reserve reserve;

    bool can_move_host_memory; /* directly, as the next */
    bool can_move_device_memory;
    struct device *device;  /* once set, its context is current wherever UCX may touch a device */
    struct list keys;       /* the peer's, of one_sided.h */
    struct list tickets;    /* of the direct moves that UCX has not ended */
    unsigned open_accesses; /* likewise, the requests of one_sided.h */
    uint64_t next_fault_check;
    uint64_t last_copy_ended;
    struct ucx_remnant remnant;
};

static inline struct ucx_link *ucx_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct ucx_link, link);
}

struct ucx_link_request {
    ucomm_worker *worker;
    enum ucx_kind kind;
    struct ucx_route route; /* UCX_TCP and UCX_RDMA only */
    struct ucx_cm cm;       /* UCX_RDMA only */
    struct device *device;  /* UCX_CUDA_IPC only */
    struct link_client *client;
    struct task *on_change;
};

int ucx_link_open(const struct ucx_link_request *request, struct link **link, struct failure *failure);

/* Copies the worker's address to the end of `bytes`. */
int ucx_link_address(struct link *link, struct byte_queue *bytes, struct failure *failure);

/* These report trouble by failing the link. */
void ucx_link_connect(struct link *link, const uint8_t *address, size_t size);
void ucx_link_warm_up(struct link *link);
void ucx_link_finish_set_up(struct link *link); /* once it is warm */

static inline bool ucx_link_is_flushed(struct link *link)
{
    return ucx_link_of(link)->flush.is_over;
}

static inline bool ucx_link_is_warm(struct link *link)
{
    return ucx_link_of(link)->warm_up.is_over && ucx_link_of(link)->peer_is_warm;
}

/* Adds the transports in use to a comma-separated list. */
int ucx_link_list_transports(struct link *link, char *list, size_t capacity, struct failure *failure);

/* Whether a direct move can use such a buffer. The first device that is asked about becomes the link's only one. */
bool ucx_link_takes(struct link *link, const struct place *place);
void link_send_zero_copy(struct link *link, const struct zero_copy_name *name, struct zero_copy_part *move);

#endif
