/* Finds the rank that has stopped, after some rank has reported a timeout.
 *
 * The reported rank is often only waiting for another. So the reporter sends it a PROBE, as it does to every rank that
 * it has an operation pending with. A rank that runs its loop answers ALIVE, says whether it waits for anyone, and
 * probes those ranks in turn. The first rank to reach a verdict fails the group. In order of time, a verdict names:
 *
 *   1. a rank that has not answered, and first one that was reported, since another may only be busy;
 *   2. a rank that is waited for, and itself waits for nobody;
 *   3. the reported rank.
 */
#ifndef UCOMM_GROUP_INQUIRY_H
#define UCOMM_GROUP_INQUIRY_H

#include "core/engine.h"
#include "group/protocol.h"

struct peer;

struct inquiry {
    uint64_t began; /* 0 unless one is under way */
    struct fault report;
    bool has_own_report;
    struct timer review;
};

/* What the inquiry knows of a peer. */
struct probe {
    enum {
        PROBE_UNSENT,
        PROBE_UNANSWERED,
        PROBE_FOUND_WAITING,
        PROBE_FOUND_IDLE
    } state;
    uint64_t sent_at;
    enum probe_reason {
        PROBE_FOR_WILDCARD, /* a receive from any rank may be waiting for it, or the report names no rank */
        PROBE_FOR_OPERATION,
        PROBE_FOR_REPORT
    } reason;
    bool was_received;
};

/* For a group that has not failed, and soon will. `awaited` is a peer whose operation has timed out, or NULL. */
void inquiry_begin(ucomm_group *group, const struct fault *report, struct peer *awaited);

/* Takes PROBE or ALIVE. Returns false if the frame breaks the protocol. */
bool inquiry_take_frame(struct peer *peer, const struct wire_frame *frame);

/* For a peer that has just connected. */
void inquiry_bring_up_to_date(struct peer *peer);

/* Whether this rank waits for another, outside a collective. */
bool inquiry_finds_rank_waiting(const ucomm_group *group);

static inline bool inquiry_is_under_way(const struct inquiry *inquiry)
{
    return inquiry->began != 0;
}

#endif
