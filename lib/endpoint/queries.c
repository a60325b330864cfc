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

const char *ucomm_endpoint_local_address(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->connection.local_text : "";
}

const char *ucomm_endpoint_peer_address(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->connection.peer_text : "";
}

int ucomm_endpoint_link(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? (int)endpoint->connection.link_kind : 0;
}

const char *ucomm_endpoint_link_reason(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->connection.link_reason : "";
}

const char *ucomm_endpoint_transports(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->connection.transports : "";
}

uint64_t ucomm_endpoint_queued_bytes(const ucomm_endpoint *endpoint)
{
    return endpoint != NULL ? endpoint->channel.sender.queued_bytes : 0;
}
