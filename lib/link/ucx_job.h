/* Making a UCP worker takes milliseconds, and may wait for the kernel's locks. So a thread does it, one job of a
 * worker's at a time. A job holds the engine, and so the worker cannot be destroyed before the job has ended. */
#ifndef UCOMM_LINK_UCX_JOB_H
#define UCOMM_LINK_UCX_JOB_H

#include "core/worker.h"
#include "ucx/environment.h"

struct ucx_job {
    void (*work)(struct ucx_job *job); /* on the thread, with the program's state suspended */
    void (*done)(struct ucx_job *job); /* from a task; it may free the job */

    ucomm_worker *worker;
    struct list node;
    struct task finish;
    bool has_thread;
    pthread_t thread;
    struct ucx_environment environment;
};

/* Set the first two fields, and leave the rest zero. It cannot fail: if no thread can be had, the caller's does the
 * work. */
void ucx_job_start(struct ucx_job *job, ucomm_worker *worker);

#endif
