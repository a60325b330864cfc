/* How two ranks get a connection. One dials the other's listener, is answered WELCOME, and the bootstrap socket becomes
 * the connection's control socket. If both dial at once, the lower rank's socket is used, so that a pair of ranks has
 * one connection and its messages have one order. */
#include "group/bootstrap/lineage.h"
#include "group/bootstrap/listener.h"
#include "group/fault.h"

/* A rank may compute for any time before it takes part in a handshake. The operations have their own deadlines. */
#define HANDSHAKE_TIMEOUT_MS UCOMM_TIMEOUT_NONE

void connect_stop_dialling(struct peer *peer)
{
    if (peer->state == PEER_DIALLING) {
        bootstrap_socket_drop(peer->dial);
        peer->state = PEER_UNCONNECTED;
    }
}

static void take_socket(struct peer *peer, struct bootstrap_socket *socket)
{
    ASSERT(peer->state == PEER_UNCONNECTED);
    peer->state = PEER_CONNECTED;
    struct tls *tls;
    int fd = bootstrap_socket_detach(socket, &tls);
    (socket->dialer != NULL ? connection_greet : connection_answer)(lane_connection(&peer->lane), fd, tls,
                                                                    HANDSHAKE_TIMEOUT_MS);
}

static bool dial_answered(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct peer *peer = socket->owner;
    if (frame->type != GROUP_WELCOME) {
        return frame->type == GROUP_MANIFEST_REQUEST && lineage_send_manifest(peer->group->lineage, socket);
    }
    connect_stop_dialling(peer);
    if (!session_is_failing(peer->lane.session)) {
        take_socket(peer, socket);
    }
    return true;
}

static void give_up(struct peer *peer, const struct failure *why, bool is_forbidden)
{
    bool is_gone = why->status == UCOMM_E_REFUSED && !is_forbidden;
    session_break(peer->lane.session, is_gone ? UCOMM_E_PEER_LOST : why->status, "%s%s",
                  is_gone ? "it has died or left the group: " : "", why->cause);
}

static void dial_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct peer *peer = socket->owner;
    ASSERT(peer->state == PEER_DIALLING);
    peer->state = socket->state == SOCKET_TURNED_AWAY ? PEER_TURNED_US_AWAY : PEER_UNCONNECTED;
    if (peer->state == PEER_TURNED_US_AWAY) {
        session_break(peer->lane.session, UCOMM_E_NO_RESOURCE, "%s", why->cause);
    } else {
        give_up(peer, why, socket->dialer->is_forbidden);
    }
}

void connect_dial(struct peer *peer)
{
    static const struct bootstrap_socket_events events = {.on_frame = dial_answered, .ended = dial_ended};

    ASSERT(peer->state == PEER_UNCONNECTED);
    ucomm_group *group = peer->group;
    const struct greeting greeting = {
        .purpose = TO_CONNECT, .token = group->token, .rank = group->rank, .size = group->size};
    struct address address;
    struct failure why;
    if (group_listener_read_address(group->listener, &group->directory, peer->rank, &address, &why) != UCOMM_OK) {
        give_up(peer, &why, false);
        return;
    }
    peer->dial = bootstrap_socket_dial(group->worker, &address, false, &greeting, &events, peer);
    if (peer->dial == NULL) {
        session_run_out_of_memory(peer->lane.session);
    } else {
        peer->state = PEER_DIALLING;
    }
}

void connect_accept(ucomm_group *group, struct bootstrap_socket *socket)
{
    if (fault_is_shrinking(group)) {
        return; /* the dialler will soon hear of the shrink, and would take a hang-up for our death */
    }
    struct peer **place =
        socket->rank == group->rank ? &group->peers.own_receiver : &group->peers.by_rank[socket->rank];
    struct peer *peer = *place == NULL && !group_is_leaving(group) ? peer_create(group, socket->rank, place) : *place;
    if (peer == NULL || session_is_failing(peer->lane.session)) {
        bootstrap_socket_drop(socket);
        return;
    }
    /* If our socket wins, leave this one open: the other rank drops it when ours arrives, and until then would learn of
     * our death from it. */
    if (peer_has_socket(peer) || (peer->state == PEER_DIALLING && group->rank < socket->rank)) {
        return;
    }
    connect_stop_dialling(peer);
    bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_WELCOME});
    take_socket(peer, socket);
}
