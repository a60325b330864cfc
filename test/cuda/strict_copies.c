// The test double's rules for the runtime's copies and for batches.
#include "kernel.h"

#include <cuda_double.h>
#include <dlfcn.h>

// It waits for no other stream.
static void peek(cudaStream_t stream, const buffer *b, char *bytes)
{
    assert_driver(cuMemcpyAsync((uintptr_t)bytes, (uintptr_t)b->data, b->size, stream));
}

static void the_runtime_writes_to_a_device_later_on_the_legacy_stream(const setup *given)
{
    (void)given;
    buffer b = buffer_blank(DEVICE, 4);
    cudaStream_t stream = stream_on(0);
    char found[4];
    kernel_fill(stream, &b, '.');
    assert_cuda(cudaStreamSynchronize(stream));
    assert_true(buffer_margins_are_blank(&b));

    kernel *slow = kernel_start(cudaStreamLegacy);
    char pageable = 'b';
    assert_cuda(cudaMemset(b.data, 'a', 1));
    assert_cuda(cudaMemcpy(b.data + 1, &pageable, 1, cudaMemcpyHostToDevice));
    pageable = 0;
    assert_cuda(cudaMemcpy(b.data + 2, b.data, 1, cudaMemcpyDeviceToDevice));
    peek(stream, &b, found);
    assert_memory_equal(found, "....", sizeof found);
    assert_int_equal(cuda_double_count().copies_in_flight, 0);

    cuda_double_hold_copies(0);
    cuda_double_fail_copy(0, CUDA_DOUBLE_FAULT);
    kernel *brief = kernel_start_for(cudaStreamLegacy, 20);
    kernel_release(slow);
    assert_cuda(cudaMemcpy(found, b.data, sizeof found, cudaMemcpyDeviceToHost));
    assert_true(kernel_gave_up(brief));
    assert_memory_equal(found, "aba.", sizeof found);
    cuda_double_behave();
    kernel_finish(slow);
    kernel_finish(brief);
    assert_cuda(cudaStreamDestroy(stream));
    buffer_free(&b);
}

// CUmemcpyAttributes and PFN_cuMemcpyBatchAsync_v12080, which the headers have only from CUDA 12.8.
typedef struct attributes {
    unsigned source_access;
    CUmemLocation hints[2];
    unsigned flags;
} attributes;
typedef CUresult batch_call(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, attributes *, size_t *, size_t, size_t *,
                            CUstream);

#define IN_STREAM_ORDER 1

// Its copies move each of the first three bytes up by one, so their order shows.
typedef struct batch {
    buffer bytes;
    cudaStream_t stream;
    size_t count, attribute_count, failed;
    attributes given;
} batch;

static batch batch_open(void)
{
    batch b = {buffer_blank(PINNED, 4), stream_on(0), .count = 3, .attribute_count = 1,
               .given.source_access = IN_STREAM_ORDER};
    memcpy(b.bytes.data, (char[]){'a', 'b', 'c', 'd'}, 4);
    return b;
}

static CUresult batch_start(batch *b, CUstream stream)
{
    CUdeviceptr at = (uintptr_t)b->bytes.data;
    CUdeviceptr from[] = {at, at + 1, at + 2};
    CUdeviceptr to[] = {at + 1, at + 2, at + 3};
    size_t sizes[] = {1, 1, 1};
    size_t start = 0;
    batch_call *call = (batch_call *)driver_function("cuMemcpyBatchAsync");
    return call(to, from, sizes, b->count, &b->given, &start, b->attribute_count, &b->failed, stream);
}

static void batch_close(batch *b, const char *expected)
{
    cuda_double_behave();
    assert_cuda(cudaStreamSynchronize(b->stream));
    assert_memory_equal(b->bytes.data, expected, 4);
    assert_cuda(cudaStreamDestroy(b->stream));
    buffer_free(&b->bytes);
}

static void a_batch_runs_backwards(const setup *given)
{
    (void)given;
    batch b = batch_open();
    size_t calls = cuda_double_calls("cuMemcpyBatchAsync");
    assert_driver(batch_start(&b, b.stream));
    assert_int_equal(cuda_double_calls("cuMemcpyBatchAsync"), calls + 1);
    batch_close(&b, "aabc");
}

static void a_batch_needs_a_stream_copies_and_attributes(const setup *given)
{
    (void)given;
    batch b = batch_open();
    assert_int_equal(batch_start(&b, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(batch_start(&b, cudaStreamLegacy), CUDA_ERROR_INVALID_VALUE);
    batch bad[] = {b, b, b};
    bad[0].count = 0;
    bad[1].attribute_count = 0;
    bad[2].given.source_access = 0;
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_int_equal(batch_start(&bad[i], b.stream), CUDA_ERROR_INVALID_VALUE);
        assert_int_equal(bad[i].failed, SIZE_MAX);
    }
    batch_close(&b, "abcd");
}

static void the_controls_count_each_copy_of_a_batch(const setup *given)
{
    (void)given;
    batch b = batch_open();
    cuda_double_hold_copies(1);
    cuda_double_fail_copy(2, CUDA_DOUBLE_REFUSE);
    assert_int_equal(batch_start(&b, b.stream), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(b.failed, 2);
    for (double deadline = now_ms() + PATIENCE_MS; cuda_double_copies_touching(b.bytes.data, 1) > 0; usleep(100)) {
        assert_true(now_ms() < deadline);
    }
    assert_int_equal(cuda_double_count().copies_in_flight, 1);
    batch_close(&b, "aaad");
}

static void a_driver_may_lack_batches(const setup *given)
{
    (void)given;
    setenv("CUDA_DOUBLE_NO_BATCH", "1", 1);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    assert_null(dlsym(driver, "cuMemcpyBatchAsync"));
    dlclose(driver);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_runtime_writes_to_a_device_later_on_the_legacy_stream, ONCE),
        TEST(a_batch_runs_backwards, ONCE),
        TEST(a_batch_needs_a_stream_copies_and_attributes, ONCE),
        TEST(the_controls_count_each_copy_of_a_batch, ONCE),
        TEST(a_driver_may_lack_batches, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
