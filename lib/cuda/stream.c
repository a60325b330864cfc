/* The driver's streams, events and copies. */
#include "cuda/calls.h"

#define SOURCE_IN_STREAM_ORDER 1

#if CUDA_VERSION >= 12080
_Static_assert(sizeof(struct batch_attributes) == sizeof(CUmemcpyAttributes) &&
                   SOURCE_IN_STREAM_ORDER == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
               "these stand in for CUDA's own");
#endif

bool cuda_stream_is_per_thread(const cuda_stream *stream)
{
    return stream == CU_STREAM_PER_THREAD; /* NOLINT(performance-no-int-to-ptr) */
}

int cuda_find_stream_context(cuda_stream *stream, cuda_context **context, struct failure *failure)
{
    *context = NULL;
    if (stream == CU_STREAM_LEGACY || cuda_stream_is_per_thread(stream)) { /* NOLINT(performance-no-int-to-ptr) */
        driver.cuCtxGetCurrent(context);
        return UCOMM_OK;
    }
    return cuda_check(driver.cuStreamGetCtx(stream, context), "find the stream's context", failure);
}

int cuda_create_stream(cuda_stream **stream, struct failure *failure)
{
    return cuda_check(driver.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING), "create a stream", failure);
}

void cuda_destroy_stream(cuda_stream *stream)
{
    driver.cuStreamDestroy(stream);
}

int cuda_create_event(cuda_event **event, struct failure *failure)
{
    return cuda_check(driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING), "create an event", failure);
}

void cuda_destroy_event(cuda_event *event)
{
    driver.cuEventDestroy(event);
}

int cuda_mark_stream(cuda_stream *stream, cuda_event *mark, struct failure *failure)
{
    /* Captured work does not run, and querying an event recorded in it would invalidate the user's graph. */
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream, &capture);
    if (result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        return FAIL(failure, UCOMM_E_INVALID, "the stream is being captured into a CUDA graph");
    }
    if (result == CUDA_SUCCESS) {
        result = driver.cuEventRecord(mark, stream);
    }
    return cuda_check(result, "record an event on the stream", failure);
}

int cuda_find_legacy_work(cuda_stream **stand_in, cuda_stream **busy, struct failure *failure)
{
    *busy = CU_STREAM_LEGACY; /* NOLINT(performance-no-int-to-ptr) */
    CUstreamCaptureStatus capture;
    /* While a blocking stream is being captured, any use of the legacy stream would invalidate the capture. Another
     * blocking stream is still usable, and what is put on it waits for the legacy stream's earlier work too. */
    if (driver.cuStreamIsCapturing(*busy, &capture) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        if (*stand_in == NULL) {
            TRY(cuda_check(driver.cuStreamCreate(stand_in, CU_STREAM_DEFAULT), "create a stream", failure));
        }
        *busy = *stand_in;
        return UCOMM_OK;
    }
    CUresult result = driver.cuStreamQuery(*busy);
    if (result == CUDA_ERROR_NOT_READY) {
        return UCOMM_OK;
    }
    *busy = NULL;
    return cuda_check(result, "query the default stream", failure);
}

int cuda_start_copies(const cuda_address *to, const cuda_address *from, const size_t *sizes, size_t count,
                      cuda_stream *stream, struct failure *failure)
{
    CUresult result = CUDA_SUCCESS;
    if (count > 1 && driver.copy_batch != NULL) {
        result = driver.copy_batch(to, from, sizes, count,
                                   &(struct batch_attributes){.source_order = SOURCE_IN_STREAM_ORDER}, &(size_t){0}, 1,
                                   &(size_t){0}, stream);
    } else {
        for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++) {
            result = driver.cuMemcpyAsync(to[i], from[i], sizes[i], stream);
        }
    }
    return cuda_check(result, "start a copy", failure);
}

int cuda_end_copies(cuda_stream *stream, cuda_event *done, struct failure *failure)
{
    return cuda_check(driver.cuEventRecord(done, stream), "start a copy", failure);
}

int cuda_wait_for_stream(cuda_stream *stream, struct failure *failure)
{
    return cuda_check(driver.cuStreamSynchronize(stream), "finish the work on a stream", failure);
}

int cuda_query_event(cuda_event *event, const char *action, struct failure *failure)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED; /* as in cuda_enter */
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    CUresult result = driver.cuEventQuery(event);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return result == CUDA_ERROR_NOT_READY ? UCOMM_E_BUSY : cuda_check(result, action, failure);
}
