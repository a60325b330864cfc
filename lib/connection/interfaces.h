/* This host's network interfaces. */
#ifndef UCOMM_CONNECTION_INTERFACES_H
#define UCOMM_CONNECTION_INTERFACES_H

#include "connection/address.h"

/* Writes the name of the interface that has this address. Fails if none has. */
int interface_of_address(const union socket_address *address, char name[IF_NAMESIZE], struct failure *failure);

/* The addresses that other hosts may be able to reach, best first. */
int interfaces_list_reachable(bool only_ipv4, size_t limit, struct address_list *list, struct failure *failure);

#endif
