/* Test double: streams, events and host functions. */
#include "internal.h"

#include <stdlib.h>

struct CUevent_st {
    milestone recorded;
};

static _Atomic uint64_t last_stream_id = LEGACY_STREAM_ID;

CUresult stream_find(CUstream handle, struct CUstream_st *stream)
{
    static _Thread_local uint64_t thread_stream_id;
    TRY(require_driver());
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    bool is_legacy = handle == NULL || handle == CU_STREAM_LEGACY;
    bool is_per_thread = handle == CU_STREAM_PER_THREAD;
    /* NOLINTEND(performance-no-int-to-ptr) */
    if (!is_legacy && !is_per_thread) {
        *stream = *handle;
        return require_same_life(stream->context, stream->context_id);
    }
    if (thread_stream_id == 0) {
        thread_stream_id = ++last_stream_id;
    }
    *stream = (struct CUstream_st){.id = is_legacy ? LEGACY_STREAM_ID : thread_stream_id, .is_blocking = true};
    TRY(require_context(&stream->context));
    stream->context_id = stream->context->id;
    return CUDA_SUCCESS;
}

static CUresult use_stream(CUstream handle, struct CUstream_st *stream)
{
    TRY(stream_find(handle, stream));
    return require_no_implicit_capture(stream);
}

/* Work can be queued only on a stream of the current context, and none can be captured. */
CUresult require_stream(CUstream handle, struct CUstream_st *stream)
{
    CUcontext current;
    TRY(require_healthy_context(&current));
    TRY(use_stream(handle, stream));
    if (capture_is_active(stream)) {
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
    COUNT_CALL();
    CUcontext context;
    TRY(require_healthy_context(&context));
    *phStream = malloc(sizeof **phStream);
    if (*phStream == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    **phStream = (struct CUstream_st){.context = context,
                                      .context_id = context->id,
                                      .id = ++last_stream_id,
                                      .is_blocking = Flags != CU_STREAM_NON_BLOCKING};
    counters.streams++;
    return CUDA_SUCCESS;
}

/* As documented, this does not wait: what the stream has queued still runs. */
CUresult cuStreamDestroy(CUstream hStream)
{
    COUNT_CALL();
    TRY(require_handle(hStream));
    struct CUstream_st stream = *hStream;
    free(hStream);
    TRY(require_same_life(stream.context, stream.context_id));
    capture_drop(stream.context, stream.id);
    counters.streams--;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    COUNT_CALL();
    struct CUstream_st stream;
    TRY(use_stream(hStream, &stream));
    *pctx = stream.context;
    return CUDA_SUCCESS;
}

static CUresult mark_end(CUstream handle, milestone *end)
{
    struct CUstream_st stream;
    TRY(use_stream(handle, &stream));
    TRY(require_no_capture_of(&stream));
    TRY(require_no_capture());
    *end = queue_mark(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream)
{
    COUNT_CALL();
    milestone end;
    TRY(mark_end(hStream, &end));
    return queue_query(end);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    COUNT_CALL();
    count_wait();
    milestone end;
    TRY(mark_end(hStream, &end));
    return queue_wait(end);
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData, unsigned int flags)
{
    COUNT_CALL();
    (void)flags;
    struct CUstream_st stream;
    TRY(use_stream(hStream, &stream));
    TRY(stream.context->fault);
    TRY(require_no_capture_of(&stream));
    queue_submit(stream, &(job){.kind = JOB_HOST, .callback = callback, .callback_stream = hStream, .arg = userData});
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    COUNT_CALL();
    struct CUstream_st stream;
    TRY(require_stream(hStream, &stream));
    queue_submit(stream, &(job){.kind = JOB_HOST, .function = fn, .arg = userData});
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags)
{
    COUNT_CALL();
    (void)Flags;
    CUcontext context;
    TRY(require_healthy_context(&context));
    *phEvent = malloc(sizeof **phEvent);
    if (*phEvent == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    (*phEvent)->recorded = (milestone){.stream = {.context = context, .context_id = context->id}};
    counters.events++;
    return CUDA_SUCCESS;
}

static CUresult require_event(CUevent event)
{
    TRY(require_handle(event));
    return require_same_life(event->recorded.stream.context, event->recorded.stream.context_id);
}

CUresult cuEventDestroy(CUevent hEvent)
{
    COUNT_CALL();
    CUresult status = require_event(hEvent);
    free(hEvent);
    counters.events -= status == CUDA_SUCCESS;
    return status;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    COUNT_CALL();
    struct CUstream_st stream;
    TRY(require_event(hEvent));
    TRY(require_stream(hStream, &stream));
    if (hEvent->recorded.stream.context != stream.context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    hEvent->recorded = queue_mark(stream);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    COUNT_CALL();
    TRY(require_event(hEvent));
    TRY(require_no_capture());
    counters.event_queries++;
    return queue_query(hEvent->recorded);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    COUNT_CALL();
    count_wait();
    TRY(require_event(hEvent));
    TRY(require_no_capture());
    return queue_wait(hEvent->recorded);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags)
{
    COUNT_CALL();
    (void)Flags;
    struct CUstream_st stream;
    TRY(require_event(hEvent));
    TRY(require_stream(hStream, &stream));
    queue_submit(stream, &(job){.kind = JOB_WAIT, .awaited = hEvent->recorded});
    return CUDA_SUCCESS;
}
