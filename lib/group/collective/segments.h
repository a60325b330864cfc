/* Cuts a long collective into *segments*: shorter collectives of the same kind, which mirror.h stages one after
 * another. No I/O.
 *
 * A side of a collective is a row of *stripes*, and a segment takes the same slice of each. The stripes are the ranks'
 * blocks. The vector of a reduction is divided as the plan divides it, so that the ranks' inputs are combined in the
 * same order with and without segments.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_SEGMENTS_H
#define UCOMM_GROUP_COLLECTIVE_SEGMENTS_H

#include "base/bytes.h"
#include "group/collective/collective.h"

/* A segment has SEGMENT_BYTES of the longer side, or SEGMENT_BYTES_PER_RANK for each rank if that is more. */
#define SEGMENT_BYTES (2 * MIB)
#define SEGMENT_BYTES_PER_RANK (64 * KIB)

/* A collective of no more segments than this is not cut. */
#define SEGMENTS_NOT_WORTH_CUTTING 2

struct segments {
    const struct collective *whole;
    int ranks;
    int pieces;   /* of a reduction's vector: see plan_pieces */
    size_t count; /* 1 if it is not cut */
};

/* It depends only on what the signature holds, so all ranks cut alike. */
size_t segments_count(const struct collective *whole, int ranks);

static inline bool collective_is_long(const struct collective *collective, int ranks)
{
    return collective->length > SEGMENTS_NOT_WORTH_CUTTING * SEGMENT_BYTES_PER_RANK &&
           segments_count(collective, ranks) > 1;
}

/* Below, `side` is the whole's input or output, and is not empty. The side of a collective that is not cut has one
 * stripe, or one for each listed block. */
int segments_stripes(const struct segments *segments, const struct side *side);

/* Where a segment's slice of a stripe lies in the user's buffer. */
struct block segments_slice(const struct segments *segments, const struct side *side, size_t index, int stripe);

/* The room that the longest segment needs for this side. */
size_t segments_room(const struct segments *segments, const struct side *side);

/* Fills in what a plan reads of a collective. The segment's slices lie end to end. */
void segments_describe(const struct segments *segments, size_t index, struct collective *segment);

#endif
