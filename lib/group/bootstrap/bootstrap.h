/* What the rest of a group needs from bootstrap/. forming.h tells how a group forms.
 *
 * Ranks that have no connection yet, or none any more, talk over *bootstrap sockets* (socket.h). Each rank accepts them
 * at its *group listener* (listener.h).
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_BOOTSTRAP_H
#define UCOMM_GROUP_BOOTSTRAP_BOOTSTRAP_H

#include "core/operation.h"
#include "ucomm/group.h"

struct group_listener;
struct lineage;
struct peer;

struct forming {
    struct operation *operation; /* the user's join, split, shrink or grow; NULL once finished */
    struct bootstrap *bootstrap; /* NULL once the group has a rank or has failed */
    ucomm_op_id meeting;         /* 0 unless this rank hosts the meeting */
    uint64_t deadline;
    struct relay relay;  /* of the collective that is forming the group */
    uint8_t *nccl_infos; /* the first bytes of each rank's info; only a group with a parent gathers these */
    bool declines_nccl;
    bool permits_minority;
};

/* The group has failed or is leaving. */
void forming_halt(ucomm_group *group);

/* Starts to get a socket for the peer's connection. A failure breaks the peer's session. */
void connect_dial(struct peer *peer);

/* Does nothing unless the peer is being dialled. */
void connect_stop_dialling(struct peer *peer);

/* Queues another look at the sockets that wait at the listener, after a change that may concern them. */
void group_listener_process_later(struct group_listener *listener);

/* Closes the port and drops the waiting sockets. Safe to repeat. */
void group_listener_close(struct group_listener *listener);

/* Detaches the group from its listener, if it has one. The last group frees the listener. */
void group_listener_leave(ucomm_group *group);

/* The same two, for the lineage and its newcomers. */
void lineage_close(struct lineage *lineage);
void lineage_leave(ucomm_group *group);

#endif
