/* How a group forms, whether by a join, a split, a shrink or a grow.
 *
 * 1. The public call creates the group with forming_begin, and attaches a struct bootstrap.
 * 2. The bootstrap learns the token, the rank, the size and the neighbours' rank infos, and assigns the rank.
 * 3. forming_connect dials the neighbours, and runs an allgather of the rank infos and a barrier. The user's callback
 *    follows. These connections stay open, so that a death is seen at once and is reported along many paths.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_FORMING_H
#define UCOMM_GROUP_BOOTSTRAP_FORMING_H

#include "group/group.h"

struct bootstrap_socket;
struct manifest;

/* One way to learn a rank: join.c, split.c, shrink.c and newcomer.c have one each. */
struct bootstrap {
    void (*stop)(struct bootstrap *bootstrap); /* the group is connecting or has failed; frees the bootstrap */

    /* Only for a shrink or a grow. Returns whether it is shrinking the group of that token. If so it may take the
     * socket, on which a leader's prepare has arrived. `socket` may be NULL, only to ask. */
    bool (*take_prepare)(struct bootstrap *bootstrap, uint64_t token, struct bootstrap_socket *socket);

    /* Only for a newcomer. As lineage_continue. */
    bool (*take_manifest)(struct bootstrap *bootstrap, uint64_t token, const struct manifest *manifest);
};

struct group_request {
    ucomm_worker *worker;
    const ucomm_group *parent; /* may be NULL */
    const ucomm_group_options *options;
    ucomm_callback callback;
    void *arg;
    struct lineage *lineage; /* that the group continues, or NULL */
};

/* These two record a failure as the call's. After forming_begin the call succeeds, and failures go to group_fail. */
int forming_read_options(const ucomm_group_options *given, ucomm_group_options *known);
int forming_begin(const struct group_request *request, ucomm_group **group);

/* Allocates a zeroed directory. Returns false if that failed the group, and so freed the bootstrap. */
bool forming_assign_rank(ucomm_group *group, uint64_t token, int rank, int size, size_t info_size);

/* The same, for a group that has a parent. Every rank must then be entered, with an info of that size. */
bool forming_assign_child_rank(ucomm_group *group, uint64_t token, int rank, int size, size_t info_size);
void forming_enter_rank(ucomm_group *group, int rank, int parent_rank, const uint8_t *info);

/* The directory must have the neighbours' infos. Frees the bootstrap. */
void forming_connect(ucomm_group *group);

#endif
