/* An attachment is the target's record that a peer reaches a region directly. It holds the key until the peer detaches.
 *
 * One-sided access also ends with the link. A mapping does not: a peer that was stopped can resume a copy long after we
 * have dropped its connection. So we keep a liveness fd, which is a duplicate of the control socket, and wait for the
 * peer to close its end. The peer does that only once it has stopped using its mappings, or by dying. It may be waiting
 * for us in the same way, so we shut down our direction as soon as our own remotes have detached, and no sooner.
 */
#ifndef UCOMM_RMA_ATTACHMENT_H
#define UCOMM_RMA_ATTACHMENT_H

#include "rma/rma_lane.h"

/* Answers an ATTACH with one of `paths`. Returns false, having sent nothing, if none leads to the region, or if it
 * would give more than the key does. */
bool attachment_grant(struct rma_lane *lane, struct exported_key *exported, unsigned paths);

/* Returns false if the peer has no such attachment. */
bool attachment_take_detach(struct rma_lane *lane, uint64_t id);

void attachments_end(struct rma_lane *lane);

/* For a worker that is being freed. */
void liveness_fds_drop(struct registry *registry);

#endif
