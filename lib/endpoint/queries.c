/* What an endpoint tells about itself. */
#include "endpoint/endpoint.h"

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
