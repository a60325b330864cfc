/* The progress thread. */
#include "base/log.h"
#include "base/options.h"
#include "base/program_state.h"
#include "loop/driven_worker.h"

#include <inttypes.h>

/* Makes the worker's CUDA context current for the user's callbacks; the library does not rely on it. Returns whether a
 * context was pushed. */
static bool enter_bound_context(const ucomm_worker *worker)
{
    struct failure failure;
    if (worker->bound_context == NULL) {
        return false;
    }
    if (cuda_push_context(worker->bound_context, &failure) != UCOMM_OK) {
        log_line(UCOMM_LOG_ERROR, "the progress thread runs without its device: %s", failure.cause);
        return false;
    }
    return true;
}

static void *run_worker(void *arg)
{
    struct driven_worker *self = arg;
    struct engine *engine = &self->worker.engine;
    pthread_setname_np(pthread_self(), "ucomm-progress");
    bool has_context = enter_bound_context(&self->worker);
    engine->outlasts_activity = true;
    while (!self->thread.must_end) {
        engine_sleep(engine, NO_DEADLINE);
        engine_turn(engine, &self->thread.must_end);
        if (process_is_forked) {
            return NULL; /* a callback has forked, and this is the child's only thread */
        }
    }
    engine->outlasts_activity = false;
    if (has_context) {
        cuda_pop_context();
    }
    monitor_enter(&self->monitor);
    self->thread.has_ended = true;
    monitor_leave_changed(&self->monitor);
    return NULL;
}

static int start_thread(struct driven_worker *self)
{
    struct progress_thread *thread = &self->thread;
    if (thread->exists) {
        return FAIL_CALL(UCOMM_E_STATE, "the worker already has a progress thread");
    }
    thread->must_end = false;
    thread->has_ended = false;
    thread->has_existed = true;
    thread->exists = true;
    int error = program_state_start_thread(&thread->id, run_worker, self);
    if (error != 0) {
        thread->exists = false;
        return FAIL_ERRNO(call_failure(), error, UCOMM_E_NO_RESOURCE, "cannot start the progress thread");
    }
    return UCOMM_OK;
}

int ucomm_worker_start_thread(ucomm_worker *worker)
{
    TRY(worker_check_outside_callback(worker));
    struct driven_worker *self = driven(worker);
    if (!self->owns_loop) {
        return FAIL_CALL(UCOMM_E_STATE, "the worker was given a libev loop, and cannot also have a progress thread");
    }
    monitor_enter(&self->monitor);
    int status = start_thread(self);
    monitor_leave(&self->monitor);
    return status;
}

/* The monitor is locked. During the wait, another caller may join the thread, and even start a new one. */
static int await_end(struct driven_worker *self, uint32_t timeout_ms)
{
    struct progress_thread *thread = &self->thread;
    uint64_t deadline = clock_now() + span_of_timeout(timeout_ms);
    for (bool has_time = true; thread->exists && !thread->has_ended;
         has_time = monitor_wait(&self->monitor, deadline)) {
        if (!has_time) {
            return FAIL_CALL(UCOMM_E_BUSY, "the progress thread is still in a callback after %" PRIu32 " ms",
                             timeout_ms);
        }
        thread->must_end = true;
        engine_ring(&self->worker.engine);
    }
    return UCOMM_OK;
}

static int stop_thread(struct driven_worker *self, uint32_t timeout_ms, bool is_for_destruction)
{
    monitor_enter(&self->monitor);
    int status = await_end(self, OR_DEFAULT(timeout_ms, DEFAULT_WAIT_MS));
    /* Mark the worker as dying before its thread is gone, or a waiter would start to run the worker itself. */
    if (status == UCOMM_OK && is_for_destruction) {
        self->worker.is_dying = true;
    }
    if (status == UCOMM_OK && self->thread.exists) {
        pthread_join(self->thread.id, NULL);
        self->thread.exists = false;
    }
    monitor_leave(&self->monitor);
    return status;
}

int take_worker_for_destruction(struct driven_worker *self)
{
    return stop_thread(self, DEFAULT_WAIT_MS, true);
}

int ucomm_worker_stop_thread(ucomm_worker *worker, uint32_t timeout_ms)
{
    TRY(process_check_handle(worker, "the worker"));
    if (driven(worker)->thread.exists && thread_is_in_turn_of(&worker->engine)) {
        return FAIL_CALL(UCOMM_E_STATE, "the progress thread cannot stop itself");
    }
    return stop_thread(driven(worker), timeout_ms, false);
}
