/* Opening a UCX link and setting it up, and its tables. */
#include "link/ucx_link.h"

#include "base/program_state.h"
#include "ucx/report.h"
#include "ucx/support.h"

#include <stdlib.h>

/* What must be free at each step of the set-up, for tcp's buffers. Later steps allocate nothing of that size. */
#define SPARE_MEMORY_PER_STEP (8 * MIB)

/* Too long to go inline, so that it makes UCX do the wire-up that it would otherwise spring on a later send. */
static const uint8_t warm_up_payload[2 * KIB];

static const struct link_shape shapes[] = {
    [UCX_SHARED_MEMORY] = {.fragment = SHARED_MEMORY_FRAGMENT,
                           .data_fragment = SHARED_MEMORY_FRAGMENT,
                           .pack_limit = KIB,
                           .pack_capacity = 8 * KIB,
                           .window = SHARED_MEMORY_WINDOW},
    [UCX_RDMA] = {.fragment = RDMA_FRAGMENT,
                  .data_fragment = RDMA_FRAGMENT,
                  .pack_limit = RDMA_FRAGMENT,
                  .pack_capacity = RDMA_FRAGMENT + WIRE_HEADER_SIZE,
                  .often_holds = true},
    [UCX_TCP] = {.fragment = TCP_FRAGMENT,
                 .data_fragment = TCP_DATA_FRAGMENT,
                 .pack_limit = TCP_FRAGMENT,
                 .pack_capacity = TCP_FRAGMENT + WIRE_HEADER_SIZE,
                 .calls_kernel = true,
                 .reads_first = true,
                 .often_holds = true},
};

/* UCX retries for ever if it cannot allocate for the wire-up. Returns false, having failed the link, if it might. */
static bool has_room_for_step(struct link *link)
{
    struct failure failure;
    bool has_room = process_check_spare_memory(SPARE_MEMORY_PER_STEP, &failure) == UCOMM_OK;
    if (!has_room) {
        link_fail(link, &failure);
    }
    return has_room;
}

/* Shared memory needs no check, since it has all its buffers before it is first polled. */
static bool progress_set_up(struct link *link)
{
    struct program_state program;
    program_state_suspend(&program);
    bool has_worked =
        (ucx_link_of(link)->kind == UCX_SHARED_MEMORY || has_room_for_step(link)) && ucx_link_progress(link);
    program_state_resume(&program);
    return has_worked;
}

static void unblock(struct link_request *request)
{
    request->link->is_blocked = false;
}

static void report_step(struct link_request *request)
{
    link_report_change(request->link);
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
    if (!self->is_dying) {
        link_report_change(link);
    }
    return UCS_OK;
}

static ucs_status_t set_handlers(struct ucx_link *self)
{
    static const ucp_am_recv_callback_t handlers[] = {
        [AM_PACKET] = ucx_packet_arrived, [AM_WARM_UP] = warm_up_arrived, [AM_ZERO_COPY] = ucx_zero_copy_arrived};
    ucs_status_t status = UCS_OK;
    for (unsigned id = 0; id < COUNT_OF(handlers) && status == UCS_OK; id++) {
        ucp_am_handler_param_t params = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                       UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                         .id = id,
                                         .cb = handlers[id],
                                         .arg = &self->link};
        status = ucp_worker_set_am_recv_handler(self->worker, &params);
    }
    return status;
}

static bool supports_cuda(ucp_context_h context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK &&
           (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

static int start_worker(struct ucx_link *self, const struct ucx_route *route, struct failure *failure)
{
    ucp_context_h context;
    TRY(ucx_runtime_context(&self->context->ucx, self->kind, route, &context, failure));
    TRY(ucx_check_room(failure));
    if (!ucx_reserve_open(&self->reserve)) {
        return FAIL_NO_MEMORY(failure);
    }
    self->ucp_context = context;
    self->can_move_host_memory = self->kind == UCX_RDMA && ucx_runtime_may_rendezvous_over_rdma(&self->context->ucx);
    self->gpudirect =
        self->can_move_host_memory && supports_cuda(context) ? GPUDIRECT_UNTRIED : GPUDIRECT_UNKNOWN_TO_UCX;

    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_CLIENT_ID,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                  .client_id = self->cm.client_id};
    ucp_worker_h worker;
    ucx_clear_errors();
    ucs_status_t result = ucp_worker_create(context, &params, &worker);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "make a worker");
    }
    self->worker = worker;

    int fd;
    result = set_handlers(self);
    if (result == UCS_OK) {
        result = ucp_worker_get_efd(worker, &fd);
    }
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "prepare a worker");
    }
    int error = poller_watch(&self->link.poller, fd);
    return error == 0 ? UCOMM_OK : FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot watch UCX's descriptor");
}

static int copy_address(ucp_worker_h worker, struct byte_queue *bytes, struct failure *failure)
{
    ucp_address_t *address;
    size_t size;
    ucs_status_t result = ucp_worker_get_address(worker, &address, &size);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "give a worker's address");
    }
    bool is_copied = byte_queue_push(bytes, address, size);
    ucp_worker_release_address(worker, address);
    return is_copied ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}

static int append_address(struct link *link, struct byte_queue *bytes, struct failure *failure)
{
    struct ucx_link *self = ucx_link_of(link);
    struct program_state program;
    program_state_suspend(&program);
    int status = self->cm.is_used ? ucx_cm_address(self, bytes, failure) : copy_address(self->worker, bytes, failure);
    program_state_resume(&program);
    return status;
}

static void endpoint_failed(void *link, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    ucx_clear_errors();
    ucx_link_fail(link, status, "reach the peer");
}

void ucx_link_make_endpoint(struct ucx_link *self, ucp_ep_params_t params)
{
    struct link *link = &self->link;
    /* Shared memory cannot notice a dead peer any sooner than the control socket does, and is slower for trying. */
    if (self->kind != UCX_SHARED_MEMORY) {
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
        params.err_handler = (ucp_err_handler_t){endpoint_failed, link};
    }
    struct ucx_call call = ucx_link_enter(self);
    ucx_clear_errors();
    ucs_status_t status = ucp_ep_create(self->worker, &params, &self->endpoint);
    if (status != UCS_OK) {
        ucx_link_fail(link, status, "connect");
    } else if (!link->is_muted) {
        ucp_request_param_t flush = ucx_request_prepare(&self->flush, link);
        ucx_request_follow(&self->flush, ucp_ep_flush_nbx(self->endpoint, &flush));
    }
    ucx_link_leave(call);
}

static void connect_to(struct link *link, const uint8_t *address, size_t size)
{
    struct ucx_link *self = ucx_link_of(link);
    if (!has_room_for_step(link)) {
        return;
    }
    struct program_state program;
    program_state_suspend(&program);
    if (self->cm.is_used) {
        ucx_cm_connect(self, address, size);
    } else {
        ucx_link_make_endpoint(
            self, (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (const void *)address});
    }
    program_state_resume(&program);
    poller_touch(&link->poller);
}

static bool is_connected(struct link *link)
{
    return ucx_link_of(link)->flush.is_over;
}

static void send_warm_up(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    self->has_sent_warm_up = true;
    ucx_cm_stop_listening(&self->cm);
    if (!has_room_for_step(link)) {
        return;
    }
    ucp_request_param_t params = ucx_eager_params(&self->warm_up, link);
    params.flags |= UCP_AM_SEND_FLAG_REPLY;
    struct ucx_call call = ucx_link_enter(self);
    ucx_request_follow(&self->warm_up, ucp_am_send_nbx(self->endpoint, AM_WARM_UP, NULL, 0, warm_up_payload,
                                                       sizeof warm_up_payload, &params));
    ucx_link_leave(call);
    poller_touch(&link->poller);
}

static int start(struct link *link, char *list, size_t capacity, struct failure *failure)
{
    struct ucx_link *self = ucx_link_of(link);
    struct ucx_call call = ucx_link_enter(self);
    char *lanes = ucx_report_lanes(self->endpoint);
    ucx_link_leave(call);
    if (lanes == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    /* Datagram transports have no put or get of their own. */
    link->capabilities.is_one_sided =
        self->kind == UCX_RDMA && (strstr(lanes, "rc_") != NULL || strstr(lanes, "dc_") != NULL);
    char *rest_of_lanes = lanes;
    for (const char *lane = strsep(&rest_of_lanes, ","); rest_of_lanes != NULL; lane = strsep(&rest_of_lanes, ",")) {
        if (strstr(list, lane) == NULL) {
            text_add_item(list, capacity, ",", "%s", lane);
        }
    }
    free(lanes);
    return UCOMM_OK;
}

static struct link_handles handles(struct link *link)
{
    const struct ucx_link *self = ucx_link_of(link);
    return (struct link_handles){self->ucp_context, self->worker, self->endpoint};
}

#define OF_EVERY_BACKEND .arm = ucx_link_arm, .destroy = ucx_link_destroy, .start = start, .handles = handles

/* Of a link that is ready. */
static const struct link_backend backends[] = {
    [UCX_SHARED_MEMORY] = {OF_EVERY_BACKEND, .progress = ucx_link_progress_shared_memory,
                           .transmit = ucx_link_transmit_shared_memory},
    [UCX_RDMA] = {OF_EVERY_BACKEND, .progress = ucx_link_progress, .transmit = ucx_link_transmit,
                  .zero_copy = &ucx_zero_copy},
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

int ucx_link_open(const struct link_owner *owner, const struct ucx_link_plan *plan, struct link **link,
                  struct failure *failure)
{
    static const struct setup_backend setup = {append_address, connect_to, is_connected, finish};
    static const struct link_backend backend = {OF_EVERY_BACKEND, .progress = progress_set_up,
                                                .transmit = ucx_link_transmit, .setup = &setup};

    struct ucx_link *self = malloc(sizeof *self);
    int status = self != NULL ? context_count_link(owner->worker->context, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    *self = (struct ucx_link){.kind = plan->kind,
                              .context = owner->worker->context,
                              .flush.succeeded = report_step,
                              .warm_up.succeeded = report_step,
                              .packet.succeeded = unblock,
                              .cm = plan->cm};
    self->packet_params = ucx_eager_params(&self->packet, &self->link);
    list_init(&self->keys);
    list_init(&self->rendezvous);
    link_init(&self->link, &owner->worker->engine, &backend, &shapes[plan->kind], owner->client,
              owner->socket->on_change);
    self->link.capabilities =
        (struct link_capabilities){.may_lag_socket = plan->kind == UCX_TCP || plan->kind == UCX_RDMA,
                                   .maps_memory = plan->kind == UCX_SHARED_MEMORY};
    if (plan->kind == UCX_SHARED_MEMORY) {
        bulk_copy_open(&self->bulk_copy);
    }
    struct program_state program;
    program_state_suspend(&program);
    struct ucx_call call = ucx_link_enter(self);
    status = start_worker(self, &plan->route, failure);
    ucx_link_leave(call);
    program_state_resume(&program);
    if (status != UCOMM_OK) {
        link_destroy(&self->link);
        return status;
    }
    poller_touch(&self->link.poller);
    *link = &self->link;
    return UCOMM_OK;
}
