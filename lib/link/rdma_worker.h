/* The UCP worker of RDMA links. On rc, the links of one of our workers share it, so that a further peer costs only its
 * queue pairs. It takes no more links than its queues can serve if all their peers stop: see struct rdma_sizes. On the
 * other transports it has one link. It is destroyed with its last. */
#ifndef UCOMM_LINK_RDMA_WORKER_H
#define UCOMM_LINK_RDMA_WORKER_H

#include "base/id_index.h"
#include "link/one_sided.h"
#include "link/ucx_common.h"

#define IDLE_BOUNCES_MAX 4

struct rdma_link;

struct rdma_worker {
    struct list node; /* among its owner's, for as long as it may take new links */
    ucomm_worker *owner;
    struct rdma_domain *domain;
    struct ucx_worker ucx; /* its handle is NULL once it has been destroyed under its links */
    ucp_datatype_t segment_type;
    uint64_t id; /* random */
    bool answers_own_process;
    struct poller poller;
    uint64_t events; /* that polling has found */

    struct list links;
    struct id_index by_id;
    struct rdma_link *recent; /* the last that was looked up, or NULL */
    unsigned link_count;
    unsigned links_paid_for; /* with locked memory: the most that it has had, since UCX's pools never shrink */
    unsigned links_ever;
    uint64_t locked_memory;

    /* See rdma_setup.c. */
    struct list queued;
    struct list admitted;
    struct timer admission;
    uint64_t events_at_last_look;

    uint8_t *idle_bounces[IDLE_BOUNCES_MAX];
    unsigned idle_bounce_count;
};

/* Gives the link a worker and an id. */
int rdma_worker_join(const struct link_owner *owner, struct rdma_link *link, struct failure *failure);

/* Closes the link's endpoint. On return the adapter does nothing more for the link, nor for its peer. */
void rdma_worker_leave(struct rdma_link *link);

/* Has the worker take no further link. */
void rdma_worker_retire(struct rdma_worker *self);

/* Every active message starts with the id of its link. Returns NULL if that is unknown, or is being destroyed. */
struct rdma_link *rdma_worker_find_link(struct rdma_worker *self, const void *message, size_t size,
                                        const ucp_am_recv_param_t *param);

bool rdma_worker_progress(struct rdma_worker *self);

/* Closes an endpoint without waiting for its peer. */
void rdma_close_endpoint(ucp_ep_h endpoint);

#endif
