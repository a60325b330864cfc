#include "message/outflow.h"

#include "message/ipc.h"
#include "message/rdma.h"
#include "message/sender.h"

static void announce_again(struct message_op *send)
{
    outflow_prepare(send);
    sender_await_answer(send);
    if (session_peer_is_closing(channel_session(send->channel))) {
        sender_peer_closing(send->channel);
    }
}

static void transfer_done(struct transfer *transfer, bool is_complete)
{
    struct message_op *send = message_op_with(transfer);
    struct channel *channel = send->channel;
    bool was_rewinding = send->extras.is_rewinding;
    if (was_rewinding) {
        send->extras.is_rewinding = false;
        channel->sender.rewinding--;
        lane_want_write(&channel->lane);
    }
    if (send->stage == MESSAGE_SETTLED) {
        sender_settle(send, send->operation.status, send->operation.cause);
    } else if (is_complete) {
        send->extras.is_undelivered = false;
        message_op_enter(send, MESSAGE_AWAITING_RECEIPT, &channel->sender.awaiting_receipt);
    } else if (was_rewinding && !session_is_failing(channel_session(channel))) {
        announce_again(send);
    } else {
        struct outcome outcome = message_op_outcome(send);
        sender_settle(send, outcome.status, outcome.cause);
    }
}

void outflow_prepare(struct message_op *send)
{
    static const struct transfer_kind kind = {
        .done = transfer_done, .failed = message_op_transfer_failed, .stages_only_granted = true};
    transfer_init(&send->transfer, &kind, &send->channel->sender.transfers, &send->layout, send->operation.length);
    send->transfer.id = send->operation.id;
}

/* NULL for a send that has ended, such as one that was withdrawn while the frame was on its way. */
static struct message_op *find_send(const struct channel *channel, uint64_t id)
{
    struct operation *operation = operation_find(channel_session(channel)->owner->pool, id);
    if (operation == NULL || operation->kind->abort != sender_abort) {
        return NULL;
    }
    struct message_op *send = message_op_of(operation);
    return send->channel == channel && send->stage != MESSAGE_WAITING ? send : NULL;
}

static void take_rewind(struct message_op *send)
{
    if (send->stage == MESSAGE_AWAITING_RECEIPT) {
        announce_again(send);
    } else if (send->stage == MESSAGE_TRANSFERRING && !send->extras.is_rewinding) {
        send->extras.is_rewinding = true;
        send->extras.is_undelivered = !send->extras.is_request;
        send->channel->sender.rewinding++;
        list_remove(message_op_node(send));
        transfer_abort(&send->transfer);
    }
}

/* Whether the receiver has reported what it has read or copied, and the rest can follow. */
static bool may_resume(const struct message_op *send)
{
    return send->transfer.state == TRANSFER_ZERO_COPY && !transfer_is_lent(&send->transfer) &&
           !send->extras.is_exported;
}

/* Takes a CTS, a RESUME or a GRANT. */
static bool take_grant(struct message_op *send, const struct wire_frame *frame)
{
    struct transfer *transfer = &send->transfer;
    uint64_t granted = frame->length == GRANT_SIZE ? load_le(frame->payload, GRANT_AT_CLASS) : UINT64_MAX;
    if (granted > transfer->size || granted < transfer->granted) {
        return false;
    }
    if (frame->type == WIRE_GRANT) {
        transfer_grant(transfer, granted);
        return true;
    }
    if (frame->type == WIRE_CTS ? send->stage != MESSAGE_AWAITING_CTS : !may_resume(send)) {
        return false;
    }
    uint8_t size_class = frame->payload[GRANT_AT_CLASS];
    transfer_set_class(transfer, size_class);
    message_op_enter(send, MESSAGE_TRANSFERRING, NULL);

    /* Only a handler's receive has that class, and its handler runs only once all has come. */
    send->extras.is_undelivered = !send->extras.is_request || size_class == TURN_IN_ORDER;
    transfer_start(transfer, granted);
    return true;
}

static bool take_for_send(struct message_op *send, const struct wire_frame *frame)
{
    struct failure refusal;
    switch (frame->type) {
    case WIRE_RECEIVED:
        session_count_message_out(channel_session(send->channel), send->operation.length);
        sender_settle(send, UCOMM_OK, NULL);
        return true;
    case WIRE_DISMISS:
        sender_settle(send, UCOMM_OK, NULL);
        return true;
    case WIRE_REFUSE:
        wire_status_decode(frame, UCOMM_E_REFUSED, (const int[]){0}, "the peer refused the message", &refusal);
        sender_settle(send, refusal.status, message_op_explain(send, "%s", refusal.cause));
        return true;
    case WIRE_REWIND:
        take_rewind(send);
        return true;
    case WIRE_READ:
        return rdma_take_read(send, frame);
    case WIRE_RELEASE:
        return false; /* it has not withdrawn */
    case WIRE_GRANT:
        return send->transfer.state != TRANSFER_MOVING || take_grant(send, frame);
    default:
        break;
    }
    /* Its timer is about to fire, and by then the whole payload could be with the link. */
    if (operation_is_overdue(&send->operation) && !transfer_is_lent(&send->transfer)) {
        sender_abort(&send->operation, UCOMM_E_TIMEOUT);
        return true;
    }
    switch (frame->type) {
    case WIRE_CTS_RDMA:
        return rdma_take_cts(send, frame);
    case WIRE_CTS_IPC:
        return ipc_take_cts(send);
    case WIRE_COPIED:
        return ipc_take_copied(send, frame);
    default:
        return take_grant(send, frame);
    }
}

bool outflow_take_frame(struct channel *channel, const struct wire_frame *frame)
{
    struct session *session = channel_session(channel);
    bool is_answer = frame->type == WIRE_CTS || frame->type == WIRE_CTS_RDMA || frame->type == WIRE_CTS_IPC ||
                     frame->type == WIRE_REFUSE || frame->type == WIRE_DISMISS;
    if (is_answer) {
        session_count_answer_in(session, channel->lane.number);
    }
    channel->sender.rewinds += frame->type == WIRE_REWIND;
    if (frame->type != WIRE_RECEIVED) {
        lane_want_write(&channel->lane);
    }
    struct message_op *send = find_send(channel, frame->word);
    bool is_open = send != NULL && send->stage != MESSAGE_SETTLED;
    if (send != NULL) {
        rdma_note_frame(send, frame->type);
    }
    if (frame->type == WIRE_RELEASE && session->link->capabilities.is_rdma) {
        offer_release_withdrawn(session->link, frame->word);
    }
    bool is_possible = !is_open || take_for_send(send, frame);
    if (is_answer && session_peer_is_closing(session)) {
        session_tell_lanes(session, LANE_PEER_CLOSING);
    }
    return is_possible;
}

bool outflow_confirm_rewinds(struct channel *channel)
{
    struct sender *sender = &channel->sender;
    if (sender->rewinds == sender->rewinds_confirmed || sender->rewinding > 0) {
        return true;
    }
    if (!lane_send(&channel->lane, (struct wire_frame){.type = WIRE_REWOUND, .word = sender->rewinds})) {
        return false;
    }
    sender->rewinds_confirmed = sender->rewinds;
    return true;
}
