#include "core/blocking_job.h"

#include "base/program_state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void let_go(struct blocking_job *blocking_job)
{
    if (atomic_fetch_sub(&blocking_job->holders, 1) == 1) {
        close(blocking_job->watch.fd);
        free(blocking_job);
    }
}

static void *run(void *argument)
{
    struct blocking_job *blocking_job = argument;
    struct program_state program;
    program_state_suspend(&program);
    blocking_job->work(blocking_job);
    program_state_resume(&program);
    blocking_job->is_done = true; /* which publishes what it has written */
    eventfd_write(blocking_job->watch.fd, 1);
    let_go(blocking_job);
    return NULL;
}

/* Returns 0 or an errno value. */
static int start_thread(struct blocking_job *blocking_job)
{
    pthread_t thread;
    int error = program_state_start_thread(&thread, run, blocking_job);
    return error != 0 ? error : pthread_detach(thread);
}

static void came_back(struct watch *watch)
{
    struct blocking_job *blocking_job = CONTAINER_OF(watch, struct blocking_job, watch);
    if (blocking_job->is_done) {
        blocking_job->done(blocking_job);
    }
}

int blocking_job_start(struct blocking_job *blocking_job, struct engine *engine, struct failure *failure)
{
    blocking_job->engine = engine;
    blocking_job->watch = (struct watch){.fd = eventfd(0, EFD_CLOEXEC), .ready = came_back};
    atomic_init(&blocking_job->holders, 2);
    atomic_init(&blocking_job->is_done, false);
    int error = blocking_job->watch.fd >= 0 ? watch_set(engine, &blocking_job->watch, EPOLLIN) : errno;
    if (error == 0) {
        error = start_thread(blocking_job);
    }
    if (error == 0) {
        return UCOMM_OK;
    }
    watch_stop(engine, &blocking_job->watch);
    if (blocking_job->watch.fd >= 0) {
        close(blocking_job->watch.fd);
    }
    return FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot start a thread");
}

void blocking_job_drop(struct blocking_job *blocking_job)
{
    watch_stop(blocking_job->engine, &blocking_job->watch);
    let_go(blocking_job);
}
