/* The stand-in through which a group's user receives from any rank. */
#ifndef UCOMM_GROUP_ANY_RANK_H
#define UCOMM_GROUP_ANY_RANK_H

#include "group/peer.h"

/* Returns false without memory. */
bool any_rank_open(ucomm_group *group);
void any_rank_adopt(struct peer *peer);

/* No other rank is left to send. */
void any_rank_desert(ucomm_group *group);

/* The group has failed, or is leaving. */
void any_rank_halt(ucomm_group *group);

#endif
