// Threads and device memory, on the test double of the CUDA driver.
#include "cuda/buffer.h"
#include "echo_modes.h"

#include <cuda.h>

static void *create_on_device(size_t size, uint64_t seed)
{
    void *data;
    void *pattern = pattern_new(size, seed);
    assert_cuda(cudaMalloc(&data, size + 1));
    assert_cuda(cudaMemcpy(data, pattern, size, cudaMemcpyHostToDevice));
    free(pattern);
    return data;
}

static bool matches_on_device(const void *data, size_t size, uint64_t seed)
{
    void *copy = allocate(size);
    assert_cuda(cudaMemcpy(copy, data, size, cudaMemcpyDeviceToHost));
    bool matches = pattern_matches(copy, size, seed);
    free(copy);
    return matches;
}

static void free_on_device(void *data)
{
    assert_cuda(cudaFree(data));
}

// The progress threads here have no current context.
static void device_memory_is_echoed(const setup *given)
{
    assert_echo_in_every_mode(given, &(memory_kind){create_on_device, matches_on_device, free_on_device});
}

static void note_current_device(void *device)
{
    if (cuCtxGetDevice(device) != CUDA_SUCCESS) {
        *(CUdevice *)device = -1;
    }
}

static void the_bound_device_is_current_on_the_progress_thread(const setup *given)
{
    (void)given;
    ucomm_worker *bound;
    CUdevice before;
    CUdevice current;
    note_current_device(&before);
    assert_ok(ucomm_worker_create(NULL, OPTIONS(worker, .flags = UCOMM_WORKER_BIND_DEVICE, .device = 1), &bound));
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_ok(ucomm_worker_start_thread(bound));
        assert_invoked(bound, note_current_device, &current);
        assert_int_equal(current, 1);
        assert_ok(ucomm_worker_stop_thread(bound, 0));
    }
    note_current_device(&current);
    assert_int_equal(current, before);
    assert_ok(ucomm_worker_destroy(bound));

    ucomm_worker *unbound = background_worker(NULL);
    assert_invoked(unbound, note_current_device, &current);
    assert_int_equal(current, -1);
    assert_ok(ucomm_worker_destroy(unbound));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_bound_device_is_current_on_the_progress_thread, ONCE),
        TEST(device_memory_is_echoed, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
