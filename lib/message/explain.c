#include "message/explain.h"

#include "message/unexpected.h"

#include <inttypes.h>
#include <stdio.h>

#define SAY(...) snprintf(awaited, AWAITED_MAX, __VA_ARGS__)
#define ADD(...) text_add_item(awaited, AWAITED_MAX, "", __VA_ARGS__)

static const char device_copy[] = "a copy between the device and pinned memory";

/* What holds up a transfer of any kind, or NULL. */
static const char *common_obstacle(const struct message_op *op)
{
    if (message_op_is_extended(op) && op->extras.mark != NULL) {
        return "its CUDA stream to reach the point where it was submitted";
    }
    if (op->stage == MESSAGE_LANDING || op->stage == MESSAGE_ABANDONED) {
        return device_copy;
    }
    if (op->stage == MESSAGE_DIRECT) {
        return "UCX to move its payload";
    }
    return op->channel != NULL ? session_obstacle(channel_session(op->channel)) : NULL;
}

static const char *obstacle_to_queued(struct message_op *send)
{
    const struct sender *sender = &send->channel->sender;
    if (sender->waiting.next != message_op_node(send)) {
        return "an earlier send";
    }
    if (send->channel->lane.number == LANE_BYTES) {
        return list_is_empty(&sender->flowing) ? "the peer to read what was written" : "an earlier write";
    }
    if (sender->unanswered == RTS_UNANSWERED_MAX || link_has_room(channel_session(send->channel)->link)) {
        return "the peer to receive earlier messages";
    }
    return "room on the link, which the peer makes by running its loop";
}

static const char *obstacle_to_flowing(struct message_op *send)
{
    if (send->channel->sender.flowing.next != message_op_node(send)) {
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

void explain_send(struct operation *operation, char awaited[AWAITED_MAX])
{
    struct message_op *send = message_op_of(operation);
    const char *obstacle = common_obstacle(send);
    if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else if (send->stage == MESSAGE_WAITING) {
        SAY("%s", obstacle_to_queued(send));
    } else if (send->stage == MESSAGE_FLOWING) {
        SAY("%s; %zu of %zu bytes have gone", obstacle_to_flowing(send), send->moved, send->size);
    } else if (send->channel->lane.number == LANE_TAGGED) {
        SAY("the peer to post a receive for the tag %#" PRIx64, operation->tag);
    } else {
        SAY("the peer to accept its payload");
    }
}

static void explain_unmatched(const struct message_op *receive, char awaited[AWAITED_MAX])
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
            unexpected_at(receive->channel->receiver.messages.entries.next)->entry.tag);
    }
}

void explain_receive(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct message_op *receive = message_op_of(operation);
    struct message_op *request = message_op_is_extended(receive) ? receive->extras.partner : NULL;
    const char *obstacle = common_obstacle(receive);
    if (request != NULL) {
        explain_send(&request->operation, awaited);
    } else if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else if (receive->stage == MESSAGE_BATCHED) {
        SAY("the loop's next turn");
    } else if (receive->stage == MESSAGE_HELD) {
        SAY("the CUDA stream of an earlier receive");
    } else if (receive->stage == MESSAGE_UNDECIDED) {
        SAY("CUDA IPC to be set up");
    } else if (receive->stage == MESSAGE_FLOWING) {
        SAY("the peer to send the payload; %zu of %zu bytes have come", receive->moved, receive->size);
    } else if (receive->channel != NULL && receive->channel->lane.number == LANE_REPLIES) {
        SAY("the peer's handler %" PRIu64 " to %s", operation->tag,
            (receive->flags & MESSAGE_AWAITS_ACK) != 0 ? "take it" : "reply");
    } else {
        explain_unmatched(receive, awaited);
    }
}

void explain_read(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct message_op *read = message_op_of(operation);
    const char *obstacle = common_obstacle(read);
    if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else {
        SAY("the peer to write; %zu of %zu bytes have come", operation->length, read->size);
    }
}
