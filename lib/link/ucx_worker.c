/* Making a UCP worker, and what the set-up of any UCX link needs of it. */
#include "base/float_mode.h"
#include "link/ucx_common.h"
#include "ucx/patches.h"
#include "ucx/report.h"
#include "ucx/sockets.h"
#include "ucx/support.h"

#include <stdlib.h>

/* What must be free at each step of the set-up, for tcp's buffers. Later steps allocate nothing of that size. */
#define SPARE_MEMORY_PER_STEP (8 * MIB)

static ucs_status_t set_handlers(ucp_worker_h worker, const struct ucx_worker_plan *plan)
{
    ucs_status_t status = UCS_OK;
    for (unsigned id = 0; plan->handlers[id] != NULL && status == UCS_OK; id++) {
        ucp_am_handler_param_t params = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                       UCP_AM_HANDLER_PARAM_FIELD_ARG |
                                                       UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
                                         .id = id,
                                         .flags = UCP_AM_FLAG_WHOLE_MSG,
                                         .cb = plan->handlers[id],
                                         .arg = plan->arg};
        status = ucp_worker_set_am_recv_handler(worker, &params);
    }
    return status;
}

int ucx_worker_open(struct ucx_worker *worker, const struct ucx_worker_plan *plan, struct failure *failure)
{
    *worker = (struct ucx_worker){.context = plan->context, .socket_owner = private_new_owner()};
    TRY(ucx_check_room(failure));
    if (!ucx_reserve_open(&worker->reserve)) {
        return FAIL_NO_MEMORY(failure);
    }
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_CLIENT_ID,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                  .client_id = plan->client_id};
    ucp_worker_h handle;
    ucx_clear_errors();
    ucx_claim_sockets(worker->socket_owner);
    ucs_status_t result = ucp_worker_create(plan->context, &params, &handle);
    ucx_claim_sockets(0);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "make a worker");
    }
    worker->handle = handle;

    result = set_handlers(handle, plan);
    if (result == UCS_OK) {
        result = ucp_worker_get_efd(handle, &worker->event_fd);
    }
    return result == UCS_OK ? UCOMM_OK : ucx_fail(failure, result, "prepare a worker");
}

int ucx_worker_wake(const struct ucx_worker *worker, struct poller *poller, struct failure *failure)
{
    int error = poller_watch(poller, worker->event_fd);
    return error == 0 ? UCOMM_OK : FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot watch UCX's descriptor");
}

void ucx_worker_close(struct ucx_worker *worker)
{
    ucx_reserve_close(&worker->reserve);
    if (worker->handle != NULL) {
        struct float_mode program = float_mode_enter();
        ucx_fail_sends(true);
        ucp_worker_destroy(worker->handle);
        ucx_fail_sends(false);
        float_mode_leave(program);
        worker->handle = NULL;
    }
}

int ucx_worker_append_address(const struct ucx_worker *worker, struct byte_queue *bytes, struct failure *failure)
{
    ucp_address_t *address;
    size_t size;
    ucs_status_t result = ucp_worker_get_address(worker->handle, &address, &size);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "give a worker's address");
    }
    bool is_copied = byte_queue_push(bytes, address, size);
    ucp_worker_release_address(worker->handle, address);
    return is_copied ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}

bool ucx_has_room_for_step(struct link *link)
{
    struct failure failure;
    bool has_room = process_check_spare_memory(SPARE_MEMORY_PER_STEP, &failure) == UCOMM_OK;
    if (!has_room) {
        link_fail(link, &failure);
    }
    return has_room;
}

static void endpoint_failed(void *link, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    ucx_clear_errors();
    ucx_link_fail(link, status, "reach the peer");
}

void ucx_handle_errors(ucp_ep_params_t *params, struct link *link)
{
    params->field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params->err_mode = UCP_ERR_HANDLING_MODE_PEER;
    params->err_handler = (ucp_err_handler_t){endpoint_failed, link};
}

int ucx_list_transports(struct link *link, char *list, size_t capacity, struct failure *failure)
{
    ucp_ep_h endpoint = link->backend->handles(link).endpoint;
    if (endpoint == NULL) {
        *failure = link->failure;
        return failure_status(failure);
    }
    struct float_mode program = float_mode_enter();
    char *lanes = ucx_report_lanes(endpoint);
    float_mode_leave(program);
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
