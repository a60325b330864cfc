/* What UCX offers under the user's UCX_* variables, and one UCP context per recipe, made on first need. */
#ifndef UCOMM_UCX_RUNTIME_H
#define UCOMM_UCX_RUNTIME_H

#include "base/list.h"
#include "ucx/recipes.h"

#include <pthread.h>

struct ucx_runtime {
    char *resources;          /* as from ucx_report_resources */
    bool net_devices_are_set; /* by the user */
    pthread_mutex_t lock;
    struct list contexts;
};

/* Where the control socket runs, which is the one place from which the peer is known to be reachable. */
struct ucx_route {
    char interface[IF_NAMESIZE];
    bool is_ipv6;
};

int ucx_runtime_open(struct ucx_runtime *runtime, struct failure *failure);
void ucx_runtime_close(struct ucx_runtime *runtime);

bool ucx_runtime_offers(const struct ucx_runtime *runtime, enum ucx_kind kind);

/* `kind` must be on offer. Safe from any thread; the context lives until the runtime is closed. */
int ucx_runtime_context(struct ucx_runtime *runtime, enum ucx_kind kind, const struct ucx_route *route,
                        ucp_context_h *context, struct failure *failure);

#endif
