/* Deadlines of collectives, and the search for the rank that makes one late.
 *
 * The rank that a collective waits for is seldom the late one: it is usually waiting too. So shortly before the
 * deadline a rank sends ASK to the rank that it waits for. That one answers SUSPECT with the rank that it waits for,
 * asks that rank in the same way, and passes better answers back. The chain ends at a rank that does not answer,
 * because it has not begun the collective or does not run its loop. That rank is blamed if the deadline passes.
 *
 * A rank that has not begun the collective because it waits for a message answers with itself, and says that it is
 * *blocked*. If the chain ends there, the deadline starts an inquiry (group/inquiry.h), which follows messages too.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_BLAME_H
#define UCOMM_GROUP_COLLECTIVE_BLAME_H

#include "group/collective/collective.h"
#include "net/wire_frame.h"

struct blame {
    struct peer *asked;
    uint64_t asked_about; /* 1 + the collective's sequence number */
    uint64_t asked_at;
    struct suspect {
        int rank;
        bool is_blocked;
    } suspect;
};

void blame_start_deadline(struct collective *collective, uint32_t timeout_ms);

/* Takes ASK or SUSPECT. Returns false if the frame breaks the protocol. */
bool blame_take_frame(struct peer *peer, const struct wire_frame *frame);

/* The `abort` and `explain` of every collective. A timeout or a cancel fails the whole group. */
int blame_abort(struct operation *operation, int status);
void blame_explain(struct operation *operation, char awaited[AWAITED_MAX]);

#endif
