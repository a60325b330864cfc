#include "link/ucx_job.h"

#include "base/program_state.h"
#include "ucx/patches.h"

#include <sys/resource.h>

static void work(struct ucx_job *job)
{
    struct program_state program;
    program_state_suspend(&program);
    job->work(job);
    program_state_resume(&program);
    engine_post_while_held(&job->worker->engine, &job->finish);
}

static void *run(void *argument)
{
    struct ucx_job *job = argument;
    ucx_environment_use(&job->environment);
    work(job);
    return NULL;
}

/* A thread's stack and heap take some 70 MiB of address space. And the program could use up what UCX has been checked
 * to have. */
static bool is_address_space_limited(void)
{
    struct rlimit all = {0};
    struct rlimit data = {0};
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    return all.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}

static void run_first(ucomm_worker *worker)
{
    struct ucx_job *job = CONTAINER_OF(worker->ucx_jobs.next, struct ucx_job, node);
    job->has_thread = ucx_is_patched() && !is_address_space_limited() && ucx_environment_copy(&job->environment) &&
                      program_state_start_thread(&job->thread, run, job) == 0;
    if (job->has_thread) {
        pthread_setname_np(job->thread, "ucomm-link");
    } else {
        work(job);
        engine_note_long_work(&worker->engine);
    }
}

static void finish(struct task *task)
{
    struct ucx_job *job = CONTAINER_OF(task, struct ucx_job, finish);
    ucomm_worker *worker = job->worker;
    if (job->has_thread) {
        pthread_join(job->thread, NULL);
    }
    ucx_environment_free(&job->environment);
    list_remove(&job->node);
    if (!list_is_empty(&worker->ucx_jobs)) {
        run_first(worker);
    }
    job->done(job);
    engine_release(&worker->engine);
}

void ucx_job_start(struct ucx_job *job, ucomm_worker *worker)
{
    bool is_first = list_is_empty(&worker->ucx_jobs);
    job->worker = worker;
    task_init(&job->finish, finish);
    list_append(&worker->ucx_jobs, &job->node);
    engine_hold(&worker->engine);
    if (is_first) {
        run_first(worker);
    }
}
