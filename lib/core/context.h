/* What workers share. Everything here is safe from any thread. */
#ifndef UCOMM_CORE_CONTEXT_H
#define UCOMM_CORE_CONTEXT_H

#include "core/budget.h"
#include "settings/settings.h"

#include <stdatomic.h>

struct ucomm_context {
    struct ucx_runtime ucx;
    ucomm_settings *settings;
    struct own_settings own; /* a copy of settings->own, with the memory limit that is in force */
    struct tls_context *tls; /* NULL unless it is secured */
    struct budget budget;
    bool holds_cuda_context;
    ucomm_allocator *pool;
    atomic_uint ucx_links;
    atomic_uint workers;
    atomic_uint holders; /* the user, until it destroys the context, and each shared pool */
};

/* The CUDA device that the settings create-cuda-context and pool-size apply to. */
int context_device(const ucomm_context *context);

/* A context that is held keeps its UCX contexts after the user has destroyed it. */
void context_hold(ucomm_context *context);
void context_release(ucomm_context *context);

uint64_t context_most_links(const ucomm_context *context);

/* Counts a UCX link, or fails at max_ucx_links. Each success needs one context_uncount_link. */
int context_count_link(ucomm_context *context, struct failure *failure);
void context_uncount_link(ucomm_context *context);

#endif
