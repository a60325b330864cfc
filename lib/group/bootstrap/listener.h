/* The port at which a rank is reached. A group shares it with those that are split or shrunk from it, so their cards
 * are the parent's. Lines wait here until the group that they are for can take them. */
#ifndef UCOMM_GROUP_BOOTSTRAP_LISTENER_H
#define UCOMM_GROUP_BOOTSTRAP_LISTENER_H

#include "group/bootstrap/vote.h"
#include "group/group.h"
#include "net/acceptor.h"

struct group_listener {
    ucomm_worker *worker;
    struct acceptor acceptor;
    uint64_t id;
    bool has_chosen_address;  /* the user has; otherwise it listens from group_listener_listen on */
    union socket_address met; /* this host's address on the network where the ranks met */
    struct rank_info info;
    struct list groups;
    struct list sockets;
    struct list votes;
    struct task process;
};

/* These give the group its door. Failure is recorded as the call's. */
int group_listener_open(ucomm_group *group, const ucomm_group_options *options);
void group_listener_share(struct group_listener *listener, ucomm_group *group);

/* Makes the rank reachable for ranks that know this host by `met`, and writes its card with that address first. With
 * `is_for_loopback` it listens only there, and otherwise everywhere. */
int group_listener_listen(struct group_listener *listener, const union socket_address *met, bool is_for_loopback,
                          struct failure *failure);

/* Another rank's address, for dialling it from here. */
int group_listener_read_address(const struct group_listener *listener, const struct directory *directory, int rank,
                                struct address *address, struct failure *failure);

/* The last to leave frees it. Harmless for a group that has none. */
void group_listener_leave(ucomm_group *group);

/* Closes the port and drops the lines. Harmless to repeat. */
void group_listener_close(struct group_listener *listener);

/* Has the lines that wait looked at again. */
void group_listener_process_later(struct group_listener *listener);

/* Whether a line has yet to be accepted, read or looked at again. */
bool group_listener_has_news(const struct group_listener *listener);

/* Whether that group is being shrunk here, or has been. */
bool group_listener_knows_shrink(const struct group_listener *listener, uint64_t token);

#endif
