/* Resolves a name on a thread of its own, since getaddrinfo blocks and cannot be interrupted. */
#ifndef UCOMM_CONNECTION_RESOLVER_H
#define UCOMM_CONNECTION_RESOLVER_H

#include "connection/address.h"

struct resolution;

int resolution_start(const struct address *address, struct resolution **resolution, struct failure *failure);

/* Becomes readable when the result is in. */
int resolution_fd(const struct resolution *resolution);
int resolution_result(struct resolution *resolution, struct address_list *list, struct failure *failure);

/* At any time. A thread that is still waiting cleans up after itself. */
void resolution_drop(struct resolution *resolution);

#endif
