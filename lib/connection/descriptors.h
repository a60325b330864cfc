/* The descriptors that a session passes to its peer, over the control socket. A frame on the link then names each by
 * its number. That frame is lost if the session ends first, and the connection may go on for other sessions. So each
 * descriptor is marked with its session, and is closed with that unless it has been claimed. */
#ifndef UCOMM_CONNECTION_DESCRIPTORS_H
#define UCOMM_CONNECTION_DESCRIPTORS_H

#include "connection/session.h"

/* Fails unless the control socket is a Unix socket. */
int descriptors_check(const struct session *session, struct failure *failure);

/* The caller keeps `fd`. The number is 0 after a failure. */
int descriptors_pass(struct session *session, int fd, uint64_t *number, struct failure *failure);

/* Returns a private descriptor, or -1. Safe in a poller. */
int descriptors_claim(struct session *session, uint64_t number);
#define DESCRIPTOR_IS_MISSING "a descriptor did not arrive: one side is short of them (see ulimit -n)"

/* For connection.c, with each DESCRIPTOR frame, and for routing.c, as a session leaves its connection. */
void descriptors_take_frame(struct connection *connection, const struct wire_frame *frame);
void descriptors_drop(const struct session *session);

#endif
