/* Opening a shared-memory or tcp link, setting it up and ending it. */
#include "link/ucx_link.h"

#include "base/program_state.h"
#include "link/link_budget.h"
#include "ucx/patches.h"
#include "ucx/sockets.h"
#include "ucx/support.h"

#include <stdlib.h>

/* Too long to go inline, so that it makes UCX do the wire-up that it would otherwise spring on a later send. */
static const uint8_t warm_up_payload[KIB];

static const struct link_shape tcp_shape = {.fragment = TCP_FRAGMENT,
                                            .data_fragment = TCP_DATA_FRAGMENT,
                                            .pack_limit = TCP_FRAGMENT,
                                            .pack_capacity = TCP_FRAGMENT + WIRE_HEADER_SIZE,
                                            .calls_kernel = true,
                                            .reads_first = true,
                                            .often_holds = true};

bool ucx_link_arm(struct link *link)
{
    struct float_mode program = float_mode_enter();
    ucx_reserve_refill_all();
    ucs_status_t status = ucp_worker_arm(ucx_link_of(link)->worker.handle);
    float_mode_leave(program);
    return status == UCS_OK;
}

bool ucx_link_progress(struct link *link)
{
    struct float_mode program = float_mode_enter();
    ucx_reserve_refill_all();
    unsigned events = ucp_worker_progress(ucx_link_of(link)->worker.handle);
    float_mode_leave(program);
    return events > 0;
}

/* Shared memory needs no check, since it has all its buffers before it is first polled. */
static bool progress_set_up(struct link *link)
{
    struct program_state program;
    program_state_suspend(&program);
    ucx_claim_sockets(ucx_link_of(link)->worker.socket_owner); /* tcp connects again if it is dropped */
    bool has_worked =
        (ucx_link_of(link)->kind == UCX_SHARED_MEMORY || ucx_has_room_for_step(link)) && ucx_link_progress(link);
    ucx_claim_sockets(0);
    program_state_resume(&program);
    return has_worked;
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

static int make_worker(struct ucx_link *self, struct failure *failure)
{
    const ucp_am_recv_callback_t handlers[] = {[AM_PACKET] = self->kind == UCX_TCP ? ucx_tcp_packet_arrived
                                                                                   : ucx_ring_doorbell_arrived,
                                               [AM_WARM_UP] = warm_up_arrived,
                                               NULL};
    if (self->kind == UCX_SHARED_MEMORY && !link_budget_has_segments()) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, SEGMENTS_ARE_SHORT);
    }
    struct ucx_worker_plan plan = {.handlers = handlers, .arg = &self->link};
    TRY(ucx_runtime_context(&self->context->ucx, self->kind, &self->route, &plan.context, failure));
    TRY(ucx_worker_open(&self->worker, &plan, failure));
    TRY(self->kind == UCX_SHARED_MEMORY ? ucx_ring_append_address(self, &self->address, failure) : UCOMM_OK);
    return ucx_worker_append_address(&self->worker, &self->address, failure);
}

static void open_on_thread(struct ucx_job *job)
{
    struct ucx_link *self = CONTAINER_OF(job, struct ucx_link, opening);
    if (ucx_begin_loading(&self->why_not_open) == UCOMM_OK && !self->is_unwanted) {
        make_worker(self, &self->why_not_open);
    }
    ucx_end_loading();
}

static void free_link(struct ucx_link *self)
{
    ucx_worker_close(&self->worker);
    ucx_ring_free(self);
    context_uncount_link(self->context);
    byte_queue_clear(&self->address);
    free(self);
}

static void opened(struct ucx_job *job)
{
    struct ucx_link *self = CONTAINER_OF(job, struct ucx_link, opening);
    struct link *link = &self->link;
    self->is_opening = false;
    if (self->is_unwanted) {
        free_link(self);
    } else if (self->why_not_open.status != UCOMM_OK ||
               ucx_worker_wake(&self->worker, &link->poller, &self->why_not_open) != UCOMM_OK) {
        link_fail(link, &self->why_not_open);
    } else {
        poller_touch(&link->poller);
        link_report_change(link);
    }
}

static bool is_open(struct link *link)
{
    return !ucx_link_of(link)->is_opening;
}

static int append_address(struct link *link, struct byte_queue *bytes, struct failure *failure)
{
    struct byte_queue *address = &ucx_link_of(link)->address;
    bool is_copied = byte_queue_push(bytes, byte_queue_front(address), address->size);
    byte_queue_clear(address);
    return is_copied ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}

static void connect_to(struct link *link, const uint8_t *address, size_t size)
{
    struct ucx_link *self = ucx_link_of(link);
    const uint8_t *worker_address = self->kind == UCX_SHARED_MEMORY ? ucx_ring_skip_address(address, size) : address;
    if (worker_address == NULL) {
        link_fail(link, &(struct failure){UCOMM_E_PROTOCOL, "the link's address is malformed"});
        return;
    }
    if (!ucx_has_room_for_step(link)) {
        return;
    }
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (const void *)worker_address};
    /* Shared memory cannot notice a dead peer any sooner than the control socket does, and is slower for trying. */
    if (self->kind != UCX_SHARED_MEMORY) {
        ucx_handle_errors(&params, link);
    }
    struct program_state program;
    program_state_suspend(&program);
    ucx_clear_errors();
    struct failure failure;
    ucx_claim_sockets(self->worker.socket_owner);
    ucs_status_t status = ucp_ep_create(self->worker.handle, &params, &self->endpoint);
    ucx_claim_sockets(0);
    if (status != UCS_OK) {
        ucx_link_fail(link, status, "connect");
    } else if (self->kind == UCX_SHARED_MEMORY && ucx_ring_map_peer(self, address, &failure) != UCOMM_OK) {
        link_fail(link, &failure);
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
    self->is_unwanted = true;
    if (!self->is_opening) {
        link_rkey_close(self->ring_key);
        link_rkeys_disable(link);
        free_link(self);
    }
}

static struct link_handles handles(struct link *link)
{
    const struct ucx_link *self = ucx_link_of(link);
    return (struct link_handles){self->worker.context, self->worker.handle, self->endpoint};
}

#define OF_EVERY_BACKEND .destroy = destroy, .start = ucx_list_transports, .handles = handles

/* Of a link that is ready. */
static const struct link_backend backends[] = {
    [UCX_SHARED_MEMORY] = {OF_EVERY_BACKEND, .progress = link_ring_progress, .arm = ucx_ring_arm,
                           .transmit = link_ring_transmit},
    [UCX_TCP] = {OF_EVERY_BACKEND, .progress = ucx_link_progress, .arm = ucx_link_arm, .transmit = ucx_tcp_transmit,
                 .own_socket = ucx_tcp_socket},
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
    if (self->kind == UCX_SHARED_MEMORY) {
        ucx_ring_start(self);
    } else {
        self->data_socket = ucx_find_data_socket(self->worker.socket_owner);
    }
    return true;
}

int ucx_link_open(const struct link_owner *owner, enum ucx_kind kind, const struct ucx_route *route, struct link **link,
                  struct failure *failure)
{
    static const struct setup_backend setup = {is_open, append_address, connect_to, is_connected, finish, NULL};
    static const struct link_backend backend = {OF_EVERY_BACKEND, .progress = progress_set_up, .arm = ucx_link_arm,
                                                .setup = &setup};

    struct ucx_link *self = malloc(sizeof *self);
    int status = self != NULL ? context_count_link(owner->worker->context, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    *self = (struct ucx_link){.kind = kind,
                              .context = owner->worker->context,
                              .opening = {.work = open_on_thread, .done = opened},
                              .is_opening = true,
                              .route = *route,
                              .flush.succeeded = ucx_report_step,
                              .warm_up.succeeded = ucx_report_step,
                              .packet.succeeded = kind == UCX_TCP ? ucx_tcp_packet_sent : ucx_ring_doorbell_sent};
    link_init(&self->link, &owner->worker->engine, &backend, kind == UCX_TCP ? &tcp_shape : &link_ring_shape,
              owner->client, owner->socket->on_change);
    self->link.capabilities =
        (struct link_capabilities){.may_lag_socket = kind == UCX_TCP, .maps_memory = kind == UCX_SHARED_MEMORY};
    ucx_job_start(&self->opening, owner->worker);
    *link = &self->link;
    return UCOMM_OK;
}
