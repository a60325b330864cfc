// Streams, a kernel that runs for as long as the test likes, one that fills a buffer, and one that faults. They are
// written in PTX, which the driver compiles. Use them from one thread at a time.
#ifndef TEST_CUDA_KERNEL_H
#define TEST_CUDA_KERNEL_H

#include "buffer.h"

// A context that is not the device's primary one. It is pushed on the thread's stack, until cuCtxDestroy().
CUcontext context_on(int device);

// A stream that waits for no other. Its device becomes the thread's current one.
cudaStream_t stream_on(int device);

// Queues a copy between buffers of one size.
void stream_copy(cudaStream_t stream, const buffer *to, const buffer *from);

// Loads the kernels into the current context, which waits for the device. The first launch there does it otherwise.
void kernel_prepare(void);

// Queues a kernel that sets every byte of the buffer, which is not IN_HOST. The stream is of the current context.
void kernel_fill(cudaStream_t stream, const buffer *b, unsigned char byte);

// The same on the legacy stream, for which it waits. It waits for no copy of the library's.
void kernel_fill_now(const buffer *b, unsigned char byte);

// Returns how many of the buffer's bytes have that value, once all work of the current context has ended.
size_t count_filled(const buffer *b, unsigned char byte);

// Queues a kernel that writes to a null pointer. Once it has run, the process has no more use of CUDA.
void kernel_fault(cudaStream_t stream);

typedef struct kernel kernel;

// Holds up a stream of the current context. Making or freeing a buffer waits for the device, and so must not be done
// meanwhile. Reading or clearing one waits for the legacy stream, and so for every blocking stream.
kernel *kernel_start(cudaStream_t stream);

// The same, but the kernel gives up after that long.
kernel *kernel_start_for(cudaStream_t stream, unsigned limit_ms);
bool kernel_gave_up(const kernel *running);

// Lets it end, and waits for nothing. Any thread may call it. kernel_end() must still follow.
void kernel_release(kernel *running);

// Lets it end, and asserts that a kernel of kernel_start() had not given up, as it does if anything waits for the
// whole device. Returns once the stream is idle, with the stream's error.
cudaError_t kernel_end(kernel *running);

#define kernel_finish(running) assert_cuda(kernel_end(running))

#endif
