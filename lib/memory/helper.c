#include "memory/helper.h"

#include "base/program_state.h"

static struct helper_job *job_at(struct list *node)
{
    return CONTAINER_OF(node, struct helper_job, node);
}

static void do_work(const struct helper *helper, struct helper_job *job)
{
    job->failure.status = UCOMM_OK;
    if (cuda_enter(helper->context, &job->failure) == UCOMM_OK) {
        job->failure.status = job->work(job, &job->failure);
        cuda_leave();
    }
}

static void *run(void *argument)
{
    struct helper *helper = argument;
    struct program_state program;
    program_state_suspend(&program);
    pthread_mutex_lock(&helper->lock);
    while (!list_is_empty(&helper->waiting)) {
        struct helper_job *job = job_at(helper->waiting.next);
        pthread_mutex_unlock(&helper->lock);
        do_work(helper, job);
        pthread_mutex_lock(&helper->lock);
        list_move(&helper->finished, &job->node);
        helper->has_finished = true;
    }
    helper->is_running = false;
    pthread_mutex_unlock(&helper->lock);
    program_state_resume(&program);
    return NULL;
}

void helper_open(struct helper *helper, cuda_context *context, struct poller *poller)
{
    *helper = (struct helper){.context = context, .poller = poller, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&helper->waiting);
    list_init(&helper->finished);
}

void helper_wait(struct helper *helper)
{
    if (helper->must_join) {
        pthread_join(helper->thread, NULL);
        helper->must_join = false;
    }
}

void helper_submit(struct helper *helper, struct helper_job *job)
{
    helper->jobs++;
    poller_touch(helper->poller);
    pthread_mutex_lock(&helper->lock);
    list_append(&helper->waiting, &job->node);
    bool was_running = helper->is_running;
    helper->is_running = true;
    pthread_mutex_unlock(&helper->lock);
    if (was_running) {
        return;
    }
    helper_wait(helper); /* the last thread has only to return */
    helper->must_join = program_state_start_thread(&helper->thread, run, helper) == 0;
    if (!helper->must_join) {
        run(helper); /* in a process that can start no thread, holding the loop is the lesser harm */
    }
}

bool helper_poll(struct helper *helper)
{
    if (!atomic_load_explicit(&helper->has_finished, memory_order_relaxed)) {
        return false;
    }
    struct list finished;
    list_init(&finished);
    pthread_mutex_lock(&helper->lock);
    list_move_all(&finished, &helper->finished);
    helper->has_finished = false;
    pthread_mutex_unlock(&helper->lock);
    LIST_FOR_EACH (node, &finished) {
        struct helper_job *job = job_at(node);
        list_remove(node);
        helper->jobs--;
        job->done(job, job->failure.status != UCOMM_OK ? &job->failure : NULL);
    }
    return true;
}
