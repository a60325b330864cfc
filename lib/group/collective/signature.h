/* A signature is all that the ranks must agree on about a call, in the word that each of its frames has anyway. So a
 * mismatch is found by one comparison, and can still be told in full. */
#ifndef UCOMM_GROUP_COLLECTIVE_SIGNATURE_H
#define UCOMM_GROUP_COLLECTIVE_SIGNATURE_H

#include "group/collective/collective.h"

/* Where each field starts. The turn is the call's number in its group, of which the low bits are enough: no rank is
 * ever more than one collective ahead of another. */
enum {
    SIGNATURE_TURN = 0,
    SIGNATURE_KIND = 2,
    SIGNATURE_TYPE = 6,
    SIGNATURE_REDUCTION = 9,
    SIGNATURE_NCCL = 11,
    SIGNATURE_ROOT = 12,
    SIGNATURE_COUNT = 28
};

#define SIGNATURE_TURN_MASK ((UINT64_C(1) << SIGNATURE_KIND) - 1)

/* Where the blocks differ in length, `count` is a hash of the counts if all ranks know them, and otherwise 0. */
static inline uint64_t signature_of(const struct collective *collective, uint64_t turn, uint64_t count)
{
    return (turn & SIGNATURE_TURN_MASK) | (uint64_t)collective->kind << SIGNATURE_KIND |
           (uint64_t)(collective->type - 1) << SIGNATURE_TYPE |
           (uint64_t)(collective->reduction & 3) << SIGNATURE_REDUCTION |
           (uint64_t)collective->uses_nccl << SIGNATURE_NCCL | (uint64_t)collective->root << SIGNATURE_ROOT |
           count << SIGNATURE_COUNT;
}

static inline bool signatures_share_turn(uint64_t first, uint64_t second)
{
    return ((first ^ second) & SIGNATURE_TURN_MASK) == 0;
}

#define SIGNATURE_TEXT_MAX 160

/* Such as "reduce (count 5, type float, sum, root 2)". */
void signature_describe(uint64_t signature, char text[SIGNATURE_TEXT_MAX]);

/* What sets a kind of collective apart. */
enum shape {
    UNUSED,
    ONE_BLOCK,  /* the vector, or this rank's block */
    EACH_BLOCK, /* one for each rank, all alike */
    EACH_LISTED /* one for each rank, as the lists say */
};

enum holder {
    ON_ALL,
    ON_ROOT,
    ON_OTHERS
};

struct side_traits {
    enum shape shape;
    enum holder holder;
};

struct traits {
    const char *name;
    struct operation_kind operation;
    struct side_traits input;
    struct side_traits output;
    bool reduces;
};

extern const struct traits collective_traits[COLLECTIVE_KINDS];

static inline bool traits_have_root(const struct traits *traits)
{
    return traits->input.holder != ON_ALL || traits->output.holder != ON_ALL;
}

/* Whether only the two ends of each block know its length. */
static inline bool kind_has_private_counts(enum collective_kind kind)
{
    return kind == GATHERV || kind == SCATTERV || kind == ALLTOALLV;
}

#endif
