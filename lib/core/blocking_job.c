#include "core/blocking_job.h"

#include "base/program_state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void release(struct blocking_job *job)
{
    if (atomic_fetch_sub(&job->holders, 1) == 1) {
        close(job->watch.fd);
        free(job);
    }
}

static void *run(void *argument)
{
    struct blocking_job *job = argument;
    struct program_state program;
    program_state_suspend(&program);
    job->work(job);
    program_state_resume(&program);
    job->is_done = true; /* this store publishes what `work` has written */
    eventfd_write(job->watch.fd, 1);
    release(job);
    return NULL;
}

/* Returns 0 or an errno value. */
static int start_thread(struct blocking_job *job)
{
    pthread_t thread;
    int error = program_state_start_thread(&thread, run, job);
    return error != 0 ? error : pthread_detach(thread);
}

static void on_thread_done(struct watch *watch)
{
    struct blocking_job *job = CONTAINER_OF(watch, struct blocking_job, watch);
    if (job->is_done) {
        job->done(job);
    }
}

int blocking_job_start(struct blocking_job *job, struct engine *engine, struct failure *failure)
{
    job->engine = engine;
    job->watch = (struct watch){.fd = eventfd(0, EFD_CLOEXEC), .ready = on_thread_done};
    atomic_init(&job->holders, 2);
    atomic_init(&job->is_done, false);
    int error = job->watch.fd >= 0 ? watch_set(engine, &job->watch, EPOLLIN) : errno;
    if (error == 0) {
        error = start_thread(job);
    }
    if (error == 0) {
        return UCOMM_OK;
    }
    watch_stop(engine, &job->watch);
    if (job->watch.fd >= 0) {
        close(job->watch.fd);
    }
    return FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot start a thread");
}

void blocking_job_drop(struct blocking_job *job)
{
    watch_stop(job->engine, &job->watch);
    release(job);
}
