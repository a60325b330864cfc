/* Which RDMA adapters new links use, with which transport, and how much each link may take of their queues. */
#ifndef UCOMM_UCX_ADAPTERS_H
#define UCOMM_UCX_ADAPTERS_H

#include "base/failure.h"

#include <stddef.h>

#define NET_DEVICES_MAX 512

/* One family of UCX's RDMA transports. */
struct rdma_transport {
    const char *name;
    const char *alias; /* for TLS; it includes the auxiliary transports that the family needs */
    bool is_one_sided;

    /* Closing an endpoint ends that peer's access. On the others it lasts until the UCP worker is destroyed. */
    bool can_share_worker;
};

/* A UCP worker's queues on one adapter. The links that share the worker cannot fill them between them, so a peer that
 * has stopped holds up no other. recipes.c has the same numbers as UCX's settings. */
struct rdma_sizes {
    size_t pinned_at_once;    /* an upper bound on what creating the worker pins */
    size_t pinned_later;      /* what its pools may grow by, besides the links' shares */
    size_t pinned_per_link;   /* the send buffers that one link can occupy */
    unsigned links;           /* for which the completion queue has room */
    unsigned send_buffers;    /* the most that a link's segments occupy */
    unsigned window;          /* the most segments that the peer's loop has yet to take: see rdma_packets.h */
    unsigned one_sided_load;  /* the most that a link has in flight: see rdma_one_sided.c */
    unsigned load_of_copying; /* of a put or a get that takes a send buffer */
};

extern const struct rdma_sizes rdma_roomy_sizes, rdma_frugal_sizes;

struct rdma_plan {
    const struct rdma_transport *transport;
    const struct rdma_sizes *sizes;
    char net_devices[NET_DEVICES_MAX];
    unsigned ports;
    unsigned adapters; /* each registers memory separately, for all of its ports */

    /* UCX destroys a closed queue pair on the event that its last work request is reached, which Soft-RoCE lacks. */
    bool keeps_queue_pairs;
};

/* `resources` is the result of ucx_report_resources. Returns NULL if no adapter has a transport that we can use. */
const struct rdma_transport *adapters_find_transport(const char *resources);

/* For a host on which that has found none: why its adapters are not used, or NULL if it has none. `is_wanted` says
 * whether the settings would let UCX offer any. */
const char *adapters_explain_unused(const char *resources, bool is_wanted);

/* Plans for the ports that are up now, and for the limit on locked memory. `numa_node` is the one to stay near. */
int adapters_plan(const char *resources, int numa_node, struct rdma_plan *plan, struct failure *failure);

#endif
