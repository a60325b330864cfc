#include "connection/zero_copy_path.h"

#include "base/log.h"
#include "ucomm/inspect.h"

/* NULL if there is none. */
static const char *obstacle_to_cuda_ipc(const struct connection *connection)
{
    if (connection->ours.identity.pid == connection->theirs.identity.pid) {
        return "CUDA IPC cannot be used within one process";
    }
    return connection->cuda_ipc.state == SETUP_FAILED
               ? connection->cuda_ipc.failure.cause
               : ucx_runtime_why_no_cuda(&connection->worker->context->ucx, UCX_CUDA_IPC);
}

static bool suits_cuda_ipc(struct connection *connection, const struct place *place)
{
    if (place->device == NULL || !place->suits_ucx || obstacle_to_cuda_ipc(connection) != NULL) {
        return false;
    }
    if (connection->cuda_ipc_device == NULL) {
        connection->cuda_ipc_device = place->device;
    }
    return connection->cuda_ipc_device == place->device;
}

bool zero_copy_path_suits(struct connection *connection, const struct place *place, size_t length)
{
    if (length <= connection->link->shape.fragment) {
        return false;
    }
    if (connection->link_kind == UCOMM_LINK_RDMA) {
        return ucx_link_takes(connection->link, place);
    }
    return connection->link_kind == UCOMM_LINK_SHARED_MEMORY && suits_cuda_ipc(connection, place);
}

enum zero_copy_answer zero_copy_path_request(struct connection *connection, const struct place *place, size_t length)
{
    if (connection->link == NULL) {
        return ZERO_COPY_WAIT;
    }
    if (!zero_copy_path_suits(connection, place, length)) {
        return ZERO_COPY_NO;
    }
    if (connection->link_kind == UCOMM_LINK_RDMA || connection->cuda_ipc.state == SETUP_UP) {
        return ZERO_COPY_YES;
    }
    connection->wants_cuda_ipc = true;
    task_queue(&connection->worker->engine, &connection->process);
    return ZERO_COPY_WAIT;
}

struct link *zero_copy_path_link(const struct connection *connection)
{
    if (connection->link_kind == UCOMM_LINK_RDMA) {
        return connection->link;
    }
    /* The peer's yes travels on the link, and can overtake its READY on the socket. */
    return connection->cuda_ipc.step == SAID_READY ? connection->cuda_ipc.link : NULL;
}

int zero_copy_path_describe(const struct connection *connection, bool is_on_device, const char **reason)
{
    *reason = "";
    if (connection->link_kind == UCOMM_LINK_RDMA) {
        const struct ucx_link *link = ucx_link_of(connection->link);
        if (is_on_device ? link->can_move_device_memory : link->can_move_host_memory) {
            return UCOMM_PATH_RDMA;
        }
        if (!is_on_device) {
            *reason = UCX_ABANDONING_CRASHES;
            return UCOMM_PATH_COPIED;
        }
        const char *objection = ucx_runtime_why_no_cuda(&connection->worker->context->ucx, UCX_RDMA);
        *reason = objection != NULL ? objection : "UCX does not recognise CUDA memory";
    } else if (!is_on_device) {
        return UCOMM_PATH_COPIED;
    } else if (connection->link_kind != UCOMM_LINK_SHARED_MEMORY) {
        *reason = "only the shared-memory and RDMA links can move device memory directly";
    } else if (connection->cuda_ipc.state == SETUP_UP) {
        return UCOMM_PATH_CUDA_IPC;
    } else if ((*reason = obstacle_to_cuda_ipc(connection)) == NULL) {
        *reason = "CUDA IPC is not set up: no large message has gone from cudaMalloc memory to cudaMalloc memory yet, "
                  "or the peer's UCX does not offer it";
    }
    return UCOMM_PATH_STAGED;
}

static void start_cuda_ipc(struct connection *connection)
{
    if (connection->cuda_ipc_device == NULL) {
        link_setup_decline(&connection->cuda_ipc, &connection->socket, LINK_CUDA_IPC,
                           &(struct failure){UCOMM_E_UNSUPPORTED, "no device memory was offered"});
        return;
    }
    struct ucx_link_request request = {.worker = connection->worker,
                                       .kind = UCX_CUDA_IPC,
                                       .device = connection->cuda_ipc_device,
                                       .client = connection->client,
                                       .on_change = &connection->process};
    link_setup_start(&connection->cuda_ipc, &connection->socket, LINK_CUDA_IPC, &request, 0);
}

void zero_copy_path_take(struct connection *connection, const struct wire_frame *frame)
{
    if (frame->word != LINK_CUDA_IPC || connection->link_kind != UCOMM_LINK_SHARED_MEMORY) {
        return; /* left over from a link that was given up */
    }
    if (connection->cuda_ipc.state == SETUP_IDLE) {
        start_cuda_ipc(connection);
    }
    link_setup_take(&connection->cuda_ipc, frame);
    task_queue(&connection->worker->engine, &connection->process);
}

void zero_copy_path_process(struct connection *connection)
{
    struct link_setup *setup = &connection->cuda_ipc;
    if (setup->state == SETUP_IDLE && connection->wants_cuda_ipc) {
        start_cuda_ipc(connection);
    }
    link_setup_advance(setup);
    if (connection->has_reported_cuda_ipc || setup->state == SETUP_IDLE || setup->state == SETUP_RUNNING) {
        return;
    }
    connection->has_reported_cuda_ipc = true;
    if (setup->state == SETUP_FAILED ||
        ucx_link_list_transports(setup->link, connection->transports, TRANSPORTS_MAX, &setup->failure) != UCOMM_OK) {
        log_line(UCOMM_LOG_WARNING, "CUDA IPC with %s: %s", connection->peer_text, setup->failure.cause);
    }
    connection->events->zero_copy_path_settled(connection);
}
