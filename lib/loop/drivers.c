/* The three ways to drive a worker. Each comes down to taking a turn when the engine's descriptor is readable. */
#include "base/options.h"
#include "core/worker.h"

#include <errno.h>
#include <ev.h>
#include <sched.h>
#include <stdlib.h>

struct driven_worker {
    ucomm_worker worker;
    struct ev_loop *loop;
    bool owns_loop;
    ev_io readable;
    bool keeps_loop_running;
    atomic_bool must_stop;
    atomic_uint stoppers; /* calls of ucomm_worker_stop that are under way */
};

static struct driven_worker *driven(ucomm_worker *worker)
{
    return CONTAINER_OF(worker, struct driven_worker, worker);
}

/* The watcher is always started, but counts towards the loop's running only while the worker is active. */
static void keep_loop_running(struct driven_worker *self, bool wanted)
{
    if (wanted && !self->keeps_loop_running) {
        ev_ref(self->loop);
    } else if (!wanted && self->keeps_loop_running) {
        ev_unref(self->loop);
    }
    self->keeps_loop_running = wanted;
}

static void follow_activity(struct engine *engine)
{
    keep_loop_running(driven(CONTAINER_OF(engine, ucomm_worker, engine)), engine_is_active(engine));
}

static void leave_loop(struct driven_worker *self)
{
    self->worker.engine.activity_changed = NULL;
    keep_loop_running(self, true);
    ev_io_stop(self->loop, &self->readable);
}

static void take_turn(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    (void)events;
    struct driven_worker *self = watcher->data;
    if (!process_is_forked && !self->worker.engine.in_turn) { /* a callback may nest ev_run on the user's loop */
        engine_turn(&self->worker.engine, self->owns_loop ? &self->must_stop : NULL);
    }
    if (process_is_forked) {
        leave_loop(self); /* the descriptor, and the events behind it, are the parent's */
    }
}

static int join_loop(struct driven_worker *self, struct ev_loop *users_loop)
{
    /* For one descriptor poll() is as fast as epoll, and needs no descriptor of its own. */
    self->owns_loop = users_loop == NULL;
    self->loop = self->owns_loop ? ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV) : users_loop;
    if (self->loop == NULL) {
        return FAIL_CALL(UCOMM_E_NO_RESOURCE, "libev could not make a loop");
    }
    ev_io_init(&self->readable, take_turn, self->worker.engine.epoll_fd, EV_READ);
    self->readable.data = self;
    ev_io_start(self->loop, &self->readable);
    self->keeps_loop_running = true;
    if (!self->owns_loop) {
        self->worker.engine.activity_changed = follow_activity;
        follow_activity(&self->worker.engine);
    }
    return UCOMM_OK;
}

int ucomm_worker_create(ucomm_context *context, const ucomm_worker_options *options, ucomm_worker **worker)
{
    ucomm_worker_options known;
    int status = process_check_handle(worker, "the place for the worker");
    if (status != UCOMM_OK) {
        return status;
    }
    *worker = NULL;
    status = OPTIONS_READ(ucomm_worker_options, &known, options);
    if (status != UCOMM_OK) {
        return status;
    }
    if (ev_version_major() != EV_VERSION_MAJOR) {
        return FAIL_CALL(UCOMM_E_UNSUPPORTED, "libev %d is loaded, but libucomm was built for libev %d",
                         ev_version_major(), EV_VERSION_MAJOR);
    }
    struct driven_worker *self = calloc(1, sizeof *self);
    status = self != NULL ? worker_open(&self->worker, context, known.spin_us) : FAIL_NO_MEMORY(call_failure());
    if (status == UCOMM_OK) {
        status = join_loop(self, known.loop);
        if (status != UCOMM_OK) {
            worker_close(&self->worker);
        }
    }
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    *worker = &self->worker;
    return UCOMM_OK;
}

int ucomm_worker_destroy(ucomm_worker *worker)
{
    int status = worker_check_outside_callback(worker);
    if (status != UCOMM_OK) {
        return status;
    }
    struct driven_worker *self = driven(worker);
    /* A run can return for a stop whose caller has yet to ring. */
    while (self->stoppers > 0) {
        sched_yield();
    }
    leave_loop(self);
    worker_close(worker);
    if (self->owns_loop) {
        ev_loop_destroy(self->loop);
    }
    free(self);
    return UCOMM_OK;
}

int ucomm_worker_run(ucomm_worker *worker)
{
    int status = worker_check_outside_callback(worker);
    if (status != UCOMM_OK) {
        return status;
    }
    struct driven_worker *self = driven(worker);
    if (!self->owns_loop) {
        return FAIL_CALL(UCOMM_E_STATE, "the worker was given a libev loop; run that loop instead");
    }
    while (!atomic_exchange(&self->must_stop, false) && ucomm_worker_is_active(worker)) {
        ev_run(self->loop, EVRUN_ONCE);
    }
    return process_check_handle(worker, "the worker"); /* a callback may have forked */
}

void ucomm_worker_stop(ucomm_worker *worker)
{
    if (worker == NULL || process_is_forked) {
        return;
    }
    int interrupted_errno = errno;
    struct driven_worker *self = driven(worker);
    atomic_fetch_add(&self->stoppers, 1);
    self->must_stop = true;
    engine_ring(&worker->engine);
    atomic_fetch_sub(&self->stoppers, 1);
    errno = interrupted_errno;
}

int ucomm_worker_fd(const ucomm_worker *worker)
{
    int status = process_check_handle(worker, "the worker");
    return status == UCOMM_OK ? worker->engine.epoll_fd : status;
}

int ucomm_worker_progress(ucomm_worker *worker)
{
    int status = worker_check_outside_callback(worker);
    if (status == UCOMM_OK) {
        engine_turn(&worker->engine, NULL);
    }
    return status;
}
