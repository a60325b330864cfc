#include "device.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "board.h"

enum {
    MOST_ALLOCATIONS = 64,
    STALL_US = 300,
    COPY_DELAY_US = 200
};

static int allocations;

#if HAS_DEVICE
#include <cuda_runtime_api.h>

#define CUDA(call) CHECK((call) == cudaSuccess, "%s failed", #call)

static cudaStream_t stream;
#else
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define CUDA(call) chaos_fail("there is no device for %s", #call)

static void *stream;
#endif

#ifdef ON_REAL_GPUS
bool device_is_real(void)
{
    return true;
}

const char *device_unavailable(void)
{
    static char reason[256];
    int ends[2];
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) {
        return "cannot start a process to look for a GPU";
    }
    if (child == 0) {
        cudaError_t status = cudaGetDeviceCount(&(int){0});
        if (status != cudaSuccess) {
            dprintf(ends[1], "no usable GPU: %s", cudaGetErrorString(status));
        }
        _exit(0);
    }
    close(ends[1]);
    waitpid(child, NULL, 0);
    ssize_t length = read(ends[0], reason, sizeof reason - 1);
    close(ends[0]);
    return length > 0 ? reason : NULL;
}
#else
bool device_is_real(void)
{
    return false;
}

const char *device_unavailable(void)
{
    return NULL;
}
#endif

#if HAS_DEVICE && !defined(ON_REAL_GPUS)
#include <cuda_double.h>

void device_start(void)
{
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cuda_double_delay_copies(one_in(2) ? COPY_DELAY_US : 0);
}

void device_check_untouched(const void *data, size_t length)
{
    CHECK(length == 0 || cuda_double_copies_touching(data, length) == 0, "a copy outlives its operation's callback");
}
#else
void device_start(void)
{
    if (HAS_DEVICE) {
        CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }
}

void device_check_untouched(const void *data, size_t length)
{
    (void)data, (void)length;
}
#endif

bool device_has_room(void)
{
    return HAS_DEVICE && allocations < MOST_ALLOCATIONS;
}

void *device_allocate(size_t length)
{
    void *data = NULL;
    CUDA(cudaMalloc(&data, length));
    allocations++;
    return data;
}

void device_free(void *data)
{
    CUDA(cudaFree(data));
    allocations--;
}

void device_copy(void *to, const void *from, size_t length)
{
    CUDA(cudaMemcpy(to, from, length, cudaMemcpyDefault));
    CUDA(cudaStreamSynchronize(cudaStreamLegacy));
}

static void stall(void *unused)
{
    (void)unused;
    usleep(STALL_US);
}

void *device_stream_stall(void)
{
    device_stream_call(stall, NULL);
    return stream;
}

void *device_stream_restore(void *data, size_t length)
{
    void *saved = device_allocate(length);
    device_copy(saved, data, length);
    CUDA(cudaMemset(data, 0x5a, length));
    CUDA(cudaStreamSynchronize(cudaStreamLegacy));
    CUDA(cudaMemcpyAsync(data, saved, length, cudaMemcpyDeviceToDevice, stream));
    return saved;
}

void device_stream_call(void (*function)(void *arg), void *arg)
{
    CUDA(cudaLaunchHostFunc(stream, function, arg));
}

void device_stream_wait(void)
{
    CUDA(cudaStreamSynchronize(stream));
}
