/* Whether, and over which link, a payload can move straight between the users' buffers. See link/link_set.h. */
#ifndef UCOMM_CONNECTION_ZERO_COPY_PATH_H
#define UCOMM_CONNECTION_ZERO_COPY_PATH_H

#include "connection/connection.h"

/* For the sender: whether its buffer could go by zero-copy. The connection is open. */
static inline bool zero_copy_path_suits(struct connection *connection, const struct place *place, size_t length)
{
    return link_set_suits_zero_copy(&connection->links, place, length);
}

/* For the receiver, once the sender has said yes. After ZERO_COPY_WAIT, ask again at LANE_OPENED or
 * LANE_ZERO_COPY_SETTLED. */
static inline enum zero_copy_answer zero_copy_path_request(struct connection *connection, const struct place *place,
                                                           size_t length)
{
    return link_set_request_zero_copy(&connection->links, place, length);
}

/* A mapped buffer stays readable after its sender has given up and reused it, so the receiver needs a SEAL to say that
 * this did not happen. Where an adapter moves the bytes, giving up takes the access away. */
static inline bool zero_copy_path_needs_seal(const struct connection *connection)
{
    return connection->links.link == NULL || connection->links.link->capabilities.maps_memory;
}

/* The link to send the parts on, or NULL if the peer cannot have been told ZERO_COPY_YES. */
static inline struct link *zero_copy_path_link(const struct connection *connection)
{
    return link_set_zero_copy_link(&connection->links);
}

#endif
