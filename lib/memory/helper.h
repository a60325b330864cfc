/* A helper makes the driver calls that may block, in order, on a thread that exists only while it has jobs. */
#ifndef UCOMM_MEMORY_HELPER_H
#define UCOMM_MEMORY_HELPER_H

#include "core/engine.h"
#include "cuda/driver.h"

struct helper_job {
    struct list node;
    int (*work)(struct helper_job *job, struct failure *failure); /* on the helper's thread, in the CUDA context */
    void (*done)(struct helper_job *job, const struct failure *failure); /* from a poll; NULL failure on success */
    struct failure failure;
};

struct helper {
    cuda_context *context;
    struct poller *poller; /* which calls helper_poll for as long as the helper is busy */
    size_t jobs;           /* whose `done` has yet to be called */
    size_t late_jobs;      /* those of them that their owners have stopped waiting for */
    pthread_t thread;
    bool must_join;

    /* Shared with the thread. */
    pthread_mutex_t lock;
    struct list waiting;
    struct list finished;
    atomic_bool has_finished;
    bool is_running;
};

void helper_open(struct helper *helper, cuda_context *context, struct poller *poller);

/* Set `work` and `done` first. The job must stay in place until `done`. */
void helper_submit(struct helper *helper, struct helper_job *job);

/* Calls `done` of the jobs that have finished, and returns whether there were any. */
bool helper_poll(struct helper *helper);

/* Blocks until the jobs so far have run. Their `done` is left to the next poll. */
void helper_wait(struct helper *helper);

static inline bool helper_is_busy(const struct helper *helper)
{
    return helper->jobs > 0;
}

#endif
