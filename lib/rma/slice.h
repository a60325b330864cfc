/* One side's memory for one request: pieces that are sent, or filled, one after another. They are all in host memory,
 * or all on one device, and then go through a chunk. */
#ifndef UCOMM_RMA_SLICE_H
#define UCOMM_RMA_SLICE_H

#include "connection/lane.h"
#include "memory/chunk.h"
#include "rma/protocol.h"

struct slice {
    struct layout layout;
    size_t length;
    size_t moved;
    struct chunk *chunk;
    bool is_lent; /* to the link, until the lane is next asked to write */
};

/* Makes an empty one with room for that many pieces. Returns false without memory, and may be closed even then. */
bool slice_open(struct slice *slice, size_t room);

/* The length is not 0. */
void slice_add(struct slice *slice, uint8_t *data, size_t length, struct device *device);

/* It must not be in use. Closing it again is harmless. */
void slice_close(struct slice *slice);

static inline bool slice_is_copying(const struct slice *slice)
{
    return slice->chunk != NULL && chunk_is_copying(slice->chunk);
}

/* Whether the link or the device may yet touch its memory. */
static inline bool slice_is_in_use(const struct slice *slice)
{
    return slice->is_lent || slice_is_copying(slice);
}

/* Gives a device's slice its chunk, whose taker is the slice. */
int slice_stage(struct slice *slice, void (*copied)(struct chunk *chunk, const struct failure *failure),
                struct failure *failure);

/* Returns false if it has no room for the frame's bytes. */
bool slice_fill(struct slice *slice, const struct wire_frame *frame);

/* From the lane's `write`. Spends one of `fragments` for each, and returns whether all has gone and is back. */
bool slice_send(struct slice *slice, struct lane *lane, enum flow flow, unsigned *fragments);

#endif
