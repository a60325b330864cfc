/* A key to a peer's memory, as UCX has packed it and this side has opened it. */
#ifndef UCOMM_LINK_REMOTE_KEY_H
#define UCOMM_LINK_REMOTE_KEY_H

#include "link/link.h"

struct link_rkey {
    struct list node; /* among its link's */
    size_t users;
    struct ucp_rkey *handle; /* NULL once the link has gone */
};

int link_rkey_open(struct link *link, const uint8_t *packed, size_t size, struct link_rkey **key,
                   struct failure *failure);

/* Returns the same key, which then takes one more close. */
struct link_rkey *link_rkey_share(struct link_rkey *key);

/* Takes NULL too. A key may be closed after its link has been destroyed. */
void link_rkey_close(struct link_rkey *key);

/* For a backend, before it destroys its UCP worker. */
void link_rkeys_disable(struct link *link);

#endif
