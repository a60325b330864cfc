#include "message/channel.h"

#include "message/envelope_codec.h"
#include "message/inbox.h"
#include "message/inflow.h"
#include "message/lending.h"
#include "message/outflow.h"
#include "message/rdma.h"
#include "message/receiver.h"
#include "message/sender.h"

void channel_queue_control(struct channel *channel, enum wire_type type, uint64_t word)
{
    lane_queue_control(&channel->lane, (struct wire_frame){.type = (uint8_t)type, .word = word});
}

void channel_queue_grant(struct channel *channel, enum wire_type type, const struct transfer *transfer)
{
    uint8_t bytes[GRANT_SIZE];
    store_le(bytes, GRANT_AT_CLASS, transfer->granted);
    bytes[GRANT_AT_CLASS] = transfer->turn.size_class;
    lane_queue_control(
        &channel->lane,
        (struct wire_frame){.type = (uint8_t)type, .length = GRANT_SIZE, .word = transfer->id, .payload = bytes});
}

uint64_t channel_rewind(struct channel *channel, uint64_t id)
{
    channel_queue_control(channel, WIRE_REWIND, id);
    return ++channel->receiver.rewinds;
}

const char *channel_closing_cause(const struct channel *channel)
{
    return channel_session(channel)->worker->is_dying ? "the worker was destroyed" : "the endpoint was closed";
}

void channel_write(struct lane *lane)
{
    struct sender *sender = &channel_of(lane)->sender;
    if (!credit_write(channel_of(lane)->receiver.credit) || !outflow_confirm_rewinds(channel_of(lane))) {
        return;
    }

    /* One fragment goes first, so that neither payloads nor new messages can starve the other. If its transfer has
     * more, that asks for another turn, in which a send that had to wait for the transfer is tried again. */
    transfer_queue_write(&sender->transfers, &(unsigned){1});
    sender_write(channel_of(lane));
    transfer_queue_write(&sender->transfers, &(unsigned){TRANSFER_BURST});
}

static bool take_rewound(struct channel *channel, uint64_t count)
{
    struct receiver *receiver = &channel->receiver;
    if (count <= receiver->rewinds_confirmed || count > receiver->rewinds) {
        return false;
    }
    receiver->rewinds_confirmed = count;
    inflow_decide(channel);
    inbox_offer(channel);
    channel_report_change(channel);
    return true;
}

OFF_HOT_PATH static bool dispatch(struct channel *channel, const struct wire_frame *frame)
{
    switch (frame->type) {
    case WIRE_EAGER_WITH_ENVELOPE:
        return unexpected_take_eager(channel, frame);
    case WIRE_ENVELOPE:
    case WIRE_ENVELOPE_PART:
        return envelope_take(channel, frame);
    case WIRE_RTS:
        return unexpected_take_rts(channel, frame);
    case WIRE_POOL:
        return lending_take_pool(channel, frame);
    case WIRE_PUSH:
        return unexpected_take_push(channel, frame);
    case WIRE_WITHDRAW:
        if (frame->length > 0) {
            rdma_release(channel, frame->word);
        }
        unexpected_take_withdrawal(channel, frame->word);
        return true;
    case WIRE_DATA:
        return inflow_take_data(channel, frame);
    case WIRE_EXTENTS:
    case WIRE_OFFER:
    case WIRE_SEAL:
        return inflow_take_zero_copy_frame(channel, frame);
    case WIRE_REWOUND:
        return take_rewound(channel, frame->word);
    case WIRE_CTS:
    case WIRE_CTS_RDMA:
    case WIRE_READ:
    case WIRE_RELEASE:
    case WIRE_CTS_IPC:
    case WIRE_COPIED:
    case WIRE_REFUSE:
    case WIRE_DISMISS:
    case WIRE_RESUME:
    case WIRE_GRANT:
    case WIRE_RECEIVED:
    case WIRE_REWIND:
        return outflow_take_frame(channel, frame);
    default:
        return credit_take_frame(channel->sender.credit, channel->receiver.credit, frame);
    }
}

HOT_PATH OFF_HOT_PATH static bool take_eager(struct channel *channel, const struct wire_frame *frame)
{
    return receiver_take_at_once(channel, frame) || unexpected_take_eager(channel, frame);
}

HOT_PATH bool channel_take_frame(struct lane *lane, const struct wire_frame *frame)
{
    struct channel *channel = channel_of(lane);
    if (UNLIKELY(frame->type != WIRE_EAGER)) {
        return dispatch(channel, frame);
    }
    return LIKELY(receiver_take_short(channel, frame)) || take_eager(channel, frame);
}

/* The hello has the first credit of the first session's tagged messages. Other sessions send theirs as CREDIT. */
static bool has_credit_in_hello(const struct channel *channel)
{
    return channel->lane.number == LANE_TAGGED && channel_session(channel)->route == 0;
}

static void take_peers_limits(struct channel *channel)
{
    const struct hello *theirs = &lane_connection(&channel->lane)->theirs;
    struct sender *sender = &channel->sender;
    uint64_t first = has_credit_in_hello(channel) ? smaller(theirs->first_credit, CREDIT_UNLIMITED / 2) : 0;
    sender->credit[CREDIT_FOR_DATA].left = channel_kind_of(channel)->keeps_no_message
                                               ? CREDIT_UNLIMITED
                                               : credit_floor(CREDIT_FOR_DATA, theirs->unclaimed_limit) + first;
    sender->credit[CREDIT_FOR_RTS].left = credit_floor(CREDIT_FOR_RTS, 0) + first / CREDIT_DATA_PER_RTS;
    sender->eager_limit = smaller(channel_session(channel)->link->shape.fragment, theirs->max_length);
}

static void end(struct channel *channel)
{
    const struct failure *end = &channel_session(channel)->end;
    transfer_queue_end(&channel->sender.transfers);
    sender_end_all(channel, end->status, end->cause);

    /* The peer's FIN follows the end of its every send, so any RTS that is left was withdrawn. */
    if (end->status == UCOMM_E_CLOSED) {
        unexpected_withdraw_all(channel);
    }
    inflow_end(channel);
    lending_end(channel);
    if (channel_awaits_peer(channel)) {
        inbox_offer(channel); /* an announcement of the lost peer's may have been hiding whole messages */
    }
    receiver_end_posted(&channel->receiver.receives, end->status, end->cause);
    for (size_t kind = 0; kind < CREDIT_KINDS; kind++) {
        credit_settle(&channel->receiver.credit[kind]);
    }
}

void channel_on_event(struct lane *lane, enum lane_event event)
{
    struct channel *channel = channel_of(lane);
    switch (event) {
    case LANE_OPENED:
        take_peers_limits(channel);
        if (lane->number == LANE_TAGGED && !has_credit_in_hello(channel)) {
            credit_owe_beyond_floor(channel->receiver.credit);
        }
        inflow_decide(channel);
        break;
    case LANE_CLOSING:
        receiver_cancel_all(&channel->receiver.receives, channel_closing_cause(channel));
        unexpected_report_claims(channel);
        break;
    case LANE_PEER_CLOSING:
        sender_peer_closing(channel);
        break;
    case LANE_PEER_DRAINING:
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
    credit_close(channel_of(lane)->receiver.credit);
}

const struct channel_kind tagged_channel_kind = {.lane = {.take_frame = channel_take_frame,
                                                          .find_room = inflow_find_room,
                                                          .write = channel_write,
                                                          .on_event = channel_on_event,
                                                          .is_lending = channel_is_lending,
                                                          .free = channel_clear}};

void channel_init(struct channel *channel, const struct channel_kind *kind, struct session *session,
                  enum lane_number number)
{
    ASSERT(number < ANSWERING_LANES);
    *channel = (struct channel){.receiver.shown_tag_bits = ~kind->hidden_tag_bits};
    lane_init(&channel->lane, &kind->lane, session, number);
    struct sender *sender = &channel->sender;
    struct receiver *receiver = &channel->receiver;
    struct list *const lists[] = {&sender->waiting,          &sender->awaiting_cts,  &sender->awaiting_credit,
                                  &sender->awaiting_receipt, &receiver->member.node, &receiver->member.unindexed_node,
                                  &receiver->claims,         &receiver->announced,   &receiver->undecided};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_init(lists[i]);
    }
    receive_queue_init(&receiver->receives);
    match_queue_init(&receiver->messages);
    match_queue_init(&receiver->by_id);
    credit_open(receiver->credit, &channel->lane, kind->keeps_no_message ? CREDIT_UNLIMITED : session->unclaimed_limit);
    transfer_queue_init(&sender->transfers, &channel->lane, &session->traffic);
    transfer_queue_init(&receiver->transfers, &channel->lane, &session->traffic);
    transfer_queue_init(&channel->local_transfers, NULL, &session->traffic);
    if (session->link != NULL) {
        take_peers_limits(channel);
    }
}

void channel_give_first_credit(struct channel *tagged, uint64_t unclaimed_limit)
{
    struct session *session = channel_session(tagged);
    session->unclaimed_limit = smaller(unclaimed_limit, CREDIT_UNLIMITED / 2);
    credit_open(tagged->receiver.credit, &tagged->lane, session->unclaimed_limit);
    session->first_credit = credit_open_wide(tagged->receiver.credit);
}
