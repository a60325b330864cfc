/* Test double: graph captures, and the calls that they forbid. A captured stream refuses work, and gives no graph. */
#include "internal.h"

#include <pthread.h>

enum {
    CAPTURE_LIMIT = 16
};

typedef struct capture {
    struct CUstream_st stream;
    pthread_t thread;
    CUstreamCaptureMode mode;
    bool is_spoilt;
} capture;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static capture captures[CAPTURE_LIMIT];
static size_t count;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

typedef bool capture_test(const capture *each, const struct CUstream_st *stream);

static bool is_of(const capture *each, const struct CUstream_st *stream)
{
    return each->stream.context == stream->context && (stream->id == EVERY_STREAM_ID || stream->id == each->stream.id);
}

static bool is_implied_by(const capture *each, const struct CUstream_st *stream)
{
    return stream->id == LEGACY_STREAM_ID && each->stream.context == stream->context && each->stream.is_blocking;
}

static bool forbids_unsafe_calls(const capture *each, const struct CUstream_st *unused)
{
    (void)unused;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || each->mode == CU_STREAM_CAPTURE_MODE_RELAXED) {
        return false;
    }
    return pthread_equal(each->thread, pthread_self()) ||
           (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && each->mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static CUstreamCaptureStatus status_of(capture_test *matches, const struct CUstream_st *stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        if (matches(&captures[i], stream)) {
            status = captures[i].is_spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
        }
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* Returns `error` if any capture matches. */
static CUresult spoil(capture_test *matches, const struct CUstream_st *stream, CUresult error)
{
    CUresult status = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        if (matches(&captures[i], stream)) {
            captures[i].is_spoilt = true;
            status = error;
        }
    }
    pthread_mutex_unlock(&lock);
    return status;
}

CUresult require_no_capture(void)
{
    return spoil(forbids_unsafe_calls, NULL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult require_no_capture_of(const struct CUstream_st *stream)
{
    return spoil(is_of, stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult require_no_capture_in(CUcontext context)
{
    return require_no_capture_of(&(struct CUstream_st){.context = context, .id = EVERY_STREAM_ID});
}

CUresult require_no_implicit_capture(const struct CUstream_st *stream)
{
    return spoil(is_implied_by, stream, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

bool capture_is_active(const struct CUstream_st *stream)
{
    return status_of(is_of, stream) != CU_STREAM_CAPTURE_STATUS_NONE;
}

void capture_drop(CUcontext context, uint64_t stream_id)
{
    pthread_mutex_lock(&lock);
    for (size_t i = count; i-- > 0;) {
        if (is_of(&captures[i], &(struct CUstream_st){.context = context, .id = stream_id})) {
            captures[i] = captures[--count];
        }
    }
    pthread_mutex_unlock(&lock);
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    COUNT_CALL();
    struct CUstream_st stream;
    TRY(stream_find(hStream, &stream));
    if (stream.id == LEGACY_STREAM_ID) {
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    if (capture_is_active(&stream)) {
        return CUDA_ERROR_ILLEGAL_STATE;
    }
    pthread_mutex_lock(&lock);
    bool has_room = count < CAPTURE_LIMIT;
    if (has_room) {
        captures[count++] = (capture){.stream = stream, .mode = mode, .thread = pthread_self()};
    }
    pthread_mutex_unlock(&lock);
    return has_room ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    COUNT_CALL();
    struct CUstream_st stream;
    TRY(stream_find(hStream, &stream));
    *phGraph = NULL;
    CUstreamCaptureStatus status = status_of(is_of, &stream);
    capture_drop(stream.context, stream.id);
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? CUDA_SUCCESS
           : status == CU_STREAM_CAPTURE_STATUS_NONE ? CUDA_ERROR_ILLEGAL_STATE
                                                     : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    COUNT_CALL();
    struct CUstream_st stream;
    TRY(stream_find(hStream, &stream));
    if (status_of(is_implied_by, &stream) != CU_STREAM_CAPTURE_STATUS_NONE) {
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    *captureStatus = status_of(is_of, &stream);
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    COUNT_CALL();
    TRY(require_driver());
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
