/* Blocking until operations have ended, by running their worker or by sleeping while another thread does. */
#include "base/log.h"
#include "core/envelope.h"
#include "loop/driven_worker.h"

#include <inttypes.h>
#include <string.h>

/* A result with all that it points to. */
struct kept_result {
    ucomm_result result;
    struct envelope *envelope;
    char message[2 * CAUSE_MAX];
};

struct ucomm_waiter {
    struct driven_worker *worker; /* held; may be NULL */
    struct list node;

    struct monitor monitor;
    size_t arrivals;         /* since the last wait that had a result */
    size_t possessions;      /* how many of those gave the program something that it must release */
    size_t wanted;           /* 1, except during ucomm_wait_all */
    atomic_bool has_arrived; /* as many as are wanted; also read without the lock, to cut a turn short */
    atomic_bool is_unlocked; /* the result has come on the waiting thread itself, which then needs no lock */
    bool is_orphaned;
    /* Two results, because the next operation may complete on another thread while the user still reads the last. */
    struct kept_result *arriving;
    struct kept_result *shown;
    struct kept_result *first_failure; /* among the arrivals, if its status is not UCOMM_OK */
    struct kept_result results[3];
};

static void forget(struct kept_result *kept)
{
    envelope_release(kept->envelope);
    kept->envelope = NULL;
}

static void keep(struct kept_result *kept, const ucomm_result *result)
{
    forget(kept);
    kept->envelope = envelope_hold(envelope_shown_by(result));
    kept->result = *result;
    if (result->message != success_message) {
        size_t length = strnlen(result->message, sizeof kept->message - 1);
        memcpy(kept->message, result->message, length);
        kept->message[length] = '\0';
        kept->result.message = kept->message;
    }
}

int ucomm_waiter_create(ucomm_worker *worker, ucomm_waiter **waiter)
{
    TRY(process_check_handle(waiter, "the place for the waiter"));
    *waiter = NULL;
    TRY(worker != NULL ? worker_check_usable(worker) : UCOMM_OK);
    ucomm_waiter *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *made = (ucomm_waiter){.monitor = MONITOR_INITIALIZER,
                           .wanted = 1,
                           .arriving = &made->results[0],
                           .shown = &made->results[1],
                           .first_failure = &made->results[2]};
    if (worker != NULL) {
        made->worker = driven(worker);
        driven_worker_hold(made->worker);
        monitor_enter(&made->worker->monitor);
        list_append(&made->worker->waiters, &made->node);
        monitor_leave(&made->worker->monitor);
    }
    *waiter = made;
    return UCOMM_OK;
}

int ucomm_waiter_destroy(ucomm_waiter *waiter)
{
    if (waiter == NULL) {
        return UCOMM_OK;
    }
    TRY(process_check_handle(waiter, "the waiter"));
    if (waiter->worker != NULL) {
        monitor_enter(&waiter->worker->monitor);
        list_remove(&waiter->node);
        monitor_leave(&waiter->worker->monitor);
        driven_worker_release(waiter->worker);
    }
    forget(waiter->arriving);
    forget(waiter->shown);
    forget(waiter->first_failure);
    monitor_destroy(&waiter->monitor);
    free(waiter);
    return UCOMM_OK;
}

void orphan_waiters(struct driven_worker *self)
{
    monitor_enter(&self->monitor);
    LIST_FOR_EACH (node, &self->waiters) {
        ucomm_waiter *waiter = CONTAINER_OF(node, ucomm_waiter, node);
        monitor_enter(&waiter->monitor);
        waiter->is_orphaned = true;
        monitor_leave_changed(&waiter->monitor);
    }
    monitor_leave(&self->monitor);
}

/* Without a progress thread, a wait runs the worker, and so can only be made by the thread that runs it now. */
static bool is_on_waiting_thread(const ucomm_waiter *waiter)
{
    return waiter->worker != NULL && thread_is_in_turn_of(&waiter->worker->worker.engine) &&
           !waiter->worker->thread.has_existed && !waiter->worker->worker.is_dying;
}

static bool gives_possession(const ucomm_result *result)
{
    return result->lease != NULL || result->claim != NULL ||
           (result->frame_count > 0 && result->frames[0].data != NULL);
}

static void arrive(ucomm_waiter *waiter, const ucomm_result *result, bool is_unlocked)
{
    keep(waiter->arriving, result);
    waiter->possessions += gives_possession(result);
    if (result->status != UCOMM_OK && waiter->first_failure->result.status == UCOMM_OK) {
        keep(waiter->first_failure, result);
    }
    atomic_store_explicit(&waiter->is_unlocked, is_unlocked, memory_order_relaxed);
    atomic_store_explicit(&waiter->has_arrived, ++waiter->arrivals >= waiter->wanted, memory_order_release);
}

OFF_HOT_PATH static void arrive_and_signal(ucomm_waiter *waiter, const ucomm_result *result)
{
    monitor_enter(&waiter->monitor);
    arrive(waiter, result, false);
    monitor_leave_changed(&waiter->monitor);
}

HOT_PATH void ucomm_waiter_callback(const ucomm_result *result, void *waiter)
{
    ucomm_waiter *self = waiter;
    if (result == NULL || self == NULL || process_is_forked) {
        return;
    }
    if (is_on_waiting_thread(self)) {
        arrive(self, result, true);
    } else {
        arrive_and_signal(self, result);
    }
}

/* The order of these loads matters: destruction marks the worker as dying before it clears thread.exists. */
static bool must_run_worker(const ucomm_waiter *waiter)
{
    return waiter->worker != NULL && !waiter->worker->thread.exists && !waiter->worker->worker.is_dying;
}

static uint64_t deadline_after(uint64_t now, uint32_t timeout_ms)
{
    return timeout_ms != 0 ? now + span_of_timeout(timeout_ms) : NO_DEADLINE;
}

/* These two return UCOMM_OK when the result has arrived, and also when the time is up. */
static int run_until(ucomm_waiter *waiter, uint32_t timeout_ms)
{
    struct engine *engine = &waiter->worker->worker.engine;
    if (waiter->has_arrived) {
        return UCOMM_OK;
    }
    uint64_t now = timeout_ms != 0 ? clock_now() : engine_time_for_resuming(engine);
    uint64_t deadline = deadline_after(now, timeout_ms);
    do {
        if (!engine_is_active(engine)) {
            return FAIL_CALL(UCOMM_E_STATE, "there is nothing to wait for: the waiter's worker has nothing pending");
        }
        engine_sleep(engine, deadline);
        engine_resume_turn(engine, &waiter->has_arrived, now);
    } while (!waiter->has_arrived && !process_is_forked && (now = clock_now()) < deadline);
    return process_check_handle(waiter, "the waiter"); /* a callback may have forked */
}

OFF_HOT_PATH static int sleep_until(ucomm_waiter *waiter, uint32_t timeout_ms)
{
    uint64_t deadline = deadline_after(clock_now(), timeout_ms);
    monitor_enter(&waiter->monitor);
    while (!waiter->has_arrived && !waiter->is_orphaned && monitor_wait(&waiter->monitor, deadline)) {
    }
    bool cannot_complete = !waiter->has_arrived && waiter->is_orphaned;
    monitor_leave(&waiter->monitor);
    return cannot_complete
               ? FAIL_CALL(UCOMM_E_STATE, "there is nothing to wait for: the waiter's worker has been destroyed")
               : UCOMM_OK;
}

/* Returns whether a result is dropped that was not counted on, or that the program needs. */
static bool show_result(ucomm_waiter *waiter)
{
    bool has_failure = waiter->first_failure->result.status != UCOMM_OK;
    struct kept_result **source = has_failure && waiter->wanted > 1 ? &waiter->first_failure : &waiter->arriving;
    struct kept_result *arrived = *source;
    *source = waiter->shown;
    waiter->shown = arrived;
    if (has_failure) {
        forget(waiter->arriving);
        forget(waiter->first_failure);
        waiter->first_failure->result.status = UCOMM_OK;
    }
    bool has_lost = waiter->arrivals > waiter->wanted ||
                    (waiter->wanted > 1 && waiter->possessions > (size_t)gives_possession(&arrived->result));
    waiter->possessions = 0;
    waiter->arrivals = 0;
    atomic_store_explicit(&waiter->has_arrived, false, memory_order_relaxed);
    return has_lost;
}

/* Returns NULL if too few results have arrived. */
static const ucomm_result *take_result(ucomm_waiter *waiter)
{
    bool has_lost = false;
    bool has_arrived = waiter->has_arrived && atomic_load_explicit(&waiter->is_unlocked, memory_order_relaxed);
    if (has_arrived) {
        has_lost = show_result(waiter);
    } else {
        monitor_enter(&waiter->monitor);
        has_arrived = waiter->has_arrived;
        has_lost = has_arrived && show_result(waiter);
        monitor_leave(&waiter->monitor);
    }
    if (has_lost) {
        log_line(UCOMM_LOG_WARNING, "a waiter dropped a result that had not been waited for, or that had a lease, a "
                                    "claim or allocated memory: see ucomm_wait_all");
    }
    return has_arrived ? &waiter->shown->result : NULL;
}

static int begin_wait(ucomm_waiter *waiter, const ucomm_result **result)
{
    if (result != NULL) {
        *result = NULL;
    }
    TRY(process_check_handle(waiter, "the waiter"));
    if (thread_is_in_any_turn()) {
        return FAIL_CALL(UCOMM_E_STATE, "a callback cannot wait, since that would hold up its worker");
    }
    forget(waiter->shown);
    return UCOMM_OK;
}

static int wait_for_wanted(ucomm_waiter *waiter, uint32_t timeout_ms, const ucomm_result **result)
{
    TRY(must_run_worker(waiter) ? run_until(waiter, timeout_ms) : sleep_until(waiter, timeout_ms));
    const ucomm_result *ended = take_result(waiter);
    if (ended == NULL) {
        return FAIL_CALL(UCOMM_E_TIMEOUT, "%s operation has not ended after a wait of %" PRIu32 " ms",
                         waiter->wanted > 1 ? "some" : "the", timeout_ms);
    }
    if (result != NULL) {
        *result = ended;
    }
    return ended->status == UCOMM_OK ? UCOMM_OK : FAIL_CALL(ended->status, "%s", ended->message);
}

int ucomm_wait(ucomm_waiter *waiter, uint32_t timeout_ms, const ucomm_result **result)
{
    TRY(begin_wait(waiter, result));
    return wait_for_wanted(waiter, timeout_ms, result);
}

static void want(ucomm_waiter *waiter, size_t count)
{
    monitor_enter(&waiter->monitor);
    waiter->wanted = count;
    waiter->has_arrived = waiter->arrivals >= count;
    monitor_leave(&waiter->monitor);
}

int ucomm_wait_all(ucomm_waiter *waiter, size_t count, uint32_t timeout_ms, const ucomm_result **result)
{
    TRY(begin_wait(waiter, result));
    if (count == 0) {
        return UCOMM_OK;
    }
    want(waiter, count);
    int status = wait_for_wanted(waiter, timeout_ms, result);
    want(waiter, 1);
    return status;
}
