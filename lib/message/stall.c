#include "message/stall.h"

#include "message/channel.h"

#define PATIENCE (100 * MILLISECOND)
#define DOUBLINGS_MAX 16

void stall_watch_start(struct stall_watch *watch, const struct channel *channel)
{
    *watch = (struct stall_watch){.fragments_seen = channel->receiver.fragments_taken};
}

bool stall_watch_look(struct stall_watch *watch, const struct channel *channel, unsigned setbacks)
{
    if (watch->fragments_seen != channel->receiver.fragments_taken) {
        stall_watch_start(watch, channel);
        return false;
    }
    uint64_t patience = PATIENCE + 2 * MICROSECOND * lane_connection(&channel->lane)->round_trip_us;
    /* The first look may come at once, so it does not count. */
    return ++watch->quiet_looks > (patience / STALL_LOOK_PERIOD) << smaller(setbacks, DOUBLINGS_MAX);
}
