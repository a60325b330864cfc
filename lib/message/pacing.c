#include "message/pacing.h"

/* A grant costs a packet, so none is sent for less than this, except to finish a payload. */
#define LEAST_GRANT (448 * KIB)

/* No less than any fragment. */
#define LEAST_TURN (512 * KIB)

static bool is_paced(const struct channel *channel, const struct transfer *transfer)
{
    return lane_connection(&channel->lane)->round_trip_us != 0 && !transfer_is_staged(transfer);
}

/* The newcomer's grant is not sent. */
static void share_out(struct channel *channel, const struct transfer *newcomer)
{
    struct receiver *receiver = &channel->receiver;
    struct list *turns = &receiver->transfers.turns;
    struct turn *turn;
    while ((turn = turns_next(turns)) != NULL && channel_session(channel)->link != NULL) {
        struct transfer *transfer = CONTAINER_OF(turn, struct transfer, turn);
        size_t fragment = channel_session(channel)->link->shape.data_fragment;
        size_t room = connection_bytes_to_fill_path(lane_connection(&channel->lane)) - receiver->granted_ahead;
        size_t most = turn->node.next == turns ? room : smaller(room, larger(room / 2, LEAST_TURN));
        size_t left = transfer->size - transfer->granted;
        size_t amount = left <= most ? left : most / fragment * fragment;
        if (amount == left) {
            turns_remove(turns, turn);
        } else if (amount >= LEAST_GRANT) {
            turns_pass(turns, turn);
        } else {
            return;
        }
        transfer->granted += amount;
        receiver->granted_ahead += amount;
        if (transfer != newcomer) {
            channel_queue_grant(channel, WIRE_GRANT, transfer);
        }
    }
}

void pacing_start(struct channel *channel, struct transfer *transfer)
{
    if (!is_paced(channel, transfer)) {
        transfer->granted = transfer->size;
    } else if (transfer->size > 0) {
        turns_add(&channel->receiver.transfers.turns, &transfer->turn);
        share_out(channel, transfer);
    }
}

void pacing_count(struct channel *channel, const struct transfer *transfer, size_t size)
{
    if (is_paced(channel, transfer)) {
        ASSERT(size <= channel->receiver.granted_ahead);
        channel->receiver.granted_ahead -= size;
    }
}

void pacing_stop(struct channel *channel, const struct transfer *transfer)
{
    if (transfer->state == TRANSFER_MOVING) {
        pacing_count(channel, transfer, transfer->granted - transfer->moved);
    }
}

void pacing_grant_more(struct channel *channel)
{
    share_out(channel, NULL);
}
