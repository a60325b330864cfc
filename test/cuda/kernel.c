#include "kernel.h"

#include <semaphore.h>
#include <stdatomic.h>

struct kernel {
    cudaStream_t stream;
    sem_t may_end;
    atomic_bool gave_up;
};

cudaStream_t stream_on(int device)
{
    cudaStream_t stream = NULL;
    assert_cuda(cudaSetDevice(device));
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void stream_copy(cudaStream_t stream, const buffer *to, const buffer *from)
{
    assert_cuda(cudaMemcpyAsync(to->data, from->data, from->size, cudaMemcpyDefault, stream));
}

static void run(void *arg)
{
    kernel *running = arg;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_MS / 1000;
    running->gave_up = sem_timedwait(&running->may_end, &deadline) != 0;
}

kernel *kernel_start(cudaStream_t stream)
{
    kernel *running = allocate(sizeof *running);
    running->stream = stream;
    sem_init(&running->may_end, 0, 0);
    assert_cuda(cudaLaunchHostFunc(stream, run, running));
    return running;
}

void kernel_release(kernel *running)
{
    sem_post(&running->may_end);
}

cudaError_t kernel_end(kernel *running)
{
    kernel_release(running);
    cudaError_t status = cudaStreamSynchronize(running->stream);
    assert_false(running->gave_up);
    sem_destroy(&running->may_end);
    free(running);
    return status;
}
