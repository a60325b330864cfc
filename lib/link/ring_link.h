/* The parts of a backend that are the same for every link that a ring carries. Such a backend provides the ring's
 * memory and its doorbell, and takes its `progress` and `transmit` from here. */
#ifndef UCOMM_LINK_RING_LINK_H
#define UCOMM_LINK_RING_LINK_H

#include "link/link.h"

extern const struct link_shape link_ring_shape;

/* Takes two struct ring_memory. Call before the peer is told that the link is ready. */
void link_use_ring(struct link *link, void *in, void *out, void (*ring_doorbell)(struct ring *ring));

bool link_ring_progress(struct link *link);
void link_ring_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body,
                        size_t body_size);

/* The last step of `arm`, once the doorbell is armed. */
bool link_ring_sleep(struct link *link);

#endif
