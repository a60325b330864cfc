/* What dialer.c and dialer_proof.c call in each other. */
#ifndef UCOMM_NET_DIALER_INTERNAL_H
#define UCOMM_NET_DIALER_INTERNAL_H

#include "net/dialer.h"

/* Takes over the private socket, and ends in `done` or in dialer_go_on_after. */
void dialer_start_authenticating(struct dialer *dialer, int fd, const union socket_address *target);

/* Harmless if none is under way. The frame is as for authentication_stop. */
void dialer_stop_authenticating(struct dialer *dialer, const struct wire_frame *last);

/* Resumes the race after a failed proof. It may call `done`. */
void dialer_go_on_after(struct dialer *dialer, struct failure *failure);

#endif
