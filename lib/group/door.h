/* The port at which a rank is reached. A group shares it with those that are split or shrunk from it, so their cards
 * are the parent's. Lines wait here until the group that they are for can take them. */
#ifndef UCOMM_GROUP_DOOR_H
#define UCOMM_GROUP_DOOR_H

#include "connection/acceptor.h"
#include "group/group.h"

struct door {
    struct acceptor acceptor;
    struct list groups;
    struct list lines;
    struct list verdicts;
    struct task review;
    size_t card_size;
    uint8_t card[CARD_MAX];
};

/* These give the group its door. Failure is recorded as the call's. */
int door_open(ucomm_group *group, const ucomm_group_options *options);
void door_share(struct door *door, ucomm_group *group);

/* The last to leave frees it. Harmless for a group that has none. */
void door_leave(ucomm_group *group);

/* Closes the port and drops the lines. Harmless to repeat. */
void door_shut(struct door *door);

/* Has the lines that wait looked at again. */
void door_review(struct door *door);

/* Keeps the outcome of regrouping a group, for the ranks that ask later. Returns false without memory. */
bool door_keep_verdict(struct door *door, uint64_t token, const uint8_t *members, size_t size);

/* The verdict on that group, if a leader has left one here, or NULL. It is the door's. */
const uint8_t *door_find_verdict(const struct door *door, uint64_t token, size_t size);

/* Whether a line has yet to be accepted, read or looked at again. */
bool door_has_news(const struct door *door);

/* Whether that group is being regrouped here, or has been. */
bool door_knows_regrouping(const struct door *door, uint64_t token);

#endif
