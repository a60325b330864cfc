/* Ending a UCX link, whatever UCX still has under way. */
#include "link/ucx_link.h"
#include "ucx/patches.h"

#include <stdlib.h>

/* How long an abandoned rendezvous gets to let go of its buffer before the worker is destroyed under it. */
#define ABANDON_POLLS 1000
#define QUEUE_PAIR_TIME (100 * MILLISECOND)

static bool has_work(const struct ucx_link *self)
{
    return self->open_accesses > 0 || !list_is_empty(&self->rendezvous);
}

static bool is_under_way(ucs_status_ptr_t request)
{
    return UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS;
}

/* A forced close returns at once, but the queue pair works on while its send queue is full. A flush waits for it. */
static bool wait_for_queue_pair_to_go(ucp_worker_h worker)
{
    ucs_status_ptr_t flush = ucp_worker_flush_nbx(worker, &(ucp_request_param_t){0});
    for (uint64_t deadline = clock_now() + QUEUE_PAIR_TIME; is_under_way(flush) && clock_now() < deadline;) {
        ucp_worker_progress(worker);
    }
    bool has_gone = !is_under_way(flush);
    if (UCS_PTR_IS_PTR(flush)) {
        ucp_request_free(flush);
    }
    return has_gone;
}

static void poll_a_while(ucp_worker_h worker)
{
    for (unsigned polls = 0; polls < ABANDON_POLLS; polls++) {
        ucp_worker_progress(worker);
    }
}

/* Returns whether the worker must be kept: UCX still has a rendezvous, though it can no longer reach any buffer. */
static bool abandon_work(struct ucx_link *self)
{
    /* UCX also aborts if it finds a request waiting for a connection manager's wire-up. */
    if (!has_work(self) && !(self->cm.is_used && self->endpoint != NULL)) {
        return false;
    }
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t closing = ucp_ep_close_nbx(self->endpoint, &force);
    poll_a_while(self->worker);
    if (UCS_PTR_IS_PTR(closing)) {
        ucp_request_free(closing);
    }
    if (self->kind != UCX_RDMA || list_is_empty(&self->rendezvous) || !wait_for_queue_pair_to_go(self->worker)) {
        return false;
    }
    poll_a_while(self->worker);
    return self->open_accesses == 0 && !list_is_empty(&self->rendezvous);
}

/* Closing the endpoint first is what crashes UCX's tcp, so the worker is destroyed with it open. */
static void free_link(struct ucx_link *self)
{
    if (self->worker != NULL) {
        ucx_fail_sends(true);
        ucp_worker_destroy(self->worker);
        ucx_fail_sends(false);
    }
    LIST_FOR_EACH (node, &self->rendezvous) {
        free(CONTAINER_OF(node, struct ucx_rendezvous, node));
    }
    bulk_copy_close(&self->bulk_copy);
    context_uncount_link(self->context);
    free(self);
}

static bool try_to_free(struct ucx_remnant *remnant, bool must)
{
    struct ucx_link *self = CONTAINER_OF(remnant, struct ucx_link, remnant);
    struct ucx_call call = ucx_link_enter(self);
    ucp_worker_progress(self->worker);
    bool is_freed = must || list_is_empty(&self->rendezvous);
    if (is_freed) {
        free_link(self);
    }
    ucx_link_leave(call);
    return is_freed;
}

/* From 1.16 UCX ends an abandoned rendezvous only when nothing else uses its registration, be it another link or a
 * region, and then writes to the worker. */
static void leave_remnant(struct ucx_link *self)
{
    LIST_FOR_EACH (node, &self->rendezvous) {
        CONTAINER_OF(node, struct ucx_rendezvous, node)->part = NULL;
    }
    self->device = NULL;
    self->remnant.try_to_free = try_to_free;
    ucx_runtime_keep(&self->context->ucx, &self->remnant);
}

void ucx_link_destroy(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    struct ucx_runtime *runtime = &self->context->ucx;
    struct ucx_call call = ucx_link_enter(self);
    bool is_kept = false;
    ucx_reserve_close(&self->reserve);
    self->is_dying = true;
    link->is_muted = true;
    if (self->worker != NULL) {
        ucx_cm_stop_listening(&self->cm);
        is_kept = abandon_work(self);
        ucx_rkeys_close(&self->keys);
    }
    if (is_kept) {
        leave_remnant(self);
    } else {
        free_link(self);
    }
    ucx_link_leave(call);
    ucx_runtime_sweep(runtime);
}
