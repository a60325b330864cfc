/* Ranks that leave take their connections with them. So each rank keeps one to the next that is still there, round the
 * ring: then someone sees every death, and news of it has a way to all. */
#ifndef UCOMM_GROUP_RING_H
#define UCOMM_GROUP_RING_H

#include "group/peer.h"

/* The peer has said farewell, or its connection has ended. */
void ring_note_gone(struct peer *peer);

#endif
