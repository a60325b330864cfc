/* Host copies of a collective's device buffers, filled and emptied by local transfers that do not block the loop. */
#ifndef UCOMM_GROUP_COLLECTIVE_MIRROR_H
#define UCOMM_GROUP_COLLECTIVE_MIRROR_H

#include "group/collective/collective.h"
#include "transfer/transfer.h"

struct mirror {
    uint8_t *input; /* for the plan: the user's own buffer where that is in host memory */
    uint8_t *output;
    uint8_t *memory;

    /* The side that is being copied. The runner is woken when the transfer is done. */
    struct layout on_device;
    struct layout on_host;
    struct transfer transfer;
    struct transfer_queue queue;
};

/* These are for the current collective, and may fail the group. */
void mirror_load(ucomm_group *group);
void mirror_unload(ucomm_group *group);

/* Its transfer is idle. */
void mirror_clear(struct mirror *mirror);

#endif
