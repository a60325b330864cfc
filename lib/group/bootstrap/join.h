/* The bootstrap of a join: a rank's side of the meeting (meeting.h). join_calls.c finds where the meeting is. */
#ifndef UCOMM_GROUP_BOOTSTRAP_JOIN_H
#define UCOMM_GROUP_BOOTSTRAP_JOIN_H

#include "group/bootstrap/launcher.h"
#include "group/bootstrap/listener.h"

struct joiner {
    struct bootstrap bootstrap;
    ucomm_group *group;
    struct timer timer;
    int rank;
    int size;
    struct job job;
    struct launcher_exchange *exchange; /* while it waits for the launcher */
    struct bootstrap_socket *socket;    /* to the meeting, after that */
};

/* Begins to form a group. `meeting` is 0 unless this rank hosts it, and is canceled with the group or on failure.
 * Returns NULL, having recorded the call's failure. */
struct joiner *joiner_create(const struct group_request *request, const struct job *job, int rank, ucomm_op_id meeting,
                             ucomm_group **group);

/* Set the size first. */
void joiner_dial(struct joiner *joiner, const struct address *meeting);

#endif
