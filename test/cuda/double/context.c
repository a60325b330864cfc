/* Test double: the life of contexts, and each thread's stack of them. */
#include "internal.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    STACK_LIMIT = 16
};

static struct CUctx_st primaries[DEVICE_COUNT] = {{.device = 0, .is_primary = true, .next = &primaries[1]},
                                                  {.device = 1, .is_primary = true}};
struct CUctx_st *_Atomic every_context = primaries;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_id;
static _Thread_local CUcontext stack[STACK_LIMIT];
static _Thread_local int depth;

static CUcontext current(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

static void set_current(CUcontext context)
{
    depth -= depth > 0;
    if (context != NULL) {
        stack[depth++] = context;
    }
}

static CUresult require_alive(CUcontext context)
{
    TRY(require_driver());
    if (context == NULL) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    return context->id != 0 ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult require_context(CUcontext *context)
{
    *context = current();
    return require_alive(*context);
}

CUresult require_healthy_context(CUcontext *context)
{
    TRY(require_context(context));
    return (*context)->fault;
}

CUresult require_same_life(CUcontext context, uint64_t id)
{
    return context->id == id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

/* The lock is held, and the context is idle. */
static void reset(CUcontext context)
{
    context->id = 0;
    context->fault = CUDA_SUCCESS;
    capture_drop(context, EVERY_STREAM_ID);
    ipc_drop_all_in(context);
    allocation_drop_all_in(context);
}

/* The lock is held. */
static void retain(CUcontext primary)
{
    if (primary->references++ == 0) {
        primary->id = ++last_id;
    }
}

CUresult context_select_for_runtime(CUdevice device)
{
    static bool is_retained[DEVICE_COUNT];
    TRY(driver_initialise());
    TRY(require_device(device));
    pthread_mutex_lock(&lock);
    if (!is_retained[device]) {
        is_retained[device] = true;
        retain(&primaries[device]);
    }
    pthread_mutex_unlock(&lock);
    set_current(&primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    COUNT_CALL();
    TRY(require_device(dev));
    *pctx = &primaries[dev];
    pthread_mutex_lock(&lock);
    if (primaries[dev].references == 0) {
        count_wait();
    }
    retain(*pctx);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    COUNT_CALL();
    TRY(require_device(dev));
    CUcontext primary = &primaries[dev];
    pthread_mutex_lock(&lock);
    if (primary->references == 1) {
        count_wait();
    }
    /* Another thread may retain the context and use it during the wait. */
    while (primary->references == 1 && queue_query(queue_mark_context(primary)) == CUDA_ERROR_NOT_READY) {
        pthread_mutex_unlock(&lock);
        queue_wait(queue_mark_context(primary));
        pthread_mutex_lock(&lock);
    }
    bool is_retained = primary->references > 0;
    if (is_retained && --primary->references == 0) {
        reset(primary);
    }
    pthread_mutex_unlock(&lock);
    return is_retained ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active)
{
    COUNT_CALL();
    TRY(require_device(dev));
    *flags = 0;
    *active = primaries[dev].references > 0;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *context, CUdevice device)
{
    COUNT_CALL_AS("cuCtxCreate");
    count_wait();
    TRY(require_device(device));
    CUcontext created = depth < STACK_LIMIT ? malloc(sizeof *created) : NULL;
    if (created == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pthread_mutex_lock(&lock);
    *created = (struct CUctx_st){.device = device, .id = ++last_id, .next = every_context};
    every_context = created;
    pthread_mutex_unlock(&lock);
    *context = stack[depth++] = created;
    return CUDA_SUCCESS;
}

/* CUDA 12's cuda.h means the first of these by cuCtxCreate, and CUDA 13's the last. Neither declares all three. */
CUresult create_v2(CUcontext *context, unsigned flags, CUdevice device) __asm__("cuCtxCreate_v2");
CUresult create_v3(CUcontext *context, void *affinities, int count, unsigned flags,
                   CUdevice device) __asm__("cuCtxCreate_v3");
CUresult create_v4(CUcontext *context, void *parameters, unsigned flags, CUdevice device) __asm__("cuCtxCreate_v4");

CUresult create_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    (void)flags;
    return create(context, device);
}

CUresult create_v3(CUcontext *context, void *affinities, int count, unsigned flags, CUdevice device)
{
    (void)affinities;
    (void)count;
    (void)flags;
    return create(context, device);
}

CUresult create_v4(CUcontext *context, void *parameters, unsigned flags, CUdevice device)
{
    (void)parameters;
    (void)flags;
    return create(context, device);
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    COUNT_CALL();
    count_wait();
    TRY(require_alive(ctx));
    if (ctx->is_primary) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    queue_wait(queue_mark_context(ctx));
    pthread_mutex_lock(&lock);
    reset(ctx);
    pthread_mutex_unlock(&lock);
    depth -= current() == ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    COUNT_CALL();
    TRY(require_driver());
    *pctx = current();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    COUNT_CALL();
    TRY(require_driver());
    set_current(ctx);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    COUNT_CALL();
    TRY(require_driver());
    if (ctx == NULL || depth == STACK_LIMIT) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    COUNT_CALL();
    TRY(require_driver());
    if (depth == 0) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    depth--;
    if (pctx != NULL) {
        *pctx = stack[depth];
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    COUNT_CALL();
    CUcontext context;
    TRY(require_context(&context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    COUNT_CALL();
    ctx = ctx != NULL ? ctx : current();
    TRY(require_alive(ctx));
    *ctxId = ctx->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext ctx, unsigned int *version)
{
    COUNT_CALL();
    *version = CUDA_VERSION;
    return require_alive(ctx != NULL ? ctx : current());
}

CUresult cuCtxSynchronize(void)
{
    COUNT_CALL();
    count_wait();
    CUcontext context;
    TRY(require_context(&context));
    TRY(require_no_capture_in(context));
    return queue_wait(queue_mark_context(context));
}
