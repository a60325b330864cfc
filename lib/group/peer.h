/* Another rank: an ordinary endpoint, and on it a lane for the collectives.
 *
 * The endpoint exists, and takes operations, from the first need. It gets its socket from a line: ours, or the other
 * rank's. If both dial at once the lower rank's line stands, so that a pair has one connection, with one order.
 */
#ifndef UCOMM_GROUP_PEER_H
#define UCOMM_GROUP_PEER_H

#include "endpoint/endpoint.h"
#include "group/group.h"

/* It is freed with its endpoint. */
struct peer {
    struct lane lane;
    ucomm_group *group;
    int rank;

    struct byte_queue early; /* frames that no step has asked for yet */
    struct list early_node;  /* linked while there are any */
    unsigned readies;        /* long messages that it is ready for */

    ucomm_endpoint *endpoint;
    struct list node;
    struct bootstrap_socket *call; /* ours, until it is answered */
    bool has_socket;
    bool has_turned_us_away; /* being out of descriptors */
    bool has_left;
    bool is_only_watched; /* dialled to repair the ring, and not given to the user since */
    bool may_fail_to_close;
    ucomm_op_id close_id;
    struct relay closing;
    uint64_t asked_turn_and_one; /* the collective about which it has asked whom we wait for */
    char title[sizeof "rank 65535 of " + sizeof((ucomm_group *)NULL)->title];
};

/* Returns NULL without memory, having failed the group. */
struct peer *peer_call(ucomm_group *group, int rank);

static inline struct peer *peer_for(ucomm_group *group, int rank)
{
    return group->peers[rank] != NULL ? group->peers[rank] : peer_call(group, rank);
}

/* Takes the line, drops it, or leaves it waiting. */
void peer_take_call(ucomm_group *group, struct bootstrap_socket *socket);

/* The endpoint that the rank's messages arrive on, which for our own rank is not the one that sends them. */
struct peer *peer_for_receiving(ucomm_group *group, int rank);

/* Sends on the control socket, if the connection is open. */
void peer_tell(struct peer *peer, struct wire_frame frame);

/* Its endpoint has been closed. */
void peer_forget(struct peer *peer);

static inline bool peer_has_ended(const struct peer *peer)
{
    return session_has_ended(peer->lane.session);
}

static inline struct peer *peer_at(struct list *node)
{
    return CONTAINER_OF(node, struct peer, node);
}

#endif
