// Streams, and a stand-in for a kernel that runs for as long as the test likes. It is a host function, so it needs no
// compiler for the device.
#ifndef TEST_CUDA_KERNEL_H
#define TEST_CUDA_KERNEL_H

#include "buffer.h"

// A stream that waits for no other. Its device becomes the thread's current one.
cudaStream_t stream_on(int device);

// Queues a copy between buffers of one size.
void stream_copy(cudaStream_t stream, const buffer *to, const buffer *from);

typedef struct kernel kernel;

// Holds the stream up. Making or freeing a buffer waits for the device, and so must not be done meanwhile.
kernel *kernel_start(cudaStream_t stream);

// Lets it end, and waits for nothing. kernel_end() must still follow.
void kernel_release(kernel *running);

// Lets it end, and asserts that it had not run out of patience, as it does if anything waits for the whole device.
// Returns once the stream is idle, with the stream's error.
cudaError_t kernel_end(kernel *running);

#define kernel_finish(running) assert_cuda(kernel_end(running))

#endif
