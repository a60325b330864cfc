#include "message/pacing.h"

/* A grant costs a packet, so none is sent for less than this, except to finish a payload. */
#define LEAST_GRANT (448 * KIB)

/* Those further back get their turn as the ones before them end. */
#define RECEIVES_PER_LOOK 32

/* Gives the room to the receives in the order in which their payloads will come. The newcomer's grant is not sent. */
static void share_out(struct channel *channel, size_t room, const struct transfer *newcomer)
{
    size_t fragment = channel_session(channel)->link->shape.data_fragment;
    unsigned looks = 0;
    LIST_FOR_EACH (node, &channel->receiver.transfers.moving) {
        struct transfer *receive = transfer_at(node);
        size_t left = receive->size - receive->moved;
        size_t limit = receive->moved + (left <= room ? left : room / fragment * fragment);
        bool is_due = limit > receive->granted && (limit == receive->size || limit - receive->granted >= LEAST_GRANT);
        if (is_due && !transfer_is_staged(receive)) {
            receive->granted = limit;
            if (receive != newcomer) {
                channel_queue_control(channel, WIRE_GRANT, receive->id, limit);
            }
        }
        if (left >= room || ++looks == RECEIVES_PER_LOOK) {
            return;
        }
        room -= left;
    }
}

void pacing_grant_first(struct channel *channel, struct transfer *transfer)
{
    size_t room = lane_connection(&channel->lane)->bytes_to_fill_path;
    if (room == 0 || transfer->size <= WIRE_PAYLOAD_MAX) {
        transfer->granted = transfer->size;
    } else {
        share_out(channel, room, transfer);
    }
}

void pacing_grant_more(struct channel *channel)
{
    size_t room = lane_connection(&channel->lane)->bytes_to_fill_path;
    if (room != 0) {
        share_out(channel, room, NULL);
    }
}
