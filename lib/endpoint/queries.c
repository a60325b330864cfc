/* What an endpoint tells about itself. */
#include "connection/zero_copy_path.h"
#include "endpoint/endpoint.h"
#include "ucomm/inspect.h"

ucomm_worker *ucomm_endpoint_worker(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->worker : NULL;
}

int ucomm_endpoint_set_user_data(ucomm_endpoint *endpoint, void *user_data)
{
    int status = process_check_handle(endpoint, "the endpoint");
    if (status == UCOMM_OK) {
        endpoint->user_data = user_data;
    }
    return status;
}

void *ucomm_endpoint_user_data(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->user_data : NULL;
}

/* A stand-in has none. One that is only waiting to share it tells nothing of its link. */
static const struct connection *connection_of(const ucomm_endpoint *endpoint)
{
    static const struct connection none;
    const struct session *session = endpoint != NULL ? &endpoint->session : NULL;
    return session != NULL && session->trunk != NULL && (session->route == 0 || session->has_opened)
               ? &session->trunk->connection
               : &none;
}

const char *ucomm_endpoint_local_address(const ucomm_endpoint *endpoint)
{
    return connection_of(endpoint)->local_text;
}

const char *ucomm_endpoint_peer_address(const ucomm_endpoint *endpoint)
{
    const char *reached = connection_of(endpoint)->peer_text;
    return endpoint != NULL && reached[0] == '\0' ? endpoint->dialed : reached;
}

int ucomm_endpoint_link(const ucomm_endpoint *endpoint)
{
    return (int)connection_of(endpoint)->link_kind;
}

const char *ucomm_endpoint_link_reason(const ucomm_endpoint *endpoint)
{
    return connection_of(endpoint)->link_reason;
}

const char *ucomm_endpoint_transports(const ucomm_endpoint *endpoint)
{
    return connection_of(endpoint)->transports;
}

uint64_t ucomm_endpoint_queued_bytes(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->session.queued_bytes : 0;
}

static int find_path(const ucomm_endpoint *endpoint, bool is_on_device, const char **reason)
{
    const struct session *session = &endpoint->session;
    if (session->link == NULL || connection_of(endpoint)->link == NULL) {
        *reason = session_is_failing(session) ? session->end.cause : "the connection is not up";
        return UCOMM_PATH_NONE;
    }
    if (is_on_device && cuda_absence != NULL) {
        *reason = cuda_absence;
        return UCOMM_PATH_NONE;
    }
    return zero_copy_path_describe(connection_of(endpoint), is_on_device, reason);
}

int ucomm_endpoint_path(const ucomm_endpoint *endpoint, uint32_t memory, const char **reason)
{
    const char *why = "";
    int path = process_check_handle(endpoint, "the endpoint");
    if (path == UCOMM_OK && memory != UCOMM_MEMORY_HOST && memory != UCOMM_MEMORY_CUDA) {
        path = FAIL_CALL(UCOMM_E_INVALID, "memory is %u, not UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA", memory);
    } else if (path == UCOMM_OK) {
        path = find_path(endpoint, memory == UCOMM_MEMORY_CUDA, &why);
    }
    if (reason != NULL) {
        *reason = why;
    }
    return path;
}

static const struct ucx_link *ucx_link_under(const ucomm_endpoint *endpoint)
{
    static const struct ucx_link none;
    const struct connection *connection = connection_of(endpoint);
    bool has_one = connection->link != NULL && connection->link_kind != UCOMM_LINK_SOCKET &&
                   endpoint->session.link != NULL && !process_is_forked;
    return has_one ? ucx_link_of(connection->link) : &none;
}

struct ucp_ep *ucomm_endpoint_ucp_ep(const ucomm_endpoint *endpoint)
{
    return ucx_link_under(endpoint)->endpoint;
}

struct ucp_worker *ucomm_endpoint_ucp_worker(const ucomm_endpoint *endpoint)
{
    return ucx_link_under(endpoint)->worker;
}

struct ucp_context *ucomm_endpoint_ucp_context(const ucomm_endpoint *endpoint)
{
    return ucx_link_under(endpoint)->ucp_context;
}
