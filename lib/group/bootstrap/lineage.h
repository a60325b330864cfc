/* A *lineage* is a group that was joined or split, and the groups that have succeeded it, one after another, by shrinks
 * and grows. It is what a newcomer joins. Each rank has one of these for it, which those groups share.
 *
 * How a newcomer gets in:
 *
 *   1. It dials any rank (newcomer.c), and is sent CONTACTS: a few ranks, at all of which it then waits (waitlist.h).
 *      It is sent others whenever the lineage has a new group.
 *   2. In a grow, the contacts tell the leader which newcomers are waiting, and the ranks agree on a decree (shrink.h).
 *   3. The new group's ranks dial one another. The newcomer does not know the token in such a call, and so asks the
 *      caller for the manifest. It therefore needs no particular rank to survive.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_LINEAGE_H
#define UCOMM_GROUP_BOOTSTRAP_LINEAGE_H

#include "group/bootstrap/manifest.h"
#include "group/bootstrap/waitlist.h"

struct lineage {
    int groups;
    uint64_t token;           /* in its group ids; 0 until its first group has formed */
    struct manifest manifest; /* of the latest group */
    uint64_t latest_token;    /* of that group */
    struct waitlist waitlist;
};

/* Gives the group the lineage, or with NULL a new one. The group must have its listener. Returns false without memory.
 */
bool lineage_enter(ucomm_group *group, struct lineage *lineage);

/* Forms the group that the manifest describes, whose bytes it takes over. This frees the bootstrap. The group gets at
 * least `least_time` to connect. Returns false, having only freed the bytes, if this rank is not in the manifest. */
bool lineage_continue(ucomm_group *group, uint64_t token, const struct manifest *manifest, uint64_t least_time);

/* The group has formed, and its directory is complete. */
void lineage_note_formed(ucomm_group *group);

/* Answers a MANIFEST_REQUEST on a socket that this rank has dialled. Returns false if that breaks the protocol. */
bool lineage_send_manifest(const struct lineage *lineage, struct bootstrap_socket *socket);

#endif
