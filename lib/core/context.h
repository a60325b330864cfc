/* What workers share. Everything here is safe from any thread. */
#ifndef UCOMM_CORE_CONTEXT_H
#define UCOMM_CORE_CONTEXT_H

#include "settings/settings.h"

#include <stdatomic.h>

struct ucomm_context {
    struct ucx_runtime ucx;
    ucomm_settings *settings;
    struct own_settings own; /* a copy of theirs */
    bool holds_cuda_context;
    ucomm_allocator *pool;
    atomic_uint ucx_links;
    atomic_uint workers;
};

/* The CUDA device of create-cuda-context and of the pool. */
int context_device(const ucomm_context *context);

/* Fails at the cap. Each link that was counted must be uncounted. */
int context_count_link(ucomm_context *context, struct failure *failure);
void context_uncount_link(ucomm_context *context);

#endif
