/* A trunk is a connection with the sessions that share it. It routes frames to their lanes, and gives those their turns
 * on the link. It is freed with the last session that was on it.
 *
 * The first session comes with the hellos. The dialling side adds others with JOIN, under numbers that are never used
 * again, so a frame for one that has ended is simply dropped.
 */
#ifndef UCOMM_CONNECTION_TRUNK_H
#define UCOMM_CONNECTION_TRUNK_H

#include "connection/session.h"

struct trunk {
    struct link_client client;
    struct session **by_number; /* NULL where one has ended */
    unsigned numbers_used;
    size_t table_size;
    struct session *first; /* the whole table, until there is a second */
    struct list writers;
    bool is_shared; /* or meant to be: then the link is not lent payloads, so that a session can end alone */

    struct list sessions; /* those that have not ended */
    size_t holders;
    bool was_abandoned;      /* ended by one of its sessions, through no fault of the peer's */
    struct list node;        /* its owner's; unlinked once it takes no more sessions */
    struct address *address; /* optional: what it was dialled with, from malloc */
    struct connection connection;
};

/* Makes a trunk for `first`, which leaves any that it was on. The caller dials or answers. False without memory. */
bool trunk_create(struct session *first, const ucomm_endpoint_options *settings);

/* Adds a session to a trunk that we dialled, and that still takes them. Returns false without memory. */
bool trunk_join(struct trunk *trunk, struct session *session, uint64_t deadline);

static inline bool trunk_has_only(const struct trunk *trunk, const struct session *session)
{
    return trunk->sessions.next == &session->node && trunk->sessions.previous == &session->node;
}

static inline void trunk_retire(struct trunk *trunk)
{
    list_remove(&trunk->node);
}

/* For session.c and joining.c. */
bool trunk_add_session(struct trunk *trunk, struct session *session, unsigned number);
void trunk_remove_session(struct session *session);
void trunk_let_go(struct session *session);

#endif
