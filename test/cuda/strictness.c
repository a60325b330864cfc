// The test double objects where a real driver would. Without that, the other tests would pass for the wrong reasons.
// The basic rules are here, and the rest in strict_*.c.
#include "kernel.h"

#include <cuda.h>
#include <cuda_double.h>
#include <pthread.h>

static void use_before_init(process *parent)
{
    (void)parent;
    CUdevice device;
    CUstream stream;
    assert_int_equal(cuDeviceGet(&device, 0), CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(cuInit(0), CUDA_SUCCESS);
    assert_int_equal(cuDeviceGet(&device, 2), CUDA_ERROR_INVALID_DEVICE);
    assert_int_equal(cuStreamCreate(&stream, 0), CUDA_ERROR_INVALID_CONTEXT);
    assert_int_equal(cuCtxPopCurrent(NULL), CUDA_ERROR_INVALID_CONTEXT);
    assert_int_equal(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
}

static void calls_need_initialisation_and_a_context(const setup *given)
{
    (void)given;
    process child;
    process_start(&child, use_before_init);
    assert_int_equal(process_wait(&child), 0);
}

static void the_host_cannot_read_device_memory(const setup *given)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    for (buffer_kind kind = IN_PINNED; kind <= IN_VIRTUAL; kind++) {
        buffer b = buffer_blank((placement){.kind = kind}, given->size);
        assert_int_equal(write(ends[1], b.data, 1) < 0, kind != IN_PINNED && kind != IN_MANAGED);
        buffer_free(&b);
    }
    close(ends[0]);
    close(ends[1]);
}

static void a_copy_is_asynchronous_and_belongs_to_one_context(const setup *given)
{
    CUevent foreign;
    assert_cuda(cudaSetDevice(1));
    assert_int_equal(cuEventCreate(&foreign, 0), CUDA_SUCCESS);
    buffer from = buffer_filled((placement){.kind = IN_PINNED}, given->size, 1);
    buffer to = buffer_blank(DEVICE, given->size);
    CUstream stream;
    CUevent done;
    assert_int_equal(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    assert_int_equal(cuEventCreate(&done, 0), CUDA_SUCCESS);
    assert_int_equal(cuEventRecord(foreign, stream), CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(cuMemcpyAsync((uintptr_t)to.data, (uintptr_t)from.data, MIB, stream), CUDA_ERROR_INVALID_VALUE);

    cuda_double_hold_copies(0);
    assert_int_equal(cuMemcpyAsync((uintptr_t)to.data, (uintptr_t)from.data, to.size, stream), CUDA_SUCCESS);
    assert_int_equal(cuEventRecord(done, stream), CUDA_SUCCESS);
    assert_int_equal(cuEventQuery(done), CUDA_ERROR_NOT_READY);
    assert_int_equal(cuda_double_copies_touching(to.data + 1, 1), 1);
    assert_false(buffer_matches(&to, 1));
    cuda_double_release_copies(1);
    assert_int_equal(cuEventSynchronize(done), CUDA_SUCCESS);
    assert_true(buffer_matches(&to, 1));

    char pageable;
    size_t unpinned = cuda_double_count().unpinned_copies;
    assert_int_equal(cuMemcpyAsync((uintptr_t)&pageable, (uintptr_t)to.data, 1, stream), CUDA_SUCCESS);
    assert_int_equal(cuda_double_count().unpinned_copies, unpinned + 1);

    cuEventDestroy(foreign);
    cuEventDestroy(done);
    cuStreamDestroy(stream);
    buffer_free(&from);
    buffer_free(&to);
}

// Whether work that is put on the stream now would have to wait.
static bool is_held_up(cudaStream_t stream)
{
    CUevent probe;
    assert_int_equal(cuEventCreate(&probe, 0), CUDA_SUCCESS);
    assert_int_equal(cuEventRecord(probe, stream), CUDA_SUCCESS);
    CUresult status = cuEventQuery(probe);
    cuEventDestroy(probe);
    return status == CUDA_ERROR_NOT_READY;
}

static void a_stream_waits_only_for_itself_and_the_legacy_stream(const setup *given)
{
    buffer from = buffer_filled(DEVICE, given->size, 1);
    buffer to = buffer_blank(DEVICE, given->size);
    cudaStream_t independent = stream_on(0);
    kernel *slow = kernel_start(cudaStreamLegacy);
    assert_true(is_held_up(cudaStreamLegacy));
    assert_true(is_held_up(cudaStreamPerThread));
    assert_false(is_held_up(independent));

    stream_copy(cudaStreamPerThread, &to, &from);
    stream_copy(independent, &from, &from);
    assert_cuda(cudaStreamSynchronize(independent));
    assert_int_equal(cuda_double_copies_touching(to.data, to.size), 1);
    kernel_finish(slow);
    assert_true(buffer_matches(&to, 1));
    assert_cuda(cudaStreamDestroy(independent));
    buffer_free(&from);
    buffer_free(&to);
}

static void *synchronise(void *unused)
{
    cuCtxSynchronize();
    return unused;
}

static void calls_are_counted_by_name_and_waits_by_thread(const setup *given)
{
    buffer b = buffer_filled(DEVICE, given->size, 1);
    size_t all = cuda_double_calls(NULL);
    size_t allocations = cuda_double_calls("cuMemAlloc");
    size_t waits = cuda_double_waits_here();
    assert_true(buffer_matches(&b, 1));
    assert_cuda(cudaMemset(b.data, 0, b.size));
    assert_int_equal(cuda_double_calls(NULL), all);

    CUevent event;
    CUcontext context;
    assert_driver(cuEventCreate(&event, 0));
    assert_driver(cuCtxPopCurrent(&context));
    assert_driver(cuEventQuery(event));
    assert_driver(cuCtxPushCurrent(context));
    assert_driver(cuEventDestroy(event));
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, synchronise, NULL), 0);
    assert_int_equal(pthread_join(other, NULL), 0);
    assert_int_equal(cuda_double_calls(NULL), all + 6);
    assert_int_equal(cuda_double_waits_here(), waits);

    char pageable;
    CUdeviceptr memory;
    assert_driver(cuMemAlloc(&memory, 1));
    assert_driver(cuMemFree(memory));
    assert_driver(cuMemAllocManaged(&memory, 1, CU_MEM_ATTACH_GLOBAL));
    assert_driver(cuMemcpyAsync((uintptr_t)&pageable, memory, 1, NULL));
    assert_driver(cuStreamSynchronize(NULL));
    assert_driver(cuMemFree(memory));
    assert_int_equal(cuda_double_calls("cuMemAlloc"), allocations + 1);
    assert_int_equal(cuda_double_waits_here(), waits + 6);
    buffer_free(&b);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(calls_need_initialisation_and_a_context, ONCE),
        TEST(the_host_cannot_read_device_memory, ONCE),
        TEST(a_copy_is_asynchronous_and_belongs_to_one_context, ONCE),
        TEST(a_stream_waits_only_for_itself_and_the_legacy_stream, ONCE),
        TEST(calls_are_counted_by_name_and_waits_by_thread, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
