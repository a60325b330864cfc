/* Choosing among this host's addresses those to give to other hosts. */
#ifndef UCOMM_NET_OWN_ADDRESSES_H
#define UCOMM_NET_OWN_ADDRESSES_H

#include "net/address.h"

/* Which of this host's addresses a listener on every address tells its peers. */
struct host_choice {
    const char *net_devices;           /* UCX's list; ignored unless it names an interface that has an address */
    const union socket_address *first; /* optional: an address that a peer is known to have reached */
};

/* The addresses that other hosts may be able to reach, best first. */
int own_addresses_list(const struct host_choice *choice, bool only_ipv4, struct address_list *list,
                       struct failure *failure);

#endif
