/* A worker together with the loop or the thread that runs it.
 *
 * The struct is reference-counted, and can outlive ucomm_worker_destroy. A waiter holds a reference, and so does a post
 * in progress, so they find the worker marked as dying rather than freed.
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
    bool has_existed;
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

    struct monitor monitor; /* guards changes to the fields below; lock it before a waiter's */
    struct progress_thread thread;
    struct list waiters;
};

static inline struct driven_worker *driven(ucomm_worker *worker)
{
    return CONTAINER_OF(worker, struct driven_worker, worker);
}

void driven_worker_hold(struct driven_worker *self);
void driven_worker_release(struct driven_worker *self);

/* With a NULL loop, the worker makes its own. Failure is recorded in call_failure(). */
int join_loop(struct driven_worker *self, struct ev_loop *users_loop);
void leave_loop(struct driven_worker *self);

/* Ends the progress thread, if there is one, and marks the worker as dying. Failure is recorded in call_failure(). */
int take_worker_for_destruction(struct driven_worker *self);

/* Tells the worker's waiters that no more callbacks will come. */
void orphan_waiters(struct driven_worker *self);

#endif
