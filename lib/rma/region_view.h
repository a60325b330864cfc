/* An initiator's mapping of a peer's host region. A new mapping faults on each page, which costs more than copying it,
 * so the remotes to one region share a view: one for those that may write, and one for those that may not. */
#ifndef UCOMM_RMA_REGION_VIEW_H
#define UCOMM_RMA_REGION_VIEW_H

#include "base/id_index.h"
#include "rma/key.h"

struct region_view {
    struct id_index *index;
    /* The address at the target, with `is_writable` in its lowest bit. The address identifies the region, which starts
     * at a page and cannot be freed while a remote is attached. */
    uint64_t id;
    void *data;
    size_t length;
    bool is_writable;
    size_t holders;
};

/* Finds the view in the index, or else maps `fd`, which the caller keeps. That is -1 if it has not arrived. */
int region_view_hold(struct id_index *index, uint64_t address, const struct key *key, int fd, struct region_view **view,
                     struct failure *failure);

/* Takes NULL too. */
void region_view_release(struct region_view *view);

#endif
