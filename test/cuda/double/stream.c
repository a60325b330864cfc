/* Test double: streams, events and asynchronous copies. */
#include "internal.h"

#include <stdlib.h>

struct CUstream_st {
    CUcontext context;
    uint64_t id;
};

struct CUevent_st {
    milestone recorded;
};

enum {
    DEFAULT_STREAM_ID = 1
};

static _Atomic uint64_t last_stream_id = DEFAULT_STREAM_ID;

/* Work can be queued only on a stream of the current context. */
static CUresult require_stream(CUstream handle, struct CUstream_st *stream)
{
    TRY(require_healthy_context(&stream->context));
    if (handle == NULL) {
        stream->id = DEFAULT_STREAM_ID;
        return CUDA_SUCCESS;
    }
    stream->id = handle->id;
    return handle->context == stream->context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult require_handle(const void *handle)
{
    TRY(require_driver());
    return handle != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
    (void)Flags;
    CUcontext context;
    TRY(require_healthy_context(&context));
    *phStream = malloc(sizeof **phStream);
    if (*phStream == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    **phStream = (struct CUstream_st){.context = context, .id = ++last_stream_id};
    counters.streams++;
    return CUDA_SUCCESS;
}

/* As documented, this does not wait: what the stream has queued still runs. */
CUresult cuStreamDestroy(CUstream hStream)
{
    TRY(require_handle(hStream));
    free(hStream);
    counters.streams--;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    if (hStream == NULL) {
        return cuCtxSynchronize();
    }
    TRY(require_driver());
    return queue_wait(queue_mark(hStream->context, hStream->id));
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData, unsigned int flags)
{
    (void)flags;
    TRY(require_handle(hStream));
    TRY(hStream->context->fault);
    return queue_submit(&(job){.context = hStream->context,
                               .stream_id = hStream->id,
                               .callback = callback,
                               .callback_stream = hStream,
                               .callback_arg = userData});
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags)
{
    (void)Flags;
    CUcontext context;
    TRY(require_healthy_context(&context));
    *phEvent = malloc(sizeof **phEvent);
    if (*phEvent == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    (*phEvent)->recorded = (milestone){.context = context};
    counters.events++;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    TRY(require_handle(hEvent));
    free(hEvent);
    counters.events--;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    struct CUstream_st stream;
    TRY(require_handle(hEvent));
    TRY(require_stream(hStream, &stream));
    if (hEvent->recorded.context != stream.context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    hEvent->recorded = queue_mark(stream.context, stream.id);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    TRY(require_handle(hEvent));
    counters.event_queries++;
    return queue_query(hEvent->recorded);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    TRY(require_handle(hEvent));
    return queue_wait(hEvent->recorded);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    struct CUstream_st stream;
    TRY(require_stream(hStream, &stream));
    if (ByteCount == 0) {
        return CUDA_SUCCESS;
    }
    job copy = {.context = stream.context,
                .stream_id = stream.id,
                .to_address = as_pointer(dst),
                .from_address = as_pointer(src),
                .length = ByteCount};
    memory_kind to_kind;
    memory_kind from_kind;
    TRY(allocation_resolve(copy.to_address, ByteCount, &copy.to_storage, &to_kind));
    TRY(allocation_resolve(copy.from_address, ByteCount, &copy.from_storage, &from_kind));
    TRY(queue_submit(&copy));

    if (is_host_kind(to_kind) || is_host_kind(from_kind)) {
        counters.staged_bytes += ByteCount;
    } else {
        counters.direct_bytes += ByteCount;
    }
    if (to_kind == MEMORY_PAGEABLE || from_kind == MEMORY_PAGEABLE) {
        counters.unpinned_copies++;
        return queue_wait(queue_mark(stream.context, stream.id));
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    TRY(require_handle(hStream));
    *pctx = hStream->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    struct CUstream_st stream;
    *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
    return require_stream(hStream, &stream);
}
