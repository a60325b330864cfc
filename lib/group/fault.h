/* How all the ranks come to know which one is at fault.
 *
 * Whoever finds a fault tells every rank that it is connected to, and each of those does the same, once. The news goes
 * on the control socket, so it comes before the end of a connection whose rank exits on hearing it.
 */
#ifndef UCOMM_GROUP_FAULT_H
#define UCOMM_GROUP_FAULT_H

#include "group/peer.h"

/* Returns false if the frame breaks the protocol. */
bool fault_take_frame(struct peer *peer, const struct wire_frame *frame);

/* Fails the group with what another rank has found, unless it has failed already. */
void fault_take(ucomm_group *group, const struct fault *fault);

/* A rank is shrinking the group, which has failed. That news spreads as a fault's does, and queues the group's
 * `release` task. This ends every connection with the group's status, so that no rank waits for one that has moved on.
 */
void fault_note_shrink(ucomm_group *group);
void fault_release_all(struct task *release);
void fault_release(struct peer *peer);

/* Tells a peer that has just connected what the others were told. */
void fault_bring_up_to_date(struct peer *peer);
void fault_announce_leave(struct peer *peer);

/* This side is about to end the connection. The peer would take that for our death, so it hears the fault first. */
void fault_note_break(struct peer *peer);
void fault_note_end(struct peer *peer);

/* A collective needs a peer whose connection has ended. */
void fault_blame_ended(struct peer *peer);

/* A collective needs a rank that has left. */
void fault_blame_leaver(ucomm_group *group);

/* Returns the rank that holds up the running collective, as far as is known, and asks for better. */
int fault_inquire(ucomm_group *group);

#endif
