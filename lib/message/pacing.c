#include "message/pacing.h"

#include "message/channel.h"

/* A grant costs a packet, so none is sent for less than this, except to finish a payload. */
#define LEAST_GRANT (448 * KIB)

/* Those further back get their turn as the ones before them end. */
#define RECEIVES_PER_LOOK 32

/* Gives the room to the receives in the order in which they will flow. The newcomer's grant goes with its answer. */
static void share_out(struct channel *channel, size_t room, const struct message_op *newcomer)
{
    size_t fragment = channel_session(channel)->link->shape.data_fragment;
    unsigned looks = 0;
    LIST_FOR_EACH (node, &channel->receiver.flowing) {
        struct message_op *receive = message_op_at(node);
        size_t left = receive->size - receive->moved;
        size_t limit = receive->moved + (left <= room ? left : room / fragment * fragment);
        bool is_due = limit > receive->granted && (limit == receive->size || limit - receive->granted >= LEAST_GRANT);
        if (is_due && receive->layout.device == NULL) {
            receive->granted = limit;
            if (receive != newcomer) {
                channel_queue_control(channel, WIRE_GRANT, receive->send_id, limit);
            }
        }
        if (left >= room || ++looks == RECEIVES_PER_LOOK) {
            return;
        }
        room -= left;
    }
}

size_t pacing_first_grant(struct message_op *receive)
{
    struct channel *channel = receive->channel;
    size_t room = lane_connection(&channel->lane)->bytes_to_fill_path;
    if (room == 0 || receive->size <= WIRE_PAYLOAD_MAX) {
        return receive->size;
    }
    receive->granted = 0;
    share_out(channel, room, receive);
    return receive->granted;
}

void pacing_grant_more(struct channel *channel)
{
    size_t room = lane_connection(&channel->lane)->bytes_to_fill_path;
    if (room != 0) {
        share_out(channel, room, NULL);
    }
}
