/* UCX's calls that register memory and unregister it. Others go through the cache of registration.h. */
#ifndef UCOMM_UCX_PINNING_H
#define UCOMM_UCX_PINNING_H

#include "ucx/registration.h"

/* Registers the range with every adapter of the domain, or with none, and packs its key. `cuda` is the context of
 * device memory. */
int ucx_pin(struct registration *registration, cuda_context *cuda, ucp_mem_h *handle, struct failure *failure);
void ucx_unpin(struct registration *registration);

/* Has an older UCX unpin what it has finished with, such as the buffers of a worker that has been destroyed. */
void ucx_flush_adapters_caches(ucp_context_h context);

#endif
