/* The port at which other ranks reach this one. A group shares its listener with the groups that are split, shrunk
 * or grown from it, so those can use the parent's rank infos. An accepted socket waits here until the group that it is
 * for can take it.
 *
 * Ranks that meet at a Unix address listen beside it. They tell one another only their sockets' names, because each may
 * have that folder at a path of its own. */
#ifndef UCOMM_GROUP_BOOTSTRAP_LISTENER_H
#define UCOMM_GROUP_BOOTSTRAP_LISTENER_H

#include "group/bootstrap/forming.h"
#include "group/bootstrap/socket.h"
#include "group/bootstrap/vote.h"
#include "net/acceptor.h"

#define SPLITS_REMEMBERED 64

struct group_listener {
    ucomm_worker *worker;
    struct acceptor acceptor;
    uint64_t id;
    bool has_chosen_address;     /* by the user; otherwise it listens only from group_listener_listen on */
    union socket_address met;    /* this host's address on the network where the ranks met */
    char folder[UNIX_PATH_SIZE]; /* of the Unix address at which they met, or "" */
    mode_t mode;
    struct job job; /* as it was when this process joined */
    struct rank_info info;
    struct list groups;
    struct list sockets;
    struct list votes;
    struct task process;
    uint64_t split_tokens[SPLITS_REMEMBERED]; /* the latest, as a ring */
    size_t splits;
};

/* These give the group a new listener, or its parent's. A failure is recorded as the call's. */
int group_listener_open(ucomm_group *group, const ucomm_group_options *options);
void group_listener_share(struct group_listener *listener, ucomm_group *group);

void group_listener_note_meeting(struct group_listener *listener, const struct address *meeting);

/* Listens on every address, with `is_for_loopback` only on loopback, or in the meeting's folder, unless the user chose
 * an address. Then writes the address in `info`, with `met` as the first host to try. */
int group_listener_listen(struct group_listener *listener, const union socket_address *met, bool is_for_loopback,
                          struct failure *failure);

static inline void group_listener_send_info(const struct group_listener *listener, struct bootstrap_socket *socket)
{
    const struct rank_info *info = &listener->info;
    bootstrap_socket_send(
        socket, (struct wire_frame){.type = GROUP_RANK_INFO, .length = (uint32_t)info->size, .payload = info->bytes});
}

/* Its worker address, with that id in place of its own. */
int group_listener_format_address(const struct group_listener *listener, uint64_t id, char *text,
                                  struct failure *failure);

/* Another rank's address, for dialling it from here. */
int group_listener_read_address(const struct group_listener *listener, const struct directory *directory, int rank,
                                struct address *address, struct failure *failure);

/* For the end of a split's allgather, which may succeed on some ranks only. From then on a caller with the child's
 * token finds the child, or is hung up on. If it waited instead, a shrink here and the caller's split would wait for
 * each other. */
void group_listener_note_split(struct group_listener *listener, uint64_t token);

/* Whether a socket is waiting to be accepted, read or processed. */
bool group_listener_has_events(const struct group_listener *listener);

/* Whether that group is being shrunk here, or has been. */
bool group_listener_knows_shrink(const struct group_listener *listener, uint64_t token);

/* In connect.c. Takes a socket that was dialled TO_CONNECT, drops it, or leaves it waiting. */
void connect_accept(ucomm_group *group, struct bootstrap_socket *socket);

#endif
