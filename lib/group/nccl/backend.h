/* Whether a group's device buffers go to NCCL. Every rank decides alike, from the cards. */
#ifndef UCOMM_GROUP_NCCL_BACKEND_H
#define UCOMM_GROUP_NCCL_BACKEND_H

#include "group/group.h"

/* Writes all of the card but its address. */
void backend_fill_info(ucomm_worker *worker, uint32_t flags, uint8_t *info);

/* Every card is in. Returns false without memory. */
bool backend_choose(ucomm_group *group);

#endif
