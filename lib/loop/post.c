/* Having the worker's thread call a function, with or without waiting for it. */
#include "base/options.h"
#include "loop/driven_worker.h"

#include <inttypes.h>
#include <stdlib.h>

struct posted_call {
    struct task task;
    struct engine *engine;
    void (*function)(void *arg);
    void *arg;
};

static void make_posted_call(struct task *task)
{
    struct posted_call *call = CONTAINER_OF(task, struct posted_call, task);
    CALL_USER(call->engine, call->function(call->arg));
    free(call);
}

static int post_call(struct engine *engine, void (*function)(void *arg), void *arg)
{
    struct posted_call *call = malloc(sizeof *call);
    if (call == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *call = (struct posted_call){.task.run = make_posted_call, .engine = engine, .function = function, .arg = arg};
    if (!engine_post(engine, &call->task)) {
        free(call);
        return FAIL_CALL(UCOMM_E_STATE, "the worker is being destroyed");
    }
    return UCOMM_OK;
}

static int check_call(const ucomm_worker *worker, void (*function)(void *arg))
{
    int status = process_check_handle(worker, "the worker");
    return status == UCOMM_OK && function == NULL ? FAIL_NULL("the function") : status;
}

int ucomm_worker_post(ucomm_worker *worker, void (*function)(void *arg), void *arg)
{
    TRY(check_call(worker, function));
    driven_worker_hold(driven(worker));
    int status = post_call(&worker->engine, function, arg);
    driven_worker_release(driven(worker));
    return status;
}

enum invocation_stage {
    INVOCATION_QUEUED,
    INVOCATION_RUNNING,
    INVOCATION_RETURNED
};

/* The calling thread frees an invocation if it sees the function return. If it times out first, the worker's does. */
struct invocation {
    struct monitor monitor;
    enum invocation_stage stage;
    bool is_abandoned;
    void (*function)(void *arg);
    void *arg;
};

static void free_invocation(struct invocation *invocation)
{
    monitor_destroy(&invocation->monitor);
    free(invocation);
}

/* Returns false, and frees the invocation, if the calling thread has timed out. */
static bool advance(struct invocation *invocation, enum invocation_stage stage)
{
    monitor_enter(&invocation->monitor);
    bool is_awaited = !invocation->is_abandoned;
    invocation->stage = stage;
    if (stage == INVOCATION_RETURNED) {
        monitor_leave_changed(&invocation->monitor);
    } else {
        monitor_leave(&invocation->monitor);
    }
    if (!is_awaited) {
        free_invocation(invocation);
    }
    return is_awaited;
}

static void run_invocation(void *arg)
{
    struct invocation *invocation = arg;
    if (advance(invocation, INVOCATION_RUNNING)) {
        invocation->function(invocation->arg);
        if (!process_is_forked) { /* in a child, the lock may be held by a thread that no longer exists */
            advance(invocation, INVOCATION_RETURNED);
        }
    }
}

static int await_invocation(struct invocation *invocation, uint32_t timeout_ms)
{
    uint64_t deadline = clock_now() + span_of_timeout(timeout_ms);
    monitor_enter(&invocation->monitor);
    while (invocation->stage != INVOCATION_RETURNED && monitor_wait(&invocation->monitor, deadline)) {
    }
    enum invocation_stage stage = invocation->stage;
    invocation->is_abandoned = stage != INVOCATION_RETURNED;
    monitor_leave(&invocation->monitor);

    if (stage == INVOCATION_QUEUED) {
        return FAIL_CALL(UCOMM_E_TIMEOUT,
                         "the function had not begun after %" PRIu32
                         " ms: the worker is busy, or nothing is running it",
                         timeout_ms);
    }
    if (stage == INVOCATION_RUNNING) {
        return FAIL_CALL(UCOMM_E_BUSY, "the function is still running after %" PRIu32 " ms", timeout_ms);
    }
    free_invocation(invocation);
    return UCOMM_OK;
}

static int invoke(ucomm_worker *worker, void (*function)(void *arg), void *arg, uint32_t timeout_ms)
{
    TRY(worker_check_outside_callback(worker));
    struct invocation *invocation = malloc(sizeof *invocation);
    if (invocation == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *invocation = (struct invocation){.monitor = MONITOR_INITIALIZER, .function = function, .arg = arg};
    int status = post_call(&worker->engine, run_invocation, invocation);
    if (status != UCOMM_OK) {
        free_invocation(invocation);
        return status;
    }
    return await_invocation(invocation, timeout_ms);
}

int ucomm_worker_invoke(ucomm_worker *worker, void (*function)(void *arg), void *arg, uint32_t timeout_ms)
{
    TRY(check_call(worker, function));
    driven_worker_hold(driven(worker));
    int status = invoke(worker, function, arg, OR_DEFAULT(timeout_ms, DEFAULT_WAIT_MS));
    driven_worker_release(driven(worker));
    return status;
}
