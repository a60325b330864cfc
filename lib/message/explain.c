#include "message/explain.h"

#include "message/host_copy.h"
#include "message/ipc.h"
#include "message/unexpected.h"

#include <inttypes.h>
#include <stdio.h>

#define SAY(...) snprintf(awaited, AWAITED_MAX, __VA_ARGS__)
#define ADD(...) text_add_item(awaited, AWAITED_MAX, "", __VA_ARGS__)

static const char device_copy[] = "a copy between the device and pinned memory";

/* What holds up an operation of any kind, or NULL. */
static const char *common_obstacle(const struct message_op *op)
{
    if (message_op_is_extended(op) && op->extras.mark != NULL) {
        return "its CUDA stream to reach the point where it was submitted";
    }
    if (op->stage == MESSAGE_TRANSFERRING && op->transfer.state == TRANSFER_ZERO_COPY) {
        if (op->extras.ipc != NULL) {
            return ipc_awaited_by(op);
        }
        const struct link *link = channel_links(op->channel)->link;
        return link != NULL && link->capabilities.is_rdma ? "its payload to move by RDMA"
                                                          : "the peer to copy its payload by CUDA IPC";
    }
    if (op->stage == MESSAGE_SETTLED || (message_op_is_extended(op) && host_copy_is_under_way(op)) ||
        (op->stage == MESSAGE_TRANSFERRING && transfer_awaits_only_device(&op->transfer))) {
        return device_copy;
    }
    return op->channel != NULL ? session_obstacle(channel_session(op->channel)) : NULL;
}

/* The caller says what the first in the queue waits for, and what a payload that is stuck at the peer does. Returns
 * false, having said nothing, if the send waits for its CTS. */
static bool explain_any_send(struct message_op *send, const char *to_start, const char *to_go_on,
                             char awaited[AWAITED_MAX])
{
    const struct sender *sender = &send->channel->sender;
    const struct transfer *transfer = &send->transfer;
    const char *obstacle = common_obstacle(send);
    if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else if (send->stage == MESSAGE_WAITING) {
        SAY("%s", sender->waiting.next == message_op_node(send) ? to_start : "an earlier send");
    } else if (send->stage == MESSAGE_TRANSFERRING) {
        SAY("%s; %zu of %zu bytes have gone", transfer_is_copying(transfer) ? device_copy : to_go_on, transfer->moved,
            transfer->size);
    } else if (send->stage == MESSAGE_AWAITING_RECEIPT) {
        SAY("%s; all %zu bytes have gone", to_go_on, send->operation.length);
    } else {
        return false;
    }
    return true;
}

static bool explain_message(struct message_op *send, char awaited[AWAITED_MAX])
{
    const struct link *link = channel_session(send->channel)->link;
    bool is_link_full = send->channel->sender.credit[CREDIT_FOR_RTS].asked == 0 && link != NULL && !link_has_room(link);
    return explain_any_send(send,
                            is_link_full ? "room on the link, which the peer makes by running its loop"
                                         : "credit, which the peer gives as it receives earlier messages",
                            "the peer to take in its payload", awaited);
}

void explain_send(struct operation *operation, char awaited[AWAITED_MAX])
{
    if (!explain_message(message_op_of(operation), awaited)) {
        SAY("the peer to post a receive for the tag %#" PRIx64, operation->tag);
    }
}

void explain_reply(struct operation *operation, char awaited[AWAITED_MAX])
{
    if (!explain_message(message_op_of(operation), awaited)) {
        SAY("the peer to accept its payload");
    }
}

void explain_write(struct operation *operation, char awaited[AWAITED_MAX])
{
    static const char reading[] = "the peer to read what was written";
    struct message_op *write = message_op_of(operation);
    explain_any_send(write, list_is_empty(&write->channel->sender.transfers.moving) ? reading : "an earlier write",
                     write->transfer.moved == write->transfer.granted ? reading : "the peer to take in its payload",
                     awaited);
}

/* Returns false, having said nothing, if the receive is posted and has not matched. */
static bool explain_any_receive(const struct message_op *receive, char awaited[AWAITED_MAX])
{
    const char *obstacle = common_obstacle(receive);
    if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else if (receive->stage == MESSAGE_AWAITING_STREAM) {
        SAY("the CUDA stream of an earlier receive");
    } else if (receive->stage == MESSAGE_UNDECIDED) {
        SAY("the peer to start the payload again, which an earlier receive gave up");
    } else if (receive->stage == MESSAGE_TRANSFERRING) {
        SAY("the peer to send the payload; %zu of %zu bytes have come", receive->transfer.moved,
            receive->transfer.size);
    } else {
        return false;
    }
    return true;
}

void explain_receive(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct message_op *receive = message_op_of(operation);
    if (explain_any_receive(receive, awaited)) {
        return;
    }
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

void explain_call(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct message_op *call = message_op_of(operation);
    if (message_op_is_extended(call) && call->extras.rpc.partner != NULL) {
        explain_reply(&call->extras.rpc.partner->operation, awaited); /* a request waits for the same things */
    } else if (!explain_any_receive(call, awaited)) {
        SAY("the peer's handler %" PRIu64 " to %s", operation->tag,
            message_op_kind(call)->outlasts_close ? "take it" : "reply");
    }
}

void explain_read(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct message_op *read = message_op_of(operation);
    const char *obstacle = common_obstacle(read);
    if (obstacle != NULL) {
        SAY("%s", obstacle);
    } else {
        SAY("the peer to write; %zu of %zu bytes have come", operation->length, layout_size(&read->layout));
    }
}
