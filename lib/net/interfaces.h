/* This host's network interfaces. */
#ifndef UCOMM_NET_INTERFACES_H
#define UCOMM_NET_INTERFACES_H

#include "net/address.h"

#include <ifaddrs.h>

/* The list is for freeifaddrs. */
int interfaces_list(struct ifaddrs **entries, struct failure *failure);

/* Returns false unless the entry is an IP address of an interface that is up. */
bool interface_read_address(const struct ifaddrs *entry, union socket_address *address);
void interface_write_name(const struct ifaddrs *entry, char name[IF_NAMESIZE]);

/* Writes the name of the interface that has this address. Fails if none has. */
int interface_of_address(const union socket_address *address, char name[IF_NAMESIZE], struct failure *failure);

/* Adapts another host's list to this one. A link-local address is repeated for each interface that it could be behind,
 * since its own index means nothing here. An address that this host has too, as docker0's often is, goes last. */
void interfaces_adapt_list(struct address_list *list);

#endif
