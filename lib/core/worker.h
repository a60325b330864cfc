/* A worker, apart from the loop that drives it. */
#ifndef UCOMM_CORE_WORKER_H
#define UCOMM_CORE_WORKER_H

#include "base/process.h"
#include "core/context.h"
#include "core/operation.h"
#include "cuda/driver.h"

/* Something that the worker owns. Destruction stops them all, runs the callbacks that result, then frees them all, so
 * that those callbacks may still name any handle. */
struct worker_child {
    struct list node;
    void (*stop)(struct worker_child *child);
    void (*free)(struct worker_child *child);
};

struct ucomm_worker {
    struct engine engine;
    struct operation_pool operations;
    atomic_bool is_dying;
    ucomm_context *context;
    bool owns_context;
    struct list children;
    struct list endpoints;
    struct traffic past_traffic;    /* of those that have been freed */
    cuda_context *bound_context;    /* NULL unless it is bound to a device */
    struct endpoint_shared *shared; /* what its endpoints share; made on first need */
    struct registry *registry;      /* of its regions; likewise */
    struct list devices;            /* the residents of lib/memory, by a node of their own */
    struct list groups;             /* those that can be found by name */
    unsigned unnamed_groups;
};

int worker_open(ucomm_worker *worker, ucomm_context *context, int32_t spin_us);
void worker_close(ucomm_worker *worker);

/* For calls that start something. */
static inline int worker_check_usable(const ucomm_worker *worker)
{
    int status = process_check_handle(worker, "the worker");
    if (status == UCOMM_OK && worker->is_dying) {
        return FAIL_CALL(UCOMM_E_STATE, "the worker is being destroyed");
    }
    return status;
}

/* For calls that would run callbacks. */
int worker_check_outside_callback(const ucomm_worker *worker);

#endif
