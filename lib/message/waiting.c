#include "message/waiting.h"

#include "message/arrival.h"

#include <inttypes.h>
#include <stdio.h>

#define SAY(...) snprintf(awaited, AWAITED_MAX, __VA_ARGS__)
#define ADD(...) text_add_item(awaited, AWAITED_MAX, "", __VA_ARGS__)

static const char device_copy[] = "a copy between the device and pinned memory";

/* What holds up a transfer of any kind, or NULL. */
static const char *common_obstacle(const struct transfer *transfer)
{
    if (transfer_is_extended(transfer) && transfer->extras.mark != NULL) {
        return "its CUDA stream to reach the point where it was submitted";
    }
    if (transfer->stage == TRANSFER_LANDING || transfer->stage == TRANSFER_ABANDONED) {
        return device_copy;
    }
    if (transfer->stage == TRANSFER_DIRECT) {
        return "UCX to move its payload";
    }
    return transfer->channel != NULL ? session_obstacle(channel_session(transfer->channel)) : NULL;
}

static const char *obstacle_to_unoffered(struct transfer *send)
{
    const struct sender *sender = &send->channel->sender;
    if (sender->waiting.next != transfer_node(send)) {
        return "an earlier send";
    }
    if (send->channel->lane.number == LANE_BYTES) {
        return list_is_empty(&sender->flowing) ? "the peer to read what was written" : "an earlier write";
    }
    if (sender->unanswered == OFFERS_MAX || link_has_room(channel_session(send->channel)->link)) {
        return "the peer to receive earlier messages";
    }
    return "room on the link, which the peer makes by running its loop";
}

static const char *obstacle_to_flowing(struct transfer *send)
{
    if (send->channel->sender.flowing.next != transfer_node(send)) {
        return "the payload of an earlier send";
    }
    if (send->layout.device != NULL && send->staging.copies > 0) {
        return device_copy;
    }
    if (send->channel->lane.number == LANE_BYTES && send->moved == send->granted) {
        return "the peer to read what was written";
    }
    return "the peer to take in its payload";
}

void waiting_of_send(struct operation *operation, char awaited[AWAITED_MAX])
{
    struct transfer *send = transfer_of(operation);
    const char *obstacle = common_obstacle(send);
    if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else if (send->stage == TRANSFER_WAITING) {
        SAY("%s", obstacle_to_unoffered(send));
    } else if (send->stage == TRANSFER_FLOWING) {
        SAY("%s; %zu of %zu bytes have gone", obstacle_to_flowing(send), send->moved, send->size);
    } else if (send->channel->lane.number == LANE_TAGGED) {
        SAY("the peer to post a receive for the tag %#" PRIx64, operation->tag);
    } else {
        SAY("the peer to accept its payload");
    }
}

static void explain_unmatched(const struct transfer *receive, char awaited[AWAITED_MAX])
{
    if (receive->entry.ignore == UINT64_MAX) {
        SAY("a message with any tag");
        return;
    }
    SAY("a message with the tag %#" PRIx64, receive->entry.tag);
    if (receive->entry.ignore != 0) {
        ADD(", ignoring the bits %#" PRIx64, receive->entry.ignore);
    }
    if (receive->channel != NULL && !list_is_empty(&receive->channel->receiver.messages.entries)) {
        ADD("; the oldest that is unclaimed has the tag %#" PRIx64,
            arrival_at(receive->channel->receiver.messages.entries.next)->entry.tag);
    }
}

void waiting_of_receive(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct transfer *receive = transfer_of(operation);
    struct transfer *request = transfer_is_extended(receive) ? receive->extras.partner : NULL;
    const char *obstacle = common_obstacle(receive);
    if (request != NULL) {
        waiting_of_send(&request->operation, awaited);
    } else if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else if (receive->stage == TRANSFER_BATCHED) {
        SAY("the loop's next turn");
    } else if (receive->stage == TRANSFER_HELD) {
        SAY("the CUDA stream of an earlier receive");
    } else if (receive->stage == TRANSFER_UNDECIDED) {
        SAY("CUDA IPC to be set up");
    } else if (receive->stage == TRANSFER_FLOWING) {
        SAY("the peer to send the payload; %zu of %zu bytes have come", receive->moved, receive->size);
    } else if (receive->channel != NULL && receive->channel->lane.number == LANE_REPLIES) {
        SAY("the peer's handler %" PRIu64 " to %s", operation->tag,
            (receive->flags & TRANSFER_AWAITS_VERDICT) != 0 ? "take it" : "reply");
    } else {
        explain_unmatched(receive, awaited);
    }
}

void waiting_of_read(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct transfer *read = transfer_of(operation);
    const char *obstacle = common_obstacle(read);
    if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else {
        SAY("the peer to write; %zu of %zu bytes have come", operation->length, read->size);
    }
}
