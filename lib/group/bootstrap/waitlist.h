/* The newcomers that wait at this rank to join a lineage: see lineage.h.
 *
 * A newcomer that is stopped would hold up the new group, so a grow begins with a ROLL_CALL. Only the newcomers that
 * have sent their info since then are *present*.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_WAITLIST_H
#define UCOMM_GROUP_BOOTSTRAP_WAITLIST_H

#include "group/bootstrap/root_port.h"
#include "group/bootstrap/socket.h"

struct group_listener;

struct waitlist_watcher {
    /* A newcomer has become present, or one that was present has gone. With NULL: one that was not has gone. */
    void (*changed)(struct waitlist_watcher *watcher, const struct rank_info *info, bool is_present);
};

struct waitlist {
    struct group_listener *listener;
    struct list sockets; /* of the newcomers */
    struct waitlist_watcher *watcher;

    struct contacts contacts; /* their count is 0 until the lineage has a group that has formed */
    uint8_t contact_infos[CONTACTS_MAX * RANK_INFO_MAX];
    struct root_port root_port;
};

void waitlist_init(struct waitlist *waitlist, struct group_listener *listener);

/* Safe to repeat. */
void waitlist_close(struct waitlist *waitlist);

/* Chooses the contacts from the lineage's latest group, and tells the newcomers. */
void waitlist_note_group(struct waitlist *waitlist, const ucomm_group *group);

static inline bool waitlist_is_open(const struct waitlist *waitlist)
{
    return waitlist->contacts.count > 0;
}

/* Takes or refuses a socket that was dialled TO_WAIT, or by mistake TO_JOIN. The waitlist must be open. */
void waitlist_take(struct waitlist *waitlist, struct bootstrap_socket *socket);

/* For as long as a grow is being agreed on. NULL ends that. */
void waitlist_watch(struct waitlist *waitlist, struct waitlist_watcher *watcher);

void waitlist_call_roll(struct waitlist *waitlist);
bool waitlist_awaits_answers(const struct waitlist *waitlist);

/* Tells the watcher of each newcomer that is present. */
void waitlist_replay(const struct waitlist *waitlist);

#endif
