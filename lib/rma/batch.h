/* A prepared list of blocks. It is counted, so that its owner may destroy it while puts and gets use it. */
#ifndef UCOMM_RMA_BATCH_H
#define UCOMM_RMA_BATCH_H

#include "ucomm/rma.h"

#include <stdatomic.h>
#include <stdbool.h>

struct ucomm_batch {
    atomic_size_t holders;
    uint64_t total;
    uint64_t local_reach; /* where the furthest block ends */
    uint64_t remote_reach;
    uint64_t shortest;    /* of its blocks */
    bool is_strided;      /* then there is one entry, whose offsets are the strides */
    ucomm_block blocks[]; /* none is empty */
};

static inline ucomm_block batch_block(const ucomm_batch *batch, size_t index)
{
    if (!batch->is_strided) {
        return batch->blocks[index];
    }
    const ucomm_block *step = batch->blocks;
    return (ucomm_block){index * step->local_offset, index * step->remote_offset, step->length};
}

/* These two pass over NULL, and are safe from any thread. */
void batch_hold(ucomm_batch *batch);
void batch_release(ucomm_batch *batch);

#endif
