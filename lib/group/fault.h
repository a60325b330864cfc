/* How all ranks learn that the group has failed, and which rank is at fault.
 *
 * A rank that finds a fault sends FAULT to every rank that it is connected to, and each of those does the same, once.
 * FAULT travels on the control socket, so it arrives before the end of a connection whose rank exits on hearing it.
 */
#ifndef UCOMM_GROUP_FAULT_H
#define UCOMM_GROUP_FAULT_H

#include "group/peer.h"

void fault_init(ucomm_group *group);

/* Takes a frame from the control socket. Returns false if the frame breaks the protocol. */
bool fault_take_frame(struct peer *peer, const struct wire_frame *frame);

/* Fails the group with what another rank has found, unless it has failed already. */
void fault_take(ucomm_group *group, const struct fault *fault);

/* Some rank is shrinking the failed group. Queues fault_disconnect_all. */
void fault_note_shrink(ucomm_group *group);

/* Passes SHRINKING on, and ends every connection with the group's status, so that no operation waits for a rank that
 * has moved to the new group. Not from a poller. */
void fault_disconnect_all(ucomm_group *group);
void fault_disconnect(struct peer *peer);

/* Tells a peer that has just connected what the others were told. */
void fault_bring_up_to_date(struct peer *peer);
void fault_announce_leave(struct peer *peer);

/* The connection has ended, or this side is about to end it. In that case the fault is sent first, or the peer would
 * take the end for our death. */
void fault_note_break(struct peer *peer);

/* These fail the group because a collective needs a peer whose connection has ended, or a rank that has left. */
void fault_blame_ended(struct peer *peer);
void fault_blame_departed(ucomm_group *group);

/* In reporting.c. The first starts an operation that completes when the group fails, and records its own failure as the
 * call's. The second completes all of those. */
int fault_watch(ucomm_group *group, ucomm_callback callback, void *arg);
void fault_end_watchers(ucomm_group *group, int status);

/* In rank_ring.c. The peer has sent LEAVE, or its connection has ended. */
void rank_ring_note_gone(struct peer *peer);

static inline bool fault_is_shared(const ucomm_group *group)
{
    return group->faults.stage != FAULT_UNSHARED;
}

static inline bool fault_is_shrinking(const ucomm_group *group)
{
    return group->faults.stage == FAULT_SHRINKING;
}

#endif
