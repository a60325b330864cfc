#include "link/ucx_link.h"

#include "link/ucx_request.h"
#include "ucx/guest.h"
#include "ucx/report.h"

#include <stdlib.h>

#define FAULT_CHECK_PERIOD (100 * MILLISECOND)

/* The start of a packet is fetched while its frame finds its way. The processor follows on from there by itself. */
#define PREFETCHED_MAX (4 * KIB)

/* Too long to go inline, so that it makes UCX do the wire-up that it would otherwise spring on a later send. */
static const uint8_t warm_up_payload[2 * KIB];

static const struct link_shape shapes[] = {
    [UCX_SHARED_MEMORY] = {.fragment = SHARED_MEMORY_FRAGMENT,
                           .data_fragment = SHARED_MEMORY_FRAGMENT,
                           .pack_limit = KIB,
                           .pack_capacity = 8 * KIB,
                           .window = SHARED_MEMORY_WINDOW},
    [UCX_CUDA_IPC] = {0},
    [UCX_RDMA] = {.fragment = RDMA_FRAGMENT,
                  .data_fragment = RDMA_FRAGMENT,
                  .pack_limit = RDMA_FRAGMENT,
                  .pack_capacity = RDMA_FRAGMENT + FRAME_HEADER_SIZE,
                  .often_holds = true},
    [UCX_TCP] = {.fragment = TCP_FRAGMENT,
                 .data_fragment = TCP_DATA_FRAGMENT,
                 .pack_limit = TCP_FRAGMENT,
                 .pack_capacity = TCP_FRAGMENT + FRAME_HEADER_SIZE,
                 .calls_kernel = true,
                 .reads_first = true,
                 .often_holds = true},
};

OFF_HOT_PATH static bool rest(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    bool has_entered = ucx_link_enter(self);
    ucs_status_t status = ucp_worker_arm(self->worker);
    /* Verbs signals only the completions that come after the arming, and UCX does not look for one just before it. */
    if (status == UCS_OK && self->kind == UCX_RDMA && ucp_worker_progress(self->worker) > 0) {
        link->poller.has_worked = true;
        status = UCS_ERR_BUSY;
    }
    ucx_link_leave(has_entered);
    /* A CUDA copy that has faulted never completes in UCX, and this is the only sign of it. */
    if (status == UCS_ERR_IO_ERROR && self->device != NULL) {
        link_fail(link, &(struct failure){UCOMM_E_DEVICE, "a CUDA copy that UCX made has failed"});
    }
    return status == UCS_OK;
}

OFF_HOT_PATH static bool progress_on_device(struct ucx_link *self)
{
    bool has_entered = ucx_link_enter(self);
    unsigned events = ucp_worker_progress(self->worker);
    ucx_link_leave(has_entered);
    /* A worker that spins for ever does not rest, and would never learn of a faulted copy. */
    uint64_t now = self->link.poller.engine->recent_time;
    if (!list_is_empty(&self->tickets) && now >= self->next_fault_check) {
        self->next_fault_check = now + FAULT_CHECK_PERIOD;
        rest(&self->link);
    }
    return events > 0;
}

static bool progress(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    return self->device != NULL ? progress_on_device(self) : ucp_worker_progress(self->worker) > 0;
}

static ucp_request_param_t eager_params(struct link_request *request, struct link *link)
{
    ucp_request_param_t params = ucx_request_prepare(request, link);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    params.flags = UCP_AM_SEND_FLAG_EAGER;
    params.memory_type = UCS_MEMORY_TYPE_HOST;
    return params;
}

OFF_HOT_PATH static ucs_status_ptr_t send_in_bulk(struct ucx_link *self, const uint8_t *header, const uint8_t *rest,
                                                  size_t rest_size)
{
    struct bulk_copy *copy = &self->bulk_copy;
    copy->header = header;
    copy->rest = rest;
    copy->rest_size = rest_size;
    ucp_request_param_t params = self->packet_params;
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    params.datatype = copy->datatype;
    return ucp_am_send_nbx(self->endpoint, AM_PACKET, NULL, 0, copy, 1, &params);
}

static ucs_status_ptr_t send_packet(struct ucx_link *self, const uint8_t *head, size_t head_size, const uint8_t *body,
                                    size_t body_size)
{
    const ucp_request_param_t *params = &self->packet_params;
    size_t rest_size = head_size + body_size - FRAME_HEADER_SIZE;
    self->packet.is_over = false;
    if (rest_size >= BULK_COPY_MIN && self->bulk_copy.datatype != 0) {
        return send_in_bulk(self, head, body_size == 0 ? head + FRAME_HEADER_SIZE : body, rest_size);
    }
    return body_size == 0 ? ucp_am_send_nbx(self->endpoint, AM_PACKET, NULL, 0, head, head_size, params)
                          : ucp_am_send_nbx(self->endpoint, AM_PACKET, head, head_size, body, body_size, params);
}

static void unblock(struct link_request *request)
{
    request->link->is_blocked = false;
}

HOT_PATH static bool transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body,
                              size_t body_size)
{
    ucs_status_ptr_t result = send_packet(ucx_link_of(link), head, head_size, body, body_size);
    if (result == NULL) {
        return true;
    }
    link->is_blocked = true;
    ucx_request_follow(&ucx_link_of(link)->packet, result);
    return !link->is_blocked;
}

HOT_PATH static ucs_status_t packet_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                            const ucp_am_recv_param_t *param)
{
    if (ucx_link_of(link)->is_dying || (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) {
        return UCS_OK;
    }
    for (size_t at = CACHE_LINE; at < size && at < PREFETCHED_MAX; at += CACHE_LINE) {
        __builtin_prefetch((const char *)data + at, 0, 2);
    }
    if (header_size == 0) {
        link_take_packet(link, data, size, NULL, 0);
    } else {
        link_take_packet(link, header, header_size, data, size);
    }
    return UCS_OK;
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
    self->peer_is_warm = true;
    if (!self->is_dying) {
        link_report_change(link);
    }
    return UCS_OK;
}

static ucs_status_t set_handlers(struct ucx_link *self)
{
    static const ucp_am_recv_callback_t handlers[] = {
        [AM_PACKET] = packet_arrived, [AM_WARM_UP] = warm_up_arrived, [AM_DIRECT] = ucx_direct_arrived};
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
    int status = ucx_runtime_context(&self->context->ucx, self->kind, route, &context, failure);
    if (status == UCOMM_OK) {
        status = process_check_spare_descriptors(failure);
    }
    if (status != UCOMM_OK) {
        return status;
    }
    self->ucp_context = context;
    self->can_move_device_memory = supports_cuda(context);
    if (self->kind == UCX_CUDA_IPC && !self->can_move_device_memory) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "UCX does not recognise CUDA memory");
    }

    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_CLIENT_ID,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                  .client_id = self->cm.client_id};
    ucp_worker_h worker;
    sigset_t signals;
    ucx_forget_complaints();
    process_block_signals(&signals);
    ucs_status_t result = ucp_worker_create(context, &params, &worker);
    process_restore_signals(&signals);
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

int ucx_link_open(const struct ucx_link_request *request, struct link **link, struct failure *failure)
{
    static const struct link_backend backend = {progress, rest, transmit, ucx_link_destroy};

    struct ucx_link *self = malloc(sizeof *self);
    int status = self != NULL ? context_count_link(request->worker->context, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    *self = (struct ucx_link){.kind = request->kind,
                              .context = request->worker->context,
                              .flush.succeeded = report_step,
                              .warm_up.succeeded = report_step,
                              .packet.succeeded = unblock,
                              .cm = request->cm,
                              .device = request->device};
    self->packet_params = eager_params(&self->packet, &self->link);
    list_init(&self->keys);
    list_init(&self->tickets);
    link_init(&self->link, &request->worker->engine, &backend, &shapes[request->kind], request->client,
              request->on_change);
    if (request->kind == UCX_SHARED_MEMORY) {
        bulk_copy_open(&self->bulk_copy);
    }
    bool has_entered = ucx_link_enter(self);
    status = start_worker(self, &request->route, failure);
    ucx_link_leave(has_entered);
    if (status != UCOMM_OK) {
        link_destroy(&self->link);
        return status;
    }
    poller_touch(&self->link.poller);
    *link = &self->link;
    return UCOMM_OK;
}

int ucx_link_address(struct link *link, struct byte_queue *bytes, struct failure *failure)
{
    if (ucx_link_of(link)->cm.is_used) {
        return ucx_cm_address(ucx_link_of(link), bytes, failure);
    }
    ucp_worker_h worker = ucx_link_of(link)->worker;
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

static void endpoint_failed(void *link, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    ucx_forget_complaints();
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
    bool has_entered = ucx_link_enter(self);
    ucx_forget_complaints();
    ucs_status_t status = ucp_ep_create(self->worker, &params, &self->endpoint);
    if (status != UCS_OK) {
        ucx_link_fail(link, status, "connect");
    } else if (!link->is_muted) {
        ucp_request_param_t flush = ucx_request_prepare(&self->flush, link);
        ucx_request_follow(&self->flush, ucp_ep_flush_nbx(self->endpoint, &flush));
    }
    ucx_link_leave(has_entered);
}

void ucx_link_connect(struct link *link, const uint8_t *address, size_t size)
{
    struct ucx_link *self = ucx_link_of(link);
    if (self->cm.is_used) {
        ucx_cm_connect(self, address, size);
    } else {
        ucx_link_make_endpoint(
            self, (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (const void *)address});
    }
    poller_touch(&link->poller);
}

void ucx_link_warm_up(struct link *link)
{
    struct ucx_link *self = ucx_link_of(link);
    ucx_cm_stop_listening(&self->cm);
    ucp_request_param_t params = eager_params(&self->warm_up, link);
    params.flags |= UCP_AM_SEND_FLAG_REPLY;
    bool has_entered = ucx_link_enter(self);
    ucx_request_follow(&self->warm_up, ucp_am_send_nbx(self->endpoint, AM_WARM_UP, NULL, 0, warm_up_payload,
                                                       sizeof warm_up_payload, &params));
    ucx_link_leave(has_entered);
    poller_touch(&link->poller);
}

int ucx_link_list_transports(struct link *link, char *list, size_t capacity, struct failure *failure)
{
    struct ucx_link *self = ucx_link_of(link);
    bool has_entered = ucx_link_enter(self);
    char *lanes = ucx_report_lanes(self->endpoint);
    ucx_link_leave(has_entered);
    if (lanes == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    char *rest_of_lanes = lanes;
    for (const char *lane = strsep(&rest_of_lanes, ","); rest_of_lanes != NULL; lane = strsep(&rest_of_lanes, ",")) {
        if (strstr(list, lane) == NULL) {
            text_add_item(list, capacity, ",", "%s", lane);
        }
    }
    free(lanes);
    return UCOMM_OK;
}
