/* How the survivors of a group agree on a smaller one. It is Paxos for one value, over lines, since the group's
 * connections may be broken.
 *
 * A rank that has waited its turn without being called becomes a leader; the lowest waits least. The leader calls the
 * roll: it dials every rank. One that has asked to shrink answers PRESENT, with any proposal that it has accepted, and
 * promises to follow no lower ballot. One that is dead or has left is *gone*. When all are present or gone, or have had
 * their time, the leader proposes the latest accepted proposal, or else those present. Once that is accepted it sends
 * it to all as the verdict. If the leader dies or falls silent, the others wait their turns again.
 *
 * Both steps need a majority of the ranks that are not gone. Two such majorities share a rank, and so a verdict, unless
 * all that they would share have died in between.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_SHRINK_H
#define UCOMM_GROUP_BOOTSTRAP_SHRINK_H

#include "group/bootstrap/listener.h"
#include "group/bootstrap/socket.h"

/* Bits. The four in the middle are the leader's, for its own ballot. */
enum standing {
    AT_FAULT = 1, /* in the parent, and perhaps dead or stopped */
    HAS_LED = 2,  /* and was given up */
    CALLED = 4,   /* there is a line to it */
    PRESENT = 8,
    PERMITS_MINORITY = 16,
    ACCEPTED = 32,
    WAS_CUT_OFF = 64, /* so it may have gone on with others, and counts even once it is gone */
    GONE = 128
};

struct tally {
    int count;
    int electors; /* the ranks that are not gone */
};

/* What only a leader has. */
struct leadership {
    enum {
        NOT_LEADING,
        CALLING_ROLL,
        PROPOSING
    } step;
    ballot own;
    uint64_t step_began;
    bool may_do_without_majority;
    struct timer process;
    struct timer heartbeat;
    struct timer redial;
    uint64_t redial_pause;
};

struct shrink {
    struct bootstrap bootstrap;
    ucomm_group *group; /* the new one */
    struct vote *vote;

    /* The parent's. */
    uint64_t token;
    int rank;
    int size;
    struct directory directory;
    struct fault fault;

    uint64_t timeout;
    uint64_t halfway; /* this and the next are the earliest of the ranks that are known to have called */
    uint64_t first_deadline;
    struct tally tally;  /* of those present, as last counted here or heard from a leader */
    struct list sockets; /* from the leader, or as the leader to everyone */
    struct timer turn;   /* to lead */
    struct timer deadline;
    struct leadership leadership;
    uint8_t standings[];
};

/* How long a leader of the first round may be silent. */
static inline uint64_t shrink_silence_limit(const struct shrink *self)
{
    return larger(smaller(self->timeout / 8, SECOND), 40 * MILLISECOND);
}

/* In shrink.c. It frees the shrink. */
void shrink_adopt(struct shrink *self, const uint8_t *membership);

/* In roll_call.c. The first may free the shrink. */
void roll_call_start(struct shrink *self);
void roll_call_stop(struct shrink *self);

#endif
