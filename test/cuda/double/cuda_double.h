/*
 * A TEST DOUBLE of the CUDA driver, and the controls that tests have over it. It proves that libucomm and UCX keep the
 * driver's documented rules. It proves nothing about a real GPU, and its speed means nothing.
 *
 * It has two devices. Their memory faults when the host touches it, and a thread of the double's runs the copies, in
 * the order of each stream. Every control affects the calling process alone.
 */
#ifndef CUDA_DOUBLE_H
#define CUDA_DOUBLE_H

#include <stddef.h>

typedef struct cuda_double_counts {
    /* What is alive now. */
    size_t contexts;
    size_t context_references;
    size_t streams;
    size_t events;
    size_t pinned_bytes;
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

/* Returns how many unfinished copies read or write any of these bytes. */
size_t cuda_double_copies_touching(const void *buffer, size_t length);

/* From now on, no copy finishes sooner than this after it was queued. */
void cuda_double_delay_copies(unsigned microseconds);

/* Lets `spared` more copies through and holds the rest, for at most 30 s so that a caller who blocks cannot hang. */
void cuda_double_hold_copies(unsigned spared);

/* Ends the hold after this long, whatever the calling thread is doing by then. */
void cuda_double_release_copies(unsigned after_milliseconds);

typedef enum cuda_double_failure {
    CUDA_DOUBLE_REFUSE, /* The call that queues the copy fails, and nothing else does. */
    CUDA_DOUBLE_FAULT   /* The copy fails on the device. As on a real one, its context reports that from then on. */
} cuda_double_failure;

/* Lets `spared` more copies through and fails the next. */
void cuda_double_fail_copy(unsigned spared, cuda_double_failure failure);

/* For good, no IPC handle can be opened here, as between two GPUs that have no peer access. */
void cuda_double_refuse_ipc(void);

/* Gives the devices other UUIDs and PCI addresses. The default is 0. */
void cuda_double_be_machine(char number);

/* Gives them other UUIDs alone, as MIG instances have. */
void cuda_double_be_instance(char number);

/* Ends any delay, hold and failure, and heals faulted contexts, which no real driver can do. */
void cuda_double_behave(void);

#endif
