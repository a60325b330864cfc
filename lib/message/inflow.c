#include "message/inflow.h"

#include "message/pacing.h"
#include "message/zero_copy.h"

static void free_matched(struct message_op *receive)
{
    if (receive->matched != NULL) {
        unexpected_free(receive->matched);
        receive->matched = NULL;
    }
}

static void transfer_done(struct transfer *transfer, bool is_complete)
{
    struct message_op *receive = message_op_with(transfer);
    struct outcome outcome = is_complete ? (struct outcome){UCOMM_OK, NULL} : message_op_outcome(receive);

    /* The peer's FIN follows the end of its every send, so this one was withdrawn, even if word of that never came. */
    if (outcome.status == UCOMM_E_CLOSED) {
        outcome = (struct outcome){UCOMM_E_CANCELED, INFLOW_WITHDRAWN};
    }
    free_matched(receive);
    message_op_finish(receive, outcome.status, outcome.cause);
}

static void send_grant(struct transfer *transfer)
{
    channel_queue_control(message_op_with(transfer)->channel, WIRE_GRANT, transfer->id, transfer->granted);
}

static void copy_from_eager(struct transfer *transfer, struct chunk *chunk)
{
    struct message_op *receive = message_op_with(transfer);
    memcpy(chunk->bytes, eager_of(receive->matched)->bytes + chunk->offset, chunk->length);
    if (transfer->staged == transfer->size) {
        free_matched(receive);
    }
}

static void receive_eager(struct message_op *receive, size_t length)
{
    static const struct transfer_kind kind = {
        .is_incoming = true, .done = transfer_done, .failed = message_op_transfer_failed, .exchange = copy_from_eager};
    transfer_init(&receive->transfer, &kind, &receive->channel->receiver.local_transfers, &receive->layout, length);
    if (transfer_is_staged(&receive->transfer)) {
        message_op_enter(receive, MESSAGE_TRANSFERRING, NULL);
        transfer_start(&receive->transfer, length);
    } else {
        layout_scatter(&receive->layout, 0, eager_of(receive->matched)->bytes, length);
        transfer_done(&receive->transfer, true);
    }
}

void inflow_ask_for_fragments(struct message_op *receive, enum wire_type type)
{
    struct transfer *transfer = &receive->transfer;
    if (transfer_is_staged(transfer)) {
        channel_queue_control(receive->channel, type, transfer->id, 0); /* first, since each chunk sends a GRANT */
        transfer_start(transfer, 0);
    } else {
        transfer_start(transfer, 0);
        pacing_grant_first(receive->channel, transfer);
        channel_queue_control(receive->channel, type, transfer->id, transfer->granted);
    }
}

static void decide(struct message_op *receive)
{
    enum zero_copy_answer answer = zero_copy_accept(receive);
    if (answer != ZERO_COPY_WAIT) {
        message_op_enter(receive, MESSAGE_TRANSFERRING, NULL);
        unexpected_count_answer(receive->matched);
        free_matched(receive);
    }
    if (answer == ZERO_COPY_NO) {
        inflow_ask_for_fragments(receive, WIRE_CTS);
    }
}

void inflow_decide(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.undecided) {
        decide(message_op_at(node));
    }
}

void inflow_start(struct message_op *receive, struct unexpected_message *message)
{
    static const struct transfer_kind kind = {
        .is_incoming = true, .done = transfer_done, .failed = message_op_transfer_failed, .granted = send_grant};
    struct receiver *receiver = &receive->channel->receiver;
    receive->matched = message;
    if (!message->is_rendezvous) {
        receive_eager(receive, message->length);
        return;
    }
    transfer_init(&receive->transfer, &kind, &receiver->transfers, &receive->layout, message->length);
    receive->transfer.id = rendezvous_of(message)->id;
    message_op_enter(receive, MESSAGE_UNDECIDED, &receiver->undecided);
    decide(receive);
}

bool inflow_take_data(struct channel *channel, const struct wire_frame *frame)
{
    struct transfer *transfer = transfer_find(&channel->receiver.transfers.moving, frame->word);
    if (transfer == NULL || !transfer_has_room(transfer, frame->length)) {
        return false;
    }
    transfer_fill(transfer, frame->payload, frame->length);
    if (transfer->moved == transfer->size) {
        session_count_message_in(channel_session(channel), message_op_with(transfer)->operation.length);
    }
    pacing_grant_more(channel);
    return true;
}

static void mark_withdrawn(struct message_op *receive)
{
    receive->operation.status = UCOMM_E_CANCELED;
    receive->operation.cause = INFLOW_WITHDRAWN;
}

void inflow_take_withdrawal(struct channel *channel, uint64_t id)
{
    struct receiver *receiver = &channel->receiver;
    LIST_FOR_EACH (node, &receiver->undecided) {
        struct message_op *receive = message_op_at(node);
        if (receive->transfer.id == id) {
            unexpected_count_answer(receive->matched);
            channel_queue_control(channel, WIRE_DISMISS, id, 0);
            mark_withdrawn(receive);
            transfer_done(&receive->transfer, false);
            return;
        }
    }
    struct transfer *transfer = transfer_find(&receiver->transfers.moving, id);
    if (transfer == NULL) {
        transfer = transfer_find(&receiver->transfers.zero_copy, id);
    }
    if (transfer != NULL) { /* a message that was discarded has none */
        mark_withdrawn(message_op_with(transfer));
        transfer_abort(transfer);
        pacing_grant_more(channel);
    }
}

void inflow_end(struct channel *channel)
{
    transfer_queue_end(&channel->receiver.transfers);
    LIST_FOR_EACH (node, &channel->receiver.undecided) {
        transfer_done(&message_op_at(node)->transfer, false);
    }
}
