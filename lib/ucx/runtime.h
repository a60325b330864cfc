/* What UCX offers under the user's settings, and one UCP context per recipe, made on first need. */
#ifndef UCOMM_UCX_RUNTIME_H
#define UCOMM_UCX_RUNTIME_H

#include "base/list.h"
#include "ucx/recipes.h"
#include "ucx/registration.h"

#include <net/if.h>
#include <pthread.h>

struct ucx_settings {
    struct list assignments; /* in the order to apply them */
    bool wants_rdmacm;
    bool forbids_mapping; /* of our memory by a peer, and of a peer's by us */
};

struct ucx_runtime {
    const struct ucx_settings *settings;
    char *resources;                     /* the result of ucx_report_resources */
    char *transports;                    /* the same without the last comma */
    char *net_devices;                   /* the value of NET_DEVICES: "all", or a list */
    const struct rdma_transport *rdma;   /* NULL if there is no adapter that we can use */
    const char *why_adapters_are_unused; /* if `rdma` is NULL although the host has some that the settings allow */
    size_t rcache_max_size;              /* RCACHE_MAX_SIZE, or 0 if RCACHE_ENABLE is off */
    int numa_node;                       /* of the thread that opened the runtime */
    pthread_mutex_t lock;
    struct list contexts;
};

/* The control socket's interface, which is the only one known to reach the peer. */
struct ucx_route {
    char interface[IF_NAMESIZE];
    bool is_ipv6;
};

/* Reads UCX's defaults, as overridden by its files and variables. */
int ucx_read_config(ucp_config_t **config, struct failure *failure);

/* `settings` must outlive the runtime. */
int ucx_runtime_open(struct ucx_runtime *runtime, const struct ucx_settings *settings, struct failure *failure);
void ucx_runtime_close(struct ucx_runtime *runtime);

bool ucx_runtime_offers(const struct ucx_runtime *runtime, enum ucx_kind kind);

/* Why UCX_RDMA cannot take device memory, or NULL. */
const char *ucx_runtime_why_no_gpudirect(const struct ucx_runtime *runtime);

/* The runtime must offer the kind. These are safe from any thread, and what they give lives until the runtime is
 * closed. The first is for shared memory and tcp. The second gives the domain for the adapters that are up now. */
int ucx_runtime_context(struct ucx_runtime *runtime, enum ucx_kind kind, const struct ucx_route *route,
                        ucp_context_h *context, struct failure *failure);
int ucx_runtime_rdma_domain(struct ucx_runtime *runtime, struct rdma_domain **domain, struct failure *failure);

/* Returns the contexts made so far, by index, and NULL past the last. Safe from any thread. */
ucp_context_h ucx_runtime_context_at(struct ucx_runtime *runtime, size_t index);

#endif
