/* Asynchronous CUDA copies. Those that are started between two polls make one batch, which costs one call to the driver
 * and one event. A queue reports them in the order started, but the device may run them in any order. */
#ifndef UCOMM_MEMORY_COPY_QUEUE_H
#define UCOMM_MEMORY_COPY_QUEUE_H

#include "memory/helper.h"

/* Also the most in one call of copy_queue_start. An older driver takes a call for each, without a break for the loop.
 */
#define COPIES_PER_BATCH 1024

struct device_copy {
    void *to;
    const void *from;
    size_t size;
};

/* Copies that are reported together. */
struct copy_set {
    void (*done)(struct copy_set *set, const struct failure *failure); /* from a poll; NULL failure on success */

    /* The queue's. */
    struct list node; /* linked until `done` */
    size_t count;
    bool has_failed;
};

struct copy_queue {
    struct helper *helper;
    size_t batch_bytes; /* a batch of this size goes at once, since nothing in it is reported before all has finished */
    cuda_stream *stream;
    cuda_stream *helpers_stream;
    struct copy_batch *open; /* the last of the batches, until it goes to the driver */
    struct list batches;
    struct list spares;
    unsigned spare_count;
};

/* The helper's poller must call copy_queue_poll while the queue is busy. Its jobs must never wait for a kernel. */
void copy_queue_open(struct copy_queue *queue, struct helper *helper, size_t batch_bytes);

/* The queue is idle. Its context is current if it still lives. */
void copy_queue_close(struct copy_queue *queue, bool context_lives);

/* Returns false without memory. Any other failure goes to `done`, once none of the set's copies is in flight. */
bool copy_queue_start(struct copy_queue *queue, struct copy_set *set, const struct device_copy *copies, size_t count,
                      bool has_pageable_memory);

/* Returns whether it did anything. */
bool copy_queue_poll(struct copy_queue *queue);

static inline bool copy_queue_is_busy(const struct copy_queue *queue)
{
    return !list_is_empty(&queue->batches);
}

#endif
