/* Host copies of a collective's device buffers, filled and emptied through pinned chunks without blocking the loop. */
#ifndef UCOMM_GROUP_COLLECTIVE_MIRROR_H
#define UCOMM_GROUP_COLLECTIVE_MIRROR_H

#include "group/collective/collective.h"
#include "memory/layout.h"

struct mirror {
    uint8_t *input; /* for the plan: the user's own buffer where that is in host memory */
    uint8_t *output;
    uint8_t *memory;

    /* The side that is being copied. */
    const struct side *side;
    enum copy_direction direction;
    struct layout layout;
    int next_block;
    struct block rest; /* of the block before that */
    unsigned copies;   /* in flight; when the last has ended, the runner is woken */
};

/* These are for the current collective, and may fail the group. */
void mirror_load(ucomm_group *group);
void mirror_unload(ucomm_group *group);

/* No copy is in flight. */
void mirror_clear(struct mirror *mirror);

#endif
