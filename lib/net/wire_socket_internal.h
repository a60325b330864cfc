/* What wire_socket.c and wire_reader.c call in each other. */
#ifndef UCOMM_NET_WIRE_SOCKET_INTERNAL_H
#define UCOMM_NET_WIRE_SOCKET_INTERNAL_H

#include "net/wire_socket.h"

/* The first error stands. */
void wire_socket_end(struct wire_socket *socket, int error);

/* Reads from the kernel at most once. Returns whether there was anything. */
bool wire_socket_read_some(struct wire_socket *socket);

#endif
