/* Test double: the calls that a graph capture forbids. There is one capture at a time. */
#include "internal.h"

static _Atomic bool is_capturing_globally;
static _Atomic bool is_spoilt;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

void capture_begin(bool is_global)
{
    is_spoilt = false;
    is_capturing_globally = is_global;
}

CUresult capture_end(void)
{
    is_capturing_globally = false;
    return is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult require_no_capture(void)
{
    if (is_capturing_globally && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
        is_spoilt = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    TRY(require_driver());
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
