/* What UCX offers under the user's settings, and one UCP context per recipe, made on first need. */
#ifndef UCOMM_UCX_RUNTIME_H
#define UCOMM_UCX_RUNTIME_H

#include "base/list.h"
#include "ucx/recipes.h"

#include <pthread.h>

struct ucx_settings {
    struct list assignments; /* in the order to apply them */
    bool wants_rdmacm;
    bool forbids_mapping; /* of our memory by a peer, and of a peer's by us */
};

struct ucx_runtime {
    const struct ucx_settings *settings;
    char *resources;   /* the result of ucx_report_resources */
    char *transports;  /* the same without the last comma */
    char *net_devices; /* the value of NET_DEVICES: "all", or a list */
    pthread_mutex_t lock;
    struct list contexts;
    struct list remnants;
};

/* A UCP worker that we no longer use, but cannot destroy until UCX has finished its requests. */
struct ucx_remnant {
    struct list node;
    bool (*try_to_free)(struct ucx_remnant *remnant, bool must);
};

/* The control socket's interface, which is the only one known to reach the peer. */
struct ucx_route {
    char interface[IF_NAMESIZE];
    bool is_ipv6;
    bool uses_rdmacm;
};

/* Reads UCX's defaults, as overridden by its files and variables. */
int ucx_read_config(ucp_config_t **config, struct failure *failure);

/* `settings` must outlive the runtime. */
int ucx_runtime_open(struct ucx_runtime *runtime, const struct ucx_settings *settings, struct failure *failure);
void ucx_runtime_close(struct ucx_runtime *runtime);

bool ucx_runtime_offers(const struct ucx_runtime *runtime, enum ucx_kind kind);

#define UCX_ABANDONING_CRASHES "on this transport, UCX 1.16 to 1.21 crash when a direct transfer is abandoned"

/* The runtime must offer UCX_RDMA. */
bool ucx_runtime_may_rendezvous_over_rdma(const struct ucx_runtime *runtime);

/* Why UCX_RDMA cannot take device memory, or NULL. */
const char *ucx_runtime_why_no_gpudirect(const struct ucx_runtime *runtime);

/* The runtime must offer `kind`. Safe from any thread; the context lives until the runtime is closed. */
int ucx_runtime_context(struct ucx_runtime *runtime, enum ucx_kind kind, const struct ucx_route *route,
                        ucp_context_h *context, struct failure *failure);

/* A kept remnant is freed by the first sweep that can free it, or with the runtime. Both are safe from any thread. */
void ucx_runtime_keep(struct ucx_runtime *runtime, struct ucx_remnant *remnant);
void ucx_runtime_sweep(struct ucx_runtime *runtime);

/* Returns the contexts made so far, by index, and NULL past the last. Safe from any thread. */
ucp_context_h ucx_runtime_context_at(struct ucx_runtime *runtime, size_t index);

#endif
