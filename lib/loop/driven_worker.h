/* A worker together with whatever runs it.
 *
 * Its memory is counted, and can outlast ucomm_worker_destroy: a waiter holds it, and so does a post that is under way.
 * They then find it dying instead of freed.
 */
#ifndef UCOMM_LOOP_DRIVEN_WORKER_H
#define UCOMM_LOOP_DRIVEN_WORKER_H

#include "core/worker.h"
#include "loop/monitor.h"

#include <ev.h>

struct progress_thread {
    pthread_t id;
    atomic_bool exists; /* from its start until it is joined */
    atomic_bool must_end;
    bool has_ended;
};

struct driven_worker {
    ucomm_worker worker;
    bool keeps_active;
    atomic_uint holders;

    struct ev_loop *loop;
    bool owns_loop;
    ev_io readable;
    bool keeps_loop_running;
    atomic_bool must_stop;
    atomic_uint stoppers; /* calls of ucomm_worker_stop that are under way */

    struct monitor monitor; /* guards changes to the rest, and is taken before a waiter's */
    struct progress_thread thread;
    struct list waiters;
};

static inline struct driven_worker *driven(ucomm_worker *worker)
{
    return CONTAINER_OF(worker, struct driven_worker, worker);
}

void driven_worker_hold(struct driven_worker *self);
void driven_worker_release(struct driven_worker *self);

/* A NULL loop makes one of its own. Failure is recorded as the call's. */
int join_loop(struct driven_worker *self, struct ev_loop *users_loop);
void leave_loop(struct driven_worker *self);

/* Ends the progress thread, if there is one, and marks the worker as dying. Failure is recorded as the call's. */
int take_worker_for_destruction(struct driven_worker *self);

/* Tells the worker's waiters that no more callbacks will come. */
void orphan_waiters(struct driven_worker *self);

#endif
