/*
 * A TEST DOUBLE of the CUDA driver, and the controls that tests have over it. It proves that libucomm and UCX keep the
 * driver's documented rules. It proves nothing about a real GPU, and its speed means nothing.
 *
 * It has two devices. Their memory faults when the host touches it, and a thread of the double's runs the copies, in
 * the order of each stream. Every control affects the calling process alone.
 *
 * Where the driver may choose, the double makes the least convenient choice:
 * - The last release of a primary context resets it, as cuCtxDestroy() does any other.
 * - Host functions and stream callbacks run one at a time in the whole process. Kernels run side by side.
 * - Freeing, unregistering and unmapping wait for all work on both devices.
 * - Allocating, registering and closing an IPC mapping wait for the kernels and host functions of both devices. They
 *   wait neither for a held copy nor for what is queued behind one, so tests can allocate while they hold copies.
 * - No call that waits holds up another thread's calls.
 * - cudaMemset(), and cudaMemcpy() to a device from pageable or device memory, finish later on the legacy stream.
 * - cuMemAlloc() gives out the address that was last freed with that size.
 * - Closing an IPC mapping for the last time while queued work uses it aborts the process.
 * - A batch runs its copies in reverse order.
 *
 * While CUDA_DOUBLE_NO_BATCH is in the environment, dlsym() finds no cuMemcpyBatchAsync, as before CUDA 12.8.
 */
#ifndef CUDA_DOUBLE_H
#define CUDA_DOUBLE_H

#include <stddef.h>

typedef struct cuda_double_counts {
    /* What is alive now. What a context took with it when it was reset stays counted, so that the leak shows. */
    size_t contexts;
    size_t context_references;
    size_t streams;
    size_t events;
    size_t pinned_bytes; /* Without those of cudaHostAlloc(), which is for the fixtures' own use. */
    size_t ipc_mappings;
    size_t copies_in_flight;

    /* Totals since the process began. Only asynchronous copies count, so a test's own cudaMemcpy() does not. */
    size_t pointer_lookups;
    size_t event_queries;
    size_t unpinned_copies; /* To or from pageable memory, which makes the call block. */
    size_t staged_bytes;    /* Copied to or from host memory. */
    size_t direct_bytes;    /* Copied from device to device. */
} cuda_double_counts;

cuda_double_counts cuda_double_count(void);

/*
 * Returns the process's calls of a driver function, named without its version, or of all of them if `name` is NULL. An
 * unknown name aborts. A runtime call counts as the driver call that it stands for, except that cudaSetDevice(),
 * cudaMemcpy() and cudaMemset() count as nothing.
 */
size_t cuda_double_calls(const char *name);

/*
 * Returns how many of the calling thread's calls could have blocked, whether or not they did: those that allocate,
 * free, register, open or close an IPC handle, synchronise, copy pageable memory, load a module, or create or reset a
 * context.
 */
size_t cuda_double_waits_here(void);

/* Returns how many unfinished copies read or write any of these bytes. */
size_t cuda_double_copies_touching(const void *buffer, size_t length);

/* Returns where the bytes at a device address really are, for a double of an adapter. Other addresses are unchanged. */
void *cuda_double_backing(void *address);

/* The controls below count the copies of a batch one by one, from the first index. */

/* From now on, no copy finishes sooner than this after it was queued. */
void cuda_double_delay_copies(unsigned microseconds);

/* Lets `spared` more copies through and holds the rest, for at most 30 s so that a caller who blocks cannot hang. */
void cuda_double_hold_copies(unsigned spared);

/* Ends the hold after this long, whatever the calling thread is doing by then. */
void cuda_double_release_copies(unsigned after_milliseconds);

typedef enum cuda_double_failure {
    CUDA_DOUBLE_REFUSE, /* The call that queues the copy fails, as does one that repeats it, and no other. */
    CUDA_DOUBLE_FAULT   /* The copy fails on the device. As on a real one, its context reports that from then on. */
} cuda_double_failure;

/* Lets `spared` more copies through and fails the next. */
void cuda_double_fail_copy(unsigned spared, cuda_double_failure failure);

/* From now on, no IPC handle can be opened here, as between two GPUs that have no peer access. */
void cuda_double_refuse_ipc(void);

/* From now on, opening an IPC handle waits as allocating does. */
void cuda_double_wait_in_ipc_open(void);

/* cuPointerGetAttributes returns this CUresult, as it may the fault of an earlier kernel. 0 ends that. */
void cuda_double_fail_lookups(int result);

/* Runs the function as a kernel on a stream of the current context. It may block. Returns a CUresult. */
int cuda_double_launch(void *stream, void (*function)(void *arg), void *arg);

/* As cudaHostAlloc(), but it never waits: for a double of a library that would have allocated beforehand. */
int cuda_double_allocate_pinned(void **memory, size_t size);

/* Gives the devices other UUIDs and PCI addresses. The default is 0. */
void cuda_double_be_machine(char number);

/* Gives them other UUIDs alone, as MIG instances have. */
void cuda_double_be_instance(char number);

/* Ends any delay, hold, failure and control over IPC, and heals faulted contexts, which no real driver can do. */
void cuda_double_behave(void);

#endif
