/* A connection before it is open: the hellos, and trying links until one is up. For connection.c. */
#ifndef UCOMM_CONNECTION_HANDSHAKE_H
#define UCOMM_CONNECTION_HANDSHAKE_H

#include "connection/connection.h"

void handshake_take(struct connection *connection, const struct wire_frame *frame);
void handshake_process(struct connection *connection);
void handshake_stop(struct connection *connection);

#endif
