/* Connects an RDMA link through UCX's connection manager, rdmacm, in place of a swap of worker addresses.
 *
 * The side that has our listener opens a UCX listener for this link alone, on the control socket's address, and sends
 * its port in place of a worker address. UCX's tcp manager, which junk can crash, is never opened.
 */
#include "link/rdma_link.h"
#include "ucx/support.h"

#define PORT_SIZE 2

static ucs_sock_addr_t address_with_port(struct rdma_cm *cm, uint16_t port)
{
    cm->address.v4.sin_port = htons(port); /* IPv6 keeps it in the same place */
    return (ucs_sock_addr_t){&cm->address.any, socket_address_size(&cm->address)};
}

static void request_arrived(ucp_conn_request_h request, void *link)
{
    struct rdma_link *self = link;
    ucp_conn_request_attr_t from = {.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID};
    /* The id tells our peer from a client of an earlier owner of the port. */
    if (self->endpoint != NULL || self->link.is_muted || ucp_conn_request_query(request, &from) != UCS_OK ||
        from.client_id != self->setup.peer_worker_id) {
        ucp_listener_reject(self->cm.listener, request);
        return;
    }
    rdma_make_endpoint(self, (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request});
}

static int start_listening(struct rdma_link *self, uint16_t *port, struct failure *failure)
{
    ucp_listener_params_t params = {.field_mask =
                                        UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
                                    .sockaddr = address_with_port(&self->cm, 0),
                                    .conn_handler = {request_arrived, self}};
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    ucp_listener_h listener;
    ucx_clear_errors();
    ucs_status_t status = ucp_listener_create(self->worker->ucx.handle, &params, &listener);
    if (status == UCS_OK) {
        self->cm.listener = listener;
        status = ucp_listener_query(listener, &bound);
    }
    if (status != UCS_OK) {
        return ucx_fail(failure, status, "listen on the control socket's address, which must be an RDMA device's");
    }
    *port = ntohs(((struct sockaddr_in *)&bound.sockaddr)->sin_port);
    return UCOMM_OK;
}

int rdma_cm_append_address(struct rdma_link *self, struct byte_queue *bytes, struct failure *failure)
{
    uint16_t port = 0;
    int status = self->cm.listens ? start_listening(self, &port, failure) : UCOMM_OK;
    uint8_t encoded[PORT_SIZE];
    store_le(encoded, sizeof encoded, port);
    return status != UCOMM_OK || byte_queue_push(bytes, encoded, sizeof encoded) ? status : FAIL_NO_MEMORY(failure);
}

bool rdma_cm_connect(struct rdma_link *self)
{
    const struct byte_queue *port = &self->setup.peer_address;
    if (port->size < PORT_SIZE) {
        link_fail(&self->link, &(struct failure){UCOMM_E_PROTOCOL, "the peer has not told its rdmacm port"});
        return false;
    }
    return rdma_make_endpoint(
        self, (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_FLAGS,
                                .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER | UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID,
                                .sockaddr = address_with_port(&self->cm, (uint16_t)load_le(port->memory, PORT_SIZE))});
}

void rdma_cm_stop_listening(struct rdma_cm *cm)
{
    if (cm->listener != NULL) {
        ucp_listener_destroy(cm->listener);
        cm->listener = NULL;
    }
}
