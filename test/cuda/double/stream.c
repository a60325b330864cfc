/* Test double: streams, events and asynchronous copies. */
#include "internal.h"

#include <stdlib.h>

struct CUevent_st {
    milestone recorded;
};

static _Atomic uint64_t last_stream_id = LEGACY_STREAM_ID;

static CUresult find_stream(CUstream handle, struct CUstream_st *stream)
{
    static _Thread_local uint64_t thread_stream_id;
    TRY(require_driver());
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    bool is_legacy = handle == NULL || handle == CU_STREAM_LEGACY;
    bool is_per_thread = handle == CU_STREAM_PER_THREAD;
    /* NOLINTEND(performance-no-int-to-ptr) */
    if (!is_legacy && !is_per_thread) {
        *stream = *handle;
        return CUDA_SUCCESS;
    }
    if (thread_stream_id == 0) {
        thread_stream_id = ++last_stream_id;
    }
    *stream = (struct CUstream_st){.id = is_legacy ? LEGACY_STREAM_ID : thread_stream_id, .is_blocking = true};
    return require_context(&stream->context);
}

/* Work can be queued only on a stream of the current context, and none can be captured. */
static CUresult require_stream(CUstream handle, struct CUstream_st *stream)
{
    CUcontext current;
    TRY(require_healthy_context(&current));
    TRY(find_stream(handle, stream));
    if (stream->is_capturing) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return stream->context == current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult require_handle(const void *handle)
{
    TRY(require_driver());
    return handle != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
    CUcontext context;
    TRY(require_healthy_context(&context));
    *phStream = malloc(sizeof **phStream);
    if (*phStream == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    **phStream = (struct CUstream_st){
        .context = context, .id = ++last_stream_id, .is_blocking = Flags != CU_STREAM_NON_BLOCKING};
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

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    struct CUstream_st stream;
    TRY(find_stream(hStream, &stream));
    *pctx = stream.context;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    struct CUstream_st stream;
    TRY(find_stream(hStream, &stream));
    *captureStatus = stream.is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    struct CUstream_st stream;
    TRY(find_stream(hStream, &stream));
    TRY(require_no_capture());
    return queue_wait(queue_mark(stream));
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData, unsigned int flags)
{
    (void)flags;
    struct CUstream_st stream;
    TRY(find_stream(hStream, &stream));
    TRY(stream.context->fault);
    return queue_submit(stream, &(job){.callback = callback, .callback_stream = hStream, .arg = userData});
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    struct CUstream_st stream;
    TRY(require_stream(hStream, &stream));
    return queue_submit(stream, &(job){.host_function = fn, .arg = userData});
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
    (*phEvent)->recorded = (milestone){.stream.context = context};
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
    if (hEvent->recorded.stream.context != stream.context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    hEvent->recorded = queue_mark(stream);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    TRY(require_handle(hEvent));
    TRY(require_no_capture());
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
    job copy = {.to_address = as_pointer(dst), .from_address = as_pointer(src), .length = ByteCount};
    memory_kind to_kind;
    memory_kind from_kind;
    TRY(allocation_resolve(copy.to_address, ByteCount, &copy.to_storage, &to_kind));
    TRY(allocation_resolve(copy.from_address, ByteCount, &copy.from_storage, &from_kind));
    TRY(queue_submit(stream, &copy));

    if (is_host_kind(to_kind) || is_host_kind(from_kind)) {
        counters.staged_bytes += ByteCount;
    } else {
        counters.direct_bytes += ByteCount;
    }
    if (to_kind == MEMORY_PAGEABLE || from_kind == MEMORY_PAGEABLE) {
        counters.unpinned_copies++;
        return queue_wait(queue_mark(stream));
    }
    return CUDA_SUCCESS;
}
