/* Finds where a user's buffer lives, and keeps what a worker needs for each CUDA context that it meets. */
#ifndef UCOMM_MEMORY_DEVICE_H
#define UCOMM_MEMORY_DEVICE_H

#include "base/bytes.h"
#include "base/clock.h"
#include "core/worker.h"
#include "memory/copy_queue.h"
#include "ucomm/message.h"

/* Each has a stream of its own. */
enum copy_direction {
    TO_HOST,
    TO_DEVICE,
    BETWEEN_DEVICES,
    COPY_DIRECTIONS
};

/* Apart, because a job that waits for a kernel holds up those behind it. */
enum {
    HELPER_FOR_COPIES,
    HELPER_FOR_OPENING, /* of IPC handles */
    HELPER_FOR_MEMORY,  /* allocates, frees and unmaps */
    HELPERS
};

/* The points on users' streams that are waited for; see stream_mark.c. */
struct stream_marks {
    struct list queues;
    struct list spares;
    cuda_stream *stand_in; /* for the legacy stream */
};

struct device {
    struct worker_child child; /* among the worker's devices */
    ucomm_worker *worker;
    cuda_context *context;
    int retained_ordinal; /* -1 unless it is a primary context, to which we then hold a reference */
    struct poller poller;
    struct timer next_poll;
    struct helper helpers[HELPERS];
    struct copy_queue copies[COPY_DIRECTIONS];
    struct stream_marks marks;

    struct list slabs; /* see chunk.c */
    uint64_t next_slab_from;
    struct list exporters; /* see mapping.c */
    struct task purge;
    bool is_purge_posted;
    struct cuda_export recent_exports[64]; /* see export.c */
};

struct place {
    struct device *device;   /* NULL for host memory */
    bool is_plain;           /* device memory from cudaMalloc, which alone can go by CUDA IPC or GPUDirect */
    bool is_said_to_be_cuda; /* by an entry of a buffer list; nothing else tells the kind of an empty frame */
};

/* The kind that the peer is told for a frame. */
static inline bool place_counts_as_cuda(const struct place *place)
{
    return place->device != NULL || place->is_said_to_be_cuda;
}

/* The allocation that a buffer was last found in. It spares the driver a query for each buffer of a list, and holds
 * only for as long as the user cannot free memory. All zeros is none. */
struct recent_allocation {
    uint64_t start;
    size_t size;
    struct device *device;
};

static inline struct device *device_at(struct list *node)
{
    return CONTAINER_OF(node, struct device, child.node);
}

/* Returns NULL if out of memory. */
struct device *device_of_context(ucomm_worker *worker, cuda_context *context);

/* Uses the device's primary context, which also reaches memory that belongs to no context. Failure is recorded in
 * call_failure(). */
int device_of_ordinal(ucomm_worker *worker, int ordinal, struct device **device);

/* Sets the worker's bound_context. Failure is recorded in call_failure(). */
int device_bind(ucomm_worker *worker, int ordinal);

/* Frees device memory on a helper's thread. */
void device_free_later(struct device *device, void *memory);

/* `memory` is a UCOMM_MEMORY_* value, and `recent` may be NULL. Failure is recorded in call_failure(). */
int place_look_up(ucomm_worker *worker, const void *buffer, size_t size, uint32_t memory,
                  struct recent_allocation *recent, struct place *place);

/* Whether a buffer of that UCOMM_MEMORY_* value needs no query to the driver. */
static inline bool memory_is_surely_host(uint32_t memory)
{
    return memory == UCOMM_MEMORY_HOST || (memory == UCOMM_MEMORY_AUTO && cuda_absence != NULL);
}

static inline int place_of_listed(ucomm_worker *worker, const void *buffer, size_t size, uint32_t memory,
                                  struct recent_allocation *recent, struct place *place)
{
    *place = (struct place){0};
    if (memory_is_surely_host(memory)) {
        return UCOMM_OK;
    }
    return place_look_up(worker, buffer, size, memory, recent, place);
}

static inline int place_of(ucomm_worker *worker, const void *buffer, size_t size, uint32_t memory, struct place *place)
{
    return place_of_listed(worker, buffer, size, memory, NULL, place);
}

#endif
