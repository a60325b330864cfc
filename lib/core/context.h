/* What workers share. Everything here is safe from any thread. */
#ifndef UCOMM_CORE_CONTEXT_H
#define UCOMM_CORE_CONTEXT_H

#include "ucomm/worker.h"
#include "ucx/runtime.h"

#include <stdatomic.h>

struct ucomm_context {
    struct ucx_runtime ucx;
    uint32_t max_ucx_links;
    atomic_uint ucx_links;
    atomic_uint workers;
};

/* Fails at the cap. Each link that was counted must be uncounted. */
int context_count_link(ucomm_context *context, struct failure *failure);
void context_uncount_link(ucomm_context *context);

#endif
