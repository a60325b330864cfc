/* What a context tells about itself. */
#include "core/worker.h"

const ucomm_settings *ucomm_context_settings(const ucomm_context *context)
{
    return context != NULL ? context->settings : NULL;
}

const char *ucomm_context_transports(const ucomm_context *context)
{
    return context != NULL ? context->ucx.transports : "";
}

int ucomm_context_cuda_support(const ucomm_context *context, const char **reason)
{
    const char *unused;
    reason = reason != NULL ? reason : &unused;
    if (context == NULL || cuda_absence != NULL) {
        *reason = context == NULL ? "the context is NULL" : cuda_absence;
        return 0;
    }
    const char *without_ipc = context->settings->why_no_ipc;
    if (without_ipc == NULL && !ucx_runtime_offers(&context->ucx, UCX_SHARED_MEMORY)) {
        without_ipc = "CUDA IPC needs shared memory, which TLS leaves out";
    }
    const char *without_rdma = ucx_runtime_why_no_gpudirect(&context->ucx);
    *reason = without_ipc != NULL ? without_ipc : without_rdma;
    *reason = *reason != NULL ? *reason : "";
    return UCOMM_CUDA_SUPPORT_STAGED | (without_ipc == NULL ? UCOMM_CUDA_SUPPORT_IPC : 0) |
           (without_rdma == NULL ? UCOMM_CUDA_SUPPORT_RDMA : 0);
}

ucomm_allocator *ucomm_context_pool(const ucomm_context *context)
{
    return context != NULL ? context->pool : NULL;
}

struct ucp_context *ucomm_context_ucp(ucomm_context *context, size_t index)
{
    return context != NULL && !process_is_forked ? ucx_runtime_context_at(&context->ucx, index) : NULL;
}

ucomm_context *ucomm_worker_context(const ucomm_worker *worker)
{
    return worker != NULL ? worker->context : NULL;
}
