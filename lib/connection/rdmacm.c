#include "connection/rdmacm.h"

bool rdmacm_is_wanted(const struct connection *connection)
{
    return ((connection->ours.links | connection->theirs.links) & LINK_RDMACM) != 0;
}

static uint64_t client_id_of(const struct hello *client)
{
    uint64_t id = (uint64_t)client->identity.pid << 16 | client->client_port;
    for (size_t part = 0; part < IDENTITY_PARTS; part++) {
        id = id * 31 + client->identity.parts[part];
    }
    return id;
}

int rdmacm_plan(const struct connection *connection, struct ucx_link_request *request, struct failure *failure)
{
    if (socket_address_is_loopback(&connection->local)) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the control socket is on loopback, not on an RDMA device's address");
    }
    bool listens = connection->ours.is_listener;
    request->route.uses_rdmacm = true;
    request->cm = (struct ucx_cm){.is_used = true,
                                  .listens = listens,
                                  .client_id = client_id_of(listens ? &connection->theirs : &connection->ours)};
    memcpy(&request->cm.address, listens ? &connection->local : &connection->remote, sizeof connection->local);
    return UCOMM_OK;
}
