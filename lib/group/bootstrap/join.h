/* The bootstrap of a join: a rank's side of the meeting (meeting.h). join_calls.c and launcher_calls.c find where
 * the meeting is. */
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
    struct launcher_exchange *exchange; /* while it waits for the launcher */
    struct bootstrap_socket *socket;    /* to the meeting, after that */
};

/* Begins to form a group. `meeting` is 0 unless this rank hosts it, and is canceled with the group or on failure.
 * Returns NULL, having recorded the call's failure. */
struct joiner *joiner_create(const struct group_request *request, const struct job *job, int rank, ucomm_op_id meeting,
                             ucomm_group **group);

/* Set the size first. */
void joiner_dial(struct joiner *joiner, const struct address *meeting);

/* In join_calls.c, for the public calls. The first checks what all of them take. `name` is the one that the ranks'
 * jobs must share, and may be NULL. */
int join_begin_call(const struct group_request *request, ucomm_group_options *known, ucomm_group **group);
int join_at(const struct group_request *request, const ucomm_group_options *known, const char *meeting,
            const char *name, int rank, int size, ucomm_group **group);

/* Turns a root address into the one to listen at. */
void join_choose_where_to_listen(struct address *root);

/* In newcomer.c. A failure is recorded as the call's. */
int newcomer_join(const struct group_request *request, const struct address *address, const struct job *job,
                  ucomm_group **group);

#endif
