#include "message/inflow.h"

#include "message/calls.h"
#include "message/inbox.h"
#include "message/ipc.h"
#include "message/pacing.h"
#include "message/rdma.h"
#include "message/receiver.h"

static void free_matched(struct message_op *receive)
{
    struct unexpected_message *message = receive->matched;
    receive->matched = NULL;
    if (message != NULL) {
        unexpected_free(message);
    }
}

static void transfer_done(struct transfer *transfer, bool is_complete)
{
    struct message_op *receive = message_op_with(transfer);
    struct outcome outcome = is_complete ? (struct outcome){UCOMM_OK, NULL} : message_op_outcome(receive);
    free_matched(receive);
    message_op_finish(receive, outcome.status, outcome.cause);
}

static void copy_from_eager(struct transfer *transfer, struct chunk *chunk)
{
    struct message_op *receive = message_op_with(transfer);
    memcpy(chunk->bytes, receive->matched->bytes + chunk->offset, chunk->length);
    if (transfer->staged == transfer->size) {
        free_matched(receive);
    }
}

static void receive_eager(struct message_op *receive)
{
    static const struct transfer_kind kind = {
        .is_incoming = true, .done = transfer_done, .failed = message_op_transfer_failed, .exchange = copy_from_eager};
    size_t length = receive->matched->length;
    calls_confirm_claim(receive->matched);
    transfer_init(&receive->transfer, &kind, &receive->channel->local_transfers, &receive->layout, length);
    if (transfer_is_staged(&receive->transfer)) {
        message_op_enter(receive, MESSAGE_TRANSFERRING, NULL);
        transfer_start(&receive->transfer, length);
    } else {
        layout_scatter(&receive->layout, 0, receive->matched->bytes, length);
        transfer_done(&receive->transfer, true);
    }
}

static void rendezvous_done(struct transfer *transfer, bool is_complete)
{
    struct message_op *receive = message_op_with(transfer);
    struct wildcard_state wildcard = inbox_unwatch(receive);
    ipc_end(receive);
    rdma_end(receive);
    if (is_complete) {
        session_count_message_in(channel_session(receive->channel), receive->operation.length);
    }
    if (receive->matched != NULL && unexpected_is_whole(receive->matched)) {
        receive_eager(receive);
    } else if (is_complete || receive->operation.status != UCOMM_OK || wildcard.inbox == NULL) {
        transfer_done(transfer, is_complete);
    } else if (wildcard.inbox->stop_cause != NULL) {
        free_matched(receive);
        message_op_finish(receive, UCOMM_E_CANCELED, wildcard.inbox->stop_cause);
    } else {
        free_matched(receive); /* its sender has stalled or gone, and another's message will do */
        receiver_start_again(receive, &wildcard);
    }
}

static void send_grant(struct transfer *transfer)
{
    channel_queue_grant(message_op_with(transfer)->channel, WIRE_GRANT, transfer);
}

void inflow_ask_for_fragments(struct message_op *receive, enum wire_type type)
{
    struct transfer *transfer = &receive->transfer;
    if (transfer_is_staged(transfer)) {
        channel_queue_grant(receive->channel, type, transfer); /* first, since each chunk sends a GRANT */
        transfer_start(transfer, 0);
    } else {
        transfer_start(transfer, 0);
        pacing_start(receive->channel, transfer);
        channel_queue_grant(receive->channel, type, transfer);
    }
}

static void decide(struct message_op *receive)
{
    if (unexpected_awaits_rewound(receive->matched) || channel_links(receive->channel)->link == NULL) {
        return;
    }
    message_op_enter(receive, MESSAGE_TRANSFERRING, NULL);
    session_count_answer_out(channel_session(receive->channel), receive->channel->lane.number);
    if (!ipc_accept(receive) && !rdma_answer_rts(receive)) {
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
    static const struct transfer_kind kind = {.is_incoming = true,
                                              .done = rendezvous_done,
                                              .failed = message_op_transfer_failed,
                                              .granted = send_grant,
                                              .copied = ipc_copy_more};
    struct receiver *receiver = &receive->channel->receiver;
    receive->matched = message;
    if (unexpected_is_whole(message)) {
        receive_eager(receive);
        return;
    }
    rendezvous_of(message)->receive = receive;
    transfer_init(&receive->transfer, &kind, &receiver->transfers, &receive->layout, message->length);
    receive->transfer.id = rendezvous_of(message)->by_id.tag;
    if (receive->extras.is_for_handler) {
        transfer_set_class(&receive->transfer, TURN_IN_ORDER);
    }
    message_op_enter(receive, MESSAGE_UNDECIDED, &receiver->undecided);
    decide(receive);
}

void inflow_confirm(struct message_op *receive)
{
    struct channel *channel = receive->channel;
    channel_queue_control(channel, WIRE_RECEIVED, receive->transfer.id);
    calls_confirm_claim(receive->matched);
    credit_note_received(channel_data_credit(channel), receive->operation.length);
    free_matched(receive);
}

struct iovec inflow_find_room(struct lane *lane, const struct wire_frame *frame)
{
    struct message_op *receive = unexpected_receive_for(channel_of(lane), frame->word);
    return receive != NULL ? transfer_find_room(&receive->transfer) : (struct iovec){0};
}

bool inflow_take_data(struct channel *channel, const struct wire_frame *frame)
{
    struct message_op *receive = unexpected_receive_for(channel, frame->word);
    if (receive == NULL || receive->transfer.state != TRANSFER_MOVING) {
        return channel_awaits_peer(channel);
    }
    struct transfer *transfer = &receive->transfer;
    if (!transfer_has_room(transfer, frame->length)) {
        return false;
    }
    channel->receiver.fragments_taken++;
    if (transfer->moved + frame->length == transfer->size) {
        inflow_confirm(receive);
    }
    pacing_count(channel, transfer, frame->length);
    transfer_fill(transfer, frame->payload, frame->length, &channel_session(channel)->link->copy_out);
    pacing_grant_more(channel);
    return true;
}

bool inflow_take_zero_copy_frame(struct channel *channel, const struct wire_frame *frame)
{
    struct message_op *receive = unexpected_receive_for(channel, frame->word);
    if (receive == NULL || receive->transfer.state != TRANSFER_ZERO_COPY) {
        return channel_awaits_peer(channel);
    }
    channel->receiver.fragments_taken++;
    if (frame->type == (receive->extras.ipc != NULL ? WIRE_OFFER : WIRE_EXTENTS)) {
        return false;
    }
    if (receive->extras.ipc == NULL) {
        return receive->extras.rdma != NULL &&
               (frame->type == WIRE_SEAL ? rdma_take_seal(receive) : rdma_take_offer(receive, frame));
    }
    return frame->type == WIRE_SEAL ? ipc_take_seal(receive) : ipc_take_extents(receive, frame);
}

static void stop(struct message_op *receive)
{
    struct channel *channel = receive->channel;
    pacing_stop(channel, &receive->transfer);
    if (transfer_is_idle(&receive->transfer)) {
        rendezvous_done(&receive->transfer, false);
    } else {
        transfer_abort(&receive->transfer);
    }
    pacing_grant_more(channel);
}

bool inflow_is_untouched(const struct message_op *receive)
{
    return receive->transfer.state != TRANSFER_ZERO_COPY && receive->transfer.moved == 0 &&
           receive->transfer.layout == &receive->layout;
}

void inflow_take_push(struct message_op *receive)
{
    stop(receive);
}

void inflow_take_withdrawal(struct message_op *receive)
{
    if (receive->operation.status == UCOMM_OK) {
        receive->operation.status = UCOMM_E_CANCELED;
        receive->operation.cause = INFLOW_WITHDRAWN;
    }
    free_matched(receive);
    stop(receive);
}

static bool awaits_sender(const struct message_op *receive)
{
    return (receive->stage == MESSAGE_UNDECIDED || receive->stage == MESSAGE_TRANSFERRING) &&
           receive->matched != NULL && !unexpected_is_whole(receive->matched);
}

bool inflow_can_give_way(const struct message_op *receive)
{
    return awaits_sender(receive) && !transfer_is_lent(&receive->transfer) && !transfer_is_copying(&receive->transfer);
}

/* The message goes back first, or a receive that is posted again could pass it by for a later one. */
void inflow_give_up(struct message_op *receive)
{
    struct unexpected_message *message = receive->matched;
    receive->matched = NULL;
    rendezvous_of(message)->receive = NULL;
    if (receive->stage == MESSAGE_TRANSFERRING) {
        rendezvous_of(message)->rewind = channel_rewind(receive->channel, receive->transfer.id);
    }
    receive->extras.claim = message->state == UNEXPECTED_CLAIMED ? message : NULL;
    unexpected_put_back(message);
    stop(receive);
}

int inflow_abort(struct message_op *receive, int status)
{
    struct operation *operation = &receive->operation;
    bool has_given_up = !awaits_sender(receive) || operation->status != UCOMM_OK;
    bool is_lent = receive->stage == MESSAGE_TRANSFERRING && transfer_is_lent(&receive->transfer);
    if (is_lent && (!has_given_up || status == UCOMM_E_TIMEOUT)) {
        return message_op_abort_lent(receive, status);
    }
    if (has_given_up) {
        return UCOMM_E_NOT_FOUND; /* its outcome is known, and it waits only for a device */
    }
    operation->status = status;
    operation->cause =
        status == UCOMM_E_TIMEOUT ? "timed out waiting for the payload of the message that it had matched" : "canceled";
    inflow_give_up(receive);
    return UCOMM_OK;
}

void inflow_end(struct channel *channel)
{
    transfer_queue_end(&channel->receiver.transfers);
    LIST_FOR_EACH (node, &channel->receiver.undecided) {
        rendezvous_done(&message_op_at(node)->transfer, false);
    }
}
