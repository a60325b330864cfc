#include "message/channel.h"

#include "message/arrival.h"
#include "message/description.h"
#include "message/inflow.h"
#include "message/lookahead.h"
#include "message/moves.h"
#include "message/outflow.h"
#include "message/receiver.h"
#include "message/sender.h"

#define GRANT_SIZE 8

void channel_note(struct channel *channel, enum frame_type type, uint64_t word, uint64_t granted)
{
    uint8_t bytes[GRANT_SIZE];
    store_le(bytes, GRANT_SIZE, granted);
    bool grants = type == FRAME_ACCEPT || type == FRAME_RESUME || type == FRAME_GRANT;
    lane_note(&channel->lane,
              (struct frame){.type = (uint8_t)type, .length = grants ? GRANT_SIZE : 0, .word = word, .payload = bytes});
}

void channel_count_send_out(struct transfer *transfer, int status)
{
    struct session *session = channel_session(transfer->channel);
    session->farewell.sends_pending--;
    if (status != UCOMM_OK && status != UCOMM_E_CANCELED && transfer->operation.callback == NULL) {
        session->unheard_failure = status;
    }
    session_counts_changed(session);
}

const char *channel_closing_cause(const struct channel *channel)
{
    return channel_session(channel)->worker->is_dying ? "the worker was destroyed" : "the endpoint was closed";
}

void channel_write(struct lane *lane)
{
    struct channel *channel = channel_of(lane);
    struct credit_ledger *credit = &channel->receiver.credit;
    outflow_take_back_loan(channel);
    if (credit_is_due(credit)) {
        if (lane_send(lane, (struct frame){.type = FRAME_CREDIT, .word = credit->owed}) == LINK_FULL) {
            return;
        }
        credit->owed = 0;
    }
    moves_hand_to_ucx(channel);
    /* One fragment goes first, so that neither kind of traffic can starve the other. */
    outflow_write(channel, 1);
    sender_write(channel);
    outflow_write(channel, FRAGMENT_BURST);
}

OFF_HOT_PATH static bool dispatch(struct channel *channel, const struct frame *frame)
{
    uint64_t granted = frame->length == GRANT_SIZE ? load_le(frame->payload, GRANT_SIZE) : 0;
    switch (frame->type) {
    case FRAME_HEADED:
        return arrival_take_parcel(channel, frame);
    case FRAME_ENVELOPE:
    case FRAME_ENVELOPE_PART:
    case FRAME_ENVELOPE_ROOM:
        return description_take(channel, frame);
    case FRAME_OFFER:
        return arrival_take_offer(channel, frame);
    case FRAME_WITHDRAW:
        if (!arrival_take_withdrawal(channel, frame->word)) {
            inflow_take_withdrawal(channel, frame->word);
        }
        return true;
    case FRAME_DATA:
        return inflow_take_data(channel, frame);
    case FRAME_SEAL:
        return moves_take_seal(channel, frame->word);
    case FRAME_ACCEPT:
    case FRAME_ACCEPT_DIRECT:
    case FRAME_REFUSE:
    case FRAME_DISMISS:
        return sender_take_answer(channel, frame, granted);
    case FRAME_RESUME:
        return moves_take_resume(channel, frame->word, granted);
    case FRAME_GRANT:
        return sender_take_grant(channel, frame->word, granted);
    case FRAME_CREDIT:
        lane_want_write(&channel->lane);
        return credit_regain(&channel->sender.credit, frame->word);
    default:
        return false;
    }
}

HOT_PATH bool channel_take_frame(struct lane *lane, const struct frame *frame)
{
    struct channel *channel = channel_of(lane);
    lookahead_catch_up(channel);
    if (frame->type != FRAME_MESSAGE) {
        return dispatch(channel, frame);
    }
    lookahead_before_message(channel, frame);
    return receiver_take_at_once(channel, frame) || arrival_take_parcel(channel, frame);
}

struct direct_move *channel_claim_move(struct lane *lane, const struct move_name *name, size_t length)
{
    return moves_claim(channel_of(lane), name, length);
}

static void take_peers_limits(struct channel *channel)
{
    const struct hello *theirs = &lane_connection(&channel->lane)->theirs;
    channel->sender.credit.limit = theirs->unclaimed_limit;
    channel->sender.longest_unasked = smaller(channel_session(channel)->link->shape.fragment, theirs->max_length);
}

static void end(struct channel *channel)
{
    const struct failure *end = &channel_session(channel)->end;
    outflow_end(channel);
    sender_end_unaccepted(channel, end->status, end->cause);
    /* A goodbye follows the end of every send, so what is left was withdrawn, even if word of that never came. */
    bool is_withdrawn = end->status == UCOMM_E_CLOSED;
    if (is_withdrawn) {
        arrival_withdraw_offers(channel);
    }
    inflow_end(channel, is_withdrawn);
    receiver_end_posted(&channel->receiver.receives, 0, end->status, end->cause);
}

void channel_hear(struct lane *lane, enum lane_event event)
{
    struct channel *channel = channel_of(lane);
    lookahead_catch_up(channel);
    switch (event) {
    case LANE_OPENED:
        take_peers_limits(channel);
        inflow_decide(channel);
        break;
    case LANE_DIRECT_PATH_SETTLED:
        inflow_decide(channel);
        break;
    case LANE_CLOSING:
        receiver_cancel_all(&channel->receiver.receives, channel_closing_cause(channel));
        arrival_report_claims(channel);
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
    const struct channel *channel = channel_of((struct lane *)lane);
    LIST_FOR_EACH (node, &channel->receiver.direct) {
        /* A peer that has ended the session by itself had nothing on its way, and will start nothing. */
        if (!lane->session->peer_has_dropped_it || moves_have_begun(transfer_at(node))) {
            return true;
        }
    }
    return channel->sender.lender != NULL || !list_is_empty(&channel->sender.direct);
}

void channel_clear(struct lane *lane)
{
    lookahead_free(&channel_of(lane)->receiver.lookahead);
    arrival_free_all(channel_of(lane));
    envelope_release(channel_of(lane)->receiver.incoming);
}

const struct lane_kind channel_kind = {channel_take_frame, channel_write,      channel_claim_move,
                                       channel_hear,       channel_is_lending, channel_clear};

void channel_init(struct channel *channel, const struct lane_kind *kind, struct session *session,
                  enum lane_number number)
{
    *channel = (struct channel){.receiver = {.credit.limit = session->unclaimed_limit, .shown_tag_bits = UINT64_MAX}};
    lane_init(&channel->lane, kind, session, number);
    struct sender *sender = &channel->sender;
    struct receiver *receiver = &channel->receiver;
    struct list *const lists[] = {&sender->waiting,         &sender->offered,  &sender->flowing,
                                  &sender->accepted_direct, &sender->direct,   &receiver->inbox_node,
                                  &receiver->claims,        &receiver->offers, &receiver->undecided,
                                  &receiver->flowing,       &receiver->direct};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_init(lists[i]);
    }
    receive_queue_init(&receiver->receives);
    match_queue_init(&receiver->messages);
    lookahead_init(&receiver->lookahead);
    pipeline_init(&sender->pipeline);
    pipeline_init(&receiver->pipeline);
    pipeline_init(&receiver->parcels);
    if (session->link != NULL) {
        take_peers_limits(channel);
    }
}
