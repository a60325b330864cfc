/* A UCX datatype that copies a long packet into a shared-memory queue, in the way that is quickest now.
 *
 * Ordinary stores are twice as fast as streaming ones when the two cores share a cache. When they do not, each store
 * first takes the line back from the reader, and streaming past the caches is up to ten times as fast. Processes move,
 * so the link keeps timing both ways.
 */
#ifndef UCOMM_LINK_BULK_COPY_H
#define UCOMM_LINK_BULK_COPY_H

#include "net/wire_frame.h"

#include <ucp/api/ucp.h>

/* Packets with fewer bytes than this after their first header are left to UCX: so few ordinary stores run at full
 * speed even between distant cores. */
#define BULK_COPY_MIN (2 * KIB)

struct bulk_copy {
    ucp_datatype_t datatype; /* 0 if it could not be made; UCX then copies by itself */

    /* The packet that is being sent. Its header is copied right in front of the rest, to save the reader a miss. */
    const uint8_t *header;
    const uint8_t *rest;
    size_t rest_size;

    uint64_t cached_cost;
    uint64_t streamed_cost;
    unsigned copies;
};

void bulk_copy_open(struct bulk_copy *copy);
void bulk_copy_close(struct bulk_copy *copy);

#endif
