/* A call that may block, made on a thread of its own. The job must be the first member of a block from malloc, which is
 * freed once the thread has ended and the worker has dropped the job. */
#ifndef UCOMM_CORE_BLOCKING_JOB_H
#define UCOMM_CORE_BLOCKING_JOB_H

#include "core/engine.h"

struct blocking_job {
    void (*work)(struct blocking_job *job); /* on the job's thread */
    void (*done)(struct blocking_job *job); /* on the worker's thread, unless dropped; it must drop the job */

    struct engine *engine;
    struct watch watch;
    atomic_int holders;
    atomic_bool is_done;
};

/* Set `work` and `done` first. On failure the caller still owns the block. */
int blocking_job_start(struct blocking_job *job, struct engine *engine, struct failure *failure);

void blocking_job_drop(struct blocking_job *job);

/* For `work`: whether the worker still waits for the job. */
static inline bool blocking_job_is_wanted(const struct blocking_job *job)
{
    return job->holders > 1;
}

#endif
