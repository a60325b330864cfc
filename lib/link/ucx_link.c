/* Opening a shared-memory or tcp link, setting it up and ending it. */
#include "link/ucx_link.h"

#include "base/program_state.h"
#include "link/remote_key.h"
#include "ucx/support.h"

#include <stdlib.h>

/* Too long to go inline, so that it makes UCX do the wire-up that it would otherwise spring on a later send. */
static const uint8_t warm_up_payload[2 * KIB];

static const struct link_shape shapes[] = {
    [UCX_SHARED_MEMORY] = {.fragment = SHARED_MEMORY_FRAGMENT,
                           .data_fragment = SHARED_MEMORY_FRAGMENT,
                           .pack_limit = KIB,
                           .pack_capacity = 8 * KIB,
                           .window = SHARED_MEMORY_WINDOW},
    [UCX_TCP] = {.fragment = TCP_FRAGMENT,
                 .data_fragment = TCP_DATA_FRAGMENT,
                 .pack_limit = TCP_FRAGMENT,
                 .pack_capacity = TCP_FRAGMENT + WIRE_HEADER_SIZE,
                 .calls_kernel = true,
                 .reads_first = true,
                 .often_holds = true},
};

/* Shared memory needs no check, since it has all its buffers before it is first polled. */
static bool progress_set_up(struct link *link)
{
    struct program_state program;
    program_state_suspend(&program);
    bool has_worked =
        (ucx_link_of(link)->kind == UCX_SHARED_MEMORY || ucx_has_room_for_step(link)) && ucx_link_progress(link);
    program_state_resume(&program);
    return has_worked;
}

static void unblock(struct link_request *request)
{
    request->link->is_blocked = false;
}

static ucs_status_t warm_up_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                    const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    (void)data;
    (void)size;
    (void)param;
    struct ucx_link *self = ucx_link_of(link);
    self->has_received_warm_up = true;
    if (!self->link.is_dying) {
        link_report_change(link);
    }
    return UCS_OK;
}

static int start_worker(struct ucx_link *self, const struct ucx_route *route, struct failure *failure)
{
    static const ucp_am_recv_callback_t handlers[] = {
        [AM_PACKET] = ucx_packet_arrived, [AM_WARM_UP] = warm_up_arrived, NULL};
    struct ucx_worker_plan plan = {.handlers = handlers, .arg = &self->link, .poller = &self->link.poller};
    TRY(ucx_runtime_context(&self->context->ucx, self->kind, route, &plan.context, failure));
    return ucx_worker_open(&self->worker, &plan, failure);
}

static int append_address(struct link *link, struct byte_queue *bytes, struct failure *failure)
{
    struct program_state program;
    program_state_suspend(&program);
    int status = ucx_worker_append_address(&ucx_link_of(link)->worker, bytes, failure);
    program_state_resume(&program);
    return status;
}

static void connect_to(struct link *link, const uint8_t *address, size_t size)
{
    (void)size;
    struct ucx_link *self = ucx_link_of(link);
    if (!ucx_has_room_for_step(link)) {
        return;
    }
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (const void *)address};
    /* Shared memory cannot notice a dead peer any sooner than the control socket does, and is slower for trying. */
    if (self->kind != UCX_SHARED_MEMORY) {
        ucx_handle_errors(&params, link);
    }
    struct program_state program;
    program_state_suspend(&program);
    ucx_clear_errors();
    ucs_status_t status = ucp_ep_create(self->worker.handle, &params, &self->endpoint);
    if (status != UCS_OK) {
        ucx_link_fail(link, status, "connect");
    } else if (!link->is_muted) {
        ucp_request_param_t flush = ucx_request_prepare(&self->flush, link);
        ucx_request_follow(&self->flush, ucp_ep_flush_nbx(self->endpoint, &flush));
    }
    program_state_resume(&program);
    poller_touch(&link->poller);
}

static bool is_connected(struct link *link, bool peer_is_connected)
{
    (void)peer_is_connected;
    return ucx_link_of(link)->flush.is_over;
}

static void send_warm_up(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    self->has_sent_warm_up = true;
    if (!ucx_has_room_for_step(link)) {
        return;
    }
    ucp_request_param_t params = ucx_eager_params(&self->warm_up, link);
    params.flags |= UCP_AM_SEND_FLAG_REPLY;
    struct float_mode program = float_mode_enter();
    ucx_request_follow(&self->warm_up, ucp_am_send_nbx(self->endpoint, AM_WARM_UP, NULL, 0, warm_up_payload,
                                                       sizeof warm_up_payload, &params));
    float_mode_leave(program);
    poller_touch(&link->poller);
}

/* Closing the endpoint first is what crashes UCX's tcp, so the worker is destroyed with it open. */
static void destroy(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    link->is_dying = true;
    link->is_muted = true;
    link_rkeys_disable(link);
    ucx_worker_close(&self->worker);
    bulk_copy_close(&self->bulk_copy);
    context_uncount_link(self->context);
    free(self);
}

static struct link_handles handles(struct link *link)
{
    const struct ucx_link *self = ucx_link_of(link);
    return (struct link_handles){self->worker.context, self->worker.handle, self->endpoint};
}

#define OF_EVERY_BACKEND .arm = ucx_link_arm, .destroy = destroy, .start = ucx_list_transports, .handles = handles

/* Of a link that is ready. */
static const struct link_backend backends[] = {
    [UCX_SHARED_MEMORY] = {OF_EVERY_BACKEND, .progress = ucx_link_progress_shared_memory,
                           .transmit = ucx_link_transmit_shared_memory},
    [UCX_TCP] = {OF_EVERY_BACKEND, .progress = ucx_link_progress, .transmit = ucx_link_transmit},
};

static bool finish(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    if (!self->has_sent_warm_up) {
        send_warm_up(link);
    }
    if (link_has_failed(link) || !self->warm_up.is_over || !self->has_received_warm_up) {
        return false;
    }
    link->backend = &backends[self->kind];
    return true;
}

int ucx_link_open(const struct link_owner *owner, enum ucx_kind kind, const struct ucx_route *route, struct link **link,
                  struct failure *failure)
{
    static const struct setup_backend setup = {append_address, connect_to, is_connected, finish, NULL};
    static const struct link_backend backend = {OF_EVERY_BACKEND, .progress = progress_set_up,
                                                .transmit = ucx_link_transmit, .setup = &setup};

    struct ucx_link *self = malloc(sizeof *self);
    int status = self != NULL ? context_count_link(owner->worker->context, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    *self = (struct ucx_link){.kind = kind,
                              .context = owner->worker->context,
                              .flush.succeeded = ucx_report_step,
                              .warm_up.succeeded = ucx_report_step,
                              .packet.succeeded = unblock};
    self->packet_params = ucx_eager_params(&self->packet, &self->link);
    link_init(&self->link, &owner->worker->engine, &backend, &shapes[kind], owner->client, owner->socket->on_change);
    self->link.capabilities =
        (struct link_capabilities){.may_lag_socket = kind == UCX_TCP, .maps_memory = kind == UCX_SHARED_MEMORY};
    if (kind == UCX_SHARED_MEMORY) {
        bulk_copy_open(&self->bulk_copy);
    }
    struct program_state program;
    program_state_suspend(&program);
    status = start_worker(self, route, failure);
    program_state_resume(&program);
    if (status != UCOMM_OK) {
        link_destroy(&self->link);
        return status;
    }
    poller_touch(&self->link.poller);
    *link = &self->link;
    return UCOMM_OK;
}
