// The test double's rules for what waits for kernels and host functions.
#include "kernel.h"

#include <cuda_double.h>
#include <pthread.h>
#include <stdatomic.h>

#define BRIEFLY_MS 20
#define STREAMS 4

static atomic_int running_now;
static atomic_int overlaps;

static void linger(void *unused)
{
    (void)unused;
    overlaps += running_now++;
    usleep(BRIEFLY_MS * 1000);
    running_now--;
}

static void linger_as_callback(CUstream stream, CUresult status, void *arg)
{
    (void)stream;
    (void)status;
    linger(arg);
}

static void host_functions_run_one_at_a_time_beside_kernels(const setup *given)
{
    (void)given;
    cudaStream_t streams[STREAMS] = {stream_on(0), stream_on(0), stream_on(0), stream_on(0)};
    kernel *slow = kernel_start(streams[0]);
    kernel *second = kernel_start_for(streams[1], 1);
    assert_driver(cuLaunchHostFunc(streams[1], linger, NULL));
    assert_driver(cuLaunchHostFunc(streams[2], linger, NULL));
    assert_driver(cuStreamAddCallback(streams[3], linger_as_callback, NULL, 0));
    for (size_t i = 1; i < STREAMS; i++) {
        assert_driver(cuStreamSynchronize(streams[i]));
    }
    assert_int_equal(overlaps, 0);
    assert_true(kernel_gave_up(second));
    kernel_finish(second);
    kernel_finish(slow);
    for (size_t i = 0; i < STREAMS; i++) {
        assert_driver(cuStreamDestroy(streams[i]));
    }
}

static void a_stream_can_wait_for_an_event(const setup *given)
{
    (void)given;
    cudaStream_t first = stream_on(0);
    cudaStream_t second = stream_on(0);
    CUevent event;
    assert_driver(cuEventCreate(&event, 0));
    kernel *slow = kernel_start(first);
    assert_driver(cuEventRecord(event, first));
    assert_driver(cuStreamWaitEvent(second, event, 0));
    assert_driver(cuEventDestroy(event));
    usleep(BRIEFLY_MS * 1000);
    assert_int_equal(cuStreamQuery(second), CUDA_ERROR_NOT_READY);
    kernel_finish(slow);
    assert_driver(cuStreamSynchronize(second));
    assert_driver(cuStreamDestroy(first));
    assert_driver(cuStreamDestroy(second));
}

#define assert_waits_for_a_kernel(stream, call)                                                                        \
    do {                                                                                                               \
        kernel *brief = kernel_start_for(stream, BRIEFLY_MS);                                                          \
        assert_driver(call);                                                                                           \
        assert_true(kernel_gave_up(brief));                                                                            \
        kernel_finish(brief);                                                                                          \
    } while (0)

static void allocating_and_freeing_wait_for_kernels(const setup *given)
{
    (void)given;
    cudaStream_t stream = stream_on(0);
    CUdeviceptr memory;
    void *pinned;
    char own[64];
    assert_waits_for_a_kernel(stream, cuMemAlloc(&memory, 1));
    assert_waits_for_a_kernel(stream, cuMemFree(memory));
    assert_waits_for_a_kernel(stream, cuMemHostAlloc(&pinned, 1, 0));
    assert_waits_for_a_kernel(stream, cuMemFreeHost(pinned));
    assert_waits_for_a_kernel(stream, cuMemHostRegister(own, sizeof own, 0));
    assert_waits_for_a_kernel(stream, cuMemHostUnregister(own));
    assert_driver(cuStreamDestroy(stream));
}

static void *allocate_pinned(void *result)
{
    cudaMallocHost(result, 1);
    return NULL;
}

static void a_call_that_waits_holds_up_no_other_thread(const setup *given)
{
    buffer from = buffer_filled(DEVICE, given->size, 1);
    buffer to = buffer_blank(HOST, given->size);
    cudaStream_t busy = stream_on(0);
    kernel *slow = kernel_start(busy);
    size_t calls = cuda_double_calls("cuMemHostAlloc");
    void *pinned = NULL;
    pthread_t waiter;
    assert_int_equal(pthread_create(&waiter, NULL, allocate_pinned, &pinned), 0);
    do {
        usleep(BRIEFLY_MS * 1000);
    } while (cuda_double_calls("cuMemHostAlloc") == calls);

    cudaStream_t idle = stream_on(0);
    stream_copy(idle, &to, &from); // It is to pageable memory, so it blocks, but for its own stream alone.
    assert_true(buffer_matches(&to, 1));
    assert_true(buffer_matches(&from, 1));
    buffer_clear(&from);
    void *at_once = NULL;
    assert_driver(cuda_double_allocate_pinned(&at_once, 1));
    assert_driver(cuda_double_launch(idle, linger, NULL));
    assert_driver(cuStreamSynchronize(idle));
    assert_driver(cuStreamDestroy(idle));
    kernel_finish(slow);
    assert_int_equal(pthread_join(waiter, NULL), 0);
    assert_driver(cuMemFreeHost(pinned));
    assert_driver(cuMemFreeHost(at_once));
    assert_driver(cuStreamDestroy(busy));
    buffer_free(&from);
    buffer_free(&to);
}

static void allocating_does_not_wait_for_held_copies(const setup *given)
{
    buffer b = buffer_blank(DEVICE, given->size);
    cudaStream_t stream = stream_on(0);
    cuda_double_hold_copies(0);
    stream_copy(stream, &b, &b);
    kernel *behind = kernel_start(stream);
    buffer made = buffer_filled(DEVICE, given->size, 1);
    assert_int_equal(cuda_double_count().copies_in_flight, 1);
    cuda_double_behave();
    kernel_finish(behind);
    assert_driver(cuStreamDestroy(stream));
    buffer_free(&made);
    buffer_free(&b);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(host_functions_run_one_at_a_time_beside_kernels, ONCE),
        TEST(a_stream_can_wait_for_an_event, ONCE),
        TEST(allocating_and_freeing_wait_for_kernels, ONCE),
        TEST(a_call_that_waits_holds_up_no_other_thread, ONCE),
        TEST(allocating_does_not_wait_for_held_copies, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
