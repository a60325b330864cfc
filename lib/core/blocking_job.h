/* A call that may block, made on a thread of its own. An errand is the first member of a block from malloc, which is
 * freed once both the thread and the worker have let go of it. */
#ifndef UCOMM_CORE_BLOCKING_JOB_H
#define UCOMM_CORE_BLOCKING_JOB_H

#include "core/engine.h"

struct blocking_job {
    void (*work)(struct blocking_job *blocking_job); /* on the thread */
    void (*done)(struct blocking_job *blocking_job); /* on the worker's, unless it has been dropped; it is to drop it */

    struct engine *engine;
    struct watch watch;
    atomic_int holders;
    atomic_bool is_done;
};

/* Set the two functions before. On failure the block is still the caller's. */
int blocking_job_start(struct blocking_job *blocking_job, struct engine *engine, struct failure *failure);

void blocking_job_drop(struct blocking_job *blocking_job);

/* For `work`: whether the worker still waits for it. */
static inline bool blocking_job_is_wanted(const struct blocking_job *blocking_job)
{
    return blocking_job->holders > 1;
}

#endif
