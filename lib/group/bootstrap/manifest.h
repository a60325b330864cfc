/* A *manifest* describes the group that a decree creates: all that a rank needs to take its place in it. Each old rank
 * works it out, and a newcomer is sent it. No I/O. docs/wire.md specifies it.
 *
 * Ranks are numbered in the order of their *places*. A rank that is left out leaves its place vacant. A newcomer that
 * replaces it takes that place, the most recently vacated first, and so the others get their old numbers back.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_MANIFEST_H
#define UCOMM_GROUP_BOOTSTRAP_MANIFEST_H

#include "group/bootstrap/decree.h"
#include "group/group.h"

#define MANIFEST_MAX (32 + (size_t)UCOMM_GROUP_SIZE_MAX * (8 + RANK_INFO_MAX))

/* It is all zeros for a group that was joined or split, whose places are all taken. */
struct manifest {
    uint8_t *bytes; /* from malloc; the rest points into them */
    size_t length;

    uint64_t lineage;
    uint32_t generation; /* how many decrees have led to it */
    int size;
    int places;
    uint8_t *vacated; /* for each place, in 4 bytes: the generation that left it vacant, or 0 */
    uint8_t *parent_ranks;
    struct directory directory;
};

/* The group that a decree is about. */
struct predecessor {
    uint64_t lineage;
    const struct manifest *manifest;
    const struct directory *directory;
    int size;
};

/* For a valid decree that has a member. */
int manifest_create(struct manifest *manifest, const struct predecessor *old, const uint8_t *decree, size_t decree_size,
                    struct failure *failure);

/* Fills in the rest from `bytes` and `length`. Returns false if they are malformed. */
bool manifest_parse(struct manifest *manifest);

/* UCOMM_NO_RANK for a newcomer. */
static inline int manifest_parent_rank(const struct manifest *manifest, int rank)
{
    return (int)load_le(manifest->parent_ranks + 4 * (size_t)rank, 4) - 1;
}

/* The rank that has the info's address, or UCOMM_NO_RANK. */
int directory_find(const struct directory *directory, int size, struct info_bytes info);

#endif
