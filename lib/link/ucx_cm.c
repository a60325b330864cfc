#include "link/ucx_cm.h"

#include "link/ucx_request.h"
#include "ucx/support.h"

#include <netinet/in.h>

#define PORT_SIZE 2

/* Both families keep it in one place. */
static in_port_t *port_of(struct sockaddr_storage *address)
{
    return &((struct sockaddr_in *)address)->sin_port;
}

static ucs_sock_addr_t address_with_port(struct ucx_cm *cm, uint16_t port)
{
    *port_of(&cm->address) = htons(port);
    return (ucs_sock_addr_t){(struct sockaddr *)&cm->address, cm->address.ss_family == AF_INET6
                                                                  ? sizeof(struct sockaddr_in6)
                                                                  : sizeof(struct sockaddr_in)};
}

static void request_arrived(ucp_conn_request_h request, void *link)
{
    struct ucx_link *self = link;
    ucp_conn_request_attr_t from = {.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID};
    if (self->endpoint != NULL || self->link.is_muted || ucp_conn_request_query(request, &from) != UCS_OK ||
        from.client_id != self->cm.client_id) {
        ucp_listener_reject(self->cm.listener, request);
        return;
    }
    ucx_link_make_endpoint(self,
                           (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request});
}

static int start_listening(struct ucx_link *self, uint16_t *port, struct failure *failure)
{
    ucp_listener_params_t params = {.field_mask =
                                        UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
                                    .sockaddr = address_with_port(&self->cm, 0),
                                    .conn_handler = {request_arrived, self}};
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    ucp_listener_h listener;
    ucx_clear_errors();
    ucs_status_t status = ucp_listener_create(self->worker, &params, &listener);
    if (status == UCS_OK) {
        self->cm.listener = listener;
        status = ucp_listener_query(listener, &bound);
    }
    if (status != UCS_OK) {
        return ucx_fail(failure, status, "listen on the control socket's address, which must be an RDMA device's");
    }
    *port = ntohs(*port_of(&bound.sockaddr));
    return UCOMM_OK;
}

int ucx_cm_address(struct ucx_link *self, struct byte_queue *bytes, struct failure *failure)
{
    uint16_t port = 0;
    int status = self->cm.listens ? start_listening(self, &port, failure) : UCOMM_OK;
    uint8_t encoded[PORT_SIZE];
    store_le(encoded, sizeof encoded, port);
    return status != UCOMM_OK || byte_queue_push(bytes, encoded, sizeof encoded) ? status : FAIL_NO_MEMORY(failure);
}

void ucx_cm_connect(struct ucx_link *self, const uint8_t *bytes, size_t size)
{
    if (size < PORT_SIZE) {
        link_fail(&self->link, &(struct failure){UCOMM_E_PROTOCOL, "the peer has not told its rdmacm port"});
    } else if (!self->cm.listens) {
        ucx_link_make_endpoint(
            self, (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_FLAGS,
                                    .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER | UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID,
                                    .sockaddr = address_with_port(&self->cm, (uint16_t)load_le(bytes, PORT_SIZE))});
    }
}

void ucx_cm_stop_listening(struct ucx_cm *cm)
{
    if (cm->listener != NULL) {
        ucp_listener_destroy(cm->listener);
        cm->listener = NULL;
    }
}
