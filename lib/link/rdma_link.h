/* A link over RDMA. Its packets are active messages on a UCP worker that it may share: see rdma_worker.h. Only this
 * folder includes this header.
 *
 * UCX's callbacks record what has happened and deliver packets. All else is done from the link's own poller. Calls into
 * UCX run with floating-point traps masked, as in ucx_link.h.
 */
#ifndef UCOMM_LINK_RDMA_LINK_H
#define UCOMM_LINK_RDMA_LINK_H

#include "link/rdma_packets.h"

#define ONE_SIDED_LOAD_MAX 32

struct rdma_setup {
    struct list node; /* among the worker's queued or admitted set-ups */
    enum {
        RDMA_SETUP_OPENED,
        RDMA_SETUP_QUEUED,
        RDMA_SETUP_ADMITTED,
        RDMA_SETUP_CONNECTING,
        RDMA_SETUP_WARMING_UP
    } stage;
    bool leads;
    int versions_ahead; /* of the peer's UCX */
    uint64_t peer_worker_id;
    struct byte_queue peer_address;
    uint64_t timeout;
    uint64_t admitted_at;
    bool has_slot; /* it counts among the few that run at once */
    struct link_request warm_up;
    uint8_t warm_up_message[RDMA_LINK_ID_SIZE];
    bool has_received_warm_up;
};

/* For a link that is connected through rdmacm. */
struct rdma_cm {
    bool is_used;
    bool listens;
    union socket_address address; /* of the side that listens; its port is ignored */
    ucp_listener_h listener;
};

struct rdma_transfers {
    struct list waiting;     /* batches with blocks to issue, which take turns */
    struct list issued;      /* those without, which wait for UCX */
    struct list ended;       /* to be told so */
    struct list next_flush;  /* those that wait for a flush to start */
    struct list flushing;    /* those that wait for `flush` */
    unsigned load;           /* of all that may be in the adapter's queues */
    unsigned unflushed_load; /* the part of that which is puts that UCX has completed */
    unsigned load_in_flush;
    unsigned segments_in_flush;
    struct link_request flush;
    uint32_t busy_slots;
    struct rdma_slot {
        struct one_sided_batch *batch;
        unsigned load;
    } slots[ONE_SIDED_LOAD_MAX]; /* a put or a get that UCX has */
};

struct rdma_link {
    struct link link;
    struct list node;
    struct rdma_worker *worker;
    ucp_ep_h endpoint;
    uint64_t id;
    uint64_t peer_id;
    const char *peer_text;

    struct rdma_setup setup;
    struct rdma_cm cm;
    struct rdma_sender sender;
    struct rdma_receiver receiver;
    struct rdma_transfers transfers;
    struct list withdrawn_offers;

    bool has_registered_device_memory;
    bool has_warned;
    char refusals[2][192]; /* why host memory, and device memory, was last refused; empty once some is taken */
};

static inline struct rdma_link *rdma_link_of(struct link *link)
{
    ASSERT(link->capabilities.is_rdma);
    return CONTAINER_OF(link, struct rdma_link, link);
}

static inline const struct rdma_sizes *rdma_sizes_of(const struct rdma_link *self)
{
    return self->worker->domain->plan.sizes;
}

/* In rdma_link.c. */
int rdma_link_open(const struct link_owner *owner, bool uses_rdmacm, struct link **link, struct failure *failure);
bool rdma_link_has_requests(const struct rdma_link *self);

/* These have both the link and its worker polled. The second is a request's `succeeded`. */
void rdma_link_touch(struct rdma_link *self);
void rdma_link_poll_after(struct link_request *request);

/* In rdma_setup.c. */
extern const struct setup_backend rdma_setup_backend;
rdma_handler rdma_warm_up_arrived;
void rdma_setup_init(struct rdma_link *self, const struct link_owner *owner);
void rdma_setup_end(struct rdma_link *self);
void rdma_admit(struct timer *admission);

/* `params` say only whom to connect to. Returns false, having failed the link, if UCX refuses. */
bool rdma_make_endpoint(struct rdma_link *self, ucp_ep_params_t params);

/* In rdma_cm.c. The last is safe to repeat, but not from a callback of UCX's. */
int rdma_cm_append_address(struct rdma_link *self, struct byte_queue *bytes, struct failure *failure);
bool rdma_cm_connect(struct rdma_link *self);
void rdma_cm_stop_listening(struct rdma_cm *cm);

/* In rdma_one_sided.c. */
void rdma_transfers_init(struct rdma_link *self);
bool rdma_transfers_advance(struct rdma_link *self);
void rdma_transfers_drop(struct rdma_link *self);

#endif
