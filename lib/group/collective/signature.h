/* A signature packs everything that the ranks must agree on about a call into one word, which each of its frames
 * carries. So one comparison finds a mismatch, and the error can describe both calls. */
#ifndef UCOMM_GROUP_COLLECTIVE_SIGNATURE_H
#define UCOMM_GROUP_COLLECTIVE_SIGNATURE_H

#include "group/collective/collective.h"

/* The first bit of each field. The sequence number counts the group's collectives. Its low bits are enough, since no
 * rank is ever more than one collective ahead of another. */
enum {
    SIGNATURE_SEQUENCE = 0,
    SIGNATURE_KIND = 2,
    SIGNATURE_TYPE = 6,
    SIGNATURE_REDUCTION = 9,
    SIGNATURE_NCCL = 11,
    SIGNATURE_ROOT = 12,
    SIGNATURE_COUNT = 28
};

_Static_assert(COLLECTIVE_KINDS <= 1 << (SIGNATURE_TYPE - SIGNATURE_KIND), "every kind must fit a signature");

#define SIGNATURE_SEQUENCE_MASK ((UINT64_C(1) << SIGNATURE_KIND) - 1)

/* Where the blocks differ in length, `count` is a hash of the counts if all ranks know them, and otherwise 0. */
static inline uint64_t signature_of(const struct collective *collective, uint64_t sequence, uint64_t count)
{
    return (sequence & SIGNATURE_SEQUENCE_MASK) | (uint64_t)collective->kind << SIGNATURE_KIND |
           (uint64_t)(collective->type - 1) << SIGNATURE_TYPE |
           (uint64_t)(collective->reduction & 3) << SIGNATURE_REDUCTION |
           (uint64_t)collective->uses_nccl << SIGNATURE_NCCL | (uint64_t)collective->root << SIGNATURE_ROOT |
           count << SIGNATURE_COUNT;
}

static inline bool signatures_share_sequence(uint64_t first, uint64_t second)
{
    return ((first ^ second) & SIGNATURE_SEQUENCE_MASK) == 0;
}

#define SIGNATURE_TEXT_MAX 160

/* Such as "reduce (count 5, type float, sum, root 2)". */
void signature_describe(uint64_t signature, char text[SIGNATURE_TEXT_MAX]);

#endif
