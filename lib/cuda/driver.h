/* The only calls into CUDA. The driver is loaded at run time, and initialised only by a call that needs a device. */
#ifndef UCOMM_CUDA_DRIVER_H
#define UCOMM_CUDA_DRIVER_H

#include "base/failure.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The tags are CUDA's own, so these are its CUcontext, CUstream and CUevent. */
typedef struct CUctx_st cuda_context;
typedef struct CUstream_st cuda_stream;
typedef struct CUevent_st cuda_event;

typedef unsigned long long cuda_address; /* CUdeviceptr */

struct cuda_allocation {
    cuda_context *context; /* NULL for memory from a pool or the virtual memory API */
    int ordinal;
    bool is_managed;
    unsigned long long id; /* never used again in this process */
    cuda_address start;
    size_t size;
    bool is_unknown; /* after a fault, the driver would not say what the pointer is */
};

/* Whether it is from cudaMalloc, as CUDA IPC and GPUDirect need. */
static inline bool cuda_allocation_is_plain(const struct cuda_allocation *allocation)
{
    return allocation->context != NULL && !allocation->is_managed;
}

static inline bool cuda_range_holds(uint64_t start, uint64_t size, uint64_t address, uint64_t length)
{
    return address - start < size && length <= size - (address - start);
}

#define CUDA_UUID_MAX sizeof "GPU-01234567-0123-0123-0123-0123456789ab"
#define CUDA_NAME_MAX 96

struct cuda_identity {
    unsigned pci_domain;
    unsigned pci_bus;
    unsigned pci_device;
    char uuid[CUDA_UUID_MAX];
    char name[CUDA_NAME_MAX];
};

/* NULL once the driver has been loaded; otherwise why there is none. */
extern const char *cuda_absence;

/* Safe to repeat, from any thread. */
void cuda_load(void);

/* Returns UCOMM_E_UNSUPPORTED if CUDA has no device at all, and UCOMM_E_INVALID if it lacks this one. */
int cuda_initialise(int ordinal, struct failure *failure);

/* Once CUDA is initialised. Returns false past the last device. */
bool cuda_identify(int ordinal, struct cuda_identity *identity);
bool cuda_identify_context(cuda_context *context, struct cuda_identity *identity);

/* Returns a device other than `ordinal` that has an active primary context or is current on this thread, or -1. */
int cuda_other_device_in_use(int ordinal);

/* Returns false for host memory, pinned or not, and if it sets `is_unknown`. */
bool cuda_find_allocation(const void *pointer, struct cuda_allocation *allocation);

int cuda_retain_primary_context(int ordinal, cuda_context **context, struct failure *failure);
void cuda_release_primary_context(int ordinal);

/* Retains the context if it is a device's primary one, and returns that device. Any other context has no reference
 * count, and gives -1. */
int cuda_hold_context(cuda_context *context);

/* Whether the handle names a different stream on each thread. */
bool cuda_stream_is_per_thread(const cuda_stream *stream);

/* For a default stream this is the thread's current context, which may be NULL. */
int cuda_find_stream_context(cuda_stream *stream, cuda_context **context, struct failure *failure);

/* NULL if the thread has none. */
cuda_context *cuda_current_context(void);

#define CUDA_HANDLE_SIZE 64

/* An allocation, as another process knows it. */
struct cuda_export {
    uint8_t handle[CUDA_HANDLE_SIZE];
    uint64_t id;
    uint64_t start; /* in the address space of its own process */
    uint64_t size;
};

/* Returns UCOMM_E_BUSY until the event has fired. A failure says "could not `action`". */
int cuda_query_event(cuda_event *event, const char *action, struct failure *failure);

/* For a thread on which the user's code is to run. Pop only what was pushed with success. */
int cuda_push_context(cuda_context *context, struct failure *failure);
void cuda_pop_context(void);

/* The calls below must be made between cuda_enter and cuda_leave. Leave only after a successful enter. */
int cuda_enter(cuda_context *context, struct failure *failure);
void cuda_leave(void);

int cuda_create_stream(cuda_stream **stream, struct failure *failure);
void cuda_destroy_stream(cuda_stream *stream);
int cuda_create_event(cuda_event **event, struct failure *failure);
void cuda_destroy_event(cuda_event *event);

/* For a user's stream. The event fires when the work that is on the stream now has finished. */
int cuda_mark_stream(cuda_stream *stream, cuda_event *mark, struct failure *failure);

/* Finds a stream on which a mark follows the legacy default stream's work, or NULL if there is no such work. It may
 * create `*stand_in`, which the caller keeps and destroys. */
int cuda_find_legacy_work(cuda_stream **stand_in, cuda_stream **busy, struct failure *failure);

/* The copies run in any order. A failure may leave some in flight. With pageable memory the call blocks. */
int cuda_start_copies(const cuda_address *to, const cuda_address *from, const size_t *sizes, size_t count,
                      cuda_stream *stream, struct failure *failure);

/* `done` fires once the copies that were started before it have finished. */
int cuda_end_copies(cuda_stream *stream, cuda_event *done, struct failure *failure);

int cuda_export(const struct cuda_allocation *allocation, struct cuda_export *exported, struct failure *failure);

/* The rest may block, all but the first for as long as any kernel runs. The loop leaves them to memory/helper.h. */
int cuda_wait_for_stream(cuda_stream *stream, struct failure *failure);
int cuda_allocate_device(size_t size, void **memory, struct failure *failure);
void cuda_free_device(void *memory);
int cuda_allocate_pinned(size_t size, void **memory, struct failure *failure);
void cuda_free_pinned(void *memory);

/* Returns UCOMM_E_BUSY if the context still has a mapping of freed memory at those addresses. */
int cuda_map(const struct cuda_export *exported, void **mapping, struct failure *failure);
void cuda_unmap(void *mapping);

#endif
