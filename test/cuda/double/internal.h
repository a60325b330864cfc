/* What the files of the test double share. */
#ifndef CUDA_DOUBLE_INTERNAL_H
#define CUDA_DOUBLE_INTERNAL_H

#include "cuda_double.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum {
    DEVICE_COUNT = 2
};

#define DEVICE_BYTES ((size_t)16 << 30)

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        CUresult tried = (call);                                                                                       \
        if (tried != CUDA_SUCCESS) {                                                                                   \
            return tried;                                                                                              \
        }                                                                                                              \
    } while (0)

/* The only contexts are the primary ones. */
struct CUctx_st {
    CUdevice device;
    _Atomic int references;
    _Atomic CUresult fault;
};

extern struct CUctx_st contexts[DEVICE_COUNT];

extern struct counters {
    _Atomic size_t streams, events, pinned_bytes, ipc_mappings, copies_in_flight;
    _Atomic size_t pointer_lookups, event_queries, unpinned_copies, staged_bytes, direct_bytes;
} counters;

CUresult require_driver(void);
CUresult require_device(CUdevice device);
/* Gives the thread's current context, which must be alive, but may have faulted. */
CUresult require_context(CUcontext *context);
CUresult require_healthy_context(CUcontext *context);

void capture_begin(bool is_global);
CUresult capture_end(void);
/* For the calls that CUDA deems unsafe during a capture. A refusal spoils it. */
CUresult require_no_capture(void);

typedef enum memory_kind {
    MEMORY_PAGEABLE, /* Unknown to the driver. */
    MEMORY_PINNED,
    MEMORY_REGISTERED, /* The caller's own, pinned afterwards. */
    MEMORY_MANAGED,
    MEMORY_DEVICE,
    MEMORY_POOLED,  /* Stream-ordered, and so without a context. */
    MEMORY_IMPORTED /* Another process's, through an IPC handle. */
} memory_kind;

typedef struct allocation {
    memory_kind kind;
    CUcontext context;
    char *address; /* What the caller sees. */
    char *storage; /* Where the bytes are: elsewhere, if the host may not touch them. */
    size_t size;
    int fd; /* Of the storage, or -1 if that is at `address`. */
    unsigned long long id;
    struct allocation *next;
} allocation;

void *as_pointer(CUdeviceptr address);
bool is_host_kind(memory_kind kind);
/* Returns a copy of the record that covers the address, or one of kind MEMORY_PAGEABLE. */
allocation allocation_at(const void *address);
/* Records memory in the current context. Its storage is the file `fd`, which this takes over, or else `address`. */
CUresult allocation_add(memory_kind kind, void *address, size_t size, int fd, CUdeviceptr *result);
CUresult allocation_remove(memory_kind kind, const void *address);
/* Finds the bytes behind a range, which must lie within one allocation or outside all. */
CUresult allocation_resolve(const void *address, size_t length, char **storage, memory_kind *kind);

enum {
    EVERY_STREAM_ID,
    LEGACY_STREAM_ID
};

struct CUstream_st {
    CUcontext context;
    uint64_t id;
    bool is_blocking; /* It and the legacy stream wait for each other. */
    bool is_capturing;
};

/* A copy, or else a callback or a host function. */
typedef struct job {
    const char *to_address, *from_address;
    char *to_storage, *from_storage;
    size_t length; /* 0 unless it is a copy. */
    CUstreamCallback callback;
    CUstream callback_stream;
    CUhostFn host_function;
    void *arg;

    /* The queue's. */
    uint64_t ticket, copy_number, due_ns;
    struct job *next;
} job;

/* A point in the queue: the jobs up to a ticket that a stream waits for. */
typedef struct milestone {
    struct CUstream_st stream;
    uint64_t ticket;
} milestone;

CUresult queue_submit(struct CUstream_st stream, const job *request);
milestone queue_mark(struct CUstream_st stream);
CUresult queue_query(milestone point);
CUresult queue_wait(milestone point);
CUresult queue_wait_for_context(CUcontext context);

#pragma GCC visibility pop

#endif
