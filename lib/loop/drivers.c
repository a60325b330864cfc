/* The three ways for a user to drive a worker: a libev loop, ucomm_worker_run, and ucomm_worker_progress from any other
 * loop. Each takes a turn when the engine's descriptor is readable. */
#include "loop/driven_worker.h"

#include <errno.h>

/* The watcher is always started, but keeps ev_run from returning only while the worker is active. */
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

void leave_loop(struct driven_worker *self)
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

/* Makes libev allocate now what it would allocate in its first turns, when it would abort if memory had run out. */
static void make_libev_allocate(struct driven_worker *self)
{
    ev_run(self->loop, EVRUN_NOWAIT);
    ev_feed_event(self->loop, &self->readable, EV_READ);
    ev_clear_pending(self->loop, &self->readable);
}

int join_loop(struct driven_worker *self, struct ev_loop *users_loop)
{
    if (ev_version_major() != EV_VERSION_MAJOR) {
        return FAIL_CALL(UCOMM_E_UNSUPPORTED, "libev %d is loaded, but libucomm was built for libev %d",
                         ev_version_major(), EV_VERSION_MAJOR);
    }
    /* libev aborts if it cannot allocate. It has two tables with an entry for each descriptor up to ours. */
    size_t tables = 64 * (size_t)self->worker.engine.epoll_fd;
    if (process_check_spare_memory(MIB + tables, call_failure()) != UCOMM_OK) {
        return UCOMM_E_NO_RESOURCE;
    }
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
    if (self->owns_loop) {
        make_libev_allocate(self);
    } else {
        self->worker.engine.activity_changed = follow_activity;
        follow_activity(&self->worker.engine);
    }
    return UCOMM_OK;
}

static int check_runnable(ucomm_worker *worker)
{
    TRY(worker_check_outside_callback(worker));
    if (driven(worker)->thread.exists) {
        return FAIL_CALL(UCOMM_E_STATE, "the worker is run by its progress thread");
    }
    return UCOMM_OK;
}

int ucomm_worker_run(ucomm_worker *worker)
{
    TRY(check_runnable(worker));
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
    if (!worker->is_dying) {
        self->must_stop = true;
        engine_ring(&worker->engine);
    }
    atomic_fetch_sub(&self->stoppers, 1);
    errno = interrupted_errno;
}

int ucomm_worker_fd(const ucomm_worker *worker)
{
    TRY(process_check_handle(worker, "the worker"));
    return worker->engine.epoll_fd;
}

int ucomm_worker_progress(ucomm_worker *worker)
{
    TRY(check_runnable(worker));
    struct engine *engine = &worker->engine;
    atomic_store_explicit(&engine->has_called_user, false, memory_order_relaxed);
    engine_turn(engine, &engine->has_called_user);
    if (engine->is_awake && !process_is_forked) {
        engine_ring(engine); /* an edge-triggered loop needs a new event */
    }
    return UCOMM_OK;
}
