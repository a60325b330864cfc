/* Making and destroying a worker. */
#include "base/options.h"
#include "loop/driven_worker.h"
#include "memory/device.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>

void driven_worker_hold(struct driven_worker *self)
{
    atomic_fetch_add(&self->holders, 1);
}

void driven_worker_release(struct driven_worker *self)
{
    if (atomic_fetch_sub(&self->holders, 1) == 1) {
        monitor_destroy(&self->monitor);
        free(self);
    }
}

static int read_options(const ucomm_worker_options *given, ucomm_worker_options *options)
{
    TRY(OPTIONS_READ(ucomm_worker_options, options, given));
    TRY(options_check_bits("flags", options->flags, UCOMM_WORKER_KEEP_ACTIVE | UCOMM_WORKER_BIND_DEVICE));
    if (options->device != 0 && (options->flags & UCOMM_WORKER_BIND_DEVICE) == 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "device is %" PRId32 ", but flags lacks UCOMM_WORKER_BIND_DEVICE",
                         options->device);
    }
    return UCOMM_OK;
}

static int open_worker(struct driven_worker *self, ucomm_context *context, const ucomm_worker_options *options)
{
    TRY(worker_open(&self->worker, context, options->spin_us));
    int status = UCOMM_OK;
    if ((options->flags & UCOMM_WORKER_BIND_DEVICE) != 0) {
        status = device_bind(&self->worker, options->device);
    } else if (self->worker.context->own.create_cuda_context) {
        status = device_bind(&self->worker, context_device(self->worker.context));
    }
    if (status == UCOMM_OK) {
        status = join_loop(self, options->loop);
    }
    if (status != UCOMM_OK) {
        worker_close(&self->worker);
        return status;
    }
    self->keeps_active = (options->flags & UCOMM_WORKER_KEEP_ACTIVE) != 0;
    if (self->keeps_active) {
        engine_hold(&self->worker.engine);
    }
    return UCOMM_OK;
}

int ucomm_worker_bind_device(ucomm_worker *worker, int device)
{
    TRY(worker_check_usable(worker));
    if (driven(worker)->thread.exists) {
        return FAIL_CALL(UCOMM_E_STATE, "the worker has a progress thread: bind it before you start that");
    }
    if (worker->bound_context != NULL) {
        return FAIL_CALL(UCOMM_E_STATE, "the worker is bound to a device already");
    }
    return device_bind(worker, device);
}

int ucomm_worker_create(ucomm_context *context, const ucomm_worker_options *options, ucomm_worker **worker)
{
    ucomm_worker_options known;
    TRY(process_check_handle(worker, "the place for the worker"));
    *worker = NULL;
    TRY(read_options(options, &known));
    struct driven_worker *self = malloc(sizeof *self);
    if (self == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *self = (struct driven_worker){.holders = 1, .monitor = MONITOR_INITIALIZER};
    list_init(&self->waiters);
    int status = open_worker(self, context, &known);
    if (status != UCOMM_OK) {
        driven_worker_release(self);
        return status;
    }
    *worker = &self->worker;
    return UCOMM_OK;
}

int ucomm_worker_destroy(ucomm_worker *worker)
{
    if (worker == NULL) {
        return UCOMM_OK;
    }
    TRY(worker_check_outside_callback(worker));
    TRY(take_worker_for_destruction(driven(worker)));
    struct driven_worker *self = driven(worker);
    /* ucomm_worker_run may have returned while another thread is still in ucomm_worker_stop. */
    while (self->stoppers > 0) {
        sched_yield();
    }
    leave_loop(self);
    if (self->keeps_active) {
        engine_release(&worker->engine);
    }
    worker_close(worker);
    if (process_is_forked) {
        return process_check_handle(worker, "the worker");
    }
    if (self->owns_loop) {
        ev_loop_destroy(self->loop);
    }
    orphan_waiters(self);
    driven_worker_release(self);
    return UCOMM_OK;
}
