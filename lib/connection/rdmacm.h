/* When a connection tries to set its RDMA link up through rdmacm, and between which addresses. */
#ifndef UCOMM_CONNECTION_RDMACM_H
#define UCOMM_CONNECTION_RDMACM_H

#include "connection/connection.h"

/* One side's wish is enough. It depends on the hellos alone. */
bool rdmacm_is_wanted(const struct connection *connection);

int rdmacm_plan(const struct connection *connection, struct ucx_link_request *request, struct failure *failure);

#endif
