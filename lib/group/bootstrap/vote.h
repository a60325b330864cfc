/* A rank's Paxos state for the shrink or grow of one group; see shrink.h. The group listener keeps it, so that it
 * outlives both the group and a shrink that has failed. */
#ifndef UCOMM_GROUP_BOOTSTRAP_VOTE_H
#define UCOMM_GROUP_BOOTSTRAP_VOTE_H

#include "base/list.h"
#include "group/bootstrap/decree.h"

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
    ballot accepted; /* 0 if no decree has been accepted */
    enum {
        VOTE_OPEN,
        VOTE_DECIDED, /* the decree is the decision */
        VOTE_ADOPTED  /* and a shrink of this rank has completed with it */
    } state;
    size_t members_size;
    uint8_t *decree; /* from malloc, with room for the members at least */
    size_t decree_size;
};

/* A PROPOSAL or a MEMBERSHIP, which points into the vote. */
static inline struct wire_frame vote_frame(const struct vote *vote, uint8_t type)
{
    return (struct wire_frame){.type = type, .length = (uint32_t)vote->decree_size, .payload = vote->decree};
}

/* NULL if there is none. */
struct vote *vote_find(const struct list *votes, uint64_t token);

/* NULL without memory. */
struct vote *vote_find_or_add(struct list *votes, uint64_t token, int group_size);
void vote_free(struct vote *vote);

/* Whether it is a frame of that type, with a valid decree. */
static inline bool vote_can_take(const struct vote *vote, const struct wire_frame *frame, uint8_t type)
{
    return frame->type == type && decree_is_valid(frame->payload, frame->length, vote->members_size);
}

/* These return false without memory. The second does nothing if the vote is decided already, and takes the accepted
 * decree if it is given NULL. */
bool vote_accept(struct vote *vote, ballot proposal, const uint8_t *decree, size_t size);
bool vote_decide(struct vote *vote, const struct wire_frame *membership);

#endif
