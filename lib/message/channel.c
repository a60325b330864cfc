#include "message/channel.h"

#include "message/envelope_codec.h"
#include "message/inflow.h"
#include "message/receiver.h"
#include "message/sender.h"
#include "message/unexpected.h"
#include "message/zero_copy.h"

#define GRANT_SIZE 8

void channel_queue_control(struct channel *channel, enum wire_type type, uint64_t word, uint64_t granted)
{
    uint8_t bytes[GRANT_SIZE];
    store_le(bytes, GRANT_SIZE, granted);
    bool grants = type == WIRE_CTS || type == WIRE_RESUME || type == WIRE_GRANT;
    lane_queue_control(
        &channel->lane,
        (struct wire_frame){.type = (uint8_t)type, .length = grants ? GRANT_SIZE : 0, .word = word, .payload = bytes});
}

const char *channel_closing_cause(const struct channel *channel)
{
    return channel_session(channel)->worker->is_dying ? "the worker was destroyed" : "the endpoint was closed";
}

void channel_write(struct lane *lane)
{
    struct sender *sender = &channel_of(lane)->sender;
    struct rx_credit *credit = &channel_of(lane)->receiver.credit;
    if (credit_is_due(credit)) {
        if (lane_send(lane, (struct wire_frame){.type = WIRE_CREDIT, .word = credit->owed}) == LINK_FULL) {
            return;
        }
        credit->owed = 0;
    }
    LIST_FOR_EACH (node, &sender->zero_copy_ready) {
        list_remove(node);
        zero_copy_send(message_op_at(node)->extras.zero_copy);
    }

    /* One fragment goes first, so that neither payloads nor new messages can starve the other. If its transfer has
     * more, that asks for another turn, in which a send that had to wait for the transfer is tried again. */
    transfer_queue_write(&sender->transfers, &(unsigned){1});
    sender_write(channel_of(lane));
    transfer_queue_write(&sender->transfers, &(unsigned){TRANSFER_BURST});
}

OFF_HOT_PATH static bool dispatch(struct channel *channel, const struct wire_frame *frame)
{
    uint64_t granted = frame->length == GRANT_SIZE ? load_le(frame->payload, GRANT_SIZE) : 0;
    switch (frame->type) {
    case WIRE_EAGER_WITH_HEADER:
        return unexpected_take_eager(channel, frame);
    case WIRE_ENVELOPE:
    case WIRE_ENVELOPE_PART:
    case WIRE_ENVELOPE_ROOM:
        return envelope_take(channel, frame);
    case WIRE_RTS:
        return unexpected_take_rts(channel, frame);
    case WIRE_WITHDRAW:
        if (!unexpected_take_withdrawal(channel, frame->word)) {
            inflow_take_withdrawal(channel, frame->word);
        }
        return true;
    case WIRE_DATA:
        return inflow_take_data(channel, frame);
    case WIRE_SEAL:
        return zero_copy_take_seal(channel, frame->word);
    case WIRE_CTS:
    case WIRE_CTS_ZERO_COPY:
    case WIRE_REFUSE:
    case WIRE_DISMISS:
        return sender_take_answer(channel, frame, granted);
    case WIRE_RESUME:
        return zero_copy_take_resume(channel, frame->word, granted);
    case WIRE_GRANT:
        return sender_take_grant(channel, frame->word, granted);
    case WIRE_CREDIT:
        lane_want_write(&channel->lane);
        return credit_regain(&channel->sender.credit, frame->word);
    default:
        return false;
    }
}

HOT_PATH bool channel_take_frame(struct lane *lane, const struct wire_frame *frame)
{
    struct channel *channel = channel_of(lane);
    if (frame->type != WIRE_EAGER) {
        return dispatch(channel, frame);
    }
    return receiver_take_at_once(channel, frame) || unexpected_take_eager(channel, frame);
}

static void take_peers_limits(struct channel *channel)
{
    const struct hello *theirs = &lane_connection(&channel->lane)->theirs;
    channel->sender.credit.limit = theirs->unclaimed_limit;
    channel->sender.eager_limit = smaller(channel_session(channel)->link->shape.fragment, theirs->max_length);
}

static void end(struct channel *channel)
{
    const struct failure *end = &channel_session(channel)->end;
    transfer_queue_end(&channel->sender.transfers);
    sender_end_unaccepted(channel, end->status, end->cause);

    /* The peer's FIN follows the end of its every send, so any RTS that is left was withdrawn. */
    if (end->status == UCOMM_E_CLOSED) {
        unexpected_withdraw_all(channel);
    }
    inflow_end(channel);
    receiver_end_posted(&channel->receiver.receives, end->status, end->cause);
}

void channel_on_event(struct lane *lane, enum lane_event event)
{
    struct channel *channel = channel_of(lane);
    switch (event) {
    case LANE_OPENED:
        take_peers_limits(channel);
        inflow_decide(channel);
        break;
    case LANE_ZERO_COPY_SETTLED:
        inflow_decide(channel);
        break;
    case LANE_CLOSING:
        receiver_cancel_all(&channel->receiver.receives, channel_closing_cause(channel));
        unexpected_report_claims(channel);
        break;
    case LANE_PEER_CLOSING:
        sender_peer_closing(channel);
        break;
    case LANE_BREAKING:
        break;
    case LANE_ENDED:
        end(channel);
        break;
    }
}

bool channel_is_lending(const struct lane *lane)
{
    const struct channel *channel = channel_of(lane);
    return transfer_queue_is_lending(&channel->sender.transfers) ||
           transfer_queue_is_lending(&channel->receiver.transfers);
}

void channel_clear(struct lane *lane)
{
    unexpected_free_all(channel_of(lane));
    envelope_release(channel_of(lane)->receiver.incoming);
}

const struct channel_kind tagged_channel_kind = {.lane = {.take_frame = channel_take_frame,
                                                          .write = channel_write,
                                                          .find_part = channel_find_part,
                                                          .on_event = channel_on_event,
                                                          .is_lending = channel_is_lending,
                                                          .free = channel_clear}};

void channel_init(struct channel *channel, const struct channel_kind *kind, struct session *session,
                  enum lane_number number)
{
    *channel = (struct channel){
        .receiver = {.credit.limit = session->unclaimed_limit, .shown_tag_bits = ~kind->hidden_tag_bits}};
    lane_init(&channel->lane, &kind->lane, session, number);
    struct sender *sender = &channel->sender;
    struct receiver *receiver = &channel->receiver;
    struct list *const lists[] = {&sender->waiting,      &sender->awaiting_cts, &sender->zero_copy_ready,
                                  &receiver->inbox_node, &receiver->claims,     &receiver->rendezvous_messages,
                                  &receiver->undecided};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_init(lists[i]);
    }
    receive_queue_init(&receiver->receives);
    match_queue_init(&receiver->messages);
    transfer_queue_init(&sender->transfers, &channel->lane, &session->traffic);
    transfer_queue_init(&receiver->transfers, &channel->lane, &session->traffic);
    transfer_queue_init(&receiver->local_transfers, NULL, &session->traffic);
    if (session->link != NULL) {
        take_peers_limits(channel);
    }
}
