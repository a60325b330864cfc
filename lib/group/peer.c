#include "group/peer.h"

#include "group/fault.h"

#include <stdio.h>
#include <stdlib.h>

static struct peer *peer_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct peer, lane);
}

void peer_send_control(struct peer *peer, struct wire_frame frame)
{
    if (peer->lane.session->link != NULL) {
        frame.route = peer->lane.session->route | peer->lane.number;
        wire_socket_send(&lane_connection(&peer->lane)->socket, &frame);
    }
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
        peer->group->peers.connections++;
        fault_bring_up_to_date(peer);
    } else if (event == LANE_BREAKING) {
        fault_note_break(peer);
    } else if (event == LANE_ENDED) {
        step_read_note_end(peer);
        connect_stop_dialling(peer);
        group_listener_process_later(peer->group->listener);
        fault_note_break(peer);
        rank_ring_note_gone(peer);
        step_io_note_end(peer);
    }
    if ((event == LANE_OPENED || event == LANE_ENDED) && group_is_leaving(peer->group)) {
        operation_owner_requeue(&peer->group->owner); /* the reaper closes peers that were in their handshake */
    }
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
    if (group->peers.by_rank[peer->rank] == peer) {
        group->peers.by_rank[peer->rank] = NULL;
    } else {
        group->peers.own_receiver = NULL;
    }
}

struct peer *peer_create(ucomm_group *group, int rank, struct peer **place)
{
    static const struct lane_kind kind = {
        .take_frame = take_frame, .write = write_more, .on_event = on_event, .free = free_peer};

    ASSERT(*place == NULL && rank >= 0 && rank < group->size);
    struct peer *peer = calloc(1, sizeof *peer);
    ucomm_endpoint *endpoint = peer != NULL ? endpoint_create(group->worker) : NULL;
    if (endpoint != NULL && !connection_create(&endpoint->session, &group->peers.settings)) {
        endpoint_free(endpoint);
        endpoint = NULL;
    }
    if (endpoint == NULL) {
        free(peer);
        group_run_out_of_memory(group);
        return NULL;
    }
    channel_give_first_credit(&endpoint->channel, group->peers.settings.unclaimed_limit);
    lane_init(&peer->lane, &kind, &endpoint->session, LANE_COLLECTIVES);
    transfer_queue_init(&peer->transfers, &peer->lane, NULL);
    peer->group = group;
    peer->rank = rank;
    peer->endpoint = endpoint;
    list_init(&peer->early_node);
    list_append(&group->peers.all, &peer->node);
    snprintf(peer->title, sizeof peer->title, "rank %u of %s", (uint16_t)rank, group->title);
    endpoint->is_of_group = true;
    endpoint->use = place == &group->peers.by_rank[group->rank] ? ENDPOINT_ONLY_SENDS : ENDPOINT_USABLE;
    endpoint->owner.peer = peer->title;
    endpoint->owner.rank = rank;
    endpoint->inbox = &group->any_rank.inbox;
    endpoint_introduce(endpoint);
    *place = peer;
    if (fault_is_shrinking(group)) {
        fault_disconnect(peer);
    }
    return peer;
}

OFF_HOT_PATH struct peer *peer_connect(ucomm_group *group, int rank)
{
    struct peer *peer = peer_create(group, rank, &group->peers.by_rank[rank]);
    if (peer != NULL && !fault_is_shrinking(group)) {
        connect_dial(peer);
    }
    return peer;
}

struct peer *peer_for_receiving(ucomm_group *group, int rank)
{
    if (rank != group->rank) {
        return peer_for(group, rank);
    }
    return group->peers.own_receiver != NULL ? group->peers.own_receiver
                                             : peer_create(group, rank, &group->peers.own_receiver);
}
