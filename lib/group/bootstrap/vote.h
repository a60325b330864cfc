/* A rank's Paxos state for the shrink of one group; see shrink.h. The group listener keeps it, so that it outlives both
 * the group and a shrink that has failed. */
#ifndef UCOMM_GROUP_BOOTSTRAP_VOTE_H
#define UCOMM_GROUP_BOOTSTRAP_VOTE_H

#include "base/list.h"
#include "net/wire_frame.h"

/* The round in the high half and the leader's rank in the low, so that no two leaders have the same ballot. Never 0. */
typedef uint64_t ballot;

static inline ballot ballot_of(uint32_t round, int rank)
{
    return (uint64_t)round << 32 | (uint32_t)rank;
}

struct vote {
    struct list node;
    uint64_t token;  /* of the group */
    ballot promised; /* no lower one is answered */
    ballot accepted; /* 0 if `members` holds no proposal */
    enum {
        VOTE_OPEN,
        VOTE_DECIDED, /* `members` holds the decision */
        VOTE_ADOPTED  /* and a shrink of this rank has completed with it */
    } state;
    size_t size;
    uint8_t members[]; /* a bit for each rank */
};

static inline size_t members_size(int group_size)
{
    return ((size_t)group_size + 7) / 8;
}

static inline bool members_have(const uint8_t *members, int rank)
{
    return (members[rank / 8] >> (rank % 8) & 1) != 0;
}

/* A PROPOSAL or a MEMBERSHIP, which points into the vote. */
static inline struct wire_frame vote_frame(const struct vote *vote, uint8_t type)
{
    return (struct wire_frame){.type = type, .length = (uint32_t)vote->size, .payload = vote->members};
}

/* NULL if there is none. */
struct vote *vote_find(const struct list *votes, uint64_t token);

/* NULL without memory. The vote is from malloc. */
struct vote *vote_find_or_add(struct list *votes, uint64_t token, int group_size);

/* Does nothing, and does not read `members`, if the vote is decided already. `members` may be the vote's own. */
void vote_decide(struct vote *vote, const uint8_t *members);

#endif
