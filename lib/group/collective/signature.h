/* A signature packs everything that the ranks must agree on about a call into one word, which each of its frames
 * carries. So one comparison finds a mismatch, and the error can describe both calls. */
#ifndef UCOMM_GROUP_COLLECTIVE_SIGNATURE_H
#define UCOMM_GROUP_COLLECTIVE_SIGNATURE_H

#include "group/collective/collective.h"

/* The first bit of each field. The sequence number counts the group's collectives. Its low bits are enough, since no
 * rank is ever more than one collective ahead of another. */
enum {
    SIGNATURE_SEQUENCE = 0,
    SIGNATURE_CALL = 2,
    SIGNATURE_NCCL = 11,
    SIGNATURE_ROOT = 12,
    SIGNATURE_COUNT = 28
};

/* Fields for the kind, the reduction and the type would not fit, so the three are one number. A *variant* is a kind
 * that does not reduce, or else a kind and a reduction. */
#define REDUCING_KINDS (REDUCE_SCATTER - REDUCE + 1)
#define VARIANTS (COLLECTIVE_KINDS + REDUCING_KINDS * REDUCTION_COUNT)

_Static_assert((VARIANTS * TYPE_COUNT) <= 1 << (SIGNATURE_NCCL - SIGNATURE_CALL), "every call must fit a signature");

#define SIGNATURE_SEQUENCE_MASK ((UINT64_C(1) << SIGNATURE_CALL) - 1)

/* Where the blocks differ in length, `count` is a hash of the counts if all ranks know them, and otherwise 0. */
static inline uint64_t signature_of(const struct collective *collective, uint64_t sequence, uint64_t count)
{
    int variant = collective->reduction == 0
                      ? collective->kind
                      : COLLECTIVE_KINDS + (collective->kind - REDUCE) * REDUCTION_COUNT + collective->reduction - 1;
    return (sequence & SIGNATURE_SEQUENCE_MASK) |
           (uint64_t)(variant * TYPE_COUNT + collective->type - 1) << SIGNATURE_CALL |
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
