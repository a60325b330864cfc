/* A window is an allgather of keys, each imported on first need. */
#ifndef UCOMM_GROUP_WINDOW_H
#define UCOMM_GROUP_WINDOW_H

#include "group/group.h"

/* As the group is freed. Their remotes go with its endpoints. */
void windows_free(ucomm_group *group);

#endif
