/* Messages by rank go through the peers' endpoints. Receives from any rank go through `any_rank`, an endpoint that only
 * has an inbox, which all the peers share. */
#ifndef UCOMM_GROUP_MESSAGES_H
#define UCOMM_GROUP_MESSAGES_H

#include "group/peer.h"

/* Returns false without memory. */
bool any_rank_open(ucomm_group *group);
void any_rank_adopt(struct peer *peer);

/* No other rank is left to send. */
void any_rank_close(ucomm_group *group);

/* The group has failed, or is leaving. */
void any_rank_halt(ucomm_group *group);

#endif
