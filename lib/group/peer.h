/* Another rank: an ordinary endpoint, and on it a lane for the collectives.
 *
 * The endpoint is created on first use, and accepts operations at once. Its connection gets a socket later, from
 * whichever rank dialled (bootstrap/connect.c).
 */
#ifndef UCOMM_GROUP_PEER_H
#define UCOMM_GROUP_PEER_H

#include "group/group.h"

enum peer_state {
    PEER_UNCONNECTED, /* the connection has no socket, and we are not dialling */
    PEER_DIALLING,
    PEER_TURNED_US_AWAY, /* its process is out of descriptors */
    PEER_CONNECTED,      /* the connection has been given a socket, though it may have ended since */
    PEER_LEFT            /* and the rank has sent LEAVE on it */
};

/* It is freed with its endpoint. */
struct peer {
    struct lane lane;
    ucomm_group *group;
    int rank;

    struct transfer_queue transfers; /* outgoing */
    struct byte_queue early;         /* frames that no step has asked for yet */
    struct list early_node;          /* linked while there are any */
    unsigned readies;                /* long messages that it is ready for */
    struct offer *offer;             /* of a message that it may be reading; see step_read.h */

    ucomm_endpoint *endpoint;
    struct list node;
    enum peer_state state;
    struct bootstrap_socket *dial; /* in PEER_DIALLING */
    bool is_only_for_ring;         /* dialled by rank_ring.c, and not given to the user since */
    bool may_fail_to_close;        /* without failing the group's destruction */
    ucomm_op_id close_id;
    struct relay closing;
    struct probe probe;
    uint64_t asked_about; /* for blame.c: 1 + the sequence number of the collective that it last asked about */
    char title[sizeof "rank 65535 of " + sizeof((ucomm_group *)NULL)->title];
};

/* Without memory these fail the group and return NULL. The first stores the peer in `place`; the second also dials. */
struct peer *peer_create(ucomm_group *group, int rank, struct peer **place);
struct peer *peer_connect(ucomm_group *group, int rank);

static inline struct peer *peer_for(ucomm_group *group, int rank)
{
    return group->peers.by_rank[rank] != NULL ? group->peers.by_rank[rank] : peer_connect(group, rank);
}

/* The peer on which the rank's messages arrive. For our own rank, that is not the peer that sends them. */
struct peer *peer_for_receiving(ucomm_group *group, int rank);

/* Sends on the control socket, if the connection is open. */
void peer_send_control(struct peer *peer, struct wire_frame frame);

/* Removes the peer from its group, once its endpoint has closed. */
void peer_forget(struct peer *peer);

static inline bool peer_has_socket(const struct peer *peer)
{
    return peer->state >= PEER_CONNECTED;
}

static inline bool peer_has_left(const struct peer *peer)
{
    return peer->state == PEER_LEFT;
}

static inline bool peer_has_ended(const struct peer *peer)
{
    return session_has_ended(peer->lane.session);
}

static inline struct peer *peer_at(struct list *node)
{
    return CONTAINER_OF(node, struct peer, node);
}

#endif
