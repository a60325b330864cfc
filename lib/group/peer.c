#include "group/peer.h"

#include "group/any_rank.h"
#include "group/bootstrap/listener.h"
#include "group/bootstrap/socket.h"
#include "group/fault.h"

#include <stdio.h>
#include <stdlib.h>

/* A rank may compute for as long as it likes before it gets round to a handshake. The operations have the deadlines. */
#define HANDSHAKE_TIMEOUT_MS UCOMM_TIMEOUT_NONE

static struct peer *peer_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct peer, lane);
}

void peer_tell(struct peer *peer, struct wire_frame frame)
{
    if (peer->lane.session->link != NULL) {
        frame.route = peer->lane.session->route | peer->lane.number;
        wire_socket_send(&lane_connection(&peer->lane)->socket, &frame);
    }
}

static void drop_call(struct peer *peer)
{
    bootstrap_socket_drop(peer->call);
    peer->call = NULL;
}

static bool take_frame(struct lane *lane, const struct wire_frame *frame)
{
    return frame->type >= GROUP_PART ? step_io_take_frame(peer_of(lane), frame)
                                     : fault_take_frame(peer_of(lane), frame);
}

static void write_more(struct lane *lane)
{
    step_io_write(peer_of(lane));
}

static void on_event(struct lane *lane, enum lane_event event)
{
    struct peer *peer = peer_of(lane);
    if (event == LANE_OPENED) {
        peer->group->connections++;
        fault_bring_up_to_date(peer);
    } else if (event == LANE_BREAKING) {
        fault_note_break(peer);
    } else if (event == LANE_ENDED) {
        drop_call(peer);
        group_listener_process_later(peer->group->listener);
        fault_note_end(peer);
        step_io_note_end(peer);
    }
    if ((event == LANE_OPENED || event == LANE_ENDED) && peer->group->is_leaving) {
        operation_owner_requeue(&peer->group->owner); /* whose reaper closes those that were not ready for it */
    }
}

static bool is_lending(const struct lane *lane)
{
    const struct peer *peer = CONTAINER_OF(lane, struct peer, lane);
    return peer->group->runner.io.borrower == peer;
}

/* When the worker is destroyed, the group may have been freed first. */
static void free_peer(struct lane *lane)
{
    byte_queue_clear(&peer_of(lane)->early);
    free(peer_of(lane));
}

void peer_forget(struct peer *peer)
{
    ucomm_group *group = peer->group;
    list_remove(&peer->node);
    list_remove(&peer->early_node);
    if (group->peers[peer->rank] == peer) {
        group->peers[peer->rank] = NULL;
    } else {
        group->own_receiver = NULL;
    }
}

static struct peer *create(ucomm_group *group, int rank, struct peer **place)
{
    static const struct lane_kind kind = {.take_frame = take_frame,
                                          .write = write_more,
                                          .on_event = on_event,
                                          .is_lending = is_lending,
                                          .free = free_peer};

    struct peer *peer = calloc(1, sizeof *peer);
    ucomm_endpoint *endpoint = peer != NULL ? endpoint_create(group->worker, &group->settings) : NULL;
    if (endpoint != NULL && !trunk_create(&endpoint->session, &group->settings)) {
        endpoint_free(endpoint);
        endpoint = NULL;
    }
    if (endpoint == NULL) {
        free(peer);
        group_run_out_of_memory(group);
        return NULL;
    }
    lane_init(&peer->lane, &kind, &endpoint->session, LANE_COLLECTIVES);
    peer->group = group;
    peer->rank = rank;
    peer->endpoint = endpoint;
    list_init(&peer->early_node);
    list_append(&group->all_peers, &peer->node);
    snprintf(peer->title, sizeof peer->title, "rank %u of %s", (uint16_t)rank, group->title);
    endpoint->is_of_group = true;
    endpoint->use = place == &group->peers[group->rank] ? ENDPOINT_ONLY_SENDS : ENDPOINT_USABLE;
    endpoint->owner.peer = peer->title;
    endpoint->owner.rank = rank;
    any_rank_adopt(peer);
    *place = peer;
    if (group->is_shrinking) {
        fault_release(peer);
    }
    return peer;
}

static bool call_answered(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    struct peer *peer = socket->owner;
    if (frame->type != GROUP_WELCOME) {
        return false;
    }
    drop_call(peer);
    if (!session_is_failing(peer->lane.session)) {
        peer->has_socket = true;
        connection_greet(lane_connection(&peer->lane), bootstrap_socket_take_socket(socket), HANDSHAKE_TIMEOUT_MS);
    }
    return true;
}

static void give_up(struct peer *peer, const struct failure *why)
{
    bool is_gone = why->status == UCOMM_E_REFUSED;
    session_break(peer->lane.session, is_gone ? UCOMM_E_PEER_LOST : why->status, "%s%s",
                  is_gone ? "it has died or left the group: " : "", why->cause);
}

static void call_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct peer *peer = socket->owner;
    peer->call = NULL;
    peer->has_turned_us_away = socket->was_turned_away;
    if (socket->was_turned_away) {
        session_break(peer->lane.session, UCOMM_E_NO_RESOURCE, "%s", why->cause);
    } else {
        give_up(peer, why);
    }
}

OFF_HOT_PATH struct peer *peer_call(ucomm_group *group, int rank)
{
    static const struct bootstrap_socket_events events = {.heard = call_answered, .ended = call_ended};

    struct peer *peer = create(group, rank, &group->peers[rank]);
    if (peer == NULL || group->is_shrinking) {
        return peer;
    }
    const struct greeting greeting = {
        .purpose = TO_CONNECT, .token = group->token, .rank = group->rank, .size = group->size};
    struct address address;
    struct failure why;
    if (group_listener_read_address(group->listener, &group->directory, rank, &address, &why) != UCOMM_OK) {
        give_up(peer, &why);
        return peer;
    }
    peer->call = bootstrap_socket_dial(group_engine(group), &address, false, &greeting, &events, peer);
    if (peer->call == NULL) {
        session_run_out_of_memory(peer->lane.session);
    }
    return peer;
}

struct peer *peer_for_receiving(ucomm_group *group, int rank)
{
    if (rank != group->rank) {
        return peer_for(group, rank);
    }
    return group->own_receiver != NULL ? group->own_receiver : create(group, rank, &group->own_receiver);
}

void peer_take_call(ucomm_group *group, struct bootstrap_socket *socket)
{
    if (group->is_shrinking) {
        return; /* the caller is about to hear of that, and would take a hang-up for our death */
    }
    struct peer **place = socket->rank == group->rank ? &group->own_receiver : &group->peers[socket->rank];
    struct peer *peer = *place == NULL && !group->is_leaving ? create(group, socket->rank, place) : *place;
    if (peer == NULL || session_is_failing(peer->lane.session)) {
        bootstrap_socket_drop(socket);
        return;
    }
    /* Where ours stands, the caller drops this one when ours reaches it. Until then it tells the caller if we die. */
    if (peer->has_socket || (peer->call != NULL && group->rank < socket->rank)) {
        return;
    }
    drop_call(peer);
    peer->has_socket = true;
    bootstrap_socket_send(socket, (struct wire_frame){.type = GROUP_WELCOME});
    connection_answer(lane_connection(&peer->lane), bootstrap_socket_take_socket(socket), HANDSHAKE_TIMEOUT_MS);
}
