/* One side's settings of a connection, checked and with the defaults filled in. */
#ifndef UCOMM_CONNECTION_SETTINGS_H
#define UCOMM_CONNECTION_SETTINGS_H

#include "ucomm/endpoint.h"

#define ALL_LINKS (UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET)

/* The kernel's keepalive probes come at most once a second. */
#define PARTITION_TIMEOUT_MIN_MS 3000
#define HEARTBEAT_TIMEOUT_MIN_MS 100

/* Failure is recorded as the call's. */
int settings_read(const ucomm_endpoint_options *given, ucomm_endpoint_options *settings);

#endif
