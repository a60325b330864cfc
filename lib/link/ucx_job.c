#include "link/ucx_job.h"

#include "base/program_state.h"

static void *run(void *argument)
{
    struct ucx_job *job = argument;
    struct program_state program;
    program_state_suspend(&program);
    job->work(job);
    program_state_resume(&program);
    engine_post_while_held(&job->worker->engine, &job->finish);
    return NULL;
}

static void run_first(ucomm_worker *worker)
{
    struct ucx_job *job = CONTAINER_OF(worker->ucx_jobs.next, struct ucx_job, node);
    job->has_thread = program_state_start_thread(&job->thread, run, job) == 0;
    if (job->has_thread) {
        pthread_setname_np(job->thread, "ucomm-link");
    } else {
        run(job);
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
