// The test double's rules for the end of a context, and for captures.
#include "kernel.h"

#include <cuda_double.h>

typedef struct belongings {
    CUdeviceptr memory;
    void *pinned;
    CUstream stream;
    CUevent event;
} belongings;

static belongings acquire(void)
{
    belongings own;
    assert_driver(cuMemAlloc(&own.memory, KIB));
    assert_driver(cuMemHostAlloc(&own.pinned, KIB, 0));
    assert_driver(cuStreamCreate(&own.stream, 0));
    assert_driver(cuEventCreate(&own.event, 0));
    return own;
}

static bool is_readable(const void *address)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    bool is_written = write(ends[1], address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return is_written;
}

// Some live context is current.
static void assert_lost(belongings own)
{
    char byte;
    assert_false(is_readable(own.pinned));
    assert_int_equal(cuMemcpyAsync((uintptr_t)&byte, own.memory, 1, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemFree(own.memory), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemFreeHost(own.pinned), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuStreamQuery(own.stream), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    assert_int_equal(cuEventQuery(own.event), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    assert_int_equal(cuStreamDestroy(own.stream), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    assert_int_equal(cuEventDestroy(own.event), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

static void release_twice(process *parent)
{
    (void)parent;
    CUcontext context;
    assert_driver(cuInit(0));
    assert_driver(cuDevicePrimaryCtxRetain(&context, 0));
    assert_driver(cuDevicePrimaryCtxRetain(&context, 0));
    assert_driver(cuCtxPushCurrent(context));
    belongings own = acquire();
    size_t waits = cuda_double_waits_here();
    assert_driver(cuDevicePrimaryCtxRelease(0));
    assert_true(is_readable(own.pinned));
    assert_driver(cuEventRecord(own.event, own.stream));
    assert_driver(cuDevicePrimaryCtxRelease(0));
    assert_int_equal(cuda_double_waits_here(), waits + 1);
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    assert_driver(cuDevicePrimaryCtxRetain(&context, 0));
    assert_lost(own);
    assert_int_equal(cuda_double_count().pinned_bytes, KIB);
}

static void the_last_release_resets_a_primary_context(const setup *given)
{
    (void)given;
    process child;
    process_start(&child, release_twice);
    assert_int_equal(process_wait(&child), 0);
}

static void a_created_context_is_apart_from_the_primary_one(const setup *given)
{
    buffer kept = buffer_filled(DEVICE, given->size, 1);
    size_t contexts = cuda_double_count().contexts;
    CUcontext created = context_on(0);
    assert_int_equal(cuda_double_count().contexts, contexts + 1);
    belongings own = acquire();
    CUcontext found;
    assert_driver(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_CONTEXT, own.memory));
    assert_ptr_equal(found, created);
    kernel_finish(kernel_start(own.stream));

    assert_driver(cuCtxDestroy(created));
    assert_int_equal(cuda_double_count().contexts, contexts);
    assert_int_equal(cuCtxDestroy(created), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    assert_driver(cuCtxGetCurrent(&found));
    assert_int_equal(cuCtxDestroy(found), CUDA_ERROR_INVALID_CONTEXT);
    assert_lost(own);
    assert_true(buffer_matches(&kept, 1));
    kernel_finish(kernel_start(cudaStreamLegacy));
    buffer_free(&kept);
}

static void synchronising_a_context_spoils_a_capture_in_any_mode(const setup *given)
{
    (void)given;
    CUgraph graph;
    CUstream stream = stream_on(0);
    CUstreamCaptureMode own = CU_STREAM_CAPTURE_MODE_RELAXED;
    assert_driver(cuThreadExchangeStreamCaptureMode(&own));
    for (CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL; mode <= CU_STREAM_CAPTURE_MODE_RELAXED; mode++) {
        assert_driver(cuStreamBeginCapture(stream, mode));
        assert_cuda(cudaSetDevice(1));
        assert_driver(cuCtxSynchronize());
        assert_cuda(cudaSetDevice(0));
        assert_driver(cuStreamSynchronize(cudaStreamLegacy));
        assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        assert_int_equal(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
    assert_driver(cuThreadExchangeStreamCaptureMode(&own));
    assert_driver(cuStreamDestroy(stream));
}

static void capturing_a_blocking_stream_bars_the_legacy_one(const setup *given)
{
    (void)given;
    CUstream captured;
    CUstream other;
    CUevent event;
    CUgraph graph;
    CUstreamCaptureStatus status;
    kernel *slow = kernel_start(cudaStreamLegacy);
    assert_driver(cuStreamCreate(&captured, 0));
    assert_driver(cuStreamCreate(&other, 0));
    assert_driver(cuEventCreate(&event, 0));

    assert_driver(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert_int_equal(cuStreamIsCapturing(cudaStreamLegacy, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    assert_driver(cuEventRecord(event, other));
    assert_int_equal(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    kernel_release(slow);
    assert_driver(cuEventSynchronize(event));
    assert_driver(cuStreamEndCapture(captured, &graph));
    kernel_finish(slow);

    assert_driver(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert_int_equal(cuEventRecord(event, NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    assert_driver(cuStreamIsCapturing(captured, &status));
    assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    assert_int_equal(cuStreamEndCapture(captured, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    assert_driver(cuEventDestroy(event));
    assert_driver(cuStreamDestroy(captured));
    assert_driver(cuStreamDestroy(other));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_last_release_resets_a_primary_context, ONCE),
        TEST(a_created_context_is_apart_from_the_primary_one, ONCE),
        TEST(synchronising_a_context_spoils_a_capture_in_any_mode, ONCE),
        TEST(capturing_a_blocking_stream_bars_the_legacy_one, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
