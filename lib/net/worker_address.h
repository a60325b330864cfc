/* A listener's addresses and identity as text that can be stored. See docs/wire.md. */
#ifndef UCOMM_NET_WORKER_ADDRESS_H
#define UCOMM_NET_WORKER_ADDRESS_H

#include "net/own_addresses.h"

/* Whether the text, which has no spaces around it, is meant as a worker address, even a damaged one. */
bool worker_address_is_meant(const char *text, size_t length);

/* Keeps those of the listener's addresses that can lead to it from here, which may be none. The path of a Unix socket
 * is a bare name if the address is that of a rank, in the folder where its group met. */
int worker_address_parse(const char *text, size_t length, struct address *address, struct failure *failure);

/* The text has UCOMM_WORKER_ADDRESS_MAX bytes. */
int worker_address_format(const union socket_address *bound, const struct host_choice *choice, uint64_t listener_id,
                          char *text, struct failure *failure);
void worker_address_format_unix(const char *path, uint64_t listener_id, char *text);

#endif
