/* How the survivors of a group agree on the decree (decree.h) for its successor. It is single-decree Paxos, over
 * bootstrap sockets because the group's connections may be broken. shrink.c is the acceptor, and leader.c the proposer.
 *
 *   Election  A rank becomes a leader if none has dialled it after a delay. The lowest rank has the shortest delay.
 *   Prepare   The leader dials every rank with its ballot. A rank that is shrinking answers PROMISE, with any proposal
 *             that it has accepted, and then follows no lower ballot. A rank that is dead or has left is *gone*.
 *   Accept    Once all have promised, are gone or have had their time, the leader sends a PROPOSAL: the one accepted
 *             with the highest ballot, or else the ranks that have promised. Each answers ACCEPTANCE.
 *   Decide    The leader sends MEMBERSHIP to all. If it dies or falls silent before that, there is a new election.
 *
 * Prepare and accept each need a majority of the ranks that are not gone. Two such majorities share a rank, and so
 * reach the same decision, unless all the ranks that they would share have died in between. A rank that was cut off
 * counts even once it is gone. A later leader could not tell it from the dead, so TALLY and PROMISE name such ranks.
 *
 * A grow is a shrink whose decree may have newcomers. Each rank names those of its waitlist to the leader, in NEWCOMER
 * frames, before its promise and as they come and go. The newcomers have no vote, but can outlive all who had one. If
 * a member was cut off from the decree until then, it may reach another. The newcomers' group has failed by that time,
 * and the member refuses their next prepare, so only one of the two goes on.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_SHRINK_H
#define UCOMM_GROUP_BOOTSTRAP_SHRINK_H

#include "group/bootstrap/candidates.h"
#include "group/bootstrap/lineage.h"
#include "group/bootstrap/listener.h"

/* What is known of a rank. DIALLED to ACCEPTED are kept only by a leader, for its own ballot. */
enum rank_flag {
    AT_FAULT = 1, /* the parent's culprit, which may be dead or stopped */
    FAILED_AS_LEADER = 2,
    DIALLED = 4,
    PROMISED = 8,
    PERMITS_MINORITY = 16,
    ACCEPTED = 32,
    WAS_CUT_OFF = 64, /* it may have formed a group with others, so it is a voter even if it is gone */
    GONE = 128
};

struct tally {
    int count;
    int voters; /* the ranks that are not gone */
};

/* What only a leader has. */
struct leadership {
    enum {
        NOT_LEADING,
        PREPARING,
        PROPOSING
    } step;
    ballot own;
    uint64_t step_began;
    bool may_do_without_majority;
    struct growth growth; /* what suits all the ranks that have promised */
    struct candidates candidates;
    struct timer process;
    struct timer heartbeat;
    struct timer redial;
    uint64_t redial_pause;
};

struct shrink {
    struct bootstrap bootstrap;
    ucomm_group *group; /* the new one */
    struct vote *vote;

    /* Copied from the parent, which may be destroyed meanwhile. */
    uint64_t token;
    int rank;
    int size;
    struct directory directory;
    struct fault fault;

    struct growth growth;
    struct waitlist_watcher watcher;
    struct timer roll_call; /* while it runs, this rank neither leads nor follows */

    uint64_t timeout;
    uint64_t halfway; /* this and the next are the earliest among the ranks known to be shrinking */
    uint64_t first_deadline;
    struct tally tally;    /* of the promises, as last counted here or heard from a leader */
    struct failure denial; /* the latest that a dial has met, as when a certificate has expired */
    struct list sockets;   /* a follower's to its leader, or a leader's to every rank */
    struct timer election; /* when to become a leader, or to give up on the present one */
    struct timer deadline;
    struct leadership leadership;
    uint8_t flags[]; /* by rank */
};

/* Returns NULL without memory. */
struct shrink *shrink_create(const ucomm_group *parent, struct growth growth);

/* For one that has not been started. NULL is ignored. */
void shrink_free(struct shrink *self);

/* Makes it the bootstrap of its `group`, which must be set, as must `halfway`. The parent must have failed. */
void shrink_start(struct shrink *self, const ucomm_group *parent);

/* How long a leader of the first round may be silent. */
static inline uint64_t shrink_leader_timeout(const struct shrink *self)
{
    return larger(smaller(self->timeout / 8, SECOND), 40 * MILLISECOND);
}

/* Sets `members` to the ranks that have the flag. Returns whether there are any. */
bool shrink_list_ranks(const struct shrink *self, enum rank_flag flag, uint8_t *members);

/* Takes another rank's list of those that were cut off. */
void shrink_learn_cuts(struct shrink *self, const uint8_t *cut_off);

/* For a vote that is decided. Forms the new group or fails it, and frees the shrink. */
void shrink_adopt(struct shrink *self);

/* leader_start may free the shrink. leader_stop must come before the sockets are dropped. */
void leader_start(struct shrink *self);
void leader_stop(struct shrink *self);

/* A newcomer has come to some rank's waitlist, or has gone from it. */
void leader_note_newcomer(struct shrink *self, struct info_bytes info, bool is_present);

#endif
