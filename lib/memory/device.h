/* Finds where a user's buffer lives, and keeps what a worker needs for each CUDA context that it meets. */
#ifndef UCOMM_MEMORY_DEVICE_H
#define UCOMM_MEMORY_DEVICE_H

#include "core/worker.h"
#include "cuda/driver.h"
#include "ucomm/message.h"

enum copy_direction {
    TO_HOST,
    TO_DEVICE
};

/* Copies on one stream finish in order, so only the oldest is queried. */
struct copy_queue {
    cuda_stream *stream;
    struct list chunks;
    struct poller poller;
};

/* The points on users' streams that are waited for; see stream_mark.c. */
struct stream_marks {
    struct list queues;
    struct list spares;
    struct poller poller;
    struct timer next_query;
    uint64_t pause; /* before next_query */
};

struct device {
    struct worker_child child;
    struct list node;
    cuda_context *context;
    int retained_ordinal; /* -1 unless we hold a reference to the primary context */
    struct copy_queue copies[2];
    struct list spare_chunks;
    struct stream_marks marks;
};

struct place {
    struct device *device; /* NULL for host memory */
    /* False for managed and stream-ordered memory, which CUDA IPC and GPUDirect cannot always take, and for any device
     * but the one that the worker is bound to. */
    bool suits_ucx;
    bool is_said_to_be_cuda; /* by an entry of a buffer list; nothing else tells the kind of an empty frame */
};

/* Returns NULL if out of memory. */
struct device *device_of_context(ucomm_worker *worker, cuda_context *context);

/* Uses the device's primary context, which also reaches memory that belongs to no context. Failure is recorded in
 * call_failure(). */
int device_of_ordinal(ucomm_worker *worker, int ordinal, struct device **device);

/* Sets the worker's bound_context. Failure is recorded in call_failure(). */
int device_bind(ucomm_worker *worker, int ordinal);

/* `memory` is a UCOMM_MEMORY_* value. Failure is recorded in call_failure(). */
int place_look_up(ucomm_worker *worker, const void *buffer, size_t size, uint32_t memory, struct place *place);

static inline int place_of(ucomm_worker *worker, const void *buffer, size_t size, uint32_t memory, struct place *place)
{
    *place = (struct place){.suits_ucx = true};
    if (memory == UCOMM_MEMORY_HOST || (memory == UCOMM_MEMORY_AUTO && cuda_absence != NULL)) {
        return UCOMM_OK;
    }
    return place_look_up(worker, buffer, size, memory, place);
}

#endif
