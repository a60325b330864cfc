/*
 * What the files of the test double share.
 *
 * UCX holds a lock of its own in its hooks, both of cuMemAlloc() and the like and of mmap() and the like. So nothing
 * maps or unmaps memory, or starts a thread, under a lock that the driver's allocation calls take.
 */
#ifndef CUDA_DOUBLE_INTERNAL_H
#define CUDA_DOUBLE_INTERNAL_H

#include "calls.h"
#include "cuda_double.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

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

#define NS_PER_SECOND 1000000000U

/* A context's record is never freed, so that a stale handle gives an error. */
struct CUctx_st {
    CUdevice device;
    bool is_primary;
    _Atomic uint64_t id;    /* New each time that it comes alive, and 0 while it is not. */
    _Atomic int references; /* Of a primary context. */
    _Atomic CUresult fault;
    struct CUctx_st *next;
};

extern struct CUctx_st *_Atomic every_context;

extern struct counters {
    _Atomic size_t streams, events, pinned_bytes, ipc_mappings, copies_in_flight;
    _Atomic size_t pointer_lookups, event_queries, unpinned_copies, staged_bytes, direct_bytes;
} counters;

CUresult driver_initialise(void);
/* Returns NULL for an error that the double never gives. */
const char *error_text(CUresult error);
CUresult require_driver(void);
CUresult require_device(CUdevice device);

/* Gives the thread's current context, which must be alive, but may have faulted. */
CUresult require_context(CUcontext *context);
CUresult require_healthy_context(CUcontext *context);
/* Fails if the context has been reset since it had that id. */
CUresult require_same_life(CUcontext context, uint64_t id);
/* Makes the device's primary context current, with the one reference that the runtime holds for good. */
CUresult context_select_for_runtime(CUdevice device);

enum {
    EVERY_STREAM_ID,
    LEGACY_STREAM_ID
};

struct CUstream_st {
    CUcontext context;
    uint64_t context_id;
    uint64_t id;
    bool is_blocking; /* It and the legacy stream wait for each other. */
};

/* Resolves a handle, which may name a default stream. It has no effect on any capture. */
CUresult stream_find(CUstream handle, struct CUstream_st *stream);
/* Resolves the handle of a stream that is to be given work. */
CUresult require_stream(CUstream handle, struct CUstream_st *stream);

/* Each of these spoils the captures that make it fail. The first is for the calls that CUDA deems unsafe. */
CUresult require_no_capture(void);
CUresult require_no_capture_in(CUcontext context);
CUresult require_no_capture_of(const struct CUstream_st *stream);
CUresult require_no_implicit_capture(const struct CUstream_st *stream);

bool capture_is_active(const struct CUstream_st *stream);
/* Drops the capture of a stream that is gone, or with EVERY_STREAM_ID those of a context. */
void capture_drop(CUcontext context, uint64_t stream_id);

/* Says where a block of device memory is, to any process. */
typedef struct block_name {
    pid_t pid;
    int fd;
    ino_t inode;
    off_t offset;
    size_t size;
} block_name;

/* The bytes behind device memory. They last until every process that has the block has released it. */
typedef struct block {
    block_name name;
    char *bytes;
    bool is_imported;
} block;

CUresult block_create(size_t size, block *created);
CUresult block_import(const block_name *name, block *imported);
/* Maps the first `size` bytes of this process's block once more, over what is at `address`. */
bool block_alias(const block *own, void *address, size_t size);
void block_release(const block *held);

typedef enum memory_kind {
    MEMORY_PAGEABLE, /* Unknown to the driver. */
    MEMORY_PINNED,
    MEMORY_REGISTERED, /* The caller's own, pinned afterwards. */
    MEMORY_MANAGED,
    MEMORY_DEVICE,
    MEMORY_POOLED,   /* Stream-ordered, and so without a context. */
    MEMORY_IMPORTED, /* Another process's, through an IPC handle. */
    MEMORY_VIRTUAL   /* Mapped by cuMemMap(), and so without a context. */
} memory_kind;

typedef struct allocation {
    memory_kind kind;
    CUcontext context;
    CUdevice device;
    char *address; /* What the caller sees. */
    char *storage; /* Where the bytes are: elsewhere, if the host may not touch them. */
    size_t size;
    block backing; /* Of device, pooled and imported memory. */
    bool is_uncounted;
    unsigned long long id;
} allocation;

void *as_pointer(CUdeviceptr address);
bool is_host_kind(memory_kind kind);
bool ranges_overlap(const void *a, size_t a_length, const void *b, size_t b_length);
/* Reserves addresses that fault when touched, in place of what is at `address` unless that is NULL. NULL if it fails.
 */
void *reserve_addresses(void *address, size_t size);

/* Returns a copy of the record that covers the address, or one of kind MEMORY_PAGEABLE. */
allocation allocation_at(const void *address);
/* Records the memory, and gives it an id, and an address if it has none. It takes over the backing, even if it fails.
 */
CUresult allocation_add(allocation *memory);
/* The caller has made sure that no queued work uses the memory. */
CUresult allocation_remove(memory_kind kind, const void *address);
void allocation_drop_all_in(CUcontext context);
/* Finds the bytes behind a range, which must lie within one allocation, adjacent virtual ones, or outside all. */
CUresult allocation_resolve(const void *address, size_t length, char **storage, memory_kind *kind);

/* What every call that allocates or frees does first. */
CUresult wait_to_allocate(void);
CUresult wait_to_free(void);
/* Allocates in the current context. The draft gives the kind and the size. */
CUresult memory_allocate(allocation *draft);

/* Whether cuMemSetAccess() has opened the whole range, which may span several mappings. */
bool virtual_is_accessible(const char *address, size_t length);

void ipc_drop_all_in(CUcontext context);
void ipc_behave(void);

/* A point in the queue: the jobs up to a ticket that a stream waits for. With no context, those of every context. */
typedef struct milestone {
    struct CUstream_st stream;
    uint64_t ticket;
} milestone;

typedef enum job_kind {
    JOB_COPY,         /* The only kind that the controls and the counters know. */
    JOB_RUNTIME_COPY, /* cudaMemcpy() */
    JOB_FILL,
    JOB_WAIT,
    JOB_KERNEL,
    JOB_HOST /* A host function or a stream callback. */
} job_kind;

typedef struct job {
    job_kind kind;
    const char *to_address, *from_address;
    char *to_storage, *from_storage;
    memory_kind to_kind, from_kind;
    size_t length;
    unsigned char byte; /* JOB_FILL */
    milestone awaited;  /* JOB_WAIT */
    CUstreamCallback callback;
    CUstream callback_stream;
    CUhostFn function;
    void *arg;
    void *owned; /* Freed with the job. */

    /* The queue's. */
    uint64_t ticket, copy_number, due_ns;
    struct job *next;
} job;

/* These check the ranges, and describe the work as a job. */
CUresult describe_copy(job *copy, const void *to, const void *from, size_t length);
CUresult describe_fill(job *fill, const void *to, unsigned char byte, size_t length);

uint64_t now_ns(void);
/* For any job but a JOB_COPY. */
void queue_submit(struct CUstream_st stream, const job *request);
/* Queues the copies in reverse order, up to one that is refused. Returns how many it has queued. */
size_t queue_submit_copies(struct CUstream_st stream, const job *copies, size_t count);
milestone queue_mark(struct CUstream_st stream);
/* Marks all the streams of the context, or of every context if that is NULL. */
milestone queue_mark_context(CUcontext context);
CUresult queue_query(milestone point);
CUresult queue_wait(milestone point);
/* Waits for the kernels and host functions before the milestone, except those that a held copy may be holding up. */
void queue_wait_for_kernels(milestone point);
/* Counts the unfinished jobs that read or write any of these bytes. */
size_t queue_count_touching(const void *buffer, size_t length, bool copies_only);

/* How tests want the copies to misbehave. Copies are numbered from 1, as they are queued. */
typedef struct copy_plan {
    uint64_t last_copy_number;
    uint64_t delay_ns;
    uint64_t first_held_copy, hold_until_ns;
    uint64_t failing_copy;
    cuda_double_failure failure;
    const char *refused_to, *refused_from;
} copy_plan;

/* Locks the queue, so that the plan can be changed. */
copy_plan *queue_lock_plan(void);
void queue_unlock_and_wake(void);

#pragma GCC visibility pop

/* This process's id as /proc has it, which is not getpid() in a PID namespace that has kept the host's /proc. */
pid_t block_own_pid(void);

#endif
